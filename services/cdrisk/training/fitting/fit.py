"""This fits a recipe's learner, with its selection and tuning, on training rows alone."""

from functools import partial
from itertools import product

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.base.splits import INNER_FOLDS
from cdrisk.training.fitting.narrowed import Narrowed
from cdrisk.training.fitting.selection import fit_selected
from cdrisk.training.learner import Fitted, Learner, learner_from


def fit(learner: Learner, dataset: Dataset, seed: int) -> Fitted:
    """`held_out`, where it is given, has NaN for the rows that lack an input."""
    columns = np.array(
        [
            n
            for n, feature in enumerate(dataset.features)
            if feature.name not in learner.without and (not learner.inputs or feature.input in learner.inputs)
        ]
    )
    if not len(columns):
        raise CdriskError(f"The learner {learner.heading} is left with no features.")
    dataset, width = dataset.columns(columns), len(dataset.features)
    rows = learner.takes_gaps | dataset.complete
    dataset = dataset.rows(rows)
    if absent := [name for y, name in enumerate(dataset.classes) if y not in dataset.y]:
        raise CdriskError(f"A training fold has no {absent[0]} sample: too few groups are of that class.")
    fitted = Narrowed(_fit(learner, dataset, seed), columns, width)
    if (held_out := fitted.held_out) is not None:
        fitted.held_out = np.full((len(rows), held_out.shape[1]), np.nan)
        fitted.held_out[rows] = held_out
    return fitted


def held_out_margins(learner: Learner, dataset: Dataset, seed: int, fitted: Fitted | None = None) -> Floats:
    """Each row gets margins from a fit that saw none of its group, or NaN if it lacks an input."""
    if fitted is not None and fitted.held_out is not None:
        return fitted.held_out
    margins = np.full((len(dataset.y), len(dataset.direction)), np.nan)
    for train, test in dataset.folds(INNER_FOLDS, seed):
        margins[test] = margins_where_known(fit(learner, dataset.rows(train), seed), dataset.x[test], margins.shape[1])
    return margins


def margins_where_known(fitted: Fitted, x: Floats, width: int) -> Floats:
    """A row that lacks a feature in use gets NaN, and the learner never sees it."""
    known = np.isfinite(x if fitted.used is None else x[:, fitted.used]).all(axis=1)
    margins = np.full((len(x), width), np.nan)
    if known.any():
        margins[known] = fitted.margins(np.nan_to_num(x[known]))
    return margins


def tuned(learner: Learner) -> list[Learner]:
    """It gives one learner for each combination of the values to tune."""
    written: dict[str, object] = learner.model_dump() | {"tune": {}}
    choices = [dict(zip(learner.tune, values, strict=True)) for values in product(*learner.tune.values())]
    return [
        learner_from(
            written | choice | {"title": ", ".join([learner.heading, *(f"{k} {v}" for k, v in choice.items())])}
        )
        for choice in choices
    ]


def _fit(learner: Learner, dataset: Dataset, seed: int) -> Fitted:
    if learner.select:
        unselected = learner.model_copy(update={"select": None})
        return fit_selected(partial(fit, unselected, seed=seed), learner.select.count, dataset, seed)
    if learner.tune:
        return learner_from({"name": "search", "among": tuned(learner), "ensemble": False}).fit(dataset, seed)  # type: ignore[no-any-return]
    return learner.fit(dataset, seed)
