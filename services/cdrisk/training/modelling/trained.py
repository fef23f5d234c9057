"""One whole model, from its inputs to its decision rule, made from training rows alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.manifest import AnyInput
from cdrisk.training.arrays import Ints
from cdrisk.training.cohort import Cohort
from cdrisk.training.learner import Fitted, Learner
from cdrisk.training.modelling.calibration import Calibration
from cdrisk.training.modelling.decision import Rule
from cdrisk.training.modelling.fitting import INNER_FOLDS, fit, held_out_margins, margins_where_known
from cdrisk.training.recipe_parts import Decision
from cdrisk.training.table import Table

Specs = dict[str, list[AnyInput]]


def declare(cohort: Cohort, rows: Ints) -> Specs:
    specs = {}
    for name, measurements in cohort.inputs.items():
        has_it = rows[[not measurements.lacking[row] for row in rows]]
        specs[name] = measurements.declare(has_it, cohort.y[has_it])
    return specs


def table_of(cohort: Cohort, specs: Specs) -> Table:
    """Every sample of the cohort."""
    x = np.hstack([cohort.inputs[name].matrix(some) for name, some in specs.items()])
    features = tuple(feature for name, some in specs.items() for feature in cohort.inputs[name].features(some))
    judged = cohort.judged & np.isfinite(x).all(axis=1)
    return Table(x, cohort.y, cohort.groups, judged, features, cohort.classes, cohort.adverse)


@dataclass(frozen=True)
class Trained:
    specs: Specs
    fitted: Fitted
    calibration: Calibration | None
    rule: Rule

    @classmethod
    def fit(cls, learner: Learner, decision: Decision, cohort: Cohort, rows: Ints, specs: Specs, seed: int) -> Self:
        """`specs` were declared from the same rows."""
        table = table_of(cohort, specs).rows(rows)
        fitted = fit(learner, table, seed)
        if any(measurements.learns_from_labels for measurements in cohort.inputs.values()):
            held_out = _held_out_declaring_afresh(learner, cohort, rows, table, seed)
        else:
            held_out = held_out_margins(learner, table, seed, fitted)
        known = table.judged & np.isfinite(held_out).all(axis=1)
        held_out, y = held_out[known], table.y[known]
        calibration = None if fitted.is_index else Calibration.fit(held_out, y)
        scores = calibration.scores(held_out) if calibration else held_out
        return cls(specs, fitted, calibration, Rule.fit(decision, scores, y, table.classes, fitted.is_index))

    def scores(self, table: Table) -> Floats:
        """NaN where serving would abstain."""
        margins = margins_where_known(self.fitted, table.x, len(table.direction))
        return self.calibration.scores(margins) if self.calibration else margins


def _held_out_declaring_afresh(learner: Learner, cohort: Cohort, rows: Ints, table: Table, seed: int) -> Floats:
    """Inputs that were chosen by a row's own label would flatter its margins."""
    margins = np.full((len(rows), len(table.direction)), np.nan)
    for train, test in table.folds(INNER_FOLDS, seed):
        inner = table_of(cohort, declare(cohort, rows[train])).rows(rows)
        margins[test] = margins_where_known(fit(learner, inner.rows(train), seed), inner.x[test], margins.shape[1])
    return margins
