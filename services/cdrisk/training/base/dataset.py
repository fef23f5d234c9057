from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.training.base.arrays import Bools, Ints
from cdrisk.training.base.splits import folds


class Feature(NamedTuple):
    name: str
    input: str
    """This is the recipe's input that it comes from: `profile`, `markers`, `context` or `spectrum`."""
    scale: Literal["share", "amount", "real"]
    """A share is from 0 to 1. An amount is skewed and never negative. A real is any number, and is taken as it is."""
    floor: float = -np.inf
    """A lower value must get the same score as this one."""


@dataclass(frozen=True)
class Dataset:
    """A learner learns from these rows of features. If there are two classes, the second is the adverse one."""

    x: Floats
    y: Ints
    groups: Ints
    """Rows of one group are never on both sides of a split."""
    judged: Bools
    """It marks the rows that are like the patients to be served. Learners see all rows, but choices use only these."""
    features: tuple[Feature, ...]
    classes: tuple[str, ...]
    adverse: tuple[int, ...] = (1,)

    @classmethod
    def plain(cls, x: Floats, y: Ints, scale: Literal["share", "amount", "real"] = "real") -> Self:
        """It makes a dataset of independent rows and unnamed markers."""
        features = tuple(Feature(f"x{n}", "markers", scale) for n in range(x.shape[1]))
        classes = tuple(f"class-{n}" for n in range(y.max() + 1))
        return cls(x, y, np.arange(len(y)), np.ones(len(y), bool), features, classes, (len(classes) - 1,))

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def floors(self) -> Floats:
        return np.array([feature.floor for feature in self.features])

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2

    @property
    def direction(self) -> Floats:
        """These weights turn a row of margins into one number that rises with the adverse classes."""
        if self.is_binary:
            return np.ones(1)
        adverse = np.isin(np.arange(len(self.classes)), self.adverse)
        weights: Floats = np.where(adverse, 1 / adverse.sum(), -1 / (~adverse).sum())
        return weights

    @property
    def complete(self) -> Bools:
        return np.asarray(np.isfinite(self.x).all(axis=1))

    def named(self, names: Sequence[str], option: str) -> list[int]:
        """It gives the columns of the features that a learner's option names."""
        known = [one.casefold() for one in self.names]
        if unknown := [name for name in names if name.casefold() not in known]:
            some = ", ".join(self.names[:8]) + (" and others" if len(known) > 8 else "")
            raise CdriskError(f"{unknown[0]} is to be {option}, but the learner's features are {some}.")
        return [known.index(name.casefold()) for name in names]

    def rows(self, rows: Ints | Bools) -> Self:
        return replace(self, x=self.x[rows], y=self.y[rows], groups=self.groups[rows], judged=self.judged[rows])

    def columns(self, columns: Ints) -> Self:
        return replace(self, x=self.x[:, columns], features=tuple(self.features[n] for n in columns))

    def folds(self, count: int, seed: int) -> Iterator[tuple[Ints, Ints]]:
        """It gives the rows to train on and the rows to test on, for each stratified, grouped fold."""
        return folds(2 * self.y + self.judged, self.groups, count, seed)
