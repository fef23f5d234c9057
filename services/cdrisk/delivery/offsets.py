"""Where delivery begins or goes on. Whatever would silently repeat or skip messages is left to the operator."""

from datetime import UTC, datetime

from kafka import OffsetAndMetadata
from kafka.errors import KafkaError, NoError

from cdrisk.contracts.errors import CdriskError
from cdrisk.delivery.address import Address
from cdrisk.delivery.store import Registration, Store
from cdrisk.stream.bus import Commits, Offsets


class OffsetsRefused(KafkaError):  # type: ignore[misc]
    """Kafka lets offsets be set only while their group has no member."""


def begin(store: Store, address: Address, since: datetime) -> None:
    """On a first start, it sets the offsets to `since`."""
    if store.registration() is None:
        ends = store.bus.ends(store.topic)
        # The offsets come first, as a registration without them means that they were lost.
        if not (starts := _committed(store)):
            _set(store, starts := store.bus.offsets_since(ends, since))
        _register(store, address, starts)
    registered(store, address)


def registered(store: Store, address: Address | None = None) -> Registration:
    """Raises CdriskError unless this name is in use, and for this address if one is given."""
    registration, name = store.registration(), store.bus.settings.deliver_name
    if registration is None:
        raise CdriskError(f"Nothing of this kind has been delivered under the name {name}. Check --name and --risks.")
    if address and registration.address != address.digest:
        raise CdriskError(
            f"The name {name} belongs to a receiver at another address. Give a second receiver its own --name. "
            "If the receiver has moved, stop its deliverers and run `cdrisk deliver moved` with these options."
        )
    return registration


def move(store: Store, address: Address) -> None:
    store.register(Registration(address.digest, registered(store).starts))


def resume(store: Store, address: Address, since: datetime | None) -> int:
    """Sets the offsets to the first records at or after `since`, and gives how many lie ahead."""
    registration, ends = store.registration() and registered(store, address), store.bus.ends(store.topic)
    offsets = store.bus.offsets_since(ends, since or datetime.fromtimestamp(0, UTC))
    try:
        _set(store, offsets)
    except OffsetsRefused as error:
        advice = "Stop this receiver's deliverers, wait 10 seconds and try again."
        raise CdriskError(f"Kafka refused the new offsets ({error.args[0]}). {advice}") from None
    starts = registration.starts if registration else {}
    _register(store, address, {part: min(at, starts.get(part.partition, at)) for part, at in offsets.items()})
    return sum(ends[part] - offsets[part] for part in ends)


def offsets_lost(store: Store) -> CdriskError:
    return CdriskError(
        f"The group {store.group} has lost its place in {store.topic}: Kafka forgets an idle group's offsets after "
        "7 days, or records were deleted before they were delivered. Decide where to go on from, and run "
        "`cdrisk deliver resume --from earliest|TIME` with these options."
    )


def commits_of(offsets: Offsets) -> Commits:
    return {part: OffsetAndMetadata(offset, "", -1) for part, offset in offsets.items()}


def _register(store: Store, address: Address, starts: Offsets) -> None:
    store.register(Registration(address.digest, {part.partition: offset for part, offset in starts.items()}))


def _committed(store: Store) -> Offsets:
    commits = store.bus.ask_coordinator(lambda admin: admin.list_group_offsets(store.group))[store.group]
    return {part: commit.offset for part, commit in commits.items() if part.topic == store.topic}


def _set(store: Store, offsets: Offsets) -> None:
    outcomes = store.bus.ask_coordinator(lambda admin: admin.alter_group_offsets(store.group, commits_of(offsets)))
    for error in set(outcomes.values()) - {NoError}:
        raise OffsetsRefused(error.__name__)
