"""The second stage: folds chart updates into charts, and emits each risk and alert that changes."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice

from kafka import TopicPartition
from msgspec import json
from msgspec.structs import replace
from prometheus_client import Counter

from cdrisk.contracts.errors import CdriskError, Refusal, Refused
from cdrisk.contracts.observations import PartitionState
from cdrisk.contracts.risks import Risk
from cdrisk.engine.answers import BATCH, Answer
from cdrisk.engine.follow import Follower, Step, answer_steps
from cdrisk.formats.hl7v2.writer import write_risk as write_oru
from cdrisk.formats.writers import risk_writer
from cdrisk.stream.batch import Batch, Part, internal_fault
from cdrisk.stream.bus import Bus, Offsets, Record, partition_of, patient_key
from cdrisk.stream.ledger import entry_message, read_ledgers, state_message
from cdrisk.stream.losses import Marks, check_charts, marked, with_loss
from cdrisk.stream.naming import carry_over, check_naming, present_naming, under_settings
from cdrisk.stream.stored import chart_updates
from cdrisk.stream.transaction import Message
from cdrisk.telemetry import metrics
from cdrisk.telemetry.logs import log
from cdrisk.wiring.live import LiveEngine

# Where the risks topic is in FHIR or HL7 v2, this header holds the same risk as JSON.
RISK_HEADER = "cdrisk-risk"
SHADOW = Counter("cdrisk_shadow", "The shadow model's answers beside the live ones.", ["model", "outcome"])


class Score:
    name = "score"

    def __init__(self, bus: Bus, engine: LiveEngine, note_progress: Callable[[], None]) -> None:
        self._note_progress = note_progress
        self._bus, self._engine, self._settings = bus, engine, bus.settings
        self.topics = [bus.settings.observations_topic]
        self._write = risk_writer(bus.settings.output_format)
        self.followers: dict[int, Follower] = {}
        self._states: dict[int, PartitionState] = {}
        metrics.open_alerts(question.alert_kind for question in engine.current.questions if question.may_alert)
        for outcome in ("agree", "disagree", "unpaired"):
            if engine.shadow:
                metrics.series(SHADOW, engine.shadow.ref.name, outcome)

    def take_over(self, committed: Offsets, unchanged: set[TopicPartition], batch: Batch) -> None:
        """Rebuilds charts up to the committed offsets, running no model and emitting no risk."""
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
        states = {number: ledger.state for number, ledger in ledgers.items()}
        followers = {number: Follower(ledgers.pop(number).entries) for number in numbers}
        marks: dict[int, Marks] = dict.fromkeys(numbers, ())
        for record in self._bus.read(gained):
            self._note_progress()
            marks[record.partition] = marked(marks[record.partition], record)
            _restore(followers[record.partition], record, states[record.partition])
        for number, follower in followers.items():
            follower.end_restoring()
            stored = states[number]
            first = PartitionState(present_naming(self._settings), marks=marks[number])
            state = self._states[number] = under_settings(stored or first, self._settings)
            if state != stored:
                ids = [*follower.patients, *follower.patients.aliases]
                for update in carry_over(follower.patients, ids, state.renamed, datetime.now(UTC)):
                    batch.chart(update)
                batch.add(state_message(state, number, self._settings))
        self.followers = self.followers | followers
        charts = sum(len(follower.patients) for follower in followers.values())
        log.info("replayed", partitions=numbers, charts=charts, seconds=round(time.monotonic() - started, 2))

    def process(self, polled: Mapping[TopicPartition, Sequence[Record]], batch: Batch) -> None:
        marks = {part: marked(self._states[part.partition].marks, records[0]) for part, records in polled.items()}
        steps = (step for record in batch.take(polled) for step in self._follow(record, batch))
        while some := list(islice(steps, BATCH)):
            self._answer(some, batch)
        for part in polled.keys() & batch.taken.keys():
            number, follower = part.partition, self.followers[part.partition]
            for entry in follower.settle(batch.taken[part].timestamp / 1000):
                batch.add(entry_message(entry, number, self._settings))
            state = replace(self._states[number], marks=marks[part] if follower.patients else ())
            if state != self._states[number]:
                self._states[number] = state
                batch.add(state_message(state, number, self._settings))

    def _follow(self, record: Record, batch: Batch) -> Iterator[tuple[Step, Record, Part]]:
        """Yields the updates that need answering, and ends the others."""
        try:
            updates = chart_updates(record)
        except Refused as refused:
            batch.refuse(self.name, record, [refused.refusal])
            return
        follower, state = self.followers[record.partition], self._states[record.partition]
        engine, now = self._engine.current, record.timestamp / 1000
        for number, update in enumerate(updates):
            try:
                step = engine.follow(follower, with_loss(update, state), now)
                # Updates under an authority's old name may still be on their way.
                if state.renamed:
                    at = datetime.fromtimestamp(now, UTC)
                    for move in carry_over(follower.patients, [update.patient], state.renamed, at):
                        batch.chart(move)
            except CdriskError:
                raise
            except Exception as error:
                step = Step(follower, update, now, refusals=[internal_fault(record, error)])
            batch.work += 1 + len(step.queries)
            if step.needs_answering:
                yield step, record, (number, update)
            else:
                self._end(record, (number, update), step.refusals, batch)

    def _end(self, record: Record, part: Part, refusals: Sequence[Refusal], batch: Batch) -> None:
        """Each update of a record ends by itself, with its own dead letter if it is refused."""
        if refusals:
            batch.refuse(self.name, record, refusals, part)
        else:
            batch.accept(self.name)

    def _answer(self, steps: list[tuple[Step, Record, Part]], batch: Batch) -> None:
        live, outcomes = [], answer_steps([step for step, _, _ in steps])
        for (step, answers, alerts), (_, record, part) in zip(outcomes, steps, strict=True):
            key, refusals = patient_key(step.update.patient), list(step.refusals)
            for forward in step.forwards:
                try:
                    batch.chart(forward)
                except Refused as refused:
                    refusals.append(refused.refusal)
            for found in answers:
                if found.query.case.question.is_shadow:
                    self._emit_shadow(found, answers, key, batch)
                else:
                    self._emit(found, step.follower, key, batch)
                    live.append(found)
            for alert in alerts:
                partition = partition_of(key, batch.layout.alert_partitions)
                batch.add(Message(self._settings.alerts_topic, key, json.encode(alert), partition))
                metrics.count_alert(alert, batch.counts)
            if answers:
                batch.sent_at.append(step.update.sent_at or step.now)
            self._end(record, part, refusals, batch)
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


def _restore(follower: Follower, record: Record, state: PartitionState | None) -> None:
    """Whatever is refused here became a dead letter at the time."""
    now, updates = record.timestamp / 1000, []
    with suppress(Refused):
        updates = chart_updates(record)
    for update in updates:
        try:
            follower.restore(with_loss(update, state), now)
        except Refused:
            continue
    follower.patients.drop_expired(now)


def _agreement(shadow: Risk, live: Sequence[Answer]) -> str:
    for risk, _, _ in live:
        if (risk.question, risk.episode_id) == (shadow.question, shadow.episode_id) and risk.label and shadow.label:
            return "agree" if risk.label == shadow.label else "disagree"
    return "unpaired"
