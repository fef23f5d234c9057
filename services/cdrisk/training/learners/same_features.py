"""A learner that sees only the features which another one chose, for a fair comparison."""

import numpy as np

from cdrisk.training.fitting.dataset import Dataset
from cdrisk.training.fitting.fit import fit
from cdrisk.training.fitting.narrowed import Narrowed
from cdrisk.training.learner import AnyLearner, Fitted, Learner


class SameFeatures(Learner):
    chosen_by: AnyLearner
    learner: AnyLearner

    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        used, width = fit(self.chosen_by, dataset, seed).used, len(dataset.features)
        columns = np.arange(width) if used is None else used
        fitted = Narrowed(fit(self.learner, dataset.columns(columns), seed), columns, width)
        fitted.held_out = None  # Those rows helped to choose the features.
        return fitted


LEARNER = SameFeatures
