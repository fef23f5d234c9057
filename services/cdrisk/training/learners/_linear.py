"""Several learners give a weighted sum of transformed features."""

from typing import Protocol

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base.graph import Value
from cdrisk.training.learner import Fitted


class Transform(Protocol):
    """A transform works column by column, and gives zero for a typical patient."""

    @property
    def limits(self) -> Floats | None:
        """These have the meaning of `Fitted.limits`."""

    def __call__(self, x: Floats) -> Floats: ...

    def emit(self, x: Value) -> Value: ...


class Linear(Fitted):
    """`weights` is [features, margins]."""

    def __init__(self, transform: Transform, weights: Floats, intercepts: Floats, direction: Floats) -> None:
        self._transform, self._weights, self._intercepts = transform, weights, intercepts
        self._towards = weights @ direction
        self.limits = transform.limits

    def margins(self, x: Floats) -> Floats:
        return self._transform(x) @ self._weights + self._intercepts

    def emit(self, x: Value) -> tuple[Value, Value]:
        z = self._transform.emit(x)
        return z @ self._weights + self._intercepts, z * self._towards
