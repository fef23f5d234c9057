"""What one turn of the loop has to write, and to report once that is committed."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec import json

from cdrisk.contracts.dead_letters import DeadLetter
from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.contracts.observations import ChartUpdate
from cdrisk.contracts.risks import Risk
from cdrisk.contracts.settings import Settings
from cdrisk.stream.bus import Record, partition_of, patient_key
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
    messages: list[Message] = field(default_factory=list)
    counts: metrics.Counts = field(default_factory=lambda: defaultdict(int))
    letters: list[DeadLetter] = field(default_factory=list)
    audited: list[Risk] = field(default_factory=list)
    sent_at: list[float] = field(default_factory=list)
    """For each record that gave risks, when its lab result entered the bus."""

    def chart(self, update: ChartUpdate) -> None:
        """Raises Refused."""
        key, value = patient_key(update.patient), json.encode(update)
        if len(value) + OVERHEAD_BYTES > self.layout.observation_bytes:
            raise Refused(Reason.TOO_LARGE, "the event does not fit the observations topic's max.message.bytes")
        partition = partition_of(key, self.layout.partitions)
        self.messages.append(Message(self.settings.observations_topic, key, value, partition))

    def end(self, stage: str, record: Record, refusals: list[Refusal], *, used: bool) -> None:
        """Every record ends here once: as refused, in whole or in part, as used or as ignored."""
        outcome = "refused" if refusals else "used" if used else "ignored"
        self.counts[metrics.series(metrics.INPUTS, stage, outcome)] += 1
        if refusals:
            self.counts[metrics.series(metrics.REFUSALS, stage, refusals[0].reason)] += 1
            metrics.count_unmapped(stage, refusals, self.counts)
            self._dead_letter(record, refusals)

    def _dead_letter(self, record: Record, refusals: list[Refusal]) -> None:
        letter = DeadLetter(
            reason=refusals[0].reason,
            refusals=refusals[:REFUSALS_KEPT],
            topic=record.topic,
            partition=record.partition,
            offset=record.offset,
            failed_at=datetime.now(UTC),
            payload=record.value or b"",
        )
        value = letter.model_dump_json().encode()
        if len(value) + OVERHEAD_BYTES > self.layout.dead_letter_bytes:
            letter.payload = None
            value = letter.model_dump_json().encode()
        self.letters.append(letter)
        self.messages.append(Message(self.settings.dead_letters_topic, letter.source.encode(), value))


def internal_fault(record: Record, error: Exception) -> Refusal:
    """A fault of ours on one record must not block its partition."""
    log.error("record failed", source=f"{record.topic}:{record.partition}:{record.offset}", **trace_of(error))
    return Refusal(reason=Reason.INTERNAL, message="cdrisk failed on this record: please report it with the log")
