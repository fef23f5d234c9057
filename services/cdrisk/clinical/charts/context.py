"""What is known of a patient besides their results."""

import math
from collections.abc import Iterator
from datetime import date, datetime, timedelta

from cdrisk.clinical.charts.groups import Birth
from cdrisk.clinical.charts.movements import Report, is_same_visit
from cdrisk.clinical.charts.visits import Place, Visits
from cdrisk.contracts import limits
from cdrisk.contracts.events import Sex
from cdrisk.contracts.observations import UNDATED, ChartedVisit, Observation

_NEVER = UNDATED - timedelta.resolution


class PatientContext:
    """Each fact is as it was last reported. Of two reports at one time, the one that would page stands."""

    __slots__ = ("_deaths", "_filed", "_last", "_sex", "_undone", "_visits", "born")

    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self._filed: dict[object, tuple[Observation, float]] = {}
        self._visits = Visits()
        self._sex: tuple[datetime, Sex] | None = None
        self._last: dict[tuple[str, bool], datetime] = {}
        """This says when a death, and dialysis, were each last reported and last denied."""
        self._deaths: set[ChartedVisit | None] = set()
        """A death was reported with each of these visits."""
        self._undone: list[Report] = []
        """These cancel an admission or a discharge."""
        self.born: Birth | None = None

    @property
    def sex(self) -> Sex | None:
        return self._sex[1] if self._sex else None

    @property
    def has_died(self) -> bool:
        """To cancel the discharge or the visit with which a death was reported takes that back too."""
        if not self._holds("died"):
            return False
        later = (one for one in self._undone if (one.reported_at or one.at) > self._last["died", True])
        return not any(_undoes(one, visit) for one in later for visit in self._deaths)

    @property
    def is_on_dialysis(self) -> bool:
        return self._holds("dialysis")

    def _holds(self, fact: str) -> bool:
        return self._last.get((fact, True), _NEVER) > self._last.get((fact, False), _NEVER)

    def place_at(self, time: datetime) -> Place:
        return self._visits.at(time)

    def history(self) -> Iterator[Observation]:
        return (one for one, _ in self._filed.values())

    def add(self, one: Observation, seen: float) -> None:
        key = one.collected_at, one.reported_at, one.status, one.context, one.birth_date
        is_new, self._filed[key] = key not in self._filed, (one, seen)
        if is_new:
            self._read(one)
        if len(self._filed) > limits.CONTEXT_PER_CHART:
            self._refile(sorted(self._filed.values(), key=_what_matters_last)[limits.CONTEXT_PER_CHART // 10 :])

    def forget(self, before: float) -> float:
        """Forgets what last reached the log by then, and gives the log time of the oldest that is left."""
        kept = [pair for pair in self._filed.values() if pair[1] > before]
        if len(kept) < len(self._filed):
            self._refile(kept)
        return min((seen for _, seen in kept), default=math.inf)

    def _refile(self, kept: list[tuple[Observation, float]]) -> None:
        self._clear()
        for one, seen in kept:
            self.add(one, seen)

    def _read(self, one: Observation) -> None:
        context, time = one.context, one.reported_at or one.collected_at
        assert context
        if context.visit:
            report = Report(one.collected_at, one.reported_at, context.movement, context.visit)
            self._visits.add(report, one.status == "cancelled")
            if one.status == "cancelled" and context.movement != "transfer":
                self._undone.append(report)
        if context.sex:
            self._sex = max((time, context.sex), self._sex or (time, context.sex))
        if context.died:
            self._deaths.add(context.visit)
        for fact, answer, at in (
            ("died", context.died, max(time, context.died_at or time)),
            ("dialysis", context.dialysis, time),
        ):
            if answer is not None:
                self._last[fact, answer] = max(at, self._last.get((fact, answer), at))
        if one.birth_date:
            self.born = max(birth := Birth(time, False, one.birth_date), self.born or birth)


def _undoes(cancellation: Report, visit: ChartedVisit | None) -> bool:
    if cancellation.movement == "discharge":
        return visit is None or is_same_visit(cancellation.visit, visit)
    return bool(visit and visit.visit_id and visit.visit_id == cancellation.visit.visit_id)


def _what_matters_last(filed: tuple[Observation, float]) -> tuple[bool, datetime]:
    one = filed[0]
    return bool(one.context and (one.context.died or one.context.dialysis)), one.collected_at


def age_at(born: date, at: datetime) -> int:
    return at.year - born.year - ((at.month, at.day) < (born.month, born.day))
