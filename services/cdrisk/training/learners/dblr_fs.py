"""This is dual Bayesian logistic regression with feature selection (Belenguer-Llorens et al., 2022).

Each class stands against the rest. The weights lie in the span of the training rows, and each has a precision
of its own. Small weights are then dropped, and the rest are fitted again.
"""

from typing import Literal

import numpy as np
from pydantic import Field
from scipy.linalg import eigh

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.inputs.spectrum.align import PPM
from cdrisk.training.base.arrays import Bools
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.cohorts.spectra.marker_peaks import discover, masses_of
from cdrisk.training.learner import Fitted, Learner
from cdrisk.training.learners._linear import Linear
from cdrisk.training.learners._pareto import Pareto
from cdrisk.training.learners._targets import latent_scores, one_against_rest

# These are the shapes of the gamma priors on a weight's precision. Their rate is 1.
_SHRUNK, _FREE = 1000.0, 1.0
# Rows of this length give scores with a prior spread of 10.
_LENGTH = 10 * np.sqrt(_SHRUNK)
_MARKER_PPM = 1000
_DIRECTIONS, _ROUNDS, _STEPS = 100, 3, 30


class DblrFs(Learner):
    priors: list[float] | Literal["discovered"] = Field(default=[], description="Markers' m/z, hardly shrunk.")
    cut: float = Field(default=0.08, ge=0, lt=1, description="Weights below this share of the largest go.")

    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        scaling, targets = Pareto(dataset.x, _LENGTH), one_against_rest(dataset)
        z, shapes = scaling(dataset.x), np.where(self._near_markers(dataset), _FREE, _SHRUNK)
        span = _span(z)
        weights, intercepts = np.zeros((z.shape[1], targets.shape[1])), np.zeros(targets.shape[1])
        for n, target in enumerate(targets.T):
            sizes = np.abs(_posterior_mean(z, span, target, shapes)[0])
            kept = sizes >= self.cut * sizes.max()
            weights[kept, n], intercepts[n] = _posterior_mean(z[:, kept], _span(z[:, kept]), target, shapes[kept])
        fitted = Linear(scaling, weights, intercepts, dataset.direction)
        if (used := np.flatnonzero(weights.any(axis=1))).size:
            fitted.used = used
        return fitted

    def _near_markers(self, dataset: Dataset) -> Bools:
        if not self.priors:
            return np.zeros(len(dataset.features), bool)
        masses = masses_of(dataset, "dblr-fs with priors")
        if self.priors == "discovered":
            return np.isin(np.arange(len(masses)), [marker.column for marker in discover(dataset.x, dataset.y)])
        near = np.abs(masses[:, None] - self.priors) <= masses[:, None] * _MARKER_PPM * PPM
        if not near.any(axis=0).all():
            raise CdriskError(f"A mass in dblr-fs's priors is not within {_MARKER_PPM} ppm of the model's grid.")
        return np.asarray(near.any(axis=1))

    @property
    def heading(self) -> str:
        return self.title or self.name + " with priors" * bool(self.priors)


def _span(z: Floats) -> Floats:
    """It gives the leading directions of the rows as orthonormal columns, from the smaller Gram matrix."""
    is_wide = z.shape[1] > len(z)
    strengths, vectors = np.linalg.eigh(z @ z.T if is_wide else z.T @ z)
    leading = np.flatnonzero(strengths > 1e-10 * strengths[-1])[-_DIRECTIONS:]
    span: Floats = z.T @ (vectors[:, leading] / np.sqrt(strengths[leading])) if is_wide else vectors[:, leading]
    return span


def _posterior_mean(z: Floats, span: Floats, target: Floats, shapes: Floats) -> tuple[Floats, float]:
    """It gives the weights and the intercept. `z` is centred, so the intercept is the mean of the latent scores."""
    projected, precisions = z @ span, shapes
    scores, score_variances, noise_precision = target - 0.5, np.ones(len(z)), 1.0
    for _ in range(_ROUNDS):
        # In this basis prior and likelihood are both diagonal, so a step needs no inverse.
        strengths, basis = eigh(projected.T @ projected, (span.T * precisions) @ span)
        rows = projected @ basis
        for _ in range(_STEPS):
            variances = 1 / (1 + noise_precision * strengths)
            means, intercept = noise_precision * variances * (scores @ rows), scores.mean()
            expected = rows @ means + intercept
            scores, score_variances = latent_scores(target, expected, noise_precision, scores, score_variances)
            noise_precision = len(z) / (
                np.square(scores - expected).sum() + score_variances.sum() + variances @ strengths
            )
        directions = span @ basis
        weights = directions @ means
        precisions = (shapes + 0.5) / (1 + (weights**2 + directions**2 @ variances) / 2)
    return weights, float(intercept)


LEARNER = DblrFs
