"""Calibration turns margins into probabilities, with one slope and an intercept for each class.

The slope is never negative, so calibration cannot turn a ranking round. It is smooth, so that float32
sums in a forest cannot tip a score over a step, as they do with isotonic regression.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.graph import Value

_LEAST_SLOPE = 0.01


def probabilities(margins: Floats) -> Floats:
    """The result has the shape of the margins, as a model's `scores` do."""
    found: Floats = expit(margins) if margins.shape[1] == 1 else softmax(margins, axis=1)
    return found


@dataclass(frozen=True)
class Calibration:
    slope: float
    intercepts: Floats

    @classmethod
    def fit(cls, margins: Floats, y: Ints, *, keep_slope: bool = False) -> Self:
        """`margins` must come from rows that their model has not seen."""
        width = margins.shape[1]
        classes = max(width, 2)
        # Platt's softened targets keep the slope finite when the classes separate.
        smoothing = (1 / (np.bincount(y, minlength=classes) + 2))[y, None]
        targets = np.where(y[:, None] == np.arange(classes), 1 - smoothing, smoothing / (classes - 1))
        centre = margins.mean(axis=0)
        size = 1.0 if keep_slope else float((margins - centre).std()) or 1.0
        standard = np.pad((margins - centre) / size, ((0, 0), (classes - width, 0)))

        def loss(guess: Floats) -> tuple[float, Floats]:
            logs = log_softmax(guess[0] * standard + np.pad(guess[1:], (classes - width, 0)), axis=1)
            excess = np.exp(logs) - targets
            return -(targets * logs).sum(), np.r_[(excess * standard).sum(), excess.sum(axis=0)[-width:]]

        bounds = [(1, 1) if keep_slope else (_LEAST_SLOPE, None), *[(None, None)] * width]
        best = minimize(loss, np.r_[1.0, np.zeros(width)], jac=True, method="L-BFGS-B", bounds=bounds).x
        slope = float(best[0] / size)
        return cls(slope, best[1:] - slope * centre)

    def margins(self, margins: Floats) -> Floats:
        return self.slope * margins + self.intercepts

    def scores(self, margins: Floats) -> Floats:
        return probabilities(self.margins(margins))

    def emit_margins(self, margins: Value, contributions: Value) -> tuple[Value, Value]:
        return margins * self.slope + self.intercepts, contributions * self.slope

    def emit(self, margins: Value, contributions: Value) -> tuple[Value, Value]:
        margins, contributions = self.emit_margins(margins, contributions)
        scores = margins.op("Sigmoid") if len(self.intercepts) == 1 else margins.op("Softmax", axis=1)
        return scores, contributions
