"""What one turn of the loop has to write, and to report once that is committed."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from kafka import TopicPartition

from cdrisk.contracts.dead_letters import DeadLetter
from cdrisk.contracts.errors import Reason, Refusal
from cdrisk.contracts.observations import ChartUpdate
from cdrisk.contracts.risks import Risk
from cdrisk.contracts.settings import Settings
from cdrisk.stream import pace
from cdrisk.stream.bus import Record, source_of
from cdrisk.stream.pace import Pace
from cdrisk.stream.packing import OVERHEAD_BYTES, Packer, record_of
from cdrisk.stream.record_batches import is_unread
from cdrisk.stream.topics import Layout
from cdrisk.stream.transaction import Message
from cdrisk.telemetry import metrics
from cdrisk.telemetry.logs import log, trace_of

REFUSALS_KEPT = 10

Part = tuple[int, ChartUpdate]
"""An update comes with its place in its record."""


class Batch:
    def __init__(self, settings: Settings, layout: Layout, pace: Pace | None = None) -> None:
        self.settings, self.layout, self.pace = settings, layout, pace or Pace()
        self._packer = Packer(settings.observations_topic, layout)
        self._messages: list[Message] = []
        self.taken: dict[TopicPartition, Record] = {}
        """This has the last record of each partition that is in the batch."""
        self.work = 0
        self.heavy: list[str] = []
        """Each of these lab records is much of the batch's work on its own."""
        self.counts: metrics.Counts = defaultdict(int)
        self.letters: list[DeadLetter] = []
        self.audited: list[Risk] = []
        self.sent_at: list[float] = []
        """For each update that gave risks, this has the time at which its lab result entered the bus."""

    def messages(self) -> list[Message]:
        """Chart updates come first, as a takeover writes its state only after them."""
        return [*self._packer.messages(), *self._messages]

    def take(self, polled: Mapping[TopicPartition, Sequence[Record]]) -> Iterator[Record]:
        """Yields records for one stage, until it has done its share of work. There is always one."""
        most, deadline = self.work + pace.WORK * self.pace.share, time.monotonic() + pace.SECONDS
        for part, records in polled.items():
            for record in records:
                self.taken[part] = record
                self.work += 1
                yield record
                if self.work >= most or time.monotonic() > deadline:
                    return

    def add(self, message: Message) -> None:
        self._messages.append(message)
        self.work += 1 + len(message.value or b"") // pace.WORK_BYTES

    def chart(self, update: ChartUpdate) -> None:
        """It raises Refused for an update that is too large."""
        self.work += 1 + self._packer.add(update) // pace.WORK_BYTES

    def accept(self, stage: str, *, used: bool = True) -> None:
        """Every input ends once, here or in `refuse`."""
        self.counts[metrics.series(metrics.INPUTS, stage, "used" if used else "ignored")] += 1

    def refuse(self, stage: str, record: Record, refusals: Sequence[Refusal], part: Part | None = None) -> None:
        """Ends an input that was refused in whole or in part. The input is the record, or one update in it."""
        self.counts[metrics.series(metrics.INPUTS, stage, "refused")] += 1
        self.counts[metrics.series(metrics.REFUSALS, stage, refusals[0].reason)] += 1
        metrics.count_unmapped(stage, refusals, self.counts)
        letter, message = dead_letter(record, refusals, self.settings, self.layout, part)
        self.letters.append(letter)
        self.add(message)


def dead_letter(
    record: Record, refusals: Sequence[Refusal], settings: Settings, layout: Layout, part: Part | None = None
) -> tuple[DeadLetter, Message]:
    """The letter of one update holds that update alone, so that sending it again repeats no other."""
    payload = record_of([part[1]]) if part else record.value or b""
    letter = DeadLetter(
        reason=refusals[0].reason,
        refusals=list(refusals[:REFUSALS_KEPT]),
        topic=record.topic,
        partition=record.partition,
        offset=record.offset,
        update=part[0] if part else None,
        failed_at=datetime.now(UTC),
        payload=payload if len(payload) < layout.dead_letter_bytes and not is_unread(record) else None,
    )
    value = letter.model_dump_json().encode()
    if len(value) + OVERHEAD_BYTES > layout.dead_letter_bytes:
        letter.payload = None
        value = letter.model_dump_json().encode()
    return letter, Message(settings.dead_letters_topic, letter.source.encode(), value)


def internal_fault(record: Record, error: Exception) -> Refusal:
    """A fault of ours on one record must not block its partition."""
    log.error("record failed", source=source_of(record), **trace_of(error))
    return Refusal(reason=Reason.INTERNAL, message="cdrisk failed on this record: please report it with the log")
