"""What the deliveries topic keeps for one receiver: its registration, and the messages that were set aside."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec import Struct, json

from cdrisk.stream.bus import Bus
from cdrisk.stream.feed import send_all
from cdrisk.stream.transaction import Message

DELIVERIES_VERSION = 1


class Registration(Struct, tag_field="format_version", tag=DELIVERIES_VERSION):
    """It outlives the group's offsets, and so tells their loss from a first start."""

    address: str
    """This is a digest."""
    starts: dict[int, int]
    """Delivery began at these offsets."""


class SetAside(Struct, tag_field="format_version", tag=DELIVERIES_VERSION):
    source: str
    written_at: datetime
    set_aside_at: datetime
    reason: str
    detail: str
    corrects: bool
    body: bytes

    @property
    def order(self) -> tuple[datetime, int]:
        return self.written_at, int(self.source.rpartition(":")[2])


class Store:
    def __init__(self, bus: Bus) -> None:
        self.bus, settings = bus, bus.settings
        self.topic = settings.risks_topic if settings.deliver_risks else settings.alerts_topic
        kind = "risks" if settings.deliver_risks else "alerts"
        self.group = f"{settings.kafka_group}.deliver.{kind}.{settings.deliver_name}"

    def registration(self) -> Registration | None:
        values = [value for name, value in self._entries() if not name]
        return json.decode(values[-1], type=Registration) if values and values[-1] else None

    def register(self, registration: Registration) -> None:
        self._write([("", json.encode(registration))])

    def set_aside(self) -> list[SetAside]:
        values = (value for name, value in dict(self._entries()).items() if name and value)
        return sorted((json.decode(value, type=SetAside) for value in values), key=lambda one: one.order)

    def add(self, messages: Iterable[SetAside]) -> None:
        self._write((one.source, json.encode(one)) for one in messages)

    def remove(self, messages: Iterable[SetAside]) -> None:
        self._write((one.source, None) for one in messages)

    def _entries(self) -> Iterator[tuple[str, bytes | None]]:
        for record in self.bus.read(self.bus.ends(self.bus.settings.deliveries_topic)):
            group, _, name = (record.key or b"").decode(errors="replace").rpartition("|")
            if group == self.group:
                yield name, record.value

    def _write(self, entries: Iterable[tuple[str, bytes | None]]) -> None:
        # One partition keeps each key's records in order, even if the topic is given more.
        topic = self.bus.settings.deliveries_topic
        send_all(self.bus, (Message(topic, f"{self.group}|{name}".encode(), value, 0) for name, value in entries))
