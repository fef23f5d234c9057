from pydantic import Field
from sklearn.tree import DecisionTreeClassifier

from cdrisk.training.base.dataset import Dataset
from cdrisk.training.learner import Fitted, Learner
from cdrisk.training.learners._forest import Votes


class DecisionTree(Learner):
    depth: int | None = Field(default=None, ge=1, description="Default: 3, or more for many classes.")
    min_leaf: int = Field(default=5, ge=1)

    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        depth = self.depth or max(3, len(dataset.classes))
        tree = DecisionTreeClassifier(
            criterion="entropy", max_depth=depth, min_samples_leaf=self.min_leaf, random_state=seed
        )
        return Votes(tree, dataset)


LEARNER = DecisionTree
