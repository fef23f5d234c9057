"""The reports that place a patient, and which of them a cancellation is about."""

from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import astuple

from cdrisk.contracts.events import Movement
from cdrisk.contracts.observations import ChartedVisit

_ORDER = {None: 0, "admission": 0, "transfer": 1, "update": 2, "discharge": 3}


class Report(NamedTuple):
    """A message placed the patient. Without a movement it was not the register's, and may be out of date."""

    at: datetime
    reported_at: datetime | None
    movement: Movement | None
    visit: ChartedVisit


def in_time(report: Report) -> tuple[object, ...]:
    return report.at, report.reported_at or report.at, _ORDER[report.movement], _in_any_order(report.visit)


@lru_cache(maxsize=4096)
def _in_any_order(visit: ChartedVisit) -> tuple[str, ...]:
    return tuple(one or "" for one in astuple(visit))


def is_same_visit(visit: ChartedVisit, known: ChartedVisit) -> bool:
    """A report without an id is of the known visit, unless it is an outpatient's and that is a stay with an id."""
    if visit.visit_id and known.visit_id:
        return visit.visit_id == known.visit_id
    return not (known.visit_id and visit.patient_class == "outpatient" and known.patient_class == "inpatient")


def may_cancel(cancellation: Report, move: Report) -> bool:
    """A cancellation reaches only what was reported of its visit by then."""
    if cancellation.reported_at is None:
        is_earlier = move.at <= cancellation.at or cancellation.movement == "admission"
    else:
        is_earlier = (move.reported_at or move.at) <= cancellation.reported_at
    return is_earlier and is_same_visit(cancellation.visit, move.visit)


def cancelled_by(cancellation: Report, moves: list[Report]) -> list[Report]:
    """`moves` are in order of time."""
    within_reach = [one for one in moves if may_cancel(cancellation, one)]
    named = _named(cancellation, within_reach)
    # A register that edits a movement cancels it and sends it anew, often within one minute.
    if any(one.reported_at != cancellation.reported_at for one in named):
        within_reach = [one for one in within_reach if one.reported_at != cancellation.reported_at]
        named = [one for one in named if one.reported_at != cancellation.reported_at]
    if cancellation.movement == "admission" and cancellation.visit.visit_id:
        return [one for one in within_reach if one.visit.visit_id]
    if cancellation.movement == "discharge" or not named:
        return named
    # The updates that followed a mistaken movement repeated its unit.
    at, unit = named[-1].at, named[-1].visit.unit
    return named + [one for one in within_reach if one.movement == "update" and one.at >= at and one.visit.unit == unit]


def _named(cancellation: Report, moves: list[Report]) -> list[Report]:
    """A visit's id names its admission and its discharge. Any other is the last of its kind by the given time."""
    of_kind = [one for one in moves if one.movement == cancellation.movement]
    if cancellation.visit.visit_id and cancellation.movement != "transfer":
        return [one for one in of_kind if one.visit.visit_id]
    earlier = [one for one in of_kind if one.at <= cancellation.at]
    return [one for one in earlier if one.at == earlier[-1].at]
