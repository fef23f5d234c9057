"""Where a patient was at any time. The order in which the messages arrived plays no part."""

from bisect import bisect_right, insort
from datetime import datetime, timedelta
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import asdict, replace

from cdrisk.clinical.charts.movements import Report, cancelled_by, in_time, is_same_visit, may_cancel
from cdrisk.contracts.observations import UNDATED, ChartedVisit

# Registers often leave an emergency visit open for ever.
LONGEST_EMERGENCY = timedelta(days=2)
ASIDES_CONSULTED = 20
_AT = attrgetter("at")


class Place(NamedTuple):
    """It holds from `at`. After a discharge, the visit is the one that ended."""

    at: datetime = UNDATED
    visit: ChartedVisit = ChartedVisit()
    is_present: bool = False

    def is_stay(self, time: datetime) -> bool:
        """Says whether the patient is in a bed then, which a visit to a clinic does not end."""
        kind = self.visit.patient_class
        return self.is_present and (kind == "inpatient" or (kind == "emergency" and time - self.at < LONGEST_EMERGENCY))


NOWHERE = Place()


class _Journey:
    """The places that the register's standing movements lead through. It is given them in order of time."""

    def __init__(self) -> None:
        self.places: list[Place] = []
        self.ended: dict[str | None, datetime] = {}
        """This has the time at which each visit ended."""
        self._last_move_reported: datetime | None = None

    def follow(self, move: Report) -> None:
        last = self.places[-1] if self.places else NOWHERE
        visit, is_same = move.visit, is_same_visit(move.visit, last.visit)
        if move.movement == "discharge":
            self.ended[visit.visit_id] = move.at
            if is_same:
                self._go(move, _filled(last.visit, visit), is_present=False)
        elif not self._moves_nobody(move, last, is_same):
            self.ended.pop(visit.visit_id, None)
            if last.is_present and is_same:
                visit = _filled(replace(last.visit, room=None, bed=None) if visit.unit else last.visit, visit)
            self._go(move, visit, is_present=True)

    def _moves_nobody(self, move: Report, last: Place, is_same: bool) -> bool:
        is_update = move.movement == "update"
        if not is_same:
            is_over = bool(move.visit.visit_id) and move.visit.visit_id in self.ended
            return (is_update and is_over) or (
                last.is_stay(move.at) and (is_update or move.visit.patient_class == "outpatient")
            )
        has_left = last is not NOWHERE and not last.is_present
        # A movement that was recorded late overrules what was said of the time since.
        reported = self._last_move_reported
        is_overruled = bool(move.reported_at and reported and move.reported_at < reported)
        return (is_update and (has_left or is_overruled)) or (has_left and is_overruled and move.movement == "transfer")

    def _go(self, move: Report, visit: ChartedVisit, is_present: bool) -> None:
        self.places.append(Place(move.at, visit, is_present))
        if move.movement != "update":
            self._last_move_reported = move.reported_at


class Visits:
    __slots__ = ("_asides", "_cancelled", "_journey", "_moves", "_units", "_visit_ids", "_without_unit")

    def __init__(self) -> None:
        self._moves: list[Report] = []
        self._cancelled: dict[Report, list[Report] | None] = {}
        """Each cancellation has its movements, once they are worked out."""
        self._journey: _Journey | None = None
        self._units: set[str | None] = set()
        self._visit_ids: set[str] = set()
        """The register has named these units and visits."""
        self._asides: list[Report] = []
        self._without_unit: list[Report] = []
        """These two have the reports that are not the register's."""

    def add(self, report: Report, is_cancelled: bool) -> None:
        if report.movement is None:
            insort(self._asides if report.visit.unit else self._without_unit, report, key=in_time)
        elif is_cancelled:
            self._cancelled[report], self._journey = None, None
        else:
            insort(self._moves, report, key=in_time)
            self._units.add(report.visit.unit)
            self._visit_ids.update(filter(None, [report.visit.visit_id]))
            reached = [one for one in self._cancelled if may_cancel(one, report)]
            self._cancelled.update(dict.fromkeys(reached))
            if self._journey and self._moves[-1] is report and not reached:
                self._journey.follow(report)
            else:
                self._journey = None

    def at(self, time: datetime) -> Place:
        """The register decides, unless a later message has news that it lacks."""
        journey = self._journey = self._journey or self._worked_out()
        place = journey.places[known - 1] if (known := bisect_right(journey.places, time, key=_AT)) else NOWHERE
        for aside in _latest(self._asides, time):
            if aside.at >= place.at and self._is_news(aside, place, journey):
                return Place(aside.at, aside.visit, True)
        if place is NOWHERE and (bare := _latest(self._without_unit, time)):
            return Place(bare[0].at, bare[0].visit, True)
        return place

    def _worked_out(self) -> _Journey:
        journey, gone = _Journey(), set[int]()
        for cancellation, moves in self._cancelled.items():
            if moves is None:
                moves = self._cancelled[cancellation] = cancelled_by(cancellation, self._moves)
            gone.update(map(id, moves))
        for move in self._moves:
            if id(move) not in gone:
                journey.follow(move)
        return journey

    def _is_news(self, aside: Report, place: Place, journey: _Journey) -> bool:
        """A lab may name the ward of its order or of its report, so one that the register knows is no news."""
        visit = aside.visit
        if visit.visit_id and journey.ended.get(visit.visit_id, aside.at) < aside.at:
            return False
        if place.is_stay(aside.at) or (place.is_present and is_same_visit(visit, place.visit)):
            return visit.unit not in self._units and not (
                place.is_stay(aside.at) and visit.patient_class == "outpatient"
            )
        # After a discharge, only another visit that the register knows brings the patient back to the same ward.
        is_new_visit = visit.visit_id in self._visit_ids and visit.visit_id != place.visit.visit_id
        return visit.unit != place.visit.unit or is_new_visit


def _latest(reports: list[Report], time: datetime) -> list[Report]:
    end = bisect_right(reports, time, key=_AT)
    return reports[max(0, end - ASIDES_CONSULTED) : end][::-1]


def _filled(old: ChartedVisit, new: ChartedVisit) -> ChartedVisit:
    return replace(old, **{name: value for name, value in asdict(new).items() if value})
