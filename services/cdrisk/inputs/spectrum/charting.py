"""What a spectrum must be before it is charted."""

import numpy as np

from cdrisk.contracts.arrays import Floats, packed
from cdrisk.contracts.errors import Reason, Refused
from cdrisk.contracts.events import Spectrum
from cdrisk.contracts.observations import ChartedSpectrum

LARGEST = 1e30


def charted_spectrum(spectrum: Spectrum) -> ChartedSpectrum:
    return ChartedSpectrum(packed(spectrum.mz), packed(spectrum.intensity))


def check_arrays(mz: Floats, intensity: Floats) -> None:
    """It raises Refused unless these can be a spectrum at all."""
    if len(mz) != len(intensity):
        raise Refused(Reason.BAD_VALUE, "the spectrum's mz and intensity differ in length")
    if not len(mz):
        raise Refused(Reason.EMPTY, "the spectrum has no points")
    if not ((np.abs(mz) < LARGEST).all() and (np.abs(intensity) < LARGEST).all()):
        raise Refused(Reason.BAD_VALUE, "the spectrum has a value that is not finite, or is impossibly large")
    if mz[0] < 0 or (np.diff(mz) < 0).any():
        message = "the spectrum's m/z must be positive and rise: give one spectrum, with m/z before intensity"
        raise Refused(Reason.BAD_VALUE, message)
