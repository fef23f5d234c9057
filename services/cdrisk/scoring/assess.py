"""Final risks from a set of events, for HTTP and the command line."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from operator import attrgetter

from cdrisk.contracts.errors import Doubt, Reason, Refusal, Refused
from cdrisk.contracts.observations import ChartUpdate, Identity
from cdrisk.scoring.aliases import Aliases
from cdrisk.scoring.answers import BATCH, Answer, Ask, answer
from cdrisk.scoring.questions import Question
from cdrisk.scoring.ward import Ward, without_urls


def chart_all(updates: Iterable[ChartUpdate], refusals: list[Refusal], now: datetime) -> Ward:
    """`refusals` are those of the input. What a chart refuses is added to them."""
    ward, seen = Ward(), now.timestamp()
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


def in_order(ward: Ward) -> list[Identity]:
    """The same whatever the order of the events."""
    return sorted(ward.charts, key=attrgetter("authority", "patient_id"))


def asks_of(ward: Ward, questions: Sequence[Question], patients: Sequence[Identity] | None = None) -> Iterator[Ask]:
    """Of these patients, or of all."""
    for patient in in_order(ward) if patients is None else patients:
        chart = ward.charts[patient]
        for question in questions:
            for case in question.cases(chart):
                yield Ask(patient, case)


def assess(asks: Iterator[Ask], now: datetime) -> Iterator[Answer]:
    while batch := list(islice(asks, BATCH)):
        for found in answer(batch):
            if found.risk.alert and now <= found.risk.valid_until:
                found.risk.notify = True
            yield found
