"""A lab value as a model's input. A bound or a missing value is an interval, and gives a row for each end."""

from collections.abc import Sequence

from msgspec.structs import replace

from cdrisk.clinical.baseline import REACH, Baseline, baseline_of
from cdrisk.clinical.charts.chart import Chart
from cdrisk.clinical.picks import UNKNOWN, Pick, labs_within, nearest, peak, pick_bounds, trough, trough_bounds
from cdrisk.clinical.spans import LEAD_IN
from cdrisk.clinical.subjects import Subject
from cdrisk.clinical.wording.phrases import analyte_title
from cdrisk.clinical.wording.reasons import Wording
from cdrisk.contracts.inputs import LabInput
from cdrisk.contracts.observations import Observation
from cdrisk.inputs.kind import Column, MissingInput, ModelInput, Rows, Values


class Lab(ModelInput):
    is_of_specimen = False

    def __init__(self, spec: LabInput, is_monotone: bool) -> None:
        super().__init__(spec, spec.analyte, (spec.pick, spec.ratio_to_baseline))
        self._spec, self._is_monotone, [self.feature] = spec, is_monotone, spec.features
        self.takes_peak, self.takes_lowest = spec.pick == "peak", spec.pick == "lowest"

    def pick(self, chart: Chart, subject: Subject) -> Pick:
        pick = super().pick(chart, subject)
        if not self._spec.ratio_to_baseline:
            return pick
        baseline = baseline_of(chart, subject.anchor)
        return replace(pick, baseline=baseline, doubts=pick.doubts + baseline.doubts)

    def _results(self, chart: Chart, subject: Subject) -> list[Observation]:
        if self.takes_peak or self.takes_lowest:
            return labs_within(chart, self.analyte, self.window(subject))
        return super()._results(chart, subject)

    def _choose(self, results: list[Observation], subject: Subject) -> Pick:
        if self.takes_peak:
            return peak(results)
        return trough(results) if self.takes_lowest else nearest(results, subject.anchor)

    def read(self, picks: Sequence[Pick]) -> Column:
        found = list(map(self._read, picks))
        return Column([values for values, _ in found], {case: rows for case, (_, rows) in enumerate(found) if rows})

    def request(self, pick: Pick, subject: Subject, wording: Wording) -> str | None:
        if pick.baseline and not pick.baseline.value:
            window = subject.anchor - REACH, subject.anchor - LEAD_IN
            return f"needs a baseline {wording.titles([self.analyte])} taken {wording.between(window)}"
        if pick.observations:
            bound = next((one for one in results_of(pick) if one.comparator), pick.observations[0])
            return f"needs an exact value for {wording.result(bound)}"
        return None

    def _read(self, pick: Pick) -> tuple[Values, Rows | None]:
        spec, results, baseline = self._spec, pick.observations, pick.baseline
        if results and results[0].unit != spec.unit:
            reason = f"the model takes a result in {spec.unit}, which is not the unit that it is charted in"
            return (), Rows(reasons=(reason,))
        low, high = trough_bounds(pick) if self.takes_lowest else pick_bounds(pick)
        if baseline and not baseline.value:
            (low, high), results = UNKNOWN, ()
        elif baseline:
            low, high = _ratios(low, high, baseline)
        if low == high:
            return (low,), None
        # Beyond either end of its range, the model gives one score for all that the value may be.
        if results and spec.held_within and low >= spec.held_within[1]:
            return (max(self._limits(pick)[0], spec.held_within[1]),), None
        if results and spec.held_within and high <= spec.held_within[0]:
            return (min(self._limits(pick)[0], spec.held_within[0]),), None
        if results and spec.censored == "limit":
            caveat = f"{analyte_title(spec.analyte)} is beyond its assay's range, and was taken at the limit"
            return ((min if self.takes_lowest else max)(self._limits(pick)),), Rows(caveats=(caveat,))
        missing = (MissingInput(self, pick),)
        if self._is_monotone:
            return (low, high), Rows(ends=2, unknown=missing, may_reassure=bool(results))
        if low and not self.takes_lowest:  # The least that it is may be enough for an alert.
            return (low,), Rows(unknown=missing, may_reassure=False)
        return (), Rows(missing=missing)

    def _limits(self, pick: Pick) -> list[float]:
        values = [float(one.value or 0) for one in pick.observations]
        return list(map(pick.baseline.ratio, values)) if pick.baseline else values


def results_of(pick: Pick) -> tuple[Observation, ...]:
    return pick.observations + (pick.baseline.observations if pick.baseline else ())


def _ratios(low: float, high: float, baseline: Baseline) -> tuple[float, float]:
    """A baseline such as <0.2 gives only the least that the ratio is, and one such as >10 only the most."""
    signs = {one.comparator[0] for one in baseline.observations if one.comparator}
    return UNKNOWN[0] if ">" in signs else baseline.ratio(low), UNKNOWN[1] if "<" in signs else baseline.ratio(high)
