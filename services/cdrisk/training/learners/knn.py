"""A model of nearest neighbours holds its training rows, so publishing it shares them."""

import numpy as np
from pydantic import Field

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.base.graph import Value
from cdrisk.training.learner import Fitted, Learner
from cdrisk.training.learners._pareto import Pareto

# The first keeps the log of no votes finite. The second gives weight to neighbours that all tie.
_SMOOTHING, _TIE = 0.005, 1e-6


class Neighbours(Fitted):
    """A vote falls to zero at the first row that is not a neighbour, so no rounding can tip an answer."""

    def __init__(self, dataset: Dataset, count: int) -> None:
        self._scaling, self._count = Pareto(dataset.x), min(count, len(dataset.y) - 1)
        self._rows = self._scaling(dataset.x).astype(np.float32)
        self._lengths = np.square(self._rows, dtype=np.float64).sum(axis=1)
        self._votes = np.eye(len(dataset.classes))[dataset.y]
        self._to_margins = np.array([[-1.0], [1.0]]) if dataset.is_binary else np.eye(len(dataset.classes))
        self._is_adverse = np.isin(dataset.y, dataset.adverse)

    def margins(self, x: Floats) -> Floats:
        # These are squared distances, less a constant for each row.
        distances = self._lengths - 2 * self._scaling(x) @ self._rows.T
        edge = np.partition(distances, self._count, axis=1)[:, [self._count]]
        weights = np.maximum(edge + _TIE - distances, 0)
        found: Floats = (
            np.log(weights @ self._votes / weights.sum(axis=1, keepdims=True) + _SMOOTHING) @ self._to_margins
        )
        return found

    def emit(self, x: Value) -> tuple[Value, Value]:
        """A contribution is how much nearer a feature lies to the nearest adverse row than to the nearest other."""
        z, rows = self._scaling.emit(x), x.graph.constant(self._rows).double()
        distances = self._lengths - 2 * (z @ rows.op("Transpose"))
        nearest, _ = x.graph.op_with_outputs(2, "TopK", distances, np.array([self._count + 1]), largest=0)
        weights = (nearest.columns([self._count]) + _TIE - distances).op("Max", 0.0)
        margins = (weights @ self._votes / weights.sum() + _SMOOTHING).op("Log") @ self._to_margins

        def gaps(side: np.ndarray) -> Value:
            gap = z - rows.op("Gather", (distances + np.where(side, 0, 1e30)).op("ArgMin", axis=1, keepdims=0))
            return gap * gap

        adverse, other = gaps(self._is_adverse), gaps(~self._is_adverse)
        return margins, (other - adverse) / ((other + adverse).sum() + _TIE)


class Knn(Learner):
    neighbours: int = Field(default=5, ge=1)

    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        return Neighbours(dataset, self.neighbours)


LEARNER = Knn
