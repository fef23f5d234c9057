import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.card_table import CardTable
from cdrisk.training.base.graph import Value
from cdrisk.training.learner import Fitted


class Narrowed(Fitted):
    """It takes every column, and passes only some of them to the inner fit."""

    def __init__(self, inner: Fitted, columns: Ints, width: int, card_tables: list[CardTable] | None = None) -> None:
        self.inner, self._columns, self._width, self._card_tables = inner, columns, width, card_tables or []
        self.held_out, self.is_index = inner.held_out, inner.is_index
        self.used = columns if inner.used is None else columns[inner.used]
        # The score is constant in a column that is not seen, so its range is empty and it lowers nothing.
        self.limits, self.rising = np.repeat([[np.inf], [-np.inf]], width, axis=1), np.ones(width, bool)
        self.limits[:, columns], self.rising[columns] = inner.limits_and_rising(len(columns))

    def margins(self, x: Floats) -> Floats:
        return self.inner.margins(x[:, self._columns])

    def emit(self, x: Value) -> tuple[Value, Value]:
        if np.array_equal(self._columns, np.arange(self._width)):
            return self.inner.emit(x)
        margins, contributions = self.inner.emit(x.columns(self._columns))
        return margins, contributions.spread(self._columns, self._width)

    def formula(self, slope: float = 1, intercept: Floats | float = 0) -> str | None:
        return self.inner.formula(slope, intercept)

    def card_tables(self) -> list[CardTable]:
        return self._card_tables + self.inner.card_tables()
