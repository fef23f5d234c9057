"""Made-up spectra that look like those of C. difficile. They show how cdrisk works, and prove nothing."""

import numpy as np

from cdrisk.contracts.events import Spectrum
from cdrisk.inputs.spectrum.cdiff import LANDMARKS
from cdrisk.inputs.spectrum.drawn import drawn

MARKERS_OF = {
    "RT027": (2463, 3353, 4933, 6710),
    "RT181": (3353, 4993, 6710),
    "other": (4993, 6651),
}


def made_up_spectrum(ribotype: str, seed: int) -> Spectrum:
    """Draws `RT027`, `RT181` or `other`. Each seed is another replicate, with its own noise and miscalibration."""
    random = np.random.default_rng(seed)
    markers = MARKERS_OF[ribotype]
    heights = np.r_[np.random.default_rng(0).uniform(12, 50, len(LANDMARKS)), np.full(len(markers), 16)]
    masses = np.array([*LANDMARKS, *markers]) * (1 + random.normal(0, 200e-6))
    mz, signal = drawn(masses, heights * random.lognormal(0, 0.15, len(masses)), 2000, 12000)
    baseline = 10 + 30 * np.exp((2000 - mz) / 3000)
    counts = random.poisson((signal + baseline) ** 2)
    return Spectrum(mz.round(2).tolist(), counts.astype(np.float64).tolist())
