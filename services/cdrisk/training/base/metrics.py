"""These figures compare scores with outcomes. Those that take `weights` give one figure for each row of weights."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base.arrays import Bools, Ints

_SURE = 1e-9


class Ranking(NamedTuple):
    auroc: Floats
    auprc: Floats
    balanced_auprc: Floats
    """It weighs cases and others equally, so that cohorts can be compared. A model with no skill gets 0.5."""


def ratio(part: Floats, whole: Floats) -> Floats:
    """It gives NaN where the divisor is zero."""
    with np.errstate(invalid="ignore", divide="ignore"):
        found: Floats = np.where(whole != 0, part / whole, np.nan)
    return found


def counts_by_cut(score: Floats, is_case: Bools, weights: Floats) -> tuple[Floats, Floats]:
    """It counts the cases and the others at each distinct score, from the highest down."""
    order = np.argsort(-score, kind="stable")
    starts = np.flatnonzero(np.r_[True, np.diff(score[order]) != 0])
    weights, is_case = weights[:, order], is_case[order]
    return np.add.reduceat(weights * is_case, starts, axis=1), np.add.reduceat(weights * ~is_case, starts, axis=1)


def ranking(score: Floats, is_case: Bools, weights: Floats) -> Ranking:
    cases, others = counts_by_cut(score, is_case, weights)
    found, false = cases.cumsum(axis=1), others.cumsum(axis=1)
    recall, fallout = ratio(found, found[:, -1:]), ratio(false, false[:, -1:])
    step = ratio(cases, found[:, -1:])
    area = ((recall - step / 2) * ratio(others, false[:, -1:])).sum(axis=1)
    defined = np.where(np.isfinite(area), 1, np.nan)
    return Ranking(
        area,
        np.nansum(step * ratio(found, found + false), axis=1) * defined,
        np.nansum(step * ratio(recall, recall + fallout), axis=1) * defined,
    )


def class_rankings(scores: Floats, y: Ints, weights: Floats) -> Ranking:
    """With several classes, it averages the figures of each class against the rest."""
    if scores.shape[1] == 1:
        return ranking(scores[:, 0], y == 1, weights)
    each = np.array([ranking(scores[:, k], y == k, weights) for k in np.unique(y)])
    return Ranking(*ratio(np.nansum(each, axis=0), np.isfinite(each).sum(axis=0)))


def auroc(scores: Floats, y: Ints) -> float:
    return float(class_rankings(scores, y, np.ones((1, len(y)))).auroc[0])


def for_each_class(scores: Floats) -> Floats:
    return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores


def log_loss(scores: Floats, y: Ints) -> Floats:
    """It gives one loss for each row."""
    found: Floats = -np.log(np.maximum(for_each_class(scores)[np.arange(len(y)), y], _SURE))
    return found


def log_odds(probability: Floats) -> Floats:
    found: Floats = logit(np.clip(probability, _SURE, 1 - _SURE))
    return found


def calibration_slope(probability: Floats, is_case: Bools, weights: Floats) -> Floats:
    """It regresses outcomes on log-odds by Newton's method. A slope below 1 means that the scores are overconfident."""
    margin = log_odds(probability)
    margin = margin - margin.mean()
    intercept, slope = np.zeros((2, len(weights), 1))
    for _ in range(12):
        fitted = expit(intercept + slope * margin)
        excess, spread = weights * (is_case - fitted), weights * fitted * (1 - fitted)
        a, b, c = spread.sum(axis=1), spread @ margin, spread @ margin**2
        u, v = excess.sum(axis=1), excess @ margin
        change = ratio(a * v - b * u, a * c - b * b)
        intercept, slope = intercept + ratio(c * u - b * v, a * c - b * b)[:, None], slope + change[:, None]
    return np.where(np.abs(change) < 1e-2, slope[:, 0], np.nan)


def net_benefit(probability: Floats, is_case: Bools, cut_offs: Floats) -> Floats:
    """It is the rate of true alerts, less that of false ones times the cut-off's odds (Vickers and Elkin, 2006)."""
    alerts = probability >= cut_offs[:, None]
    found: Floats = (alerts & is_case).mean(axis=1) - (alerts & ~is_case).mean(axis=1) * cut_offs / (1 - cut_offs)
    return found
