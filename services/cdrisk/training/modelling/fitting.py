"""Fits a recipe's learner, with all that the recipe puts around it, on training rows alone."""

from itertools import product

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.training.arrays import Ints
from cdrisk.training.graph import Value
from cdrisk.training.learner import Exhibit, Fitted, Learner, learner_from
from cdrisk.training.table import Table

INNER_FOLDS = 5


class Narrowed(Fitted):
    """A fit to some of the columns, taking them all."""

    def __init__(self, inner: Fitted, columns: Ints, width: int, exhibits: list[Exhibit] | None = None) -> None:
        self.inner, self._columns, self._width, self._exhibits = inner, columns, width, exhibits or []
        self.held_out, self.is_index = inner.held_out, inner.is_index
        self.used = columns if inner.used is None else columns[inner.used]
        # The score is constant in a column that is not seen, so its range is empty and it lowers nothing.
        self.limits, self.rising = np.repeat([[np.inf], [-np.inf]], width, axis=1), np.ones(width, bool)
        self.limits[:, columns], self.rising[columns] = inner.promises(len(columns))

    def margins(self, x: Floats) -> Floats:
        return self.inner.margins(x[:, self._columns])

    def emit(self, x: Value) -> tuple[Value, Value]:
        if np.array_equal(self._columns, np.arange(self._width)):
            return self.inner.emit(x)
        margins, contributions = self.inner.emit(x.columns(self._columns))
        return margins, contributions.spread(self._columns, self._width)

    def formula(self, slope: float = 1, intercept: Floats | float = 0) -> str | None:
        return self.inner.formula(slope, intercept)

    def exhibits(self) -> list[Exhibit]:
        return self._exhibits + self.inner.exhibits()


def fit(learner: Learner, table: Table, seed: int) -> Fitted:
    """`held_out`, where it is given, has NaN for the rows that lack an input."""
    columns = np.array(
        [
            n
            for n, feature in enumerate(table.features)
            if feature.name not in learner.without and (not learner.inputs or feature.input in learner.inputs)
        ]
    )
    if not len(columns):
        raise CdriskError(f"The learner {learner.heading} is left with no features.")
    table, width = table.columns(columns), len(table.features)
    rows = learner.takes_gaps | table.complete
    table = table.rows(rows)
    if absent := [name for y, name in enumerate(table.classes) if y not in table.y]:
        raise CdriskError(f"A training fold has no {absent[0]} sample: too few groups are of that class.")
    fitted = Narrowed(_fit(learner, table, seed), columns, width)
    if (held_out := fitted.held_out) is not None:
        fitted.held_out = np.full((len(rows), held_out.shape[1]), np.nan)
        fitted.held_out[rows] = held_out
    return fitted


def held_out_margins(learner: Learner, table: Table, seed: int, fitted: Fitted | None = None) -> Floats:
    """Each row's margins from a fit that saw none of its group. NaN where it lacks an input."""
    if fitted is not None and fitted.held_out is not None:
        return fitted.held_out
    margins = np.full((len(table.y), len(table.direction)), np.nan)
    for train, test in table.folds(INNER_FOLDS, seed):
        margins[test] = margins_where_known(fit(learner, table.rows(train), seed), table.x[test], margins.shape[1])
    return margins


def margins_where_known(fitted: Fitted, x: Floats, width: int) -> Floats:
    """No learner ever meets NaN: a row that lacks a feature in use gets none."""
    known = np.isfinite(x if fitted.used is None else x[:, fitted.used]).all(axis=1)
    margins = np.full((len(x), width), np.nan)
    if known.any():
        margins[known] = fitted.margins(np.nan_to_num(x[known]))
    return margins


def tuned(learner: Learner) -> list[Learner]:
    """One learner for each combination of the values to tune."""
    written: dict[str, object] = learner.model_dump() | {"tune": {}}
    choices = [dict(zip(learner.tune, values, strict=True)) for values in product(*learner.tune.values())]
    return [
        learner_from(
            written | choice | {"title": ", ".join([learner.heading, *(f"{k} {v}" for k, v in choice.items())])}
        )
        for choice in choices
    ]


def _fit(learner: Learner, table: Table, seed: int) -> Fitted:
    if learner.select:
        from cdrisk.training.modelling.selection import fit_selected

        return fit_selected(learner.model_copy(update={"select": None}), learner.select.count, table, seed)
    if learner.tune:
        return learner_from({"name": "search", "among": tuned(learner), "ensemble": False}).fit(table, seed)  # type: ignore[no-any-return]
    return learner.fit(table, seed)
