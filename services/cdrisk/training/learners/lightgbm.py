from typing import Any

import lightgbm
import numpy as np
from pydantic import Field

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.base.graph import Value
from cdrisk.training.learner import Fitted, Learner
from cdrisk.training.learners._scaling import Scaling
from cdrisk.training.learners._trees import NODE_ATTRIBUTES, Tree, emit_trees


class Boosted(Fitted):
    def __init__(self, options: dict[str, Any], rounds: int, dataset: Dataset) -> None:
        self._scaling, self._direction, self._width = Scaling(dataset), dataset.direction, len(dataset.features)
        self.limits = self._scaling.limits
        self._booster = lightgbm.train(options, lightgbm.Dataset(self._single(dataset.x), dataset.y), rounds)

    def _single(self, x: Floats) -> Any:
        """The graph compares in float32, so the trees learn in it."""
        return self._scaling(x).astype(np.float32)

    def margins(self, x: Floats) -> Floats:
        found: Floats = self._booster.predict(self._single(x), raw_score=True, num_threads=1)
        return found.reshape(len(x), -1)

    def emit(self, x: Value) -> tuple[Value, Value]:
        trees, rows = [], []
        for number, written in enumerate(self._booster.dump_model()["tree_info"]):
            nodes, left, right = [written["tree_structure"]], [], []
            for node in nodes:
                is_split = "left_child" in node
                left.append(len(nodes) if is_split else -1)
                right.append(len(nodes) + 1 if is_split else -1)
                nodes += [node["left_child"], node["right_child"]] if is_split else []
            feature = [node.get("split_feature", 0) for node in nodes]
            values = [node.get("leaf_value", node.get("internal_value")) for node in nodes]
            outputs = np.outer(values, np.eye(len(self._direction))[number % len(self._direction)])
            trees.append(Tree(np.array(left), np.array(right), np.array(feature), outputs, outputs @ self._direction))
            rows += [
                (
                    number,
                    n,
                    feature[n],
                    "LEAF" if left[n] < 0 else "BRANCH_LEQ",
                    _rounded_down(node.get("threshold", 0)),
                    max(left[n], 0),
                    max(right[n], 0),
                )
                for n, node in enumerate(nodes)
            ]
        attributes = {
            f"nodes_{name}": list(column) for name, column in zip(NODE_ATTRIBUTES, zip(*rows, strict=True), strict=True)
        }
        return emit_trees(self._scaling.emit(x).single(), attributes, trees, self._width)


def _rounded_down(threshold: float) -> float:
    single = np.float32(threshold)
    return float(np.nextafter(single, np.float32(-np.inf)) if float(single) > threshold else single)


class LightGbm(Learner):
    rounds: int = Field(default=150, ge=1, le=5000)
    rate: float = Field(default=0.05, gt=0, le=1)
    leaves: int = Field(default=7, ge=2, le=1024)
    min_leaf: int = Field(default=10, ge=1)
    feature_share: float = Field(default=0.3, gt=0, le=1)

    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        options = {
            "objective": "binary" if dataset.is_binary else "multiclass",
            "num_class": len(dataset.direction),
            "learning_rate": self.rate,
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.min_leaf,
            "feature_fraction": self.feature_share,
            "feature_pre_filter": False,
            "max_bin": 63,
            "lambda_l2": 1,
            "use_missing": False,
            "seed": seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": 1,
            "verbosity": -1,
        }
        return Boosted(options, self.rounds, dataset)


LEARNER = LightGbm
