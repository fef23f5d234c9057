"""A spectrum drawn from a list of peaks, as a Biotyper would record them without noise."""

from collections.abc import Sequence

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.inputs.spectrum.trace import USUAL_STEP

_WIDTH = 450e-6
_REACH = np.arange(-30, 31)


def drawn(
    masses: Sequence[float] | Floats, heights: Sequence[float] | Floats, low: float, high: float
) -> tuple[Floats, Floats]:
    """Gives m/z, and the heights that preprocessing is to find. Their squares are the counts."""
    mz = np.arange(np.sqrt(low), np.sqrt(high) + USUAL_STEP, USUAL_STEP) ** 2
    centres = np.asarray(masses, np.float64)[:, None]
    points = np.searchsorted(mz, centres) + _REACH
    bells = np.exp(-0.5 * ((mz.take(points, mode="clip") / centres - 1) / _WIDTH) ** 2)
    inside = (points >= 0) & (points < len(mz))
    signal = np.bincount(points[inside], (bells * np.asarray(heights)[:, None])[inside], len(mz))
    return mz, signal.astype(np.float64)
