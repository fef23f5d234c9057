"""An aligned spectrum, read at a model's fixed masses."""

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Abstention
from cdrisk.contracts.spectrum_input import SpectrumInput
from cdrisk.inputs.spectrum.align import PPM
from cdrisk.inputs.spectrum.trace import Trace

# A stretch without points this many times the usual spacing was cut out, and is not an absent peak.
_GAP = 20


def measure(spec: SpectrumInput, trace: Trace) -> Floats:
    """It raises Abstention if the spectrum does not cover every mass."""
    masses = np.array(spec.masses)
    start, end = np.searchsorted(trace.mz, spec.mz_range)
    mz, height = trace.mz[max(start - 1, 0) : end + 1], trace.height[max(start - 1, 0) : end + 1]
    steps = np.diff(mz)
    if steps.max() > _GAP * np.median(steps):
        raise Abstention("the spectrum has gaps: export every point of it")
    if spec.measure == "peak":
        return peak_strengths(trace, masses, spec.window_ppm)
    low, high = _windows(masses, spec.window_ppm)
    # A coarse spectrum may have no point in a window.
    edges = np.maximum(np.interp(low, mz, height), np.interp(high, mz, height))
    mean = np.trapezoid(height, mz) / (mz[-1] - mz[0])
    heights: Floats = np.maximum(_highest(mz, height, low, high), edges) / mean
    return heights


def peak_strengths(trace: Trace, masses: Floats, window_ppm: float) -> Floats:
    return _highest(trace.peaks.mz, trace.peaks.signal_to_noise, *_windows(masses, window_ppm)).round(1)


def _windows(masses: Floats, ppm: float) -> tuple[Floats, Floats]:
    return masses * (1 - ppm * PPM), masses * (1 + ppm * PPM)


def _highest(mz: Floats, values: Floats, low: Floats, high: Floats) -> Floats:
    """Gives the largest value in each window, or 0."""
    bounds = np.searchsorted(mz, np.column_stack((low, high)))
    largest = np.maximum.reduceat(np.append(values, 0), bounds.ravel())[::2]
    return np.where(bounds[:, 0] < bounds[:, 1], largest, 0)
