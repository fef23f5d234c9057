"""Risks as they change, record by record, for the stream."""

from collections.abc import Sequence
from itertools import chain

from msgspec import Struct

from cdrisk.clinical.charts.chart import Chart
from cdrisk.clinical.charts.patients import Patients
from cdrisk.clinical.charts.standing import FEW
from cdrisk.clinical.episodes import EPISODE
from cdrisk.clinical.subjects import Specimens, Subject, Unanswered
from cdrisk.contracts.errors import Refusal, Refused
from cdrisk.contracts.observations import ChartUpdate, Identity, LedgerEntry
from cdrisk.contracts.risks import Risk
from cdrisk.engine.answers import Answer, Query
from cdrisk.engine.questions import Case, Question

MERGED = Unanswered("withdrawn", "the patient was merged into another id")
MOVED = Unanswered("withdrawn", "a later result moved or removed what this was about")


class Step(Struct, gc=False):
    queries: list[Query]
    forwards: list[ChartUpdate]
    refusals: list[Refusal]


class Follower:
    """Follows the patients of one partition. `now` is always a record's log time, in seconds."""

    def __init__(self, ledger: Sequence[LedgerEntry] = ()) -> None:
        self.patients = Patients()
        self._aliases = {entry.patient: entry.alias for entry in ledger if entry.alias}
        self._reversed = {entry.patient: entry.reversed for entry in ledger if entry.reversed}
        self._alerts = {entry.patient: entry.alerts for entry in ledger if entry.alerts}
        self._sent = {one.patient: {(q, e): final for q, e, final in one.sent} for one in ledger if one.sent}
        self._unsaved: set[Identity] = set()
        self._questions: Sequence[Question] = ()
        self._everything: list[Specimens] = []
        self._raising: set[str] = set()
        """A chart without any of these analytes has `_nothing` under each question, as most charts do."""
        self._nothing: list[list[Case]] = []
        self._cases: dict[Identity, list[list[Case] | None]] = {}
        """Each question's cases after the patient's last record, where all of them were worked out."""

    def replay(self, update: ChartUpdate, now: float) -> None:
        """Charts a record that was answered before. Raises Refused where it did then."""
        patient = update.patient
        if chart := self.patients.charts.get(patient):
            chart.expire(now)
        reversal = self._reversed.get(patient) if self._reversed else None
        if reversal and now > reversal.at and patient not in self._aliases:
            self.patients.chart(
                patient, update.observations, now, update.replaces
            )  # No merge has moved this chart since.
        else:
            self.patients.apply(update, now)

    def end_replay(self) -> None:
        """The ledger has the last word, as a merge may have left the log."""
        self.patients.aliases, self.patients.reversed = self._aliases, self._reversed
        for patient in self._aliases:
            self.patients.charts.pop(patient, None)

    def follow(self, update: ChartUpdate, now: float, questions: Sequence[Question]) -> Step:
        """Charts a record, and asks again whatever it changed. A refused record may change an answer too."""
        patient, patients = update.patient, self.patients
        if questions is not self._questions:
            self._questions, self._everything, self._cases = questions, [None] * len(questions), {}
            self._raising = {analyte for question in questions for analyte in question.raised_by}
            self._nothing = [[] for _ in questions]
        chart = patients.charts.get(patient)
        if chart and chart.expire(now):
            self._cases.pop(patient, None)
        reaches = self._reaches(update, chart)
        kept = self._cases.pop(patient, None)
        before = self._cases_of(patient, reaches, kept)
        forwards, refusals = [], []
        try:
            forwards = patients.apply(update, now)
        except Refused as refused:
            refusals.append(refused.refusal)
        if update.merge or update.via:
            self._unsaved.add(patient)
        after = self._cases_of(patient, reaches)
        if after is not self._nothing:
            self._cases[patient] = [cases if only is None else None for cases, only in zip(after, reaches, strict=True)]
        if after == before and not update.replaces:
            return Step([], forwards, refusals)
        left = {(case.question, case.subject.episode_id): case for case in chain(self._standing(update), *before)}
        queries = []
        for case in chain.from_iterable(after):
            earlier = left.pop((case.question, case.subject.episode_id), None)
            if earlier != case or update.replaces:
                queries.append(Query(patient, case, update.event_id, is_new=earlier is None and not update.replaces))
        if left:
            unanswered = MERGED if patient in patients.aliases else MOVED
            queries[:0] = [
                Query(patient, _withdrawn(case, unanswered), update.event_id, False) for case in left.values()
            ]
        return Step(queries, forwards, refusals)

    def notify(self, answers: Sequence[Answer], now: float) -> None:
        """Sets `notify` on the risks of one record whose alert is on, timely and not yet announced."""
        patient = answers[0].query.patient
        before = self._alerts.get(patient, frozenset())
        if not before and not any(found.risk.alert for found in answers):
            return
        live = [(risk, query.case.subject.anchor) for risk, _, query in answers if not query.case.question.is_shadow]
        ended = [(risk, anchor) for risk, anchor in live if not risk.alert and _subject_of(risk) in before]
        announced = set(before) - {_subject_of(risk) for risk, _ in ended}
        for risk, anchor in live:
            if risk.alert and _subject_of(risk) not in before:
                # An episode whose opening only moved has been announced already.
                moved = any(
                    (old.question, old.status) == (risk.question, "withdrawn") and abs(anchor - at) <= EPISODE
                    for old, at in ended
                )
                risk.notify = not moved and now <= risk.valid_until.timestamp()
                if moved or risk.notify:
                    announced.add(_subject_of(risk))
        if announced != before:
            self._alerts[patient] = frozenset(announced)
            self._unsaved.add(patient)

    def corrects(self, found: Answer) -> bool:
        """Whether a risk's series has had a final result before it. Notes that this one is sent."""
        sent, series = self._sent.setdefault(found.query.patient, {}), _subject_of(found.risk)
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
            if any([self._alerts.pop(patient, None), self._sent.pop(patient, None)]):
                self._unsaved.add(patient)
        unsaved, self._unsaved = self._unsaved, set()
        return [
            LedgerEntry(
                patient=patient,
                alias=self.patients.aliases.get(patient),
                reversed=self.patients.reversed.get(patient),
                alerts=self._alerts.get(patient, frozenset()),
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

    def _reaches(self, update: ChartUpdate, chart: Chart | None) -> list[Specimens]:
        """For each question, the specimens to ask about again. On a small chart, that is all of them."""
        observations = update.observations
        if (
            chart is None
            or chart.size <= FEW
            or update.merge
            or update.via
            or update.replaces
            or chart.exceeded_limit(observations)
        ):
            return self._everything
        born, url = chart.birth_date(), chart.patient_url
        if any(one.birth_date not in (None, born) or one.patient_url not in (None, url) for one in observations):
            return self._everything
        return [question.reach_of(observations) for question in self._questions]

    def _cases_of(
        self, patient: Identity, reaches: list[Specimens], kept: list[list[Case] | None] | None = None
    ) -> list[list[Case]]:
        chart = self.patients.charts.get(patient)
        if chart is None or self._raising.isdisjoint(chart.analytes):
            return self._nothing
        found = []
        for number, (question, only) in enumerate(zip(self._questions, reaches, strict=True)):
            cases = kept[number] if kept and only is None else None
            found.append(cases if cases is not None else question.cases(chart, only))
        return found


def _subject_of(risk: Risk) -> tuple[str, str]:
    return risk.question, risk.episode_id


def _withdrawn(case: Case, unanswered: Unanswered) -> Case:
    subject = Subject(case.subject.episode_id, case.subject.anchor, unanswered=unanswered)
    return Case(case.question, subject, patient_url=case.patient_url)
