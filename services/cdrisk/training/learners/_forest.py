"""The learners that use scikit-learn's trees and forests share this code."""

import warnings
from typing import Any, ClassVar

import numpy as np
from onnx import helper
from pydantic import Field
from scipy.special import logit
from skl2onnx import to_onnx

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.base.graph import OPSETS, Value
from cdrisk.training.learner import Fitted, Learner
from cdrisk.training.learners._scaling import Scaling
from cdrisk.training.learners._trees import NODE_ATTRIBUTES, Tree, emit_trees

# This keeps a unanimous vote's log-odds finite.
_SMOOTHING = 0.005


class Votes(Fitted):
    """A margin is the log-odds of a class's share of the votes."""

    def __init__(self, model: Any, dataset: Dataset) -> None:
        self._scaling, self._dataset = Scaling(dataset), dataset.rows(np.arange(0))
        self.limits = self._scaling.limits
        self._model = model.fit(self._scaling(dataset.x), dataset.y)
        self._trees = [one.tree_ for one in getattr(model, "estimators_", [model])]
        if (used := np.flatnonzero(model.feature_importances_)).size:
            self.used = used

    def margins(self, x: Floats) -> Floats:
        return self.margins_of_votes(self._model.predict_proba(self._scaling(x)))

    def margins_of_votes(self, votes: Floats) -> Floats:
        found: Floats = logit(_softened(votes[:, 1:])) if self._dataset.is_binary else np.log(_softened(votes))
        return found

    def emit(self, x: Value) -> tuple[Value, Value]:
        dataset, width = self._dataset, len(self._dataset.features)
        adverse, trees = list(dataset.adverse), []
        for tree in self._trees:
            votes = tree.value[:, 0] / len(self._trees)
            outputs = votes[:, 1:] if dataset.is_binary else votes
            trees.append(
                Tree(tree.children_left, tree.children_right, tree.feature, outputs, votes[:, adverse].sum(axis=1))
            )
        votes, shifts = emit_trees(self._scaling.emit(x).single(), self._nodes(width), trees, width)
        worse = _softened(votes if dataset.is_binary else votes.columns(adverse).sum())
        log_odds = (worse / (1 - worse)).op("Log")
        # The shifts add up to a change in votes. The chord of the logit turns that into log-odds.
        start = _softened(float(sum(tree.explained[0] for tree in trees)))
        moved = worse - start
        chord = x.graph.op(
            "Where",
            moved.op("Abs").op("Less", 1e-9),
            1 / (start * (1 - start)),
            (log_odds - float(logit(start))) / moved,
        )
        margins = log_odds if dataset.is_binary else _softened(votes).op("Log")
        return margins, shifts * (chord * (1 - 2 * _SMOOTHING))

    def _nodes(self, width: int) -> dict[str, Any]:
        """skl2onnx rounds each threshold so that float32 comparisons fall as scikit-learn's do."""
        converted = to_onnx(
            self._model, np.zeros((1, width), np.float32), options={"zipmap": False}, target_opset=OPSETS
        )
        [ensemble] = (node for node in converted.graph.node if node.op_type == "TreeEnsembleClassifier")
        return {
            attribute.name: helper.get_attribute_value(attribute)
            for attribute in ensemble.attribute
            if attribute.name.removeprefix("nodes_") in NODE_ATTRIBUTES
        }


def _softened(votes: Any) -> Any:
    return votes * (1 - 2 * _SMOOTHING) + _SMOOTHING


class Forest(Learner):
    estimator: ClassVar[Any]

    trees: int = Field(default=200, ge=1, le=5000)
    min_leaf: int = Field(default=3, ge=1)
    feature_share: float | None = Field(default=None, gt=0, le=1, description="Default: the square root.")
    balanced: bool = False

    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        # Out-of-bag votes count as held out only if no two rows share a group.
        has_unseen = self.trees >= 50 and len(np.unique(dataset.groups)) == len(dataset.groups)
        model = self.estimator(
            self.trees,
            min_samples_leaf=self.min_leaf,
            max_features=self.feature_share or "sqrt",
            class_weight="balanced" if self.balanced else None,
            bootstrap=True,
            oob_score=has_unseen,
            random_state=seed,
        )
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # It warns when a class has few rows.
            fitted = Votes(model, dataset)
        if has_unseen:
            fitted.held_out = fitted.margins_of_votes(model.oob_decision_function_)
        return fitted
