"""Sends messages that were set aside again, straight to the receiver."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from cdrisk.contracts.errors import CdriskError
from cdrisk.delivery.messages import read_message
from cdrisk.delivery.offsets import registered
from cdrisk.delivery.sender import Sender
from cdrisk.delivery.store import SetAside, Store
from cdrisk.stream.bus import source_of
from cdrisk.stream.feed import risk_json

Order = tuple[datetime, int]


def resend(
    store: Store, sender: Sender, chosen: Sequence[SetAside], even_superseded: bool
) -> Iterator[tuple[SetAside, str | None]]:
    """Each message comes with the reason that it stays aside, or with None."""
    registered(store, sender.address)
    latest = _latest(store, chosen) if chosen and not even_superseded else {}
    for one in chosen:
        message = read_message(one.body, store.bus.settings.deliver_risks)
        if message and latest.get(message.series, one.order) > one.order:
            yield one, "a later message has superseded it. Dismiss it, or give --superseded"
            continue
        reply = sender.send(message, one.corrects)
        if reply.verdict == "outage":
            raise CdriskError(f"The receiver failed ({reply.reason}). The rest stay aside: run this again later.")
        if reply.verdict == "accepted":
            store.remove([one])
        yield one, None if reply.verdict == "accepted" else f"it was refused again ({reply.reason})"


def _latest(store: Store, chosen: Sequence[SetAside]) -> dict[str, Order]:
    """Gives each series' last message that was not set aside. A receiver keeps whichever arrives last."""
    bus, aside = store.bus, {one.source for one in store.set_aside()}
    ends, latest = bus.ends(store.topic), dict[str, Order]()
    for record in bus.read(ends, bus.offsets_since(ends, min(one.written_at for one in chosen))):
        message = read_message(risk_json(record), bus.settings.deliver_risks)
        if message and source_of(record) not in aside and (message.is_page or not bus.settings.deliver_pages_only):
            order = datetime.fromtimestamp(record.timestamp / 1000, UTC), record.offset
            latest[message.series] = max(order, latest.get(message.series, order))
    return latest
