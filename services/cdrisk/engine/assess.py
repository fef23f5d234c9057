"""Final risks from a set of events, for HTTP and the command line."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from operator import attrgetter

from cdrisk.clinical.charts.merges import Aliases
from cdrisk.clinical.charts.patients import Patients, without_urls
from cdrisk.contracts.errors import Doubt, Reason, Refusal, Refused
from cdrisk.contracts.observations import ChartUpdate, Identity
from cdrisk.engine.answers import BATCH, Answer, Query, answer
from cdrisk.engine.questions import Question


def chart_all(updates: Iterable[ChartUpdate], refusals: list[Refusal], now: datetime) -> Patients:
    """`refusals` are those of the input. What a chart refuses is added to them."""
    ward, seen = Patients(), now.timestamp()
    aliases, updates = Aliases(ward), list(updates)

    def note(refused: Refused, update: ChartUpdate) -> None:
        refusals.append(refused.refusal.model_copy(update={"found": update.patient.patient_id}))

    for update in updates:
        try:
            if update.merge:
                aliases.add(update.merge)
        except Refused as refused:
            note(refused, update)
    for update in updates:
        try:
            if ward.aliases and (survivor := aliases.survivor(update.patient)) != update.patient:
                ward.chart(survivor, without_urls(update.observations), seen)
            else:
                ward.chart(update.patient, update.observations, seen)
        except Refused as refused:
            note(refused, update)
    if any(refusal.reason == Reason.INCOMPLETE for refusal in refusals):
        for chart in ward.charts.values():
            chart.doubt(Doubt.INCOMPLETE, seen)
    return ward


def in_order(ward: Patients) -> list[Identity]:
    """The same whatever the order of the events."""
    return sorted(ward.charts, key=attrgetter("authority", "patient_id"))


def queries_of(
    ward: Patients, questions: Sequence[Question], patients: Sequence[Identity] | None = None
) -> Iterator[Query]:
    """Of these patients, or of all."""
    for patient in in_order(ward) if patients is None else patients:
        chart = ward.charts[patient]
        for question in questions:
            for case in question.cases(chart):
                yield Query(patient, case)


def assess(queries: Iterator[Query], now: datetime) -> Iterator[Answer]:
    while batch := list(islice(queries, BATCH)):
        for found in answer(batch):
            if found.risk.alert and now <= found.risk.valid_until:
                found.risk.notify = True
            yield found
