"""A formula is made of terms. Interval arithmetic proves that each is defined and bounded for every input."""

import math
from typing import NamedTuple

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.training.learners.symbolic.expression import OPERATORS, Node, rounded
from cdrisk.training.learners.symbolic.regression import single

MAX_RANGE = 25
"""A term's possible range may be at most this many standard deviations of its training values."""
TINY = 1e-30
"""No value may be smaller, so that weights cannot overflow and onnxruntime takes no constant for zero."""
CACHED_CELLS = 2**23
RISES, FALLS, EITHER = 1, -1, 0


def _limits(values: Floats) -> tuple[float, float]:
    """It gives round bounds near the 1st and 99th percentiles."""
    ordered = np.sort(values)
    low, high = float(ordered[0]), float(ordered[-1])
    if ((ordered > low) & (ordered < high)).any():
        has_floor = low == 0
        ordered = ordered[ordered > 0] if has_floor else ordered
        tail = len(ordered) // 100
        low, high = float(ordered[tail]), float(ordered[-1 - tail])
        if has_floor:  # A zero among amounts is "too little to detect". The floor gives it a logarithm.
            low = rounded(low / 2, 1)
    # A narrow range far from zero, such as sodium's, needs more digits.
    digits = 2 + max(0, round(math.log10(max(-low, high) / (high - low)))) if 0 < high - low < math.inf else 2
    return rounded(low, digits), rounded(high, digits)


class Measured(NamedTuple):
    """It has an expression's training values, its bounds over all inputs, and its trend in each input."""

    values: Floats
    low: float
    high: float
    trends: dict[int, int]

    @property
    def sign(self) -> int:
        return RISES if self.low >= 0 else FALLS if self.high <= 0 else EITHER


class Terms:
    """It measures expressions on the training rows, and caches the results."""

    def __init__(self, rows: Floats, floors: Floats | float = -np.inf) -> None:
        self.limits: Floats = np.maximum(np.array([_limits(values) for values in rows.T]).T, floors)
        """Each input is held within these [2, inputs], both in training and in serving."""
        self.inputs = np.ascontiguousarray(np.clip(rows, *self.limits).T)
        self._measured: dict[Node, Measured | None] = {}
        self._standardised: dict[Node, Floats | None] = {}

    def standardised(self, term: Node) -> Floats | None:
        """It gives None for a term that is undefined somewhere, is constant, or can go far past what was seen."""
        if len(self._measured) * self.inputs.shape[1] > CACHED_CELLS:
            self._measured.clear()
            self._standardised.clear()
        if term not in self._standardised:
            self._standardised[term] = None
            if measured := self.measured(term):
                centred = measured.values - measured.values.sum() / len(measured.values)
                spread = (centred @ centred / len(centred)) ** 0.5
                if TINY < measured.high - measured.low <= MAX_RANGE * spread < 1 / TINY:
                    self._standardised[term] = single(centred / spread)
        return self._standardised[term]

    def measured(self, node: Node) -> Measured | None:
        if node not in self._measured:
            self._measured[node] = self._measure(node)
        return self._measured[node]

    def _measure(self, node: Node) -> Measured | None:
        if node.kind == "input":
            index = int(node.value)
            low, high = self.limits[:, index].tolist()
            return None if 0 < low < TINY else Measured(self.inputs[index], low, high, {index: RISES})
        if node.kind == "number":
            value = node.value
            return None if 0 < value < TINY else Measured(np.full(self.inputs.shape[1], value), value, value, {})
        parts = [measured for argument in node.arguments if (measured := self.measured(argument))]
        if len(parts) < len(node.arguments):
            return None
        return _unary(node, *parts) if len(parts) == 1 else _binary(node.kind, *parts)


def _unary(node: Node, inner: Measured) -> Measured | None:
    if inner.low <= 0 or len(node.arguments[0].arguments) == 1:  # ln(sqrt(x)) says no more than ln(x).
        return None
    function = OPERATORS[node.kind]
    return Measured(function(inner.values), float(function(inner.low)), float(function(inner.high)), inner.trends)


def _binary(operator: str, left: Measured, right: Measured) -> Measured | None:
    # With each input once in a term, the bounds are exact, and there is no x - x or x / x to cancel.
    if not left.trends.keys().isdisjoint(right.trends) or not (left.trends or right.trends):
        return None
    if operator == "/" and right.low <= 0:
        return None
    function = OPERATORS[operator]
    corners = function((left.low, left.low, left.high, left.high), (right.low, right.high) * 2).tolist()
    if not math.isfinite(sum(corners)):
        return None
    by_left, by_right = {
        "-": (RISES, FALLS),
        "*": (right.sign, left.sign),
        "/": (RISES, -left.sign),
    }.get(operator, (RISES, RISES))
    trends = {index: trend * by_left for index, trend in left.trends.items()}
    trends |= {index: trend * by_right for index, trend in right.trends.items()}
    return Measured(function(left.values, right.values), min(corners), max(corners), trends)
