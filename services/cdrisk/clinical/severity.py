"""What an episode's WBC and creatinine say, whichever model answers and whatever its window."""

from collections.abc import Iterable

from msgspec import Struct

from cdrisk.clinical.charts.chart import Chart
from cdrisk.clinical.labs.analytes import CREATININE, WBC
from cdrisk.clinical.picks import Pick, bounds, labs_within, lowest, peak, pick_bounds
from cdrisk.clinical.spans import LEAD_IN
from cdrisk.clinical.subjects import Subject
from cdrisk.contracts.observations import Observation

HIGH_WBC, LOW_WBC, HIGH_CREATININE = 15, 4, 1.5
LIMITS = {WBC: HIGH_WBC, CREATININE: HIGH_CREATININE}


class Signs(Struct, frozen=True, gc=False):
    peaks: dict[str, Pick]
    """Each analyte has its peak over all the time that the episode may last."""
    low_wbc: Observation | None

    @property
    def doubts(self) -> tuple[Observation, ...]:
        return self.peaks[WBC].doubts + self.peaks[CREATININE].doubts

    @property
    def high(self) -> dict[str, Pick]:
        """Gives the peaks that meet an IDSA limit, or may."""
        found = ((name, pick) for name, pick in self.peaks.items() if pick.observations)
        return {name: pick for name, pick in found if meets_limit(name, pick_bounds(pick)[1])}


def signs_of(chart: Chart, episode: Subject) -> Signs:
    window = episode.anchor - LEAD_IN, episode.reach or episode.anchor
    if (known := chart.memo.get(window)) is None:
        counts = labs_within(chart, WBC, window)
        low = lowest([one for one in counts if bounds(one)[1] < LOW_WBC])
        peaks = {WBC: peak(counts), CREATININE: peak(labs_within(chart, CREATININE, window))}
        known = chart.memo[window] = Signs(peaks, low)
    return known


def levels_of(peaks: Iterable[Pick]) -> dict[str, float]:
    """Gives the least that each analyte's peak is."""
    return {pick.observations[0].analyte: pick_bounds(pick)[0] for pick in peaks if pick.observations}


def meets_limit(analyte: str, value: float) -> bool:
    return value >= HIGH_WBC if analyte == WBC else value > HIGH_CREATININE
