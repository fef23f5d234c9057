"""A trained model has inputs, a fit, a calibration and a decision rule, all made from training rows alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.manifest import AnyInput
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.cohorts.cohort import Cohort
from cdrisk.training.fitting.calibration import Calibration
from cdrisk.training.fitting.decision import Decision, DecisionRule
from cdrisk.training.fitting.fit import fit, held_out_margins, margins_where_known
from cdrisk.training.learner import Fitted, Learner

Specs = dict[str, list[AnyInput]]


def declare(cohort: Cohort, rows: Ints) -> Specs:
    specs = {}
    for name, measurements in cohort.inputs.items():
        has_it = rows[[not measurements.why_unusable[row] for row in rows]]
        specs[name] = measurements.declare(has_it, cohort.y[has_it])
    return specs


def dataset_of(cohort: Cohort, specs: Specs) -> Dataset:
    """The dataset has every sample of the cohort."""
    x = np.hstack([cohort.inputs[name].matrix(some) for name, some in specs.items()])
    features = tuple(feature for name, some in specs.items() for feature in cohort.inputs[name].features(some))
    judged = cohort.judged & np.isfinite(x).all(axis=1)
    return Dataset(x, cohort.y, cohort.groups, judged, features, cohort.classes, cohort.adverse)


@dataclass(frozen=True)
class TrainedModel:
    specs: Specs
    fitted: Fitted
    calibration: Calibration | None
    rule: DecisionRule

    @classmethod
    def fit(cls, learner: Learner, decision: Decision, cohort: Cohort, rows: Ints, specs: Specs, seed: int) -> Self:
        """`specs` were declared from the same rows."""
        dataset = dataset_of(cohort, specs).rows(rows)
        fitted = fit(learner, dataset, seed)
        held_out = held_out_margins(learner, dataset, seed, fitted)
        known = dataset.judged & np.isfinite(held_out).all(axis=1)
        held_out, y = held_out[known], dataset.y[known]
        calibration = None if fitted.is_index else Calibration.fit(held_out, y)
        scores = calibration.scores(held_out) if calibration else held_out
        return cls(specs, fitted, calibration, DecisionRule.fit(decision, scores, y, dataset.classes, fitted.is_index))

    def scores(self, dataset: Dataset) -> Floats:
        """It gives NaN where serving would abstain."""
        margins = margins_where_known(self.fitted, dataset.x, len(dataset.direction))
        return self.calibration.scores(margins) if self.calibration else margins
