"""For a fair comparison, this shows a learner only the features that another one chose."""

import numpy as np

from cdrisk.training.base.dataset import Dataset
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
