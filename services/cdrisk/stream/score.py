"""The second stage: folds chart updates into charts, and emits each risk that changes."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice

from kafka import TopicPartition
from msgspec import Struct, json
from msgspec.structs import replace
from prometheus_client import Counter

from cdrisk.contracts.errors import CdriskError, Refusal, Refused
from cdrisk.contracts.observations import PartitionState
from cdrisk.contracts.risks import Risk
from cdrisk.engine.answers import BATCH, Answer, Query, answer
from cdrisk.engine.follow import Follower
from cdrisk.engine.questions import Question
from cdrisk.formats.hl7v2.writer import write_risk as write_oru
from cdrisk.formats.writers import risk_writer
from cdrisk.stream.batch import Batch, internal_fault
from cdrisk.stream.bus import Bus, Offsets, Record, partition_of, patient_key
from cdrisk.stream.ledger import entry_message, read_ledgers, state_message
from cdrisk.stream.losses import Marks, check_charts, marked, with_loss
from cdrisk.stream.naming import carry_over, check_naming, present_naming, under_settings
from cdrisk.stream.stored import chart_update
from cdrisk.stream.transaction import Message
from cdrisk.telemetry import metrics
from cdrisk.telemetry.logs import log
from cdrisk.wiring import LiveEngine

# Where the risks topic is in FHIR or HL7 v2, this header holds the same risk as JSON.
RISK_HEADER = "cdrisk-risk"
SHADOW = Counter("cdrisk_shadow", "The shadow model's answers beside the live ones.", ["model", "outcome"])


class _Step(Struct, gc=False):
    follower: Follower
    now: float
    sent_at: float
    queries: list[Query]


class Score:
    name = "score"

    def __init__(self, bus: Bus, panel: LiveEngine, note_progress: Callable[[], None]) -> None:
        self._note_progress = note_progress
        self._bus, self._panel, self._settings = bus, panel, bus.settings
        self.topics = [bus.settings.observations_topic]
        self._write = risk_writer(bus.settings.output_format)
        self.followers: dict[int, Follower] = {}
        self._states: dict[int, PartitionState] = {}
        self._shadow: list[Question] = []
        if reference := bus.settings.shadow_model:
            model = panel.registry.load(*panel.registry.resolve(reference))
            model.verify()
            self._shadow = [Question([model], bus.settings, is_shadow=True)]
            for outcome in ("agree", "disagree", "unpaired"):
                metrics.series(SHADOW, model.ref.name, outcome)
        self._questions: list[Question] = []

    def take_over(self, committed: Offsets, unchanged: set[TopicPartition], batch: Batch) -> None:
        """Rebuilds charts up to the committed offsets, running no model and emitting no risk. Raises CdriskError."""
        started = time.monotonic()
        self.followers = {part.partition: self.followers[part.partition] for part in unchanged}
        gained = {part: offset for part, offset in committed.items() if part not in unchanged}
        if not gained:
            return
        numbers = sorted(part.partition for part in gained)
        log.info("replaying", partitions=numbers)
        ledgers = read_ledgers(self._bus, numbers)
        check_charts(self._bus, ledgers)
        # A worker with other settings may have had these partitions since this one started.
        check_naming(self._bus, ledgers, may_rename=True)
        followers = {number: Follower(ledger.entries) for number, ledger in ledgers.items()}
        marks: dict[int, Marks] = dict.fromkeys(numbers, ())
        for record in self._bus.read(gained):
            self._note_progress()
            marks[record.partition] = marked(marks[record.partition], record)
            with suppress(Refused):  # It became a dead letter at the time.
                update = with_loss(chart_update(record), ledgers[record.partition].state)
                followers[record.partition].replay(update, record.timestamp / 1000)
        for number, follower in followers.items():
            follower.end_replay()
            stored = ledgers[number].state
            first = PartitionState(present_naming(self._settings), marks=marks[number])
            state = self._states[number] = under_settings(stored or first, self._settings)
            if state != stored:
                patients = follower.patients
                for update in carry_over(
                    patients, [*patients.charts, *patients.aliases], state.renamed, datetime.now(UTC)
                ):
                    batch.chart(update)
                batch.add(state_message(state, number, self._settings))
        self.followers = self.followers | followers
        charts = sum(len(follower.patients.charts) for follower in followers.values())
        log.info("replayed", partitions=numbers, charts=charts, seconds=round(time.monotonic() - started, 2))

    def process(self, polled: Mapping[TopicPartition, Sequence[Record]], batch: Batch) -> None:
        if (wanted := self._panel.questions + self._shadow) != self._questions:
            self._questions = wanted
        marks = {part: marked(self._states[part.partition].marks, records[0]) for part, records in polled.items()}
        folded = filter(None, (self._fold(record, batch) for record in batch.take(polled)))
        while steps := list(islice(folded, BATCH)):
            self._answer(steps, batch)
        for part in polled.keys() & batch.taken.keys():
            number, follower = part.partition, self.followers[part.partition]
            for entry in follower.settle(batch.taken[part].timestamp / 1000):
                batch.add(entry_message(entry, number, self._settings))
            state = replace(self._states[number], marks=marks[part] if follower.patients.charts else ())
            if state != self._states[number]:
                self._states[number] = state
                batch.add(state_message(state, number, self._settings))

    def _fold(self, record: Record, batch: Batch) -> _Step | None:
        follower, now = self.followers[record.partition], record.timestamp / 1000
        queries: list[Query] = []
        refusals: list[Refusal] = []
        try:
            state = self._states[record.partition]
            update = with_loss(chart_update(record), state)
            step = follower.follow(update, now, self._questions)
            queries, refusals = step.queries, step.refusals
            for forward in step.forwards:
                batch.chart(forward)
            # Records under an authority's old name may still be on their way.
            if state.renamed:
                at = datetime.fromtimestamp(now, UTC)
                for move in carry_over(follower.patients, [update.patient], state.renamed, at):
                    batch.chart(move)
            batch.work += len(queries)
        except Refused as refused:
            refusals.append(refused.refusal)
        except CdriskError:
            raise
        except Exception as error:
            refusals.append(internal_fault(record, error))
        batch.end(self.name, record, refusals, used=True)
        return _Step(follower, now, update.sent_at or now, queries) if queries else None

    def _answer(self, steps: list[_Step], batch: Batch) -> None:
        answers, live = iter(answer([query for step in steps for query in step.queries])), []
        for step in steps:
            of_step = list(islice(answers, len(step.queries)))
            step.follower.notify(of_step, step.now)
            key = patient_key(of_step[0].query.patient)
            for found in of_step:
                if found.query.case.question.is_shadow:
                    self._emit_shadow(found, of_step, key, batch)
                else:
                    self._emit(found, step.follower, key, batch)
                    live.append(found)
            batch.sent_at.append(step.sent_at)
        metrics.count_answers(live, batch.counts)

    def _emit(self, found: Answer, follower: Follower, key: bytes, batch: Batch) -> None:
        risk, settings, partition = found.risk, self._settings, partition_of(key, batch.layout.risk_partitions)
        value = write_oru(risk, follower.corrects(found)) if settings.output_format == "hl7v2" else self._write(risk)
        headers = None if settings.output_format == "json" else [(RISK_HEADER, json.encode(risk))]
        batch.add(Message(settings.risks_topic, key, value, partition, headers))
        if settings.audit_file:
            batch.audited.append(risk)

    def _emit_shadow(self, shadow: Answer, beside: Sequence[Answer], key: bytes, batch: Batch) -> None:
        live = [found for found in beside if not found.query.case.question.is_shadow]
        batch.add(Message(self._settings.shadow_topic, key, json.encode(shadow.risk)))
        batch.counts[metrics.series(SHADOW, shadow.model.ref.name, _agreement(shadow.risk, live))] += 1
        metrics.count_failures(shadow.query.declined, batch.counts)


def _agreement(shadow: Risk, live: Sequence[Answer]) -> str:
    for risk, _, _ in live:
        if (risk.question, risk.episode_id) == (shadow.question, shadow.episode_id) and risk.label and shadow.label:
            return "agree" if risk.label == shadow.label else "disagree"
    return "unpaired"
