"""Packs many chart updates into each record of the observations topic, as a record costs more than an update."""

from collections.abc import Iterable, Iterator

from msgspec import Raw, Struct, json

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.contracts.observations import RECORD_VERSION, ChartUpdate
from cdrisk.stream.bus import partition_of, patient_key
from cdrisk.stream.topics import Layout
from cdrisk.stream.transaction import Message

# This leaves room for a key, and for the framing of a record and of its batch.
OVERHEAD_BYTES = 4_096
# A record is scored within one transaction, so it must stay a small part of one.
MOST_UPDATES, MOST_BYTES = 250, 256 * 1024


class _Pack(Struct):
    updates: list[Raw] = []
    size: int = 0


def encoded(update: ChartUpdate, layout: Layout) -> bytes:
    """It raises Refused for an update that would not fit a record of its own."""
    value = json.encode(update)
    if len(value) + OVERHEAD_BYTES > layout.observation_bytes:
        raise Refused(Reason.TOO_LARGE, "the event does not fit the observations topic's max.message.bytes")
    return value


def record_of(updates: Iterable[ChartUpdate | Raw]) -> bytes:
    return json.encode({"format_version": RECORD_VERSION, "updates": list(updates)})


class Packer:
    """The updates of a partition keep their order."""

    def __init__(self, topic: str, layout: Layout) -> None:
        self._topic, self._layout = topic, layout
        self._most_bytes = min(MOST_BYTES, layout.observation_bytes - OVERHEAD_BYTES)
        self._packs = [[_Pack()] for _ in range(layout.partitions)]

    def add(self, update: ChartUpdate) -> int:
        """Gives the update's size in bytes, or raises Refused."""
        value = encoded(update, self._layout)
        packs = self._packs[partition_of(patient_key(update.patient), len(self._packs))]
        pack = packs[-1]
        if len(pack.updates) == MOST_UPDATES or pack.size + len(value) > self._most_bytes:
            packs.append(pack := _Pack())
        pack.updates.append(Raw(value))
        pack.size += len(value)
        return len(value)

    def messages(self) -> Iterator[Message]:
        for partition, packs in enumerate(self._packs):
            yield from (Message(self._topic, None, record_of(pack.updates), partition) for pack in packs if pack.size)
