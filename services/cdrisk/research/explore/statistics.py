"""Several analyses share these design matrices and this correction for multiple testing."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import orth
from scipy.stats import false_discovery_control

from cdrisk.contracts.arrays import Floats

LEVEL = 0.05


def q_values(p_values: ArrayLike) -> Floats:
    """It applies the Benjamini-Hochberg correction. A test that could not be made stays NaN and does not count."""
    q = np.array(p_values, dtype=float)
    made = ~np.isnan(q)
    if made.any():
        q[made] = false_discovery_control(q[made])
    return q


def basis(terms: pd.DataFrame) -> Floats:
    """It gives orthonormal columns that span an intercept, the numeric terms and the levels of the other terms."""
    x = pd.get_dummies(terms, dtype=float).to_numpy(float) if terms.shape[1] else np.empty((len(terms), 0))
    x = x[:, np.ptp(x, axis=0) > 0]
    spanning: Floats = orth(np.column_stack([np.ones(len(x)), (x - x.mean(axis=0)) / x.std(axis=0)]), rcond=1e-8)
    return spanning


def beyond(known: Floats, more: Floats) -> Floats:
    """It gives orthonormal columns for the space that `more` spans and `known` does not."""
    directions, lengths, _ = np.linalg.svd(more - known @ (known.T @ more), full_matrices=False)
    return directions[:, lengths > 1e-6]
