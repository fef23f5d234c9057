"""Quality control and alignment. One search for an organism's landmarks does both."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Abstention
from cdrisk.contracts.spectrum_input import SpectrumInput
from cdrisk.inputs.spectrum.trace import Trace

PPM = 1e-6
# Among all the peaks of a noisy spectrum, any landmark would find a match.
STRONGEST = 80
# A calibration moves the ends of the range a little.
RANGE_SLACK = 0.005


class Match(NamedTuple):
    share: float
    landmarks: Floats
    peaks: Floats
    """Each of the matched `landmarks` was found at this mass."""


def aligned(spec: SpectrumInput, trace: Trace) -> Trace:
    """It raises Abstention for a spectrum that cannot be aligned to the organism's landmarks."""
    peaks = strongest(trace, spec.mz_range, spec.min_peaks)
    matches = (match(peaks, kind, spec.landmark_ppm, spec.max_shift_ppm) for kind in spec.landmarks)
    best = max(matches, key=lambda found: found.share)
    if best.share < spec.min_landmarks:
        raise Abstention(
            f"the spectrum does not look like {spec.organism}: it has {best.share:.0%} of the usual peaks, "
            f"and {spec.min_landmarks:.0%} are needed. Check the species, the culture and the calibration"
        )
    line = _recalibration(best)
    return Trace(line(trace.mz), trace.height, trace.peaks._replace(mz=line(trace.peaks.mz)))


def strongest(trace: Trace, mz_range: tuple[float, float], min_peaks: int) -> Floats:
    """Gives the masses of the strongest peaks in the range, in order, or raises Abstention."""
    (low, high), peaks = mz_range, trace.peaks
    if trace.mz[0] > low * (1 + RANGE_SLACK) or trace.mz[-1] < high * (1 - RANGE_SLACK):
        raise Abstention(f"the spectrum does not cover m/z {low:.0f} to {high:.0f}: acquire that range")
    within = np.flatnonzero((peaks.mz >= low) & (peaks.mz <= high))
    if len(within) < min_peaks:
        raise Abstention(
            f"the spectrum has too few peaks: {len(within)}, where {min_peaks} are needed. Acquire it again"
        )
    return np.sort(peaks.mz[within[np.argsort(-peaks.height[within])[:STRONGEST]]])


def match(peaks: Floats, landmarks: Sequence[float] | Floats, tolerance: float, max_shift: float) -> Match:
    """Tries each shift that lays a peak on a landmark, and keeps the one that lays the others closest."""
    wanted = np.asarray(landmarks)
    errors = (peaks / wanted[:, None] - 1) / PPM
    mark, peak = np.nonzero(np.abs(errors) <= max_shift + tolerance)
    if not len(mark):
        return Match(0, wanted[:0], peaks[:0])
    near = errors[mark, peak]
    misses = np.abs(near - np.clip(near, -max_shift, max_shift)[:, None])
    miss = misses[np.maximum(1 - (misses / tolerance) ** 2, 0).sum(axis=1).argmax()]
    closest = np.argsort(miss)[: np.count_nonzero(miss <= tolerance)]
    pairs = closest[np.unique(mark[closest], return_index=True)[1]]
    return Match(len(pairs) / len(wanted), wanted[mark[pairs]], peaks[peak[pairs]])


def _recalibration(found: Match) -> np.poly1d:
    """Fits a line where the landmarks spread widely enough to hold its slope, and otherwise one factor."""
    if len(found.peaks) >= 6 and found.peaks.max() > 1.5 * found.peaks.min():
        return np.poly1d(np.polyfit(found.peaks, found.landmarks, 1, w=1 / found.peaks))
    return np.poly1d([np.median(found.landmarks / found.peaks), 0])
