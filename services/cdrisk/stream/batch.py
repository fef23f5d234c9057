"""What one turn of the loop has to write, and to report once that is committed."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from kafka import TopicPartition
from msgspec import json

from cdrisk.contracts.dead_letters import DeadLetter
from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.contracts.observations import ChartUpdate
from cdrisk.contracts.risks import Risk
from cdrisk.contracts.settings import Settings
from cdrisk.stream import pace
from cdrisk.stream.bus import Record, partition_of, patient_key
from cdrisk.stream.pace import Pace
from cdrisk.stream.record_batches import is_unread
from cdrisk.stream.topics import Layout
from cdrisk.stream.transaction import Message
from cdrisk.telemetry import metrics
from cdrisk.telemetry.logs import log, trace_of

# A key, and the framing of a record and of its batch.
OVERHEAD_BYTES = 4_096
REFUSALS_KEPT = 10


@dataclass
class Batch:
    settings: Settings
    layout: Layout
    pace: Pace = field(default_factory=Pace)
    messages: list[Message] = field(default_factory=list)
    taken: dict[TopicPartition, Record] = field(default_factory=dict)
    """The last record of each partition that is in this batch."""
    work: int = 0
    heavy: list[str] = field(default_factory=list)
    """The lab records that are much of its work on their own."""
    counts: metrics.Counts = field(default_factory=lambda: defaultdict(int))
    letters: list[DeadLetter] = field(default_factory=list)
    audited: list[Risk] = field(default_factory=list)
    sent_at: list[float] = field(default_factory=list)
    """For each record that gave risks, when its lab result entered the bus."""

    def take(self, polled: Mapping[TopicPartition, Sequence[Record]]) -> Iterator[Record]:
        """Records for one stage, until it has done its share of work. There is always one."""
        most, deadline = self.work + pace.WORK * self.pace.share, time.monotonic() + pace.SECONDS
        for part, records in polled.items():
            for record in records:
                self.taken[part] = record
                self.work += 1
                yield record
                if self.work >= most or time.monotonic() > deadline:
                    return

    def add(self, message: Message) -> None:
        self.messages.append(message)
        self.work += 1 + len(message.value or b"") // pace.WORK_BYTES

    def chart(self, update: ChartUpdate) -> None:
        """Raises Refused."""
        self.add(chart_message(update, self.settings, self.layout))

    def end(self, stage: str, record: Record, refusals: list[Refusal], *, used: bool) -> None:
        """Every record ends here once: as refused, in whole or in part, as used or as ignored."""
        outcome = "refused" if refusals else "used" if used else "ignored"
        self.counts[metrics.series(metrics.INPUTS, stage, outcome)] += 1
        if refusals:
            self.counts[metrics.series(metrics.REFUSALS, stage, refusals[0].reason)] += 1
            metrics.count_unmapped(stage, refusals, self.counts)
            letter, message = dead_letter(record, refusals, self.settings, self.layout)
            self.letters.append(letter)
            self.add(message)


def chart_message(update: ChartUpdate, settings: Settings, layout: Layout) -> Message:
    """Raises Refused."""
    key, value = patient_key(update.patient), json.encode(update)
    if len(value) + OVERHEAD_BYTES > layout.observation_bytes:
        raise Refused(Reason.TOO_LARGE, "the event does not fit the observations topic's max.message.bytes")
    return Message(settings.observations_topic, key, value, partition_of(key, layout.partitions))


def dead_letter(
    record: Record, refusals: list[Refusal], settings: Settings, layout: Layout
) -> tuple[DeadLetter, Message]:
    payload = record.value or b""
    letter = DeadLetter(
        reason=refusals[0].reason,
        refusals=refusals[:REFUSALS_KEPT],
        topic=record.topic,
        partition=record.partition,
        offset=record.offset,
        failed_at=datetime.now(UTC),
        payload=payload if len(payload) < layout.dead_letter_bytes and not is_unread(record) else None,
    )
    value = letter.model_dump_json().encode()
    if len(value) + OVERHEAD_BYTES > layout.dead_letter_bytes:
        letter.payload = None
        value = letter.model_dump_json().encode()
    return letter, Message(settings.dead_letters_topic, letter.source.encode(), value)


def source_of(record: Record) -> str:
    return f"{record.topic}:{record.partition}:{record.offset}"


def internal_fault(record: Record, error: Exception) -> Refusal:
    """A fault of ours on one record must not block its partition."""
    log.error("record failed", source=source_of(record), **trace_of(error))
    return Refusal(reason=Reason.INTERNAL, message="cdrisk failed on this record: please report it with the log")
