"""These functions let a Gaussian model explain classes that are coded as 0 and 1."""

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base.dataset import Dataset


def one_against_rest(dataset: Dataset) -> Floats:
    """It gives a column of 0 and 1 for each of a learner's margins."""
    return np.eye(len(dataset.classes))[dataset.y, int(dataset.is_binary) :]


def latent_scores(
    targets: Floats, expected: Floats, precision: float, mean: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    """It updates the mean and variance of scores that are normal about `expected`, and whose sigmoid gave `targets`.

    It is one step on the bound of Jaakkola and Jordan.
    """
    size = np.sqrt(mean**2 + variance)
    variance = 1 / (precision + np.tanh(size / 2) / (2 * size))
    return variance * (targets - 0.5 + precision * expected), variance
