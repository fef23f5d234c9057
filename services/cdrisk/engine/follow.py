"""Risks and alerts as they change, update by update, for the stream and for replays."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain, islice
from typing import NamedTuple

from msgspec import Struct

from cdrisk.clinical.alerts.findings import Occasion
from cdrisk.clinical.alerts.review import review
from cdrisk.clinical.charts.patients import Patients, telling
from cdrisk.clinical.charts.standing import FEW
from cdrisk.clinical.severity import signs_of
from cdrisk.clinical.specimens import Specimens
from cdrisk.clinical.subjects import Subject, Unanswered
from cdrisk.contracts.alerts import Alert, AlertState
from cdrisk.contracts.errors import Refusal, Refused
from cdrisk.contracts.observations import ChartUpdate, Identity, LedgerEntry
from cdrisk.engine.answers import Answer, Query, answer
from cdrisk.engine.findings import Revision, finding_of, occasion_of
from cdrisk.engine.questions import Case, Question

MERGED = Unanswered("withdrawn", "the patient was merged into another id")
MOVED = Unanswered("withdrawn", "a later result moved or removed what this was about")


class Step(Struct, gc=False):
    """What one update changed. Once it is answered, `forwards` must go on to other patients' charts."""

    follower: "Follower"
    update: ChartUpdate
    now: float
    queries: Sequence[Query] = ()
    forwards: Sequence[ChartUpdate] = ()
    refusals: Sequence[Refusal] = ()
    occasion: Occasion | None = None
    """This is the patient just after the update, if their alerts may change. More may come before it is answered."""

    follows_a_gap: bool = False
    """The patient's last chart had long been idle, and its alerts go with it."""

    @property
    def needs_answering(self) -> bool:
        return bool(self.occasion or self.forwards or self.follows_a_gap)


class Outcome(NamedTuple):
    step: Step
    answers: list[Answer]
    alerts: list[Alert]


class Follower:
    """Follows the patients of one partition. `now` is always an update's log time, in seconds."""

    def __init__(self, ledger: Sequence[LedgerEntry] = ()) -> None:
        self.patients = Patients()
        self._aliases = {entry.patient: entry.alias for entry in ledger if entry.alias}
        self._reversed = {entry.patient: entry.reversed for entry in ledger if entry.reversed}
        self._alerts: dict[Identity, list[AlertState]] = {one.patient: list(one.alerts) for one in ledger if one.alerts}
        self._sent = {one.patient: {(q, e): final for q, e, final in one.sent} for one in ledger if one.sent}
        self._unsaved: set[Identity] = set()
        self._questions: Sequence[Question] = ()
        self._everything: list[Specimens] = []
        self._raising: set[str] = set()
        """A chart without any of these analytes raises no question, and most charts have none."""
        self._cases: dict[Identity, list[list[Case] | None]] = {}
        """This keeps each question's cases after a patient's last update, where all of them were worked out."""

    def restore(self, update: ChartUpdate, now: float) -> None:
        """Charts an update that was answered before. It raises Refused where it did then."""
        patient = update.patient
        self.patients.expire(patient, now)
        reversal = self._reversed.get(patient) if self._reversed else None
        if reversal and now > reversal.at and patient not in self._aliases:
            # No merge has moved this chart since.
            self.patients.add(patient, update.observations, now, update.replaces)
        else:
            self.patients.apply(update, now)

    def end_restoring(self) -> None:
        """The ledger has the last word, as a merge may have left the log."""
        self.patients.aliases, self.patients.reversed = self._aliases, self._reversed
        for patient in self._aliases:
            self.patients.remove(patient)

    def follow(self, update: ChartUpdate, now: float, questions: Sequence[Question]) -> Step:
        """Charts an update, and asks again whatever it changed. A refused update may change an answer too."""
        patient, patients = update.patient, self.patients
        if questions is not self._questions:
            self._questions, self._everything, self._cases = questions, [None] * len(questions), {}
            self._raising = {analyte for question in questions for analyte in question.raised_by}
        had_chart = patient in patients
        if patients.expire(patient, now):
            self._cases.pop(patient, None)
        was_dropped = had_chart and patient not in patients
        step = self._follow(update, now)
        step.follows_a_gap = was_dropped
        return step

    def _follow(self, update: ChartUpdate, now: float) -> Step:
        patient, patients = update.patient, self.patients
        was_asked, asks_all = patients.has_any(patient, self._raising), update.replaces or update.ends_move
        is_followed = was_asked or update.standing or update.ends_move or patient in self._alerts
        if update.is_partial or (not is_followed and self._raising.isdisjoint(telling(update.observations))):
            self._cases.pop(patient, None)
            return self._apply(update, now)
        reaches, kept = self._reaches(update), self._cases.pop(patient, None)
        before = self._cases_of(patient, reaches, kept) if was_asked else []
        revision = Revision(patients[patient], update) if was_asked else None
        step = self._apply(update, now)
        if step.forwards and update.merge:
            step.forwards[-1].ends_move = True
        if after := self._cases_of(patient, reaches) if patient in patients else []:
            self._cases[patient] = [cases if only is None else None for cases, only in zip(after, reaches, strict=True)]
        if after != before or asks_all:
            step.queries = self._changes(update, before, after)
        if step.queries or update.ends_move or any(one.context for one in update.observations):
            chart, at = patients.get(patient), datetime.fromtimestamp(now, UTC)
            step.occasion = occasion_of(update, at, chart, revision, self._questions)
        return step

    def _apply(self, update: ChartUpdate, now: float) -> Step:
        if update.merge or update.via:
            self._unsaved.add(update.patient)
        try:
            return Step(self, update, now, (), self.patients.apply(update, now))
        except Refused as refused:
            return Step(self, update, now, refusals=[refused.refusal])

    def _changes(self, update: ChartUpdate, before: list[list[Case]], after: list[list[Case]]) -> list[Query]:
        """Withdraws the cases that are gone, and then asks about those that are new or have changed."""
        patient, queries = update.patient, []
        left = {(case.question, case.subject.episode_id): case for case in chain(self._standing(update), *before)}
        for case in chain.from_iterable(after):
            earlier = left.pop((case.question, case.subject.episode_id), None)
            if earlier != case or update.replaces or update.ends_move:
                query = Query(patient, case, update.event_id, not (earlier or update.replaces), earlier)
                queries.append(query)
                if case.subject.until and case.question.may_alert:
                    query.signs = signs_of(self.patients[patient], case.subject)
        if not left:
            return queries
        why = MERGED if patient in self.patients.aliases else MOVED
        return [Query(patient, _withdrawn(case, why), update.event_id, False) for case in left.values()] + queries

    def issue(self, step: Step, answers: Sequence[Answer]) -> list[Alert]:
        """Takes the answers to each step in turn, and gives the alerts that come of them."""
        update, occasion, patient = step.update, step.occasion, step.update.patient
        for found in answers:
            found.risk.issued_at = occasion.now if occasion else None
        if step.follows_a_gap:
            self._take_alerts(patient)
        if step.forwards:
            # The alerts are known only now, once the patient's earlier steps are answered.
            step.forwards[-1].alerts = (*update.alerts, *self._take_alerts(patient))
            return []
        states = self._alerts.get(patient, [])
        if occasion is None or not (states or update.alerts or any(found.risk.alert for found in answers)):
            return []
        findings = [finding_of(found) for found in answers if found.query.case.question.may_alert]
        count, alerts = len(states), review(states, findings, occasion, update.alerts)
        if len(states) != count or (states and (alerts or findings)):
            self._alerts[patient] = states
            self._unsaved.add(patient)
        return alerts

    def _take_alerts(self, patient: Identity) -> list[AlertState]:
        if states := self._alerts.pop(patient, []):
            self._unsaved.add(patient)
        return states

    def corrects(self, found: Answer) -> bool:
        """Says whether a risk's series has had a final result before it, and notes that this one is sent."""
        sent, series = self._sent.setdefault(found.query.patient, {}), (found.risk.question, found.risk.episode_id)
        # Nothing is on record of a series that began in an earlier release, or in another output format.
        had_final = sent.get(series, not found.query.is_new)
        if sent.get(series) != (has_final := had_final or found.risk.status == "scored"):
            sent[series] = has_final
            self._unsaved.add(found.query.patient)
        return had_final

    def settle(self, now: float) -> list[LedgerEntry]:
        """Ends a batch: drops expired charts, and gives the ledger entries that changed."""
        for patient in self.patients.drop_expired(now):
            self._cases.pop(patient, None)
            self._take_alerts(patient)
            if self._sent.pop(patient, None):
                self._unsaved.add(patient)
        unsaved, self._unsaved = self._unsaved, set()
        return [
            LedgerEntry(
                patient=patient,
                alias=self.patients.aliases.get(patient),
                reversed=self.patients.reversed.get(patient),
                alerts=tuple(self._alerts.get(patient, ())),
                sent=tuple((*series, final) for series, final in self._sent.get(patient, {}).items()),
            )
            for patient in unsaved
        ]

    def _standing(self, update: ChartUpdate) -> list[Case]:
        return [
            Case(question, Subject(episode_id, anchor))
            for name, episode_id, anchor in update.standing
            for question in self._questions
            if question.name == name and not question.is_shadow
        ]

    def _reaches(self, update: ChartUpdate) -> list[Specimens]:
        """Gives the specimens to ask each question about again. On a small chart, that is all of them."""
        chart, observations = self.patients.get(update.patient), update.observations
        is_whole = update.merge or update.via or update.replaces
        if chart is None or chart.size <= FEW or is_whole or chart.exceeded_limit(observations):
            return self._everything
        born, url = chart.birth_date(), chart.patient_url
        if any(one.birth_date not in (None, born) or one.patient_url not in (None, url) for one in observations):
            return self._everything
        return [question.reach_of(observations) for question in self._questions]

    def _cases_of(
        self, patient: Identity, reaches: list[Specimens], kept: list[list[Case] | None] | None = None
    ) -> list[list[Case]]:
        chart, found = self.patients[patient], []
        for number, question in enumerate(self._questions):
            cases = kept[number] if kept and reaches[number] is None else None
            found.append(question.cases(chart, reaches[number]) if cases is None else cases)
        return found


def answer_steps(steps: Sequence[Step]) -> Iterator[Outcome]:
    """Runs each model once for all these steps."""
    answers = iter(answer([query for step in steps for query in step.queries]))
    for step in steps:
        own = list(islice(answers, len(step.queries)))
        yield Outcome(step, own, step.follower.issue(step, own))


def _withdrawn(case: Case, unanswered: Unanswered) -> Case:
    subject = Subject(case.subject.episode_id, case.subject.anchor, unanswered=unanswered)
    return Case(case.question, subject, patient_url=case.patient_url, background=case.background)
