"""Which results on a chart serve as a model's input."""

import math
from datetime import datetime, timedelta

from msgspec import Struct

from cdrisk.clinical.charts.chart import Chart
from cdrisk.clinical.charts.standing import Window
from cdrisk.clinical.charts.versions import has_value
from cdrisk.clinical.episodes import EPISODE
from cdrisk.clinical.subjects import Subject, in_time
from cdrisk.contracts.inputs import LabInput, ProfileInput
from cdrisk.contracts.manifest import AnyInput
from cdrisk.contracts.observations import PROFILE, SPECTRUM, UNDATED, Observation
from cdrisk.inputs.profile.shares import takes_method

UNKNOWN = (0.0, 1e12)
RIVALS_KEPT = 5
DOUBTS_KEPT = 5


class Pick(Struct, frozen=True, gc=False):
    observations: tuple[Observation, ...] = ()
    """The chosen value, then any bound that might be higher than it. Of spectra, every replicate."""
    doubts: tuple[Observation, ...] = ()
    """The results in doubt that are among them, or might have been."""
    was_cancelled: bool = False
    is_too_late: bool = False
    """There is no value, and the window had closed when the chart last changed."""


def window_of(spec: AnyInput, subject: Subject) -> Window:
    """A window as long as an episode ends with the episode."""
    after = timedelta(hours=spec.hours_after)
    end = subject.until if subject.until and after == EPISODE else subject.anchor + after
    return subject.anchor - timedelta(hours=spec.hours_before), end


class Picker:
    def __init__(self, spec: AnyInput) -> None:
        self._spec = spec
        self.analyte = spec.analyte if isinstance(spec, LabInput) else spec.kind
        self._rule = spec.pick if isinstance(spec, LabInput) else spec.kind
        takes = (spec.methods, spec.reference) if isinstance(spec, ProfileInput) else None
        self.key = (self.analyte, self._rule, spec.hours_before, spec.hours_after, takes)
        """Models whose pickers have one key share their picks."""

    def pick(self, chart: Chart, subject: Subject) -> Pick:
        window, anchor = window_of(self._spec, subject), subject.anchor
        if subject.specimen and self.analyte in (PROFILE, SPECTRUM):
            results = self._taken(chart.of_specimen(self.analyte, subject.specimen))
        elif self._rule == "peak":
            results = labs_within(chart, self.analyte, window)
        else:
            found = chart.within(self.analyte, window, self.key, lambda some: self._choose(self._taken(some), anchor))
            results = self._taken(found)
        pick = self._picked(results, anchor)
        if pick.observations:
            return pick
        is_too_late = self._spec.kind == "lab" and chart.seen > window[1].timestamp()
        return Pick((), pick.doubts, any(one.status == "cancelled" for one in results), is_too_late)

    def _taken(self, results: list[Observation]) -> list[Observation]:
        spec = self._spec
        return (
            [one for one in results if one.profile and takes_method(spec, one.profile)]
            if spec.kind == "profile"
            else results
        )

    def _picked(self, results: list[Observation], anchor: datetime) -> Pick:
        if self._rule != SPECTRUM:
            return peak(results) if self._rule == "peak" else _nearest(results, anchor)
        replicates = tuple(sorted((one for one in results if one.status != "cancelled"), key=in_time))
        # A replicate that cannot be read is left out, and the others still answer.
        return Pick(replicates, tuple(one for one in replicates if one.doubt and one.spectrum)[:DOUBTS_KEPT])

    def _choose(self, results: list[Observation], anchor: datetime) -> list[Observation]:
        return _needed_for(self._picked(results, anchor), results)


def labs_within(chart: Chart, analyte: str, window: Window) -> list[Observation]:
    """Enough of a window's results to give its peak, its lowest value and its doubts."""
    return chart.within(analyte, window, "extremes", _extremes)


def _extremes(results: list[Observation]) -> list[Observation]:
    return [*_needed_for(peak(results), results), *filter(None, [lowest(results)])]


def _needed_for(pick: Pick, results: list[Observation]) -> list[Observation]:
    return [*pick.observations, *pick.doubts, *[one for one in results if one.status == "cancelled"][:1]]


def lowest(results: list[Observation]) -> Observation | None:
    labs = [one for one in results if one.value is not None]
    return min(labs, key=lambda one: (bounds(one)[1], in_time(one))) if labs[1:] else next(iter(labs), None)


def peak(results: list[Observation]) -> Pick:
    if len(results) == 1 and results[0].value is not None and not results[0].doubt:
        return Pick((results[0],))
    labs = [one for one in results if one.value is not None]
    if not labs:
        return Pick((), _doubts(results))
    each = list(map(bounds, labs))
    top = max(each)
    highest = min((one for one, own in zip(labs, each, strict=True) if own == top), key=in_time)
    rivals = [one for one, (_, high) in zip(labs, each, strict=True) if high > top[0] and one is not highest]
    rivals.sort(key=lambda one: (-bounds(one)[1], in_time(one)))
    return Pick((highest, *rivals[:RIVALS_KEPT]), _doubts(results))


def _nearest(results: list[Observation], anchor: datetime) -> Pick:
    def distance(one: Observation) -> timedelta:
        return timedelta() if one.collected_at == UNDATED else abs(one.collected_at - anchor)

    # Of versions in conflict, the higher counts.
    valued = filter(has_value, results)
    nearest = min(
        valued, key=lambda one: (distance(one), one.collected_at, -bounds(one)[0], in_time(one)), default=None
    )
    doubts = sorted((one for one in results if one.doubt), key=lambda one: (distance(one), in_time(one)))[:DOUBTS_KEPT]
    if nearest is None:
        return Pick((), tuple(doubts))
    return Pick((nearest,), tuple(one for one in doubts if distance(one) <= distance(nearest)))


def _doubts(results: list[Observation]) -> tuple[Observation, ...]:
    return tuple(sorted([one for one in results if one.doubt], key=in_time)[:DOUBTS_KEPT])


def bounds(observation: Observation) -> tuple[float, float]:
    """The least and the most that a lab value can be."""
    value, comparator = observation.value, observation.comparator
    if not isinstance(value, float):
        return UNKNOWN
    if comparator is None:
        return value, value
    if comparator[0] == "<":
        return UNKNOWN[0], value if comparator == "<=" else math.nextafter(value, -math.inf)
    return value if comparator == ">=" else math.nextafter(value, math.inf), UNKNOWN[1]


def pick_bounds(pick: Pick) -> tuple[float, float]:
    if len(pick.observations) == 1:
        return bounds(pick.observations[0])
    each = [bounds(observation) for observation in pick.observations]
    return (each[0][0], max(high for _, high in each)) if each else UNKNOWN
