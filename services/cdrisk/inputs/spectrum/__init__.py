"""A MALDI-TOF spectrum as a model's input. Each replicate of an isolate gives a row."""

from collections.abc import Sequence

from cdrisk.clinical.picks import DOUBTS_KEPT, Pick
from cdrisk.clinical.subjects import Subject, in_time
from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Abstention
from cdrisk.contracts.observations import SPECTRUM, ChartedSpectrum, Observation
from cdrisk.contracts.spectrum_input import SpectrumInput
from cdrisk.inputs.kind import Column, MissingInput, ModelInput, Rows, Values
from cdrisk.inputs.spectrum.align import aligned
from cdrisk.inputs.spectrum.measure import measure
from cdrisk.inputs.spectrum.trace import trace_of


def spectrum_features(spec: SpectrumInput, spectrum: ChartedSpectrum) -> Floats:
    """Gives a value for each of `spec.features`, or raises Abstention."""
    return measure(spec, aligned(spec, trace_of(spectrum.mz, spectrum.intensity)))


class Replicates(ModelInput):
    def __init__(self, spec: SpectrumInput) -> None:
        super().__init__(spec, SPECTRUM, None)
        self._spec = spec

    def _choose(self, results: list[Observation], subject: Subject) -> Pick:
        replicates = tuple(sorted((one for one in results if one.status != "cancelled"), key=in_time))
        # A replicate that cannot be read is left out, and the others still answer.
        return Pick(replicates, tuple(one for one in replicates if one.doubt and one.spectrum)[:DOUBTS_KEPT])

    def read(self, picks: Sequence[Pick]) -> Column:
        found = list(map(self._read, picks))
        return Column([values for values, _ in found], dict(enumerate(rows for _, rows in found)))

    def _read(self, pick: Pick) -> tuple[Values, Rows]:
        if not pick.observations:
            return (), Rows(missing=(MissingInput(self, pick),))
        values, reasons = [], []
        for observation in pick.observations:
            try:
                if observation.spectrum is None:
                    raise Abstention("the spectrum cannot be read")
                values.append(spectrum_features(self._spec, observation.spectrum))
            except Abstention as abstention:
                reasons.append(str(abstention))
        if not values:
            return (), Rows(reasons=(reasons[0],))
        caveats = (f"{len(reasons)} of {len(pick.observations)} replicates left out: {reasons[0]}",) if reasons else ()
        return values, Rows(readings=len(values), are_replicates=True, caveats=caveats)
