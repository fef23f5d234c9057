"""This tries several learners on inner folds and keeps the best, which may be an ensemble of the best three."""

from typing import Literal

import numpy as np
from pydantic import Field

from cdrisk.training.base.card_table import CardTable
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.base.metrics import auroc, log_loss
from cdrisk.training.fitting.calibration import Calibration
from cdrisk.training.fitting.narrowed import Narrowed
from cdrisk.training.learner import AnyLearner, Fitted, Learner, by_heading, learner_from
from cdrisk.training.learners.ensemble import Average, fit_with_held_out

_AMONG = (
    "no-skill",
    "single-marker",
    "logistic",
    "decision-tree",
    "random-forest",
    "extra-trees",
    "lightgbm",
    "neural-network",
)


class Search(Learner):
    among: list[AnyLearner] = Field(default_factory=lambda: list(map(learner_from, _AMONG)), min_length=1)
    by: Literal["log-loss", "auroc"] = "log-loss"
    ensemble: bool = True

    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        judged = dataset.judged
        y = dataset.y[judged]
        entries, figures = {}, {}

        def enter(title: str, fitted: Fitted, held_out: np.ndarray) -> None:
            scores = Calibration.fit(held_out[judged], y).scores(held_out[judged])
            entries[title], figures[title] = (fitted, held_out), (float(log_loss(scores, y).mean()), auroc(scores, y))

        def ranked() -> list[str]:
            return sorted(figures, key=lambda title: figures[title][0] if self.by == "log-loss" else -figures[title][1])

        for title, learner in by_heading(self.among).items():
            enter(title, *fit_with_held_out(learner, dataset, seed))
        if self.ensemble and len(entries) > 2:
            average = Average([entries[title] for title in ranked()[:3]], dataset)
            enter(f"ensemble of {', '.join(ranked()[:3])}", average, average.held_out)
        ranking = CardTable(
            "The search",
            ["Learner", "Log loss", "AUROC"],
            [[title, *figures[title]] for title in ranked()],
            "The first was kept. These figures made that choice, so they lean high and are not its performance.",
        )
        best, held_out = entries[ranked()[0]]
        chosen = Narrowed(best, np.arange(len(dataset.features)), len(dataset.features), [ranking])
        chosen.held_out = held_out
        return chosen


LEARNER = Search
