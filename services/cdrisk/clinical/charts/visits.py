"""Where a patient was at any time. The order in which the messages arrived plays no part."""

from bisect import bisect_right, insort
from datetime import datetime
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import asdict, astuple, replace

from cdrisk.contracts.events import Movement
from cdrisk.contracts.observations import UNDATED, ChartedVisit

_AT = attrgetter("at")
_ORDER = {None: 0, "admission": 0, "transfer": 1, "update": 2, "discharge": 3}


class Report(NamedTuple):
    """A message placed the patient. Without a movement it was a lab's, which may be out of date."""

    at: datetime
    reported_at: datetime | None
    movement: Movement | None
    visit: ChartedVisit


class Place(NamedTuple):
    """It holds from `at`. After a discharge, the visit is the one that ended."""

    at: datetime = UNDATED
    visit: ChartedVisit = ChartedVisit()
    is_present: bool = False

    @property
    def unit(self) -> str | None:
        return self.visit.unit if self.is_present else None


NOWHERE = Place()


class Visits:
    __slots__ = ("_cancellations", "_ended", "_from_labs", "_moves", "_places", "_units")

    def __init__(self) -> None:
        self._moves: list[Report] = []
        self._cancellations: list[Report] = []
        self._from_labs: list[Report] = []
        self._units: dict[str | None, set[str | None]] = {}
        """This has the visits in which the register has named each unit."""
        self._places: list[Place] | None = []
        self._ended: set[str | None] = set()

    def add(self, report: Report, is_cancelled: bool) -> None:
        if report.movement is None:
            insort(self._from_labs, report, key=_in_time)
        elif is_cancelled:
            self._cancellations.append(report)
            self._places = None
        else:
            insort(self._moves, report, key=_in_time)
            self._units.setdefault(report.visit.unit, set()).add(report.visit.visit_id)
            is_next = self._moves[-1] is report and all(_was_after(report, one) for one in self._cancellations)
            if self._places is not None and is_next:
                self._follow(self._places, report)
            else:
                self._places = None

    def at(self, time: datetime) -> Place:
        """The register decides. A lab's word counts only where it names a unit that the register does not."""
        if self._places is None:
            self._places, self._ended = [], set()
            cancelled = {id(move) for one in self._cancellations for move in _cancelled_by(one, self._moves)}
            for move in self._moves:
                if id(move) not in cancelled:
                    self._follow(self._places, move)
        place = self._places[known - 1] if (known := bisect_right(self._places, time, key=_AT)) else NOWHERE
        if seen := bisect_right(self._from_labs, time, key=_AT):
            at, _, _, visit = self._from_labs[seen - 1]
            is_news = visit.unit and not any(
                _may_be_same(visit.visit_id, one) for one in self._units.get(visit.unit, ())
            )
            if not self._moves or self._moves[0].at > time or (is_news and at >= place.at):
                return Place(at, visit, True)
        return place

    def _follow(self, places: list[Place], move: Report) -> None:
        _, last, is_present = places[-1] if places else NOWHERE
        visit, is_same = move.visit, _may_be_same(move.visit.visit_id, last.visit_id)
        if move.movement == "discharge":
            self._ended.add(visit.visit_id)
            if is_same:
                places.append(Place(move.at, _filled(last, visit), False))
            return
        # A visit's record is often updated long after it has ended.
        is_over = (visit.visit_id and visit.visit_id in self._ended) or (places and is_same and not is_present)
        is_beside = is_present and not is_same and last.patient_class == "inpatient"
        if (move.movement == "update" and (is_over or is_beside)) or (
            is_beside and visit.patient_class == "outpatient"
        ):
            return
        self._ended.discard(visit.visit_id)
        if is_present and is_same:
            visit = _filled(replace(last, room=None, bed=None) if visit.unit else last, visit)
        places.append(Place(move.at, visit, True))


def _cancelled_by(cancellation: Report, moves: list[Report]) -> list[Report]:
    """It names a movement by its visit, or by its time, or else means the last one of its kind."""
    visit_id, kind = cancellation.visit.visit_id, cancellation.movement
    own = [one for one in moves if _may_be_same(visit_id, one.visit.visit_id) and not _was_after(one, cancellation)]
    if is_of_visit := visit_id and kind != "transfer":
        own = [one for one in own if one.visit.visit_id == visit_id]
    named = [one for one in own if one.movement == kind and (is_of_visit or one.at <= cancellation.at)]
    named = named if is_of_visit else [one for one in named if one.at == named[-1].at]
    # A register that edits a movement cancels it and sends it anew, often within one minute.
    if any(one.reported_at != cancellation.reported_at for one in named):
        own, named = ([one for one in some if one.reported_at != cancellation.reported_at] for some in (own, named))
    if kind == "admission" and is_of_visit:
        return own
    if kind == "discharge" or not named:
        return named
    # The updates that followed a mistaken movement repeated its unit.
    at, unit = named[-1].at, named[-1].visit.unit
    return named + [one for one in own if one.movement == "update" and one.at >= at and one.visit.unit == unit]


def _was_after(move: Report, cancellation: Report) -> bool:
    if cancellation.reported_at is None:
        return move.at > cancellation.at and cancellation.movement != "admission"
    return (move.reported_at or move.at) > cancellation.reported_at


def _may_be_same(visit_id: str | None, other: str | None) -> bool:
    return visit_id == other or not (visit_id and other)


def _filled(old: ChartedVisit, new: ChartedVisit) -> ChartedVisit:
    return replace(old, **{name: value for name, value in asdict(new).items() if value})


def _in_time(report: Report) -> tuple[object, ...]:
    return report.at, report.reported_at or report.at, _ORDER[report.movement], _in_any_order(report.visit)


@lru_cache(maxsize=4096)
def _in_any_order(visit: ChartedVisit) -> tuple[str, ...]:
    return tuple(one or "" for one in astuple(visit))
