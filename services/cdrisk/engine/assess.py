"""Final risks, where all the facts are at hand, as in a file or a request."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from operator import attrgetter

from cdrisk.clinical.alerts.findings import Occasion
from cdrisk.clinical.alerts.quiet import notify_if_first
from cdrisk.clinical.charts.chart import chart_doubt
from cdrisk.clinical.charts.merges import Aliases
from cdrisk.clinical.charts.patients import Patients, without_urls
from cdrisk.contracts.errors import Doubt, Refusal, Refused
from cdrisk.contracts.observations import ChartUpdate
from cdrisk.engine.answers import BATCH, Answer, Query, answer
from cdrisk.engine.facts import Facts, refusal_about
from cdrisk.engine.findings import finding_of
from cdrisk.engine.questions import Question
from cdrisk.formats.budget import checkpoint
from cdrisk.formats.source import PassedOver


class Assessment:
    """Holds every patient's chart as it was at `now`. `refusals` has what the charts refused."""

    def __init__(
        self, facts: Facts, questions: Sequence[Question], now: datetime, left_out: Sequence[PassedOver] = ()
    ) -> None:
        self.patients, self.now, self._questions, self.left_out = Patients(), now, questions, left_out
        self._aliases, seen = Aliases(self.patients), now.timestamp()
        self.refusals: list[Refusal] = []
        # Merges go first, so that every result goes straight to its survivor's chart.
        for update in facts.updates:
            if update.merge:
                try:
                    self._aliases.add(update.merge)
                except Refused as refused:
                    self.refusals.append(refusal_about(update, refused.refusal))
        for update in facts.updates:
            checkpoint()
            try:
                self._chart(update, seen)
            except Refused as refused:
                self.refusals.append(refusal_about(update, refused.refusal))
        for chart in list(self.patients.values()) if facts.is_incomplete else ():
            chart.add(chart_doubt(Doubt.INCOMPLETE), seen)

    def _chart(self, update: ChartUpdate, seen: float) -> None:
        if self.patients.aliases and (survivor := self._aliases.survivor(update.patient)) != update.patient:
            self.patients.add(survivor, without_urls(update.observations), seen)
        else:
            self.patients.add(update.patient, update.observations, seen)

    def queries(self) -> Iterator[Query]:
        """Their order is the same whatever the order of the events."""
        raising = {analyte for question in self._questions for analyte in question.raised_by}
        insists = any(question.insists for question in self._questions)
        for patient in sorted(self.patients, key=attrgetter("authority", "patient_id")):
            if insists or self.patients.has_any(patient, raising):
                chart = self.patients.peek(patient)
                for question in self._questions:
                    for case in question.cases(chart):
                        yield Query(patient, case)

    def answers(self) -> Iterator[Answer]:
        return final_answers(self.queries(), self.now)


def final_answers(queries: Iterable[Query], now: datetime) -> Iterator[Answer]:
    """A batch holds whole patients, as one question decides whether another's risk notifies."""
    batch: list[Query] = []
    for query in queries:
        if len(batch) >= BATCH and query.patient != batch[-1].patient:
            yield from issued(answer(batch), now)
            batch = []
        batch.append(query)
    yield from issued(answer(batch), now)


def issued(answers: list[Answer], now: datetime) -> list[Answer]:
    """Nobody was told anything before these, so each alert is raised."""
    alerting: dict[object, list[Answer]] = defaultdict(list)
    for found in answers:
        risk, _, query = found
        risk.issued_at = now
        if risk.alert:
            alerting[query.patient, query.case.question.alert_kind, risk.episode_id].append(found)
    for own in alerting.values():
        query = own[0].query
        occasion = Occasion(query.patient, now, query.case.question.paging, query.case.background.has_died)
        notify_if_first(list(map(finding_of, own)), occasion)
    return answers
