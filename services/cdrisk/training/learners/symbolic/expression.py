"""This evaluates, simplifies and prints expression trees."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from cdrisk.contracts.arrays import Floats

OPERATORS: dict[str, Callable[..., Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "ln": np.log,
    "sqrt": np.sqrt,
}
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2}


class Node(NamedTuple):
    """A node is an operator with its arguments, an `input` with its column, or a `number`."""

    kind: str
    arguments: tuple["Node", ...] = ()
    value: float = 0
    size: int = 1


def column(index: int) -> Node:
    return Node("input", value=index)


def number(value: float) -> Node:
    return Node("number", value=value)


def apply(operator: str, *arguments: Node) -> Node:
    return Node(operator, arguments, 0, 1 + sum([argument.size for argument in arguments]))


def rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def subtrees(node: Node) -> Iterator[Node]:
    yield node
    for argument in node.arguments:
        yield from subtrees(argument)


def columns_of(node: Node) -> list[int]:
    return list(dict.fromkeys(int(part.value) for part in subtrees(node) if part.kind == "input"))


def evaluate(node: Node, rows: Floats) -> Floats:
    if node.kind == "input":
        return rows[:, int(node.value)]
    if node.kind == "number":
        return np.full(len(rows), node.value)
    return OPERATORS[node.kind](*(evaluate(argument, rows) for argument in node.arguments))


def simplify(node: Node) -> Node:
    """Each sum and product gets one form: `b / (c / a)` becomes `a * b / c`, and `ln(a) - ln(b)` is `ln(a / b)`."""
    if not node.arguments:
        return node
    arguments = [simplify(argument) for argument in node.arguments]
    node = apply(node.kind, *(sorted(arguments) if node.kind in ("min", "max") else arguments))
    if node.kind in ("*", "/"):
        return _product(*_chain(node, "*", "/"))
    if node.kind in ("+", "-"):
        added, taken = _chain(node, "+", "-")
        if all(part.kind == "ln" for part in added + taken):
            operator = "*" if node.kind == "+" else "/"
            return apply("ln", simplify(apply(operator, *(part.arguments[0] for part in arguments))))
        return reduce(partial(apply, "-"), sorted(taken), _join("+", added))
    return node


def _product(above: list[Node], below: list[Node]) -> Node:
    """It puts all the square roots under one sign."""
    over, under = ([part.arguments[0] for part in side if part.kind == "sqrt"] for side in (above, below))
    if len(over + under) > 1:
        above, below = ([part for part in side if part.kind != "sqrt"] for side in (above, below))
        side, inside = (above, _product(over, under)) if over else (below, _product(under, []))
        side.append(apply("sqrt", simplify(inside)))
    return apply("/", _join("*", above), _join("*", below)) if below else _join("*", above)


def _chain(node: Node, operator: str, inverse: str) -> tuple[list[Node], list[Node]]:
    """It splits a run of `operator` and `inverse` into the operands that are kept and those that are inverted."""
    if node.kind not in (operator, inverse):
        return [node], []
    (kept, inverted), right = (_chain(argument, operator, inverse) for argument in node.arguments)
    more_kept, more_inverted = right if node.kind == operator else right[::-1]
    return kept + more_kept, inverted + more_inverted


def _join(operator: str, operands: list[Node]) -> Node:
    return reduce(partial(apply, operator), sorted(operands))


def spell(node: Node, names: Sequence[str]) -> str:
    if node.kind == "input":
        return spell_name(names[int(node.value)])
    if node.kind == "number":
        return spell_number(node.value)
    texts = [spell(argument, names) for argument in node.arguments]
    if node.kind not in _BINDING:
        return f"{node.kind}({', '.join(texts)})"
    for side, argument in enumerate(node.arguments):
        is_inverted = side == 1 and node.kind in ("-", "/")  # Then a - (b - c) needs its brackets too.
        if _BINDING.get(argument.kind, 3) < _BINDING[node.kind] + is_inverted:
            texts[side] = f"({texts[side]})"
    return f" {node.kind} ".join(texts)


def spell_name(name: str) -> str:
    """Brackets keep `Escherichia/Shigella` and `IL-6` from reading as arithmetic."""
    return name if name.isidentifier() else f"[{name}]"


def spell_number(value: float) -> str:
    return np.format_float_positional(value, trim="-")
