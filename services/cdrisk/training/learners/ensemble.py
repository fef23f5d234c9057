"""Several learners, each calibrated on rows that it did not see, and their log-odds averaged."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import ClassVar

import numpy as np
from pydantic import Field

from cdrisk.contracts.arrays import Floats
from cdrisk.training.graph import Value
from cdrisk.training.learner import AnyLearner, Exhibit, Fitted, Learner
from cdrisk.training.modelling.calibration import Calibration
from cdrisk.training.modelling.fitting import fit, held_out_margins
from cdrisk.training.table import Table


class Blend(Fitted):
    held_out: Floats

    def __init__(self, members: Sequence[tuple[Fitted, Floats]], table: Table) -> None:
        """Each member comes with its held-out margins."""
        self._members, calibrated = [], []
        for fitted, held_out in members:
            known = np.isfinite(held_out[:, 0])
            calibration = Calibration.fit(held_out[known], table.y[known])
            self._members.append((fitted, calibration))
            calibrated.append(calibration.margins(held_out))
        self.held_out = np.mean(calibrated, axis=0)
        every = np.arange(len(table.features))
        self.used = np.unique(np.concatenate([every if one.used is None else one.used for one, _ in members]))
        limits, rising = map(np.array, zip(*(one.promises(len(every)) for one, _ in members), strict=True))
        self.limits = np.array([limits[:, 0].min(axis=0), limits[:, 1].max(axis=0)])
        self.rising = np.asarray(rising.all(axis=0))  # Calibration never turns a member round.

    def margins(self, x: Floats) -> Floats:
        found: Floats = np.mean([scale.margins(fitted.margins(x)) for fitted, scale in self._members], axis=0)
        return found

    def emit(self, x: Value) -> tuple[Value, Value]:
        parts = [scale.emit_margins(*fitted.emit(x)) for fitted, scale in self._members]
        margins, contributions = (reduce(operator.add, one) / len(parts) for one in zip(*parts, strict=True))
        return margins, contributions

    def exhibits(self) -> list[Exhibit]:
        return [exhibit for fitted, _ in self._members for exhibit in fitted.exhibits()]


class Ensemble(Learner):
    """Members that see different `inputs` make it a late fusion, where each learns from all who have its own."""

    takes_gaps: ClassVar[bool] = True

    members: list[AnyLearner] = Field(min_length=2)

    def fit(self, table: Table, seed: int) -> Fitted:
        return Blend([tried(member, table, seed) for member in self.members], table)


def tried(learner: Learner, table: Table, seed: int) -> tuple[Fitted, Floats]:
    fitted = fit(learner, table, seed)
    return fitted, held_out_margins(learner, table, seed, fitted)


LEARNER = Ensemble
