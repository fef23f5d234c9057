"""Square root, Savitzky-Golay, top-hat and total ion current, as MALDIquant computes them."""

import numpy as np

from cdrisk.contracts.arrays import Floats

SMOOTH_HALF, SMOOTH_ORDER = 5, 3
BASELINE_HALF = 100

_POWERS = np.vander(np.arange(-SMOOTH_HALF, SMOOTH_HALF + 1.0), SMOOTH_ORDER + 1)
# Row i gives the fitted cubic's value at point i of a window.
_FIT = _POWERS @ np.linalg.pinv(_POWERS)


def preprocess(mz: Floats, intensity: Floats) -> Floats:
    """The area under the result is 1, or 0 for a flat line."""
    signal = _smoothed(np.sqrt(np.maximum(intensity, 0)))
    top = signal.max()
    signal -= running(np.maximum, running(np.minimum, signal, BASELINE_HALF), BASELINE_HALF)
    area = (signal[1:] + signal[:-1]) @ np.diff(mz) / 2
    # Rounding leaves a trace of a constant line, which must not be scaled up into a signal.
    signal *= 1 / area if area > 1e-200 and signal.max() > 1e-9 * top else 0
    return signal


def _smoothed(values: Floats) -> Floats:
    window = len(_FIT)
    smooth: Floats = np.correlate(values, _FIT[SMOOTH_HALF], "same")
    smooth[:SMOOTH_HALF] = _FIT[:SMOOTH_HALF] @ values[:window]
    smooth[-SMOOTH_HALF:] = _FIT[-SMOOTH_HALF:] @ values[-window:]
    np.maximum(smooth, 0, out=smooth)
    return smooth


def running(extreme: np.ufunc, values: Floats, half: int) -> Floats:
    """Gives the minimum or maximum within `half` points either side. Each pass doubles the window."""
    values = np.concatenate((np.full(half, values[0]), values, np.full(half, values[-1])))
    covered, window = 1, 2 * half + 1
    while covered < window:
        step = min(covered, window - covered)
        values = extreme(values[:-step], values[step:])
        covered += step
    return values
