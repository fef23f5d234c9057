"""This baseline gives everyone the same score."""

import numpy as np

from cdrisk.training.base.dataset import Dataset
from cdrisk.training.learner import Fitted, Learner
from cdrisk.training.learners._linear import Linear
from cdrisk.training.learners._scaling import Scaling


class NoSkill(Learner):
    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        width = len(dataset.direction)
        fitted = Linear(Scaling(dataset), np.zeros((len(dataset.features), width)), np.zeros(width), dataset.direction)
        fitted.held_out = fitted.margins(dataset.x)
        return fitted


LEARNER = NoSkill
