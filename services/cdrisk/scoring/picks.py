"""Which results on a chart serve as a model's input."""

import math
from datetime import datetime, timedelta

from msgspec import Struct

from cdrisk.contracts.inputs import LabInput, ProfileInput
from cdrisk.contracts.manifest import AnyInput
from cdrisk.contracts.observations import PROFILE, SPECTRUM, UNDATED, Observation
from cdrisk.features.profiles import takes_method
from cdrisk.scoring.chart import Chart
from cdrisk.scoring.spans import EPISODE
from cdrisk.scoring.subjects import Subject, in_time
from cdrisk.scoring.versions import has_value

UNKNOWN = (0.0, 1e12)
RIVALS_KEPT = 5
DOUBTS_KEPT = 5

Window = tuple[datetime, datetime]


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
        spec, window = self._spec, window_of(self._spec, subject)
        results = chart.standing(self.analyte)
        if subject.specimen and self.analyte in (PROFILE, SPECTRUM):
            results = [one for one in results if one.specimen == subject.specimen]
        else:
            results = within(results, window)
        if spec.kind == "profile":
            results = [one for one in results if one.profile and takes_method(spec, one.profile)]
        if self._rule == SPECTRUM:
            replicates = tuple(one for one in results if one.status != "cancelled")
            # A replicate that cannot be read is left out, and the others still answer.
            pick = Pick(replicates, tuple(one for one in replicates if one.doubt and one.spectrum)[:DOUBTS_KEPT])
        else:
            pick = peak(results) if self._rule == "peak" else _nearest(results, subject.anchor)
        if pick.observations:
            return pick
        is_too_late = spec.kind == "lab" and chart.seen > window[1].timestamp()
        return Pick((), pick.doubts, any(one.status == "cancelled" for one in results), is_too_late)


def within(results: list[Observation], window: Window) -> list[Observation]:
    start, end = window
    return [one for one in results if start <= one.collected_at <= end or one.collected_at == UNDATED]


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
    if nearest is None:
        return Pick((), _doubts(results))
    return Pick((nearest,), _doubts([one for one in results if one.doubt and distance(one) <= distance(nearest)]))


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
