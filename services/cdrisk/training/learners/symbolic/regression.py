"""Many small logistic regressions run at once, and give the terms of every candidate their weights."""

import numpy as np

from cdrisk.contracts.arrays import Floats

STEPS = 6
RIDGE = 1.0
"""A standard normal prior on each standardised weight keeps it finite when the classes separate."""


def single(values: Floats) -> Floats:
    """Single precision is faster, and is enough to rank candidates."""
    return values.astype(np.float32)


def regress(designs: Floats, outcomes: Floats) -> tuple[Floats, Floats, Floats]:
    """It finds weights, penalised log losses and residuals by Newton's method.

    `designs` is [candidates, 1 + terms, rows]: a row of ones, then the standardised terms.
    """
    count, width, _ = designs.shape
    ridge = np.array([1e-3] + [RIDGE] * (width - 1), designs.dtype)
    transposed = designs.transpose(0, 2, 1)
    weights = np.zeros((count, 1, width), designs.dtype)
    for _ in range(STEPS):
        risks = _logistic(weights @ designs)
        slope = (outcomes - risks) @ transposed - ridge * weights
        curvature = (designs * (risks * (1 - risks))) @ transposed + np.diag(ridge)
        weights += np.linalg.solve(curvature, slope.transpose(0, 2, 1)).transpose(0, 2, 1)
    log_odds = (weights @ designs)[:, 0]
    residuals = outcomes - _logistic(log_odds)
    softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    losses = softplus.sum(axis=1) - log_odds @ outcomes
    return weights[:, 0], losses + weights[:, 0] ** 2 @ ridge / 2, residuals


def _logistic(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)  # Unlike exp, tanh cannot overflow.
