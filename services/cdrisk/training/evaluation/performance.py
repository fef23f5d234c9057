"""This turns held-out predictions into figures, with intervals from resampling the patients."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base import metrics
from cdrisk.training.base.arrays import Bools, Ints
from cdrisk.training.base.metrics import ratio

RESAMPLES = 400
_WEIGHTS_AT_ONCE = 2_000_000


class Predictions(NamedTuple):
    """One fit made these predictions for patients that it had not seen."""

    rows: Ints
    scores: Floats
    calls: Ints

    def only(self, kept: Bools) -> "Predictions":
        return Predictions(self.rows[kept], self.scores[kept], self.calls[kept])


@dataclass(frozen=True)
class Estimate:
    """The first draw is the figure itself, and the rest are resamples. One cohort's draws pair up and so subtract."""

    draws: Floats

    @property
    def value(self) -> float:
        return float(self.draws[0])

    @property
    def interval(self) -> tuple[float, float] | None:
        """It is the 95% interval, or None if the figure is undefined in over a tenth of the resamples."""
        known = self.draws[1:][np.isfinite(self.draws[1:])]
        if len(known) < 0.9 * (len(self.draws) - 1):
            return None
        low, high = np.percentile(known, [2.5, 97.5])
        return float(low), float(high)

    def __sub__(self, other: Self) -> "Estimate":
        return Estimate(self.draws - other.draws)

    def __str__(self) -> str:
        if not np.isfinite(self.value):
            return "undefined"
        digits = 3 if abs(self.value) < 2 else 1
        interval = self.interval
        return f"{self.value:.{digits}f}" + (
            f" ({interval[0]:.{digits}f} to {interval[1]:.{digits}f})" if interval else ""
        )


@dataclass(frozen=True)
class Performance:
    """Ranking figures are found round by round, because two fits may score on different scales. The rest are pooled."""

    rounds: Sequence[Predictions]
    y: Ints
    groups: Ints
    classes: tuple[str, ...]
    is_index: bool = False
    """The scores are not from 0 to 1."""
    by_median: bool = False

    @cached_property
    def pooled(self) -> Predictions:
        rows, scores, calls = zip(*self.rounds, strict=True)
        return Predictions(np.concatenate(rows), np.concatenate(scores), np.concatenate(calls))

    @property
    def counts(self) -> Ints:
        """It counts the tested samples of each class."""
        return np.bincount(self.y[np.unique(self.pooled.rows)], minlength=len(self.classes))

    def among(self, wanted: Bools) -> Self:
        return replace(self, rounds=[one.only(wanted[one.rows]) for one in self.rounds])

    @cached_property
    def figures(self) -> dict[str, Estimate]:
        return self._resampled(lambda weights: self._ranking(weights) | self._calls(weights) | self._fit(weights))

    @property
    def all_figures(self) -> dict[str, Estimate]:
        return self.figures | self.calibration

    @cached_property
    def calibration(self) -> dict[str, Estimate]:
        if self.is_index or len(self.classes) > 2:
            return {}
        rows, scores, _ = self.pooled
        is_case, score = self.y[rows] == 1, scores[:, 0]
        return self._resampled(
            lambda weights: {
                "observed_to_expected": ratio(self._total(weights, is_case), self._total(weights, score)),
                "calibration_slope": metrics.calibration_slope(score, is_case, weights[:, self.groups[rows]]),
            }
        )

    def _resampled(self, figures: Callable[[Floats], dict[str, Floats]]) -> dict[str, Estimate]:
        random, count = np.random.default_rng(0), self.groups.max() + 1
        step = max(1, _WEIGHTS_AT_ONCE // max(count, len(self.pooled.rows)))
        parts = [figures(np.ones((1, count)))]
        for start in range(0, RESAMPLES, step):
            drawn = random.multinomial(count, np.full(count, 1 / count), min(step, RESAMPLES - start))
            parts.append(figures(drawn.astype(float)))
        return {name: Estimate(np.concatenate([part[name] for part in parts])) for name in parts[0]}

    def _total(self, weights: Floats, values: Floats | Bools) -> Floats:
        return weights @ np.bincount(self.groups[self.pooled.rows], values, weights.shape[1])

    def _ranking(self, weights: Floats) -> dict[str, Floats]:
        rankable = [one for one in self.rounds if len(set(self.y[one.rows])) > 1] or [self.pooled]
        each = [
            metrics.class_rankings(scores, self.y[rows], weights[:, self.groups[rows]]) for rows, scores, _ in rankable
        ]
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A resample may lack a class.
            found = np.nanmedian(each, axis=0) if self.by_median else np.nanmean(each, axis=0)
        return dict(zip(metrics.Ranking._fields, found, strict=True))

    def _calls(self, weights: Floats) -> dict[str, Floats]:
        y, calls = self.y[self.pooled.rows], self.pooled.calls
        truly, called, both = (
            np.array([self._total(weights, values == k) for k in range(len(self.classes))])
            for values in (y, calls, np.where(y == calls, y, -1))
        )
        everyone, recalls = truly.sum(axis=0), ratio(both, truly)
        found = {
            "balanced_accuracy": recalls[self.counts > 0].mean(axis=0),
            "accuracy": ratio(both.sum(axis=0), everyone),
        }
        if len(self.classes) > 2:
            specificities = 1 - ratio(called - both, everyone - truly)
            for name, recall, specificity in zip(self.classes, recalls, specificities, strict=True):
                found |= {f"sensitivity: {name}": recall, f"specificity: {name}": specificity}
            return found
        return found | {
            "sensitivity": recalls[1],
            "specificity": recalls[0],
            "ppv": ratio(both[1], called[1]),
            "npv": ratio(both[0], called[0]),
            "alerts_per_100": 100 * ratio(called[1], everyone),
            "number_needed_to_screen": ratio(called[1], both[1]),
        }

    def _fit(self, weights: Floats) -> dict[str, Floats]:
        if self.is_index:
            return {}
        losses = metrics.log_loss(self.pooled.scores, self.y[self.pooled.rows])
        return {"log_loss": ratio(self._total(weights, losses), self._total(weights, np.ones(len(losses))))}
