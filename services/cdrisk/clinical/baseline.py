"""A patient's usual creatinine, by the rule of NHS England's algorithm for acute kidney injury."""

from datetime import datetime, timedelta

from msgspec import Struct

from cdrisk.clinical.charts.chart import Chart
from cdrisk.clinical.labs.analytes import CREATININE
from cdrisk.clinical.spans import LEAD_IN
from cdrisk.clinical.subjects import in_time
from cdrisk.contracts.observations import Observation

REACH = timedelta(days=60)
RECENT = timedelta(days=8)
DOUBTS_KEPT = 5


class Baseline(Struct, frozen=True, gc=False):
    value: float | None
    observations: tuple[Observation, ...] = ()
    """The value is that of one of these, or the mean of two."""
    since: datetime | None = None
    """This is the time of the earliest result that had a part in it."""
    doubts: tuple[Observation, ...] = ()

    def ratio(self, creatinine: float) -> float:
        assert self.value
        return times(creatinine, self.value)


NO_BASELINE = Baseline(None)


def times(value: float, reference: float) -> float:
    """Gives their ratio. It is rounded, so that 1.05 is exactly 1.5 times 0.7."""
    return round(value / reference, 9)


def baseline_of(chart: Chart, opening: datetime) -> Baseline:
    """It is the lowest result of the last 7 days or the median of days 8 to 60, whichever is lower.

    Results within the episode's own window have no part in it.
    """
    if (known := chart.memo.get((Baseline, opening))) is None:
        known = chart.memo[Baseline, opening] = _baseline(chart, opening)
    return known


def _baseline(chart: Chart, opening: datetime) -> Baseline:
    window = opening - REACH, opening - LEAD_IN - timedelta.resolution
    if not (results := chart.within(CREATININE, window, Baseline, list) + chart.past(CREATININE)):
        return NO_BASELINE
    # A result that was sent again after it had expired is in both.
    results = [*{(one.specimen, one.collected_at, one.code, one.value): one for one in reversed(results)}.values()]
    results = sorted((one for one in results if window[0] <= one.collected_at <= window[1]), key=in_time)
    doubts = tuple(one for one in results if one.doubt)[:DOUBTS_KEPT]
    if not (valued := [one for one in results if _value(one) > 0]):
        return Baseline(None, doubts=doubts)
    recent = sorted((one for one in valued if opening - one.collected_at < RECENT), key=_value)
    older = sorted((one for one in valued if opening - one.collected_at >= RECENT), key=_value)
    median = older[(len(older) - 1) // 2 : len(older) // 2 + 1]
    chosen = min(filter(None, (median, recent[:1])), key=_mean)
    return Baseline(_mean(chosen), tuple(chosen), valued[0].collected_at, doubts)


def _value(one: Observation) -> float:
    return one.value if isinstance(one.value, float) else 0


def _mean(results: list[Observation]) -> float:
    return round(sum(map(_value, results)) / len(results), 9)
