"""A decision rule turns scores into labels. It is fitted to held-out scores of the training rows."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.engine.predictions import choose_labels
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.metrics import counts_by_cut
from cdrisk.training.base.section import Section

# The graph cannot tell apart scores that are closer than this, so no threshold goes between them.
_DECIMALS = 4

Share = Annotated[float, Field(gt=0, lt=1)]
Cost = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Decision(Section):
    """A recipe's `[decision]` says how a score becomes a label. By default, each class's errors weigh the same."""

    alert_rate: Share | None = None
    sensitivity: Share | None = None
    specificity: Share | None = None
    costs: dict[str, dict[str, Cost]] | None = Field(default=None, description="True class, called class.")
    number_needed_to_treat: float | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if sum(rule is not None for rule in (self.alert_rate, self.sensitivity, self.specificity, self.costs)) > 1:
            raise ValueError("give one of alert_rate, sensitivity, specificity and costs")
        return self


@dataclass(frozen=True)
class DecisionRule:
    threshold: float | None = None
    costs: Floats | None = None
    """The costs are [true class, called class], and are used for more than two classes."""

    @classmethod
    def fit(cls, decision: Decision, scores: Floats, y: Ints, classes: tuple[str, ...], is_index: bool = False) -> Self:
        costs = cost_matrix(decision, classes)
        if len(classes) > 2:
            rarity = len(y) / len(classes) / np.maximum(np.bincount(y, minlength=len(classes)), 1)
            return cls(costs=(1 - np.eye(len(classes))) * rarity[:, None] if costs is None else costs)
        if costs is not None:
            if is_index:
                raise CdriskError("Costs need probabilities, and this learner gives an index. Set a specificity.")
            return cls(threshold=float(costs[0, 1] / (costs[0, 1] + costs[1, 0])))
        has_aim = decision.alert_rate or decision.sensitivity or decision.specificity
        if not (has_aim or is_index) and np.ptp(scores) > 10**-_DECIMALS:
            # For calibrated scores this weighs both errors alike, and is steadier than the best corner of a ROC.
            return cls(threshold=round(float(scores.mean()), _DECIMALS))
        return cls(threshold=_threshold(decision, scores[:, 0].round(_DECIMALS), y))

    def __call__(self, scores: Floats) -> Ints:
        return choose_labels(scores, self.threshold, self.costs)


def cost_matrix(decision: Decision, classes: tuple[str, ...]) -> Floats | None:
    """An error that the recipe does not price costs 1."""
    if len(classes) > 2 and (decision.alert_rate or decision.sensitivity or decision.specificity):
        raise CdriskError("With more than two classes, the decision takes only `costs`.")
    if decision.costs is None:
        return None
    costs = 1 - np.eye(len(classes))
    for true, row in decision.costs.items():
        for called, cost in row.items():
            if true == called or not {true, called} <= set(classes):
                raise CdriskError(f"A cost is of one class called another, among: {', '.join(classes)}.")
            costs[classes.index(true), classes.index(called)] = cost
    return costs


def _threshold(decision: Decision, score: Floats, y: Ints) -> float:
    """The threshold lies between two scores that were seen, and never on one."""
    cases, others = (np.r_[0, one[0].cumsum()] for one in counts_by_cut(score, y == 1, np.ones((1, len(y)))))
    recall, fallout = cases / max(cases[-1], 1), others / max(others[-1], 1)
    if decision.alert_rate:
        cut = 1 + np.argmin(np.abs((cases + others)[1:] / len(y) - decision.alert_rate))
    elif decision.specificity:
        cut = np.flatnonzero(1 - fallout >= decision.specificity)[-1]
    elif decision.sensitivity:
        cut = np.argmax(recall >= decision.sensitivity)
    else:
        cut = np.argmax(recall - fallout)
    seen, step = np.unique(score)[::-1], 10.0**-_DECIMALS
    edges = np.r_[seen[0] + 2 * step, seen, seen[-1] - 2 * step]
    return round(float(edges[cut] + edges[cut + 1]) / 2, _DECIMALS + 1)
