"""This linear support vector machine sets each class against the rest."""

from pydantic import Field
from sklearn.svm import LinearSVC

from cdrisk.training.base.dataset import Dataset
from cdrisk.training.learner import Fitted, Learner
from cdrisk.training.learners._linear import Linear
from cdrisk.training.learners._pareto import Pareto


class Svm(Learner):
    c: float = Field(default=10, gt=0, description="Less is simpler.")

    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        scaling = Pareto(dataset.x)
        model = LinearSVC(C=self.c, class_weight="balanced", tol=1e-2, max_iter=10_000, random_state=seed)
        model.fit(scaling(dataset.x), dataset.y)
        return Linear(scaling, model.coef_.T, model.intercept_, dataset.direction)


LEARNER = Svm
