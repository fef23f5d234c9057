"""MALDI-TOF spectra are aligned to landmarks of the training rows, and read on a fixed grid of m/z."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle
from typing import Any, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Abstention, CdriskError
from cdrisk.contracts.manifest import AnyInput
from cdrisk.contracts.spectrum_input import SpectrumInput
from cdrisk.inputs.spectrum.align import PPM, aligned, strongest
from cdrisk.inputs.spectrum.measure import measure
from cdrisk.inputs.spectrum.trace import Trace
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.card_table import CardTable
from cdrisk.training.base.dataset import Feature
from cdrisk.training.cohorts.input_kind import InputSection, Measurements
from cdrisk.training.cohorts.samples import Samples
from cdrisk.training.cohorts.spectra.landmarks import FEWEST, find_landmarks
from cdrisk.training.cohorts.spectra.marker_peaks import MIN_AUC, MarkerPeak, discover
from cdrisk.training.cohorts.spectra.sources import TraceOrReason, cause, raw_spectra_in, traces_in, traces_of_peaks

WIDEST = (2000.0, 20000.0)
PLOTTED_MARKERS, LISTED_MARKERS = 7, 20


class SpectrumSection(InputSection):
    kind = "spectrum"

    column: str = Field(default="spectrum_file", description="Of the samples table: a file, folder or zip.")
    peaks: str | None = Field(default=None, description="A table of peaks, in place of `column`.")
    organism: str = "the organism that the model was trained on"
    mz_range: tuple[PositiveFloat, PositiveFloat] | None = Field(default=None, description="Default: the cohort's.")
    step_ppm: float | None = Field(default=None, ge=200, le=20_000, description="Default: 1000, or one point.")
    landmark_ppm: PositiveFloat | None = Field(default=None, description="Default: 600, or two points.")
    max_shift_ppm: float = Field(default=2000, ge=0)
    min_landmarks: float = Field(default=0.6, gt=0, le=1)

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.mz_range and self.mz_range[1] < 1.1 * self.mz_range[0]:
            raise ValueError("mz_range is the lowest m/z, then one that is well above it")
        return self

    def expand(self, samples: Samples) -> None:
        """A row that names a folder or a zip stands for each spectrum in it."""
        if not self.peaks:
            files = samples.column(self.column)
            if twice := [file for file, count in Counter(files).items() if file and count > 1]:
                raise CdriskError(f"{samples.file} names {twice[0]} twice. Keep one of those rows.")
            samples.repeat([len(list(raw_spectra_in(samples, file))) or 1 for file in files])

    def load(self, samples: Samples) -> "Spectra":
        if self.peaks:
            return Spectra(self, traces_of_peaks(samples, self.peaks))
        files = samples.column(self.column)
        traces = {file: cycle(traces_in(samples, file)) for file in dict.fromkeys(files)}
        return Spectra(self, [next(traces[file]) for file in files])

    def manifest_fields(self) -> dict[str, Any]:
        return {"caveats": ["trained on peaks that other software picked, not on raw spectra"]} if self.peaks else {}


class Spectra(Measurements):
    def __init__(self, section: SpectrumSection, traces: list[TraceOrReason]) -> None:
        self.section, self.traces = section, traces
        usable = [trace for trace in traces if isinstance(trace, Trace)]
        if not usable:
            raise CdriskError(f"No spectrum can be learnt from: {traces[0]}.")
        low, high = np.median([trace.mz[[0, -1]] for trace in usable], axis=0)
        self._range = section.mz_range or (max(WIDEST[0], float(np.ceil(low))), min(WIDEST[1], float(np.floor(high))))
        self._point_ppm = float(np.median([np.median(np.diff(trace.mz) / trace.mz[1:]) for trace in usable])) / PPM
        counts = [np.ptp(np.searchsorted(trace.peaks.mz, self._range)) for trace in usable]
        self._min_peaks = int(np.clip(np.median(counts) / 3, FEWEST, 15))
        self._peaks = list(map(self._strongest, traces))
        self.why_unusable = [peaks if isinstance(peaks, str) else None for peaks in self._peaks]
        self._markers: dict[AnyInput, list[MarkerPeak]] = {}
        self._last: tuple[object, Floats] | None = None

    def declare(self, rows: Ints, y: Ints) -> list[AnyInput]:
        section, (low, high) = self.section, self._range
        fit = np.array([self.why_unusable[row] is None for row in rows])
        rows, y = rows[fit], y[fit]
        peaks = [np.asarray(self._peaks[row]) for row in rows]
        step = section.step_ppm or round(max(1000, self._point_ppm), -2)
        tolerance = section.landmark_ppm or round(max(600, 2 * self._point_ppm), -2)
        grid = np.exp(np.arange(np.log(low) + step * PPM / 2, np.log(high), step * PPM)).round(1)
        spec = SpectrumInput(
            masses=tuple(np.unique(grid).tolist()),
            window_ppm=step / 2,
            mz_range=self._range,
            organism=section.organism,
            landmarks=find_landmarks(peaks, y, tolerance, section.max_shift_ppm, section.min_landmarks),
            landmark_ppm=tolerance,
            max_shift_ppm=section.max_shift_ppm,
            min_landmarks=section.min_landmarks,
            min_peaks=self._min_peaks,
        )
        x = self.matrix([spec])[rows]
        known = np.isfinite(x[:, 0])
        markers = discover(x[known], y[known])
        spec = spec.model_copy(update={"markers": tuple(spec.masses[one.column] for one in markers[:PLOTTED_MARKERS])})
        self._markers[spec] = markers
        return [spec]

    def matrix(self, specs: Sequence[AnyInput]) -> Floats:
        [spec] = specs
        assert isinstance(spec, SpectrumInput)
        deciding = spec.model_copy(update={"markers": ()})
        if self._last is None or self._last[0] != deciding:
            x = np.full((len(self.traces), len(spec.masses)), np.nan)
            for row, trace in enumerate(self.traces):
                if isinstance(trace, Trace):
                    with suppress(Abstention):
                        x[row] = measure(spec, aligned(spec, trace))
            self._last = deciding, x
        return self._last[1]

    def features(self, specs: Sequence[AnyInput]) -> list[Feature]:
        return [Feature(name, "spectrum", "real") for name in specs[0].features]

    def card_tables(self, specs: Sequence[AnyInput]) -> list[CardTable]:
        [spec] = specs
        markers, names = self._markers[spec], spec.features
        note = (
            f"{len(markers)} peaks tell one class from the rest with an AUC above {MIN_AUC}, on the training spectra."
        )
        rows: list[list[str | float]] = [[names[one.column], one.auc] for one in markers[:LISTED_MARKERS]]
        return [CardTable("The best discovered markers", ["Peak", "AUC"], rows, note)]

    def _strongest(self, trace: TraceOrReason) -> Floats | str:
        try:
            return trace if isinstance(trace, str) else strongest(trace, self._range, self._min_peaks)
        except Abstention as abstention:
            return cause(abstention)


SECTION = SpectrumSection
