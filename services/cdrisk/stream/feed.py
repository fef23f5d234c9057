"""Both ends of the bus: lab events in, risks out."""

from collections import defaultdict, deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from datetime import datetime
from itertools import chain
from typing import Any

from cdrisk.contracts import limits
from cdrisk.contracts.events import LabEvent
from cdrisk.contracts.observations import Identity
from cdrisk.stream.bus import Bus, Record, patient_key
from cdrisk.stream.score import RISK_HEADER
from cdrisk.stream.transaction import Message

IN_FLIGHT = 10_000
# A lab topic that a hospital made takes records of 1 MiB, unless it was told otherwise.
HISTORY_BYTES = 1_000_000


def publish(bus: Bus, events: Iterable[LabEvent]) -> None:
    """Returns only when the broker has every event. A patient's events keep their order."""
    topic = _lab_topic(bus)
    send_all(bus, (Message(topic, _key(event), _as_json(event)) for event in events))


def backfill(bus: Bus, events: Iterable[LabEvent]) -> None:
    """Sends each patient's history as one record, which the workers answer once. Merges go first."""
    topic, merges, histories = _lab_topic(bus), [], defaultdict(list)
    for event in events:
        value = _as_json(event.model_copy(update={"backfill": True}))
        if event.merged_into:
            merges.append(Message(topic, _key(event), value))
        else:
            histories[_key(event)].append(value)
    records = (Message(topic, key, value) for key, values in histories.items() for value in _in_records(values))
    send_all(bus, chain(merges, records))


def _in_records(events: list[bytes]) -> Iterator[bytes]:
    """Only a history that is too long for one record is split."""
    if len(events) > 1 and (len(events) > limits.EVENTS_PER_RECORD or sum(map(len, events)) > HISTORY_BYTES):
        yield from _in_records(events[: len(events) // 2])
        yield from _in_records(events[len(events) // 2 :])
    else:
        yield b'{"events":[%b]}' % b",".join(events)


def _lab_topic(bus: Bus) -> str:
    with closing(bus.consumer()) as consumer:
        return str(bus.partitions(consumer, bus.settings.lab_topics[0])[0].topic)


def _key(event: LabEvent) -> bytes:
    return patient_key(Identity(event.patient_id, event.authority or ""))


def _as_json(event: LabEvent) -> bytes:
    return event.model_dump_json(exclude_defaults=True).encode()


def send_all(bus: Bus, messages: Iterable[Message]) -> None:
    """Sends in order and outside any transaction, and returns only when the broker has them all."""
    with closing(bus.producer()) as producer:
        sends: deque[Any] = deque()
        for one in messages:
            sends.append(producer.send(one.topic, one.value, one.key, one.headers, one.partition))
            if len(sends) > IN_FLIGHT:
                sends.popleft().get(timeout=bus.deadline)
        for send in sends:
            send.get(timeout=bus.deadline)


def watch(bus: Bus, topic: str, since: datetime | None) -> Generator[tuple[list[Record], bool], None, None]:
    """Yields each poll's records for ever, and says whether they reach the topic's end. It raises in an outage."""
    with closing(bus.consumer(auto_offset_reset="earliest")) as consumer:
        parts = bus.partitions(consumer, topic)
        consumer.assign(parts)
        timeout_ms, ends = bus.settings.kafka_timeout_seconds * 1000, consumer.end_offsets(parts)
        if since:
            for part, first in consumer.offsets_for_times(dict.fromkeys(parts, int(since.timestamp() * 1000))).items():
                consumer.seek(part, first.offset if first else ends[part])
        while True:
            polled = consumer.poll(timeout_ms=500)
            caught_up = all((consumer.position(part, timeout_ms) or 0) >= ends[part] for part in parts)
            yield [record for records in polled.values() for record in records], caught_up
            if caught_up or not polled:
                ends = consumer.end_offsets(parts, timeout_ms)


def risk_json(record: Record) -> bytes:
    """Gives a record of the risks topic as native JSON, whatever the topic's output format."""
    return bytes(dict(record.headers).get(RISK_HEADER) or record.value or b"")
