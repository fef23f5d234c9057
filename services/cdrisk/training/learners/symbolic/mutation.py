"""Mutation and crossover change a genome, which is a set of terms. Regression then gives the terms their weights."""

from collections.abc import Sequence
from random import Random

from cdrisk.training.learners.symbolic.expression import (
    Node,
    apply,
    column,
    number,
    rounded,
    simplify,
    subtrees,
)
from cdrisk.training.learners.symbolic.input_ranking import forms_of
from cdrisk.training.learners.symbolic.terms import Terms

Genome = tuple[Node, ...]


def size_of(genome: Genome) -> int:
    """Every term but the first brings a sign, a weight and a multiplication."""
    return sum([term.size for term in genome]) + 3 * (len(genome) - 1)


class Mutator:
    def __init__(self, terms: Terms, random: Random) -> None:
        self._terms = terms
        self._random = random

    def child(self, parent: Genome, other_parent: Genome, best_inputs: Sequence[int]) -> Genome:
        """`best_inputs` starts with the inputs that best explain the parent's residuals."""
        random = self._random
        new_input = best_inputs[int(len(best_inputs) * random.random() ** 3)]
        terms = list(parent)
        place = random.randrange(len(terms))
        draw = random.random()
        if draw < 0.2:
            terms.append(random.choice(forms_of(new_input)))
        elif draw < 0.25:
            terms.append(random.choice(other_parent))
        elif draw < 0.3 and len(terms) > 1:
            del terms[place]
        elif draw < 0.35 and len(terms) > 1:
            last = terms.pop(place)
            terms[0] = simplify(apply(random.choice("+-*/"), terms[0], last))
        else:
            position = random.randrange(terms[place].size)
            terms[place] = simplify(self._edit(terms[place], position, other_parent, new_input))
        return tuple(sorted(set(terms)))

    def _edit(self, node: Node, position: int, other_parent: Genome, new_input: int) -> Node:
        """It mutates the subtree at `position`, counted from the root."""
        if position == 0:
            return self._mutate(node, other_parent, new_input)
        first, *others = node.arguments
        if position <= first.size:
            return apply(node.kind, self._edit(first, position - 1, other_parent, new_input), *others)
        return apply(node.kind, first, self._edit(others[0], position - 1 - first.size, other_parent, new_input))

    def _mutate(self, node: Node, other_parent: Genome, new_input: int) -> Node:
        random = self._random
        if node.kind == "number":
            return number(rounded(node.value * random.lognormvariate(0, 0.4), 2))
        draw = random.random()
        if draw < 0.45:
            if node.kind == "ln":
                return apply(random.choice("+-"), node, apply("ln", column(new_input)))
            return apply(random.choice(("+", "-", "*", "*", "/", "/", "min", "max")), node, column(new_input))
        if draw < 0.55:
            return apply(random.choice(("ln", "sqrt")), node)
        if draw < 0.65 and (measured := self._terms.measured(node)):
            seen = rounded(measured.values[random.randrange(len(measured.values))], 2)
            return apply(random.choice(("min", "max", "+") if seen > 0 else ("min", "max")), node, number(seen))
        if draw < 0.75:
            return random.choice([part for part in subtrees(random.choice(other_parent)) if part.kind != "number"])
        if not node.arguments:
            return column(new_input)
        if draw < 0.9:
            return random.choice(node.arguments)
        others = ("ln", "sqrt") if len(node.arguments) == 1 else ("+", "-", "*", "/", "min", "max")
        return apply(random.choice(others), *node.arguments)
