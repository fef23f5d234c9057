"""This penalised logistic regression uses either log z-scores or the presence of each feature."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator
from sklearn.linear_model import LogisticRegression

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.base.graph import Value
from cdrisk.training.learner import Fitted, Learner
from cdrisk.training.learners._linear import Linear
from cdrisk.training.learners._scaling import Scaling


class Presence:
    limits = None

    def __init__(self, dataset: Dataset, above: float) -> None:
        self._above = above
        self._mean: Floats = (dataset.x > above).mean(axis=0)

    def __call__(self, x: Floats) -> Floats:
        present: Floats = (x > self._above) - self._mean
        return present

    def emit(self, x: Value) -> Value:
        return x.op("Greater", self._above).double() - self._mean


class Logistic(Learner):
    penalty: Literal["l1", "l2"] = "l2"
    c: float | None = Field(default=None, gt=0, description="Less is simpler. Default: 2 / features, to 1.")
    balanced: bool = False
    present_above: float | None = Field(default=None, ge=0, description="Use presence, not amounts.")
    rising: list[str] = Field(default=[], description="Features whose rise may never lower the risk.")

    @model_validator(mode="after")
    def _trends_can_be_kept(self) -> Self:
        if self.select and self.rising:
            raise ValueError("rising does not go with select")
        return self

    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        if self.rising and not dataset.is_binary:
            raise CdriskError("A logistic regression with rising features needs two classes.")
        rising = np.isin(np.arange(len(dataset.features)), dataset.named(self.rising, "rising"))
        transform = Scaling(dataset) if self.present_above is None else Presence(dataset, self.present_above)
        sparse = self.penalty == "l1"
        model = LogisticRegression(
            C=self.c or min(1, 2 / len(dataset.features)),
            l1_ratio=float(sparse),
            solver=("liblinear" if dataset.is_binary else "saga") if sparse else "lbfgs",
            class_weight="balanced" if self.balanced else None,
            max_iter=2000,
            random_state=seed,
        )
        z = transform(dataset.x)
        # A rising feature whose weight is negative is blanked, which makes its weight zero, and the rest are refitted.
        while (wrong := np.where(rising, model.fit(z, dataset.y).coef_[0], 0)).min() < 0:
            z[:, wrong.argmin()] = 0
        fitted = Linear(transform, model.coef_.T, model.intercept_, dataset.direction)
        fitted.rising = rising
        if (used := np.flatnonzero(model.coef_.any(axis=0))).size:
            fitted.used = used
        return fitted


LEARNER = Logistic
