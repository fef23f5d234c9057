"""Spectra get Pareto scaling, because z-scores would make each stretch of noise weigh as much as a peak."""

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base.graph import Value


class Pareto:
    """It centres, and divides by the root of the spread. The training rows get a mean square length of `length`²."""

    limits = None

    def __init__(self, x: Floats, length: float = 1) -> None:
        spread = np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 0)
        self._mean: Floats = x.mean(axis=0)
        self._factor: Floats = np.divide(
            length, np.sqrt(spread * spread.sum()), np.zeros_like(spread), where=spread > 0
        )

    def __call__(self, x: Floats) -> Floats:
        scaled: Floats = (x - self._mean) * self._factor
        return scaled

    def emit(self, x: Value) -> Value:
        return (x - self._mean) * self._factor
