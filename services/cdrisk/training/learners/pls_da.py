"""Partial least squares discriminant analysis regresses the classes on a few latent directions."""

import warnings

import numpy as np
from pydantic import Field
from sklearn.cross_decomposition import PLSRegression

from cdrisk.training.base.dataset import Dataset
from cdrisk.training.learner import Fitted, Learner
from cdrisk.training.learners._linear import Linear
from cdrisk.training.learners._pareto import Pareto
from cdrisk.training.learners._targets import one_against_rest


class PlsDa(Learner):
    components: int | None = Field(default=None, ge=1, description="Default: two for each class.")

    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        scaling = Pareto(dataset.x)
        components = min(self.components or 2 * len(dataset.classes), len(dataset.y) - 1, len(dataset.features))
        # Directions of near-equal strength converge slowly, and any mix of them serves.
        with warnings.catch_warnings(action="ignore"):
            model = PLSRegression(components, scale=False, max_iter=30).fit(
                scaling(dataset.x), one_against_rest(dataset)
            )
        return Linear(scaling, np.nan_to_num(model.coef_.T), model.intercept_ - 0.5, dataset.direction)


LEARNER = PlsDa
