"""SparCC (Friedman and Alm, 2012) finds the correlations between taxa that their common total does not cause."""

import numpy as np
import pandas as pd
from scipy.special import digamma, polygamma

from cdrisk.contracts.arrays import Floats
from cdrisk.research.explore.statistics import q_values

BOOTSTRAPS = 200
MIN_TAXA = 5
_EXCLUSIONS, _EXCLUDED_ABOVE = 10, 0.1


def sparcc(reads: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """It gives each pair's correlation, and a p-value from tables whose taxa are resampled independently."""
    logs, noise = _expected_logs(reads, random)
    logs -= logs.mean(axis=1, keepdims=True)
    upper = np.triu_indices(logs.shape[1], 1)
    found = _correlations(logs, noise)[upper]
    resampled = (np.take_along_axis(logs, random.integers(len(logs), size=logs.shape), 0) for _ in range(BOOTSTRAPS))
    null = np.abs([_correlations(table, noise)[upper] for table in resampled])
    # One pair's bootstraps give no p below 1/201, which no correction survives, so all pairs are scaled and pooled.
    scale = np.maximum(np.sqrt((null**2).mean(axis=0)), 1e-12)
    pool = np.sort(null / scale, axis=None)
    p = (1 + len(pool) - np.searchsorted(pool, np.abs(found) / scale)) / (1 + len(pool))
    one, other = (reads.columns[side] for side in upper)
    return pd.DataFrame({"taxon": one, "with": other, "r": found, "p": p, "q": q_values(p)})


def _expected_logs(reads: pd.DataFrame, random: np.random.Generator) -> tuple[Floats, Floats]:
    """It gives the mean and variance of the log shares under SparCC's Dirichlet posterior, instead of sampling it."""
    counts = reads.to_numpy()
    # Taxa that are often absent would rise and fall together with depth, so deep samples are thinned.
    depths = counts.sum(axis=1)
    depth = max(np.quantile(depths, 0.1), 100)
    counts = random.binomial(counts, (depth / np.maximum(depths, depth))[:, None])
    return digamma(counts + 1), polygamma(1, counts + 1).mean(axis=0)


def _correlations(logs: Floats, noise: Floats) -> Floats:
    covariance = np.cov(logs, rowvar=False) + np.diag(noise)
    variation = np.add.outer(np.diag(covariance), np.diag(covariance)) - 2 * covariance
    kept = 1 - np.eye(len(variation))
    for _ in range(_EXCLUSIONS + 1):
        # If the kept pairs were uncorrelated, the variance of each ratio would be the sum of its two taxa's variances.
        variances = np.linalg.solve(kept + np.diag(kept.sum(axis=1)), (kept * variation).sum(axis=1)).clip(1e-4)
        r: Floats = (np.add.outer(variances, variances) - variation) / (2 * np.sqrt(np.outer(variances, variances)))
        strength = np.abs(r) * kept
        one, other = np.unravel_index(strength.argmax(), r.shape)
        if strength[one, other] < _EXCLUDED_ABOVE or min(kept[one].sum(), kept[other].sum()) < MIN_TAXA - 1:
            break
        kept[one, other] = kept[other, one] = 0
    return r.clip(-1, 1)
