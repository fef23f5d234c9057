"""This ranks the inputs to try, because random mutation would rarely find the useful ones among hundreds of taxa."""

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.training.learners.symbolic.expression import Node, apply, column
from cdrisk.training.learners.symbolic.terms import Terms

BEST_INPUTS = 24
PAIRED_INPUTS = 40
PAIRS = 8


def forms_of(index: int) -> tuple[Node, ...]:
    return apply("ln", column(index)), column(index), apply("sqrt", column(index))


class InputRanking:
    def __init__(self, terms: Terms) -> None:
        self._columns = np.zeros(terms.inputs.shape, np.float32)
        for index, row in enumerate(self._columns):
            forms = (values for term in forms_of(index) if (values := terms.standardised(term)) is not None)
            row[:] = next(forms, 0)

    def ranked(self, residuals: Floats, count: int = BEST_INPUTS) -> list[int]:
        """It gives the inputs that correlate most with a formula's residuals."""
        order: list[int] = np.argsort(-np.abs(self._columns @ residuals), kind="stable")[:count].tolist()
        return order

    def products(self, residuals: Floats) -> list[Node]:
        """It finds pairs that are useful only together, which adding one input at a time would miss."""
        indices = sorted(self.ranked(residuals, PAIRED_INPUTS))
        columns = self._columns[indices]
        firsts, seconds = np.triu_indices(len(indices), 1)
        strengths = np.abs((columns * residuals) @ columns.T)[firsts, seconds]
        best = np.argsort(-strengths, kind="stable")[:PAIRS]
        return [apply("*", column(indices[firsts[pair]]), column(indices[seconds[pair]])) for pair in best]
