import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from cdrisk.training.base.arrays import Ints

INNER_FOLDS = 5


def folds(strata: Ints, groups: Ints, count: int, seed: int) -> Iterator[tuple[Ints, Ints]]:
    """Each fold keeps a group on one side and the classes in proportion. There are fewer folds if groups are few."""
    distinct = len(np.unique(groups))
    count = min(count, distinct, int(np.bincount(strata).max()))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A stratum may be small.
        if distinct == len(groups):
            made = list(StratifiedKFold(count, shuffle=True, random_state=seed).split(strata, strata))
        else:
            made = list(StratifiedGroupKFold(count, shuffle=True, random_state=seed).split(strata, strata, groups))
    return ((train, test) for train, test in made if len(test))
