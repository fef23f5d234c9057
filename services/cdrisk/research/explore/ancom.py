"""This is ANCOM (Mandal et al., 2015). It fits a linear model to each log-ratio, so it can adjust for covariates."""

import numpy as np
import pandas as pd
from scipy import stats

from cdrisk.research.explore.statistics import LEVEL, basis, beyond
from cdrisk.training.base.arrays import Bools

DETECTED_AT = 0.7


def separable(is_case: Bools, covariates: pd.DataFrame) -> bool:
    """It says whether the groups can still be compared after adjusting for the covariates."""
    known = basis(covariates)
    return len(known) > known.shape[1] + 1 and beyond(known, basis(pd.DataFrame(is_case, dtype=float))).size > 0


def ancom(reads: pd.DataFrame, is_case: Bools, covariates: pd.DataFrame) -> pd.DataFrame:
    """W is the number of a taxon's ratios to the others that differ between the groups."""
    known, logs = basis(covariates), np.log(reads.to_numpy() + 1)
    case = is_case - known @ (known.T @ is_case)
    logs = logs - known @ (known.T @ logs)
    effects = case @ logs / (case @ case)
    residuals = logs - np.outer(case, effects)
    # A ratio's effect and variance follow from those of its two taxa, so no ratio needs a fit of its own.
    df, taxa = len(logs) - known.shape[1] - 1, len(effects)
    covariance = residuals.T @ residuals / (df * (case @ case))
    variance = np.add.outer(np.diag(covariance), np.diag(covariance)) - 2 * covariance
    t = np.subtract.outer(effects, effects) / np.sqrt(np.maximum(variance, 1e-18))
    p = 2 * stats.t.sf(np.abs(t[~np.eye(taxa, dtype=bool)]), df).reshape(taxa, -1)
    w = (stats.false_discovery_control(p, axis=1) < LEVEL).sum(axis=1)
    table = {
        "taxon": reads.columns,
        "W": w,
        "of": taxa - 1,
        "log2 change": (effects - effects.mean()) / np.log(2),
        "differs": w >= DETECTED_AT * (taxa - 1),
    }
    return pd.DataFrame(table).sort_values("W", ascending=False, kind="stable")
