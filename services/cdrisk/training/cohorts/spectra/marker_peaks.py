"""Marker peaks are those whose height alone tells one class from the rest."""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.spectrum_input import feature_mass
from cdrisk.inputs.spectrum.preprocess import running
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.card_table import CardTable
from cdrisk.training.base.dataset import Dataset

MIN_AUC = 0.7


class MarkerPeak(NamedTuple):
    column: int
    label: int
    auc: float
    is_raised: bool
    """It is true if the peak is higher in the class than in the rest."""


def discover(x: Floats, y: Ints, min_auc: float = MIN_AUC) -> list[MarkerPeak]:
    """The best marker comes first. A peak is a local maximum of some class's mean spectrum on the grid of `x`."""
    labels = np.unique(y)
    members = (y == labels[:, None]).astype(np.float64)
    sizes = members.sum(axis=1, keepdims=True)
    summits = (members @ x / sizes).max(axis=0)
    # Heights are in units of the spectrum's mean, and what stays below that is noise.
    peaks = np.flatnonzero((summits == running(np.maximum, summits, 1)) & (summits > 1))
    auc = (members @ rankdata(x[:, peaks], axis=0) - sizes * (sizes + 1) / 2) / (sizes * (len(y) - sizes))
    # Of two classes, each peak tells both apart equally well. It is credited to the one that has it.
    best = (np.abs(auc - 0.5) + 1e-9 * auc).argmax(axis=0)
    markers = [
        MarkerPeak(int(column), int(labels[row]), float(max(area, 1 - area)), bool(area > 0.5))
        for column, row, area in zip(peaks, best, auc[best, np.arange(len(peaks))], strict=True)
    ]
    return sorted((marker for marker in markers if marker.auc > min_auc), key=lambda marker: -marker.auc)


def masses_of(dataset: Dataset, needed_by: str) -> Floats:
    if any(feature.input != "spectrum" for feature in dataset.features):
        raise CdriskError(f'{needed_by} takes only spectra: give it inputs = ["spectrum"].')
    return np.array([feature_mass(name) for name in dataset.names])


def marker_table(markers: list[MarkerPeak], dataset: Dataset) -> CardTable:
    return CardTable(
        "Marker peaks",
        ["Peak", "Class", "Against the rest", "AUC"],
        [
            [dataset.names[one.column], dataset.classes[one.label], "higher" if one.is_raised else "lower", one.auc]
            for one in markers
        ],
        "Found and measured on all training spectra, so each AUC leans high.",
    )
