"""Landmarks are the peaks that a cohort's spectra share. A model aligns to them and knows its organism by them."""

from collections.abc import Sequence

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.inputs.spectrum.align import match
from cdrisk.training.base.arrays import Ints

USUAL = 0.8
FEWEST, MOST = 6, 30
_TEMPLATES = 5

Landmarks = tuple[float, ...]


def find_landmarks(
    peaks: Sequence[Floats], y: Ints, tolerance: float, max_shift: float, min_share: float
) -> tuple[Landmarks, ...]:
    """It gives one set if the classes are strains of one organism, and otherwise a set for each class."""
    classes = [[peaks[row] for row in np.flatnonzero(y == label).tolist()] for label in np.unique(y)]
    shared = _usual(peaks, tolerance, max_shift)
    if len(shared) >= FEWEST and all(
        np.median([match(one, shared, tolerance, max_shift).share for one in spectra]) >= min_share
        for spectra in classes
    ):
        return (shared,)
    each = tuple(_usual(spectra, tolerance, max_shift) for spectra in classes)
    if min(map(len, each)) < FEWEST:
        raise CdriskError(
            f"The spectra of one class share under {FEWEST} peaks, so a model could not tell its organism from "
            "others. Give each species a class of its own, or raise inputs.spectrum.landmark_ppm."
        )
    return each


def _usual(peaks: Sequence[Floats], tolerance: float, max_shift: float) -> Landmarks:
    """Any one spectrum may be a poor one, so several are tried as the template."""
    templates = peaks[:: -(-len(peaks) // _TEMPLATES)]
    return max((_usual_of(template, peaks, tolerance, max_shift) for template in templates), key=len)


def _usual_of(template: Floats, peaks: Sequence[Floats], tolerance: float, max_shift: float) -> Landmarks:
    positions = np.full((len(peaks), len(template)), np.nan)
    for row, spectrum in zip(positions, peaks, strict=True):
        found = match(spectrum, template, tolerance, max_shift)
        row[np.searchsorted(template, found.landmarks)] = found.peaks
    frequency = np.isfinite(positions).mean(axis=0)
    usual = np.argsort(-frequency, kind="stable")[: min(MOST, np.count_nonzero(frequency >= USUAL))]
    return tuple(sorted({round(float(np.nanmedian(positions[:, column])), 1) for column in usual}))
