"""A preprocessed spectrum and its peaks."""

from typing import NamedTuple

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Abstention
from cdrisk.inputs.spectrum.preprocess import preprocess, running

MIN_POINTS = 500
MIN_SIGNAL_TO_NOISE = 3.0
# This is a Biotyper's spacing of points, in the root of m/z. The filters' windows are counted in such points.
USUAL_STEP = 0.0047
_APEX_HALF, _FOOT_HALF, _NOISE_BLOCK = 5, 15, 1300
# A smoothed or simulated spectrum has next to no noise, and its every ripple would be a peak.
_NOISE_FLOOR = 0.01


class Peaks(NamedTuple):
    mz: Floats
    height: Floats
    signal_to_noise: Floats


class Trace(NamedTuple):
    mz: Floats
    height: Floats
    peaks: Peaks


def trace_of(mz: Floats, intensity: Floats) -> Trace:
    """It raises Abstention for a spectrum that fails quality control."""
    mz, intensity = _thinned(mz, intensity)
    if len(mz) < MIN_POINTS:
        raise Abstention(f"the spectrum has under {MIN_POINTS} points: send the raw one, not a list of peaks")
    height = preprocess(mz, intensity)
    if not height.any():
        raise Abstention("the spectrum is a flat line: acquire it again")
    return Trace(mz, height, _peaks(mz, height))


def _thinned(mz: Floats, intensity: Floats) -> tuple[Floats, Floats]:
    """Averages neighbours where a digitiser is faster than usual, or the top-hat would eat the peaks."""
    usual_points = (np.sqrt(mz[-1]) - np.sqrt(mz[0])) / USUAL_STEP
    group = round(len(mz) / max(usual_points, MIN_POINTS))
    if group < 2:
        return mz, intensity
    end = len(mz) // group * group
    return mz[:end].reshape(-1, group).mean(axis=1), intensity[:end].reshape(-1, group).mean(axis=1)


def _peaks(mz: Floats, height: Floats) -> Peaks:
    """A peak's signal is its rise above the mean of its two feet, so the flank of a neighbour is none."""
    is_apex = (height == running(np.maximum, height, _APEX_HALF))[1:-1] & (height[1:-1] > height[:-2])
    apex = np.flatnonzero(is_apex) + 1
    reach = np.arange(1, _FOOT_HALF + 1)
    feet = sum(height.take(apex[:, None] + side * reach, mode="clip").min(axis=1) for side in (-1, 1)) / 2
    ratio = (height[apex] - feet) / _noise(height, apex)
    apex, ratio = apex[ratio >= MIN_SIGNAL_TO_NOISE], ratio[ratio >= MIN_SIGNAL_TO_NOISE]
    left, top, right = height[apex - 1], height[apex], height[apex + 1]
    vertex = (left - right) / (2 * ((left - top) + (right - top)))
    return Peaks(mz[apex] + vertex * (mz[apex + 1] - mz[apex - 1]) / 2, top, ratio)


def _noise(height: Floats, at: np.ndarray) -> Floats:
    """The noise is the median of what the top-hat leaves nearby, as most points hold no peak."""
    blocks = max(len(height) // _NOISE_BLOCK, 1)
    size = len(height) // blocks
    medians = np.median(height[: size * blocks].reshape(blocks, size), axis=1)
    noise: Floats = np.interp(at, (np.arange(blocks) + 0.5) * size, medians)
    return np.maximum(noise, _NOISE_FLOOR * float(np.quantile(height, 0.999)))
