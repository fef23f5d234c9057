"""This wraps the search as a learner, and shows the best formula of each size on the model card."""

from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import logit

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base.arrays import Bools
from cdrisk.training.base.card_table import CardTable
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.base.graph import Value
from cdrisk.training.base.metrics import auroc, log_loss
from cdrisk.training.base.splits import INNER_FOLDS
from cdrisk.training.fitting.calibration import Calibration
from cdrisk.training.learner import Fitted, Learner, by_occlusion
from cdrisk.training.learners.symbolic.expression import columns_of, number, spell
from cdrisk.training.learners.symbolic.formula import Formula, finish, recalibrated, spell_model
from cdrisk.training.learners.symbolic.search import FormulaSearch
from cdrisk.training.learners.symbolic.terms import FALLS, RISES, Terms

_RULES = {
    "price": "It has the least training log loss, once each formula has paid for its inputs, numbers and nodes.",
    "one-standard-error": "It is the shortest whose held-out log loss is within one standard error of the best.",
}


class Symbolic(Learner):
    max_nodes: int = Field(default=15, ge=1, le=60, description="Each input, number and operator is a node.")
    rising: list[str] = Field(default=[], description="Features whose rise may never lower the risk.")
    falling: list[str] = Field(default=[], description="Features whose rise may never raise the risk.")
    choose_by: Literal["price", "one-standard-error"] = "price"
    generations: int = Field(default=20, ge=0, le=1000)

    @model_validator(mode="after")
    def _trends_can_be_kept(self) -> Self:
        if both := {name.casefold() for name in self.rising} & {name.casefold() for name in self.falling}:
            raise ValueError(f"{min(both)} is both rising and falling")
        if self.select and (self.rising or self.falling):
            raise ValueError("rising and falling do not go with select: a formula selects its own features")
        return self

    def fit(self, dataset: Dataset, seed: int) -> "Formulas":
        trends = dict.fromkeys(dataset.named(self.rising, "rising"), RISES)
        trends |= dict.fromkeys(dataset.named(self.falling, "falling"), FALLS)
        fitted_on = dataset.rows(_rows_to_fit(dataset))
        classes = [1] if dataset.is_binary else range(len(dataset.classes))
        with np.errstate(over="ignore", invalid="ignore"):  # A term that overflows is rejected.
            terms = Terms(fitted_on.x, fitted_on.floors)
            fronts = [self._front(terms, fitted_on, y, trends, seed) for y in classes]
        return Formulas(fronts, terms, self, dataset, seed)

    def _front(self, terms: Terms, dataset: Dataset, y: int, trends: dict[int, int], seed: int) -> list[Formula]:
        """It gives ever better formulas for one class against the rest, starting with a constant."""
        if not dataset.is_binary and y not in dataset.adverse:
            trends = {index: -trend for index, trend in trends.items()}
        outcomes = (dataset.y == y).astype(np.float64)
        search = FormulaSearch(terms, outcomes, self.max_nodes, trends, seed)
        for _ in range(self.generations):
            search.next_generation()
        constant = Formula(number(0), intercept=float(logit((outcomes.sum() + 0.5) / (len(outcomes) + 1))))
        return [constant, *(finish(candidate, terms) for candidate in search.front())]


class Formulas(Fitted):
    """There is one formula for two classes, and otherwise one for each class."""

    limits: Floats

    def __init__(
        self, fronts: list[list[Formula]], terms: Terms, learner: Symbolic, dataset: Dataset, seed: int
    ) -> None:
        self._fronts, self._learner, self._dataset, self._seed = fronts, learner, dataset, seed
        self.limits, self._typical = terms.limits, np.median(terms.inputs, axis=1)
        self._sizes = sorted({one.expression.size for front in fronts for one in front[1:]}) or [1]
        self._size = self._sizes[-1]
        if learner.choose_by == "one-standard-error":
            self._size = self._shortest_as_good_as_any()
            self.held_out = self._held_out_by_size[self._size]
        self.chosen = self.within(self._size)
        self._columns = sorted({index for one in self.chosen for index in columns_of(one.expression)}) or [0]
        self.used = np.array(self._columns)
        self.rising = np.isin(np.arange(len(dataset.features)), dataset.named(learner.rising, "rising"))

    def within(self, nodes: int) -> list[Formula]:
        """It gives the formulas that the same search would choose with a lower limit on nodes."""
        return [[one for one in front if one.expression.size <= nodes][-1] for front in self._fronts]

    def margins(self, x: Floats) -> Floats:
        return self._margins(self.chosen, x)

    def _margins(self, formulas: list[Formula], x: Floats) -> Floats:
        held = np.clip(x, *self.limits)
        return np.column_stack([one.log_odds(held) for one in formulas])

    def emit(self, x: Value) -> tuple[Value, Value]:
        columns = self._columns

        def margins_of(held: Value) -> Value:
            return x.graph.op("Concat", *(one.emit(held, columns) for one in self.chosen), axis=1)

        low, high = self.limits[:, columns]
        held = x.columns(columns).op("Max", low).op("Min", high)
        margins, effects = by_occlusion(held, margins_of, self._typical[columns], self._dataset.direction)
        return margins, effects.spread(columns, len(self._typical))

    def formula(self, slope: float = 1, intercept: Floats | float = 0) -> str:
        text = spell_model(self.chosen, self.limits, self._dataset.names)
        return recalibrated(text, slope, np.broadcast_to(intercept, len(self.chosen)))

    def card_tables(self) -> list[CardTable]:
        dataset, fitted_on = self._dataset, _rows_to_fit(self._dataset)
        rows: list[list[str | float]] = [
            [
                size,
                auroc(self._margins(self.within(size), dataset.x[fitted_on]), dataset.y[fitted_on]),
                auroc(margins[fitted_on], dataset.y[fitted_on]),
                "; ".join(spell(one.expression, dataset.names) for one in self.within(size)),
            ]
            for size, margins in self._held_out_by_size.items()
        ]
        note = (
            f"The model is the row of size {self._size}. {_RULES[self._learner.choose_by]} "
            "Held-out figures repeat the whole search in each fold, and keep its best formula of at most that size."
        )
        header = ["Nodes", "Training AUROC", "Held-out AUROC", "Formula"]
        return [CardTable("Accuracy against size", header, rows, note, (header[0], header[2]))]

    @cached_property
    def _held_out_by_size(self) -> dict[int, Floats]:
        dataset, learner = self._dataset, self._learner.model_copy(update={"choose_by": "price"})
        held_out = {size: np.zeros((len(dataset.y), len(self._fronts))) for size in self._sizes}
        for train, test in dataset.folds(INNER_FOLDS, self._seed):
            refit = learner.fit(dataset.rows(train), self._seed)
            for size, margins in held_out.items():
                margins[test] = refit._margins(refit.within(size), dataset.x[test])
        return held_out

    def _shortest_as_good_as_any(self) -> int:
        fitted_on = _rows_to_fit(self._dataset)
        y = self._dataset.y[fitted_on]
        losses = {
            size: log_loss(Calibration.fit(margins[fitted_on], y).scores(margins[fitted_on]), y)
            for size, margins in self._held_out_by_size.items()
        }
        best = min(losses.values(), key=np.mean)
        # The error is that of the paired difference: most of a patient's loss is the same under any formula.
        return next(
            size for size, loss in losses.items() if np.mean(loss - best) <= np.std(loss - best) / len(y) ** 0.5
        )


def _rows_to_fit(dataset: Dataset) -> Bools:
    """A formula is fitted only to patients like those that it will serve, unless a class has none of them."""
    return dataset.judged | (set(dataset.y[dataset.judged]) != set(dataset.y))
