"""This baseline uses the one feature that best tells the classes apart in the training rows."""

import numpy as np
from scipy.stats import rankdata

from cdrisk.training.base.dataset import Dataset
from cdrisk.training.fitting.narrowed import Narrowed
from cdrisk.training.learner import Fitted, Learner
from cdrisk.training.learners.logistic import Logistic


class SingleMarker(Learner):
    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        judged = dataset.rows(dataset.judged)
        ranks = rankdata(judged.x, axis=0) - (len(judged.y) + 1) / 2
        # Of two classes, this orders features by how far their AUROC is from a half.
        between = sum(ranks[judged.y == y].sum(axis=0) ** 2 / (judged.y == y).sum() for y in np.unique(judged.y))
        best = np.array([np.argmax(between)])
        fitted = Logistic(name="logistic").fit(dataset.columns(best), seed)
        # Two parameters hardly overfit.
        fitted.held_out = fitted.margins(dataset.x[:, best])
        return Narrowed(fitted, best, len(dataset.features))


LEARNER = SingleMarker
