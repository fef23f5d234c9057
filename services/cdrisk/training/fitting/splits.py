"""Ways to hold patients out. Each keeps a group on one side, and the classes in proportion."""

import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from cdrisk.training.arrays import Ints

INNER_FOLDS = 5


def folds(strata: Ints, groups: Ints, count: int, seed: int) -> Iterator[tuple[Ints, Ints]]:
    """Rows to train on and rows to test on. Few groups give fewer folds."""
    distinct = len(np.unique(groups))
    count = min(count, distinct, int(np.bincount(strata).max()))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A stratum may be small.
        if distinct == len(groups):
            made = list(StratifiedKFold(count, shuffle=True, random_state=seed).split(strata, strata))
        else:
            made = list(StratifiedGroupKFold(count, shuffle=True, random_state=seed).split(strata, strata, groups))
    return ((train, test) for train, test in made if len(test))
