"""A finished formula is one expression with round weights. It runs in NumPy and in ONNX, and can be printed."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base.graph import Value
from cdrisk.training.learners.symbolic.expression import (
    Node,
    apply,
    columns_of,
    evaluate,
    number,
    rounded,
    spell,
    spell_name,
    spell_number,
)
from cdrisk.training.learners.symbolic.search import Candidate
from cdrisk.training.learners.symbolic.terms import Terms

_ONNX = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "min": "Min", "max": "Max", "ln": "Log", "sqrt": "Sqrt"}
_LINE = re.compile(r"(-?[\d.]+) ([+-]) ([\d.]+) \* (F\d*)")


class Formula(NamedTuple):
    """Log-odds are `intercept + slope * expression`, of inputs that are held within their limits."""

    expression: Node
    slope: float = 0
    intercept: float = 0

    def log_odds(self, held: Floats) -> Floats:
        return self.intercept + self.slope * evaluate(self.expression, held)

    def emit(self, held: Value, columns: list[int]) -> Value:
        """`held` has only these columns."""

        def emit(node: Node) -> Value:
            if node.kind == "input":
                return held.columns([columns.index(int(node.value))])
            if node.kind == "number":
                return held.graph.constant(float(node.value))
            return held.graph.op(_ONNX[node.kind], *map(emit, node.arguments))

        if not columns_of(self.expression):
            return held.columns([0]) * 0.0 + self.intercept
        return emit(self.expression) * self.slope + self.intercept


def finish(candidate: Candidate, terms: Terms) -> Formula:
    """The leading term's weight becomes the slope. The others are given beside it, to two digits."""
    held = terms.inputs.T
    intercept, *weights = candidate.weights
    weighted = [
        _with_positive_weight(term, weight / float(evaluate(term, held).std()))
        for term, weight in zip(candidate.genome, weights, strict=True)
    ]
    (expression, slope), *others = sorted(weighted, key=lambda pair: (pair[1] < 0, -abs(pair[1])))
    for term, weight in others:
        ratio = rounded(weight / slope, 2) if weight else 0
        scaled = term if abs(ratio) == 1 else apply("*", number(abs(ratio)), term)
        expression = apply("+" if ratio > 0 else "-", expression, scaled)
    return Formula(expression, slope, intercept - slope * float(evaluate(expression, held).mean()))


def _with_positive_weight(term: Node, weight: float) -> tuple[Node, float]:
    """It reverses a difference or a log ratio where that makes its weight positive."""
    if weight < 0 and term.kind == "-":
        return apply("-", *term.arguments[::-1]), -weight
    if weight < 0 and term.kind == "ln" and term.arguments[0].kind == "/":
        return apply("ln", apply("/", *term.arguments[0].arguments[::-1])), -weight
    return term, weight


def spell_model(formulas: Sequence[Formula], limits: Floats, names: Sequence[str]) -> str:
    """The text is enough to work the score out by hand. With more than two classes, each has a formula."""
    several = len(formulas) > 1
    letters = {f"F{n}" if several else "F": formula for n, formula in enumerate(formulas, 1)}
    lines = ", ".join(_line(one.slope, one.intercept, letter) for letter, one in letters.items())
    parts = [f"{letter} = {spell(one.expression, names)}" for letter, one in letters.items()]
    for index in dict.fromkeys(index for one in formulas for index in columns_of(one.expression)):
        low, high = map(spell_number, limits[:, index])
        parts.append(f"{spell_name(names[index])} held within {low} to {high}")
    return f"{'softmax' if several else 'logistic'}({lines}) where {'; '.join(parts)}"


def recalibrated(text: str, slope: float, intercepts: Floats | float) -> str:
    """It rewrites the text of a model whose log-odds become `slope * old + intercepts`."""
    link, rest = text.split(" where ", 1)
    shifts = iter(np.atleast_1d(intercepts))

    def moved(line: re.Match[str]) -> str:
        return _line(slope * float(line[2] + line[3]), slope * float(line[1]) + next(shifts), line[4])

    return f"{_LINE.sub(moved, link)} where {rest}"


def _line(slope: float, intercept: float, letter: str) -> str:
    start, step = (spell_number(rounded(value, 7)) for value in (intercept, abs(slope)))
    return f"{start} {'-' if slope < 0 else '+'} {step} * {letter}"
