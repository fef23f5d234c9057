"""A lab value as a model's input. A bound or a missing value is an interval, and gives a row for each end."""

from collections.abc import Sequence

from cdrisk.clinical.charts.chart import Chart
from cdrisk.clinical.picks import Pick, labs_within, nearest, peak, pick_bounds
from cdrisk.clinical.subjects import Subject
from cdrisk.clinical.wording.phrases import analyte_title
from cdrisk.contracts.inputs import LabInput
from cdrisk.contracts.observations import Observation
from cdrisk.inputs.kind import Column, MissingInput, ModelInput, Rows, Values


class Lab(ModelInput):
    is_of_specimen = False

    def __init__(self, spec: LabInput, is_monotone: bool) -> None:
        super().__init__(spec, spec.analyte, spec.pick)
        self._spec, self._is_monotone, self.takes_peak = spec, is_monotone, spec.pick == "peak"

    def _results(self, chart: Chart, subject: Subject) -> list[Observation]:
        if self.takes_peak:
            return labs_within(chart, self.analyte, self.window(subject))
        return super()._results(chart, subject)

    def _choose(self, results: list[Observation], subject: Subject) -> Pick:
        return peak(results) if self.takes_peak else nearest(results, subject.anchor)

    def read(self, picks: Sequence[Pick]) -> Column:
        found = list(map(self._read, picks))
        return Column([values for values, _ in found], {case: rows for case, (_, rows) in enumerate(found) if rows})

    def _read(self, pick: Pick) -> tuple[Values, Rows | None]:
        spec, results = self._spec, pick.observations
        if results and results[0].unit != spec.unit:
            reason = f"the model takes a result in {spec.unit}, which is not the unit that it is charted in"
            return (), Rows(reasons=(reason,))
        low, high = pick_bounds(pick)
        if low == high:
            return (low,), None
        if results and spec.held_within and (low >= spec.held_within[1] or high <= spec.held_within[0]):
            return (float(results[0].value or 0),), None  # The model gives one score for all that it may be.
        if results and spec.censored == "limit":
            caveat = f"{analyte_title(spec.analyte)} is beyond its assay's range, and was taken at the limit"
            return (max(float(one.value or 0) for one in results),), Rows(caveats=(caveat,))
        missing = (MissingInput(self, pick),)
        if self._is_monotone:
            return (low, high), Rows(ends=2, unknown=missing, may_reassure=bool(results))
        if low:  # The least that it is may be enough for an alert.
            return (low,), Rows(unknown=missing, may_reassure=False)
        return (), Rows(missing=missing)
