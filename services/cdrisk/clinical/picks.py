"""Which results on a chart serve as a model's input."""

import math
from datetime import datetime, timedelta

from msgspec import Struct

from cdrisk.clinical.baseline import Baseline
from cdrisk.clinical.charts.chart import Chart
from cdrisk.clinical.charts.standing import Window
from cdrisk.clinical.charts.versions import has_value, is_plain
from cdrisk.clinical.subjects import in_time
from cdrisk.contracts.observations import UNDATED, Observation

UNKNOWN = (0.0, 1e12)
RIVALS_KEPT = 5
DOUBTS_KEPT = 5


class Pick(Struct, frozen=True, gc=False):
    observations: tuple[Observation, ...] = ()
    """The chosen value comes first, then any bound that might beat it. An isolate has every replicate here."""
    doubts: tuple[Observation, ...] = ()
    """These results are in doubt, and were chosen or might have been."""
    was_cancelled: bool = False
    is_too_late: bool = False
    """There is no value, and the window had closed when the chart last changed."""
    baseline: Baseline | None = None
    """A ratio divides the value by this."""
    fact: float | None = None
    """This is the value of an input that is no result, such as the age."""


def labs_within(chart: Chart, analyte: str, window: Window) -> list[Observation]:
    """Gives enough of a window's results to find its peak, its lowest value and its doubts."""
    return chart.within(analyte, window, "extremes", _extremes)


def _extremes(results: list[Observation]) -> list[Observation]:
    return [*needed_for(peak(results), results), *trough(results).observations]


def needed_for(pick: Pick, results: list[Observation]) -> list[Observation]:
    return [*pick.observations, *pick.doubts, *[one for one in results if one.status == "cancelled"][:1]]


def lowest(results: list[Observation]) -> Observation | None:
    labs = [one for one in results if one.value is not None]
    return min(labs, key=lambda one: (bounds(one)[1], in_time(one)), default=None)


def peak(results: list[Observation]) -> Pick:
    labs = [one for one in results if one.value is not None]
    if len(labs) <= 1:
        return Pick(tuple(labs), _doubts(results))
    each = list(map(bounds, labs))
    top = max(each)
    highest = labs[each.index(top)]
    if each.count(top) > 1:
        highest = min((one for one, own in zip(labs, each, strict=True) if own == top), key=in_time)
    rivals = [one for one, (_, high) in zip(labs, each, strict=True) if high > top[0] and one is not highest]
    rivals.sort(key=lambda one: (-bounds(one)[1], in_time(one)))
    return Pick((highest, *rivals[:RIVALS_KEPT]), _doubts(results))


def trough(results: list[Observation]) -> Pick:
    """Picks the lowest value, and then any bound that might be lower."""
    if (least := lowest(results)) is None:
        return Pick((), _doubts(results))
    rivals = [
        one for one in results if one.value is not None and one is not least and bounds(one)[0] < bounds(least)[1]
    ]
    rivals.sort(key=lambda one: (bounds(one)[0], in_time(one)))
    return Pick((least, *rivals[:RIVALS_KEPT]), _doubts(results))


def trough_bounds(pick: Pick) -> tuple[float, float]:
    each = [bounds(observation) for observation in pick.observations]
    return (min(low for low, _ in each), each[0][1]) if each else UNKNOWN


def nearest(results: list[Observation], anchor: datetime) -> Pick:
    if len(results) == 1 and is_plain(results[0]):
        return Pick((results[0],))

    def distance(one: Observation) -> timedelta:
        return timedelta() if one.collected_at == UNDATED else abs(one.collected_at - anchor)

    # Of versions in conflict, the higher counts.
    valued = filter(has_value, results)
    chosen = min(valued, key=lambda one: (distance(one), one.collected_at, -bounds(one)[0], in_time(one)), default=None)
    doubts = sorted((one for one in results if one.doubt), key=lambda one: (distance(one), in_time(one)))[:DOUBTS_KEPT]
    if chosen is None:
        return Pick((), tuple(doubts))
    return Pick((chosen,), tuple(one for one in doubts if distance(one) <= distance(chosen)))


def _doubts(results: list[Observation]) -> tuple[Observation, ...]:
    doubts = [one for one in results if one.doubt]
    return tuple(sorted(doubts, key=in_time)[:DOUBTS_KEPT]) if doubts else ()


def bounds(observation: Observation) -> tuple[float, float]:
    """Gives the least and the most that a lab value can be."""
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
