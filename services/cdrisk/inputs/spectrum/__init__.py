"""A spectrum as a model's features. Training and serving both come through here."""

import numpy as np

from cdrisk.contracts.arrays import Floats, as_floats
from cdrisk.contracts.errors import Reason, Refused
from cdrisk.contracts.events import Spectrum
from cdrisk.contracts.spectrum_input import SpectrumInput
from cdrisk.inputs.spectrum.align import aligned
from cdrisk.inputs.spectrum.measure import measure
from cdrisk.inputs.spectrum.trace import Trace, trace_of

LARGEST = 1e30


def check_spectrum(spectrum: Spectrum) -> None:
    """Raises Refused unless this can be a spectrum at all."""
    check_arrays(as_floats(spectrum.mz), as_floats(spectrum.intensity))


def check_arrays(mz: Floats, intensity: Floats) -> None:
    if len(mz) != len(intensity):
        raise Refused(Reason.BAD_VALUE, "the spectrum's mz and intensity differ in length")
    if not len(mz):
        raise Refused(Reason.EMPTY, "the spectrum has no points")
    if not ((np.abs(mz) < LARGEST).all() and (np.abs(intensity) < LARGEST).all()):
        raise Refused(Reason.BAD_VALUE, "the spectrum has a value that is not finite, or is impossibly large")
    if mz[0] < 0 or (np.diff(mz) < 0).any():
        message = "the spectrum's m/z must be positive and rise: give one spectrum, with m/z before intensity"
        raise Refused(Reason.BAD_VALUE, message)


def spectrum_trace(spectrum: Spectrum) -> Trace:
    return trace_of(as_floats(spectrum.mz), as_floats(spectrum.intensity))


def spectrum_features(spec: SpectrumInput, spectrum: Spectrum) -> Floats:
    """One value for each of `spec.features`. Raises Abstention."""
    return measure(spec, aligned(spec, spectrum_trace(spectrum)))
