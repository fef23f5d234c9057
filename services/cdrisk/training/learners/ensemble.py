"""An ensemble calibrates each member on rows that the member did not see, and averages their log-odds."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import ClassVar

import numpy as np
from pydantic import Field

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base.card_table import CardTable
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.base.graph import Value
from cdrisk.training.fitting.calibration import Calibration
from cdrisk.training.fitting.fit import fit, held_out_margins
from cdrisk.training.learner import AnyLearner, Fitted, Learner


class Average(Fitted):
    held_out: Floats

    def __init__(self, members: Sequence[tuple[Fitted, Floats]], dataset: Dataset) -> None:
        """Each member comes with its held-out margins."""
        self._members, calibrated = [], []
        for fitted, held_out in members:
            known = np.isfinite(held_out[:, 0])
            calibration = Calibration.fit(held_out[known], dataset.y[known])
            self._members.append((fitted, calibration))
            calibrated.append(calibration.margins(held_out))
        self.held_out = np.mean(calibrated, axis=0)
        every = np.arange(len(dataset.features))
        self.used = np.unique(np.concatenate([every if one.used is None else one.used for one, _ in members]))
        limits, rising = map(np.array, zip(*(one.limits_and_rising(len(every)) for one, _ in members), strict=True))
        self.limits = np.array([limits[:, 0].min(axis=0), limits[:, 1].max(axis=0)])
        self.rising = np.asarray(rising.all(axis=0))  # Calibration never reverses a member's ranking.

    def margins(self, x: Floats) -> Floats:
        found: Floats = np.mean([scale.margins(fitted.margins(x)) for fitted, scale in self._members], axis=0)
        return found

    def emit(self, x: Value) -> tuple[Value, Value]:
        parts = [scale.emit_margins(*fitted.emit(x)) for fitted, scale in self._members]
        margins, contributions = (reduce(operator.add, one) / len(parts) for one in zip(*parts, strict=True))
        return margins, contributions

    def card_tables(self) -> list[CardTable]:
        return [card_table for fitted, _ in self._members for card_table in fitted.card_tables()]


class Ensemble(Learner):
    """Members may see different `inputs`. Each then learns from all the patients who have its own inputs."""

    takes_gaps: ClassVar[bool] = True

    members: list[AnyLearner] = Field(min_length=2)

    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        return Average([fit_with_held_out(member, dataset, seed) for member in self.members], dataset)


def fit_with_held_out(learner: Learner, dataset: Dataset, seed: int) -> tuple[Fitted, Floats]:
    fitted = fit(learner, dataset, seed)
    return fitted, held_out_margins(learner, dataset, seed, fitted)


LEARNER = Ensemble
