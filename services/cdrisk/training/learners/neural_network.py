"""The network has one hidden layer of rectified units."""

import warnings
from collections.abc import Sequence

import numpy as np
from pydantic import Field
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.base.graph import Value
from cdrisk.training.learner import Fitted, Learner
from cdrisk.training.learners._linear import Transform
from cdrisk.training.learners._scaling import Scaling


class Network(Fitted):
    def __init__(
        self, transform: Transform, weights: Sequence[Floats], biases: Sequence[Floats], direction: Floats
    ) -> None:
        self._scaling, self._direction = transform, direction
        self.limits = transform.limits
        (self._inner, self._outer), (self._inner_bias, self._outer_bias) = weights, biases

    def margins(self, x: Floats) -> Floats:
        hidden = np.maximum(self._scaling(x) @ self._inner + self._inner_bias, 0)
        found: Floats = hidden @ self._outer + self._outer_bias
        return found

    def emit(self, x: Value) -> tuple[Value, Value]:
        """Contributions are the integrated gradients from a typical patient, which here are exact."""
        z = self._scaling.emit(x)
        moved = z @ self._inner
        hidden = (moved + self._inner_bias).op("Max", 0.0)
        chords = (hidden - np.maximum(self._inner_bias, 0)) / moved
        chords = x.graph.op("Where", moved.op("Abs").op("Less", 1e-12), 0.0, chords)
        slopes = chords @ (self._inner * (self._outer @ self._direction)).T
        return hidden @ self._outer + self._outer_bias, z * slopes


class NeuralNetwork(Learner):
    units: int = Field(default=16, ge=1, le=1024)
    penalty: float = Field(default=5, ge=0)

    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        model = MLPClassifier((self.units,), solver="lbfgs", alpha=self.penalty, max_iter=100, random_state=seed)
        scaling = Scaling(dataset)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # It is stopped early on purpose.
            model.fit(scaling(dataset.x), dataset.y)
        return Network(scaling, model.coefs_, model.intercepts_, dataset.direction)


LEARNER = NeuralNetwork
