"""FA-VAE (Guerrero-López et al., 2022) is a Bayesian factor analysis of two views, fitted by variational Bayes.

One view is an autoencoder's code of the spectrum, and the other the classes. The factors that they share are
the autoencoder's prior. A prediction goes from the code's mean, through the factors, to the classes.
"""

import numpy as np
from pydantic import Field

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.learner import Fitted, Learner
from cdrisk.training.learners._pareto import Pareto
from cdrisk.training.learners._targets import latent_scores, one_against_rest
from cdrisk.training.learners._vae import Vae
from cdrisk.training.learners.neural_network import Network

_ROUNDS, _STEPS = 5, 20
# A known class starts from these log-odds.
_CERTAIN = 4
# This is the loadings' prior precision. If it were learnt, all the factors of a small cohort would be pruned.
_SHRINKAGE = 1 / _CERTAIN**2


class View:
    """Rows are `factors @ loadings.T + bias`, plus noise."""

    def __init__(self, mean: Floats, variance: Floats) -> None:
        self.mean, self.variance = mean, variance
        self.bias, self.precision = mean.mean(axis=0), 100.0

    def fit_loadings(self, factors: Floats, gram: Floats) -> None:
        covariance = np.linalg.inv(np.eye(len(gram)) * _SHRINKAGE + self.precision * gram)
        self.loadings = self.precision * (self.mean - self.bias).T @ factors @ covariance
        self.gram = self.loadings.T @ self.loadings + self.mean.shape[1] * covariance

    def fit_noise(self, factors: Floats, gram: Floats) -> None:
        explained, centred = factors @ self.loadings.T, self.mean - self.bias
        error = (centred * (centred - 2 * explained)).sum() + self.variance.sum() + (self.gram * gram).sum()
        self.precision = float(self.mean.size / error)
        self.bias = (self.mean - explained).sum(axis=0) / (len(factors) + 1 / self.precision)

    def expected(self, factors: Floats) -> Floats:
        found: Floats = factors @ self.loadings.T + self.bias
        return found


def _factor_covariance(*views: View) -> Floats:
    return np.linalg.inv(np.eye(len(views[0].gram)) + sum(view.precision * view.gram for view in views))


class FaVae(Learner):
    units: int = Field(default=64, ge=1, le=1024)
    codes: int = Field(default=32, ge=1, le=256)
    epochs: int = Field(default=50, ge=2 * _ROUNDS, le=10_000, description="Half come before the factors.")

    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        random, (rows, width) = np.random.default_rng(seed), dataset.x.shape
        scaling, targets = Pareto(dataset.x, np.sqrt(width)), one_against_rest(dataset)
        # With nearly as many codes as rows, the factors would explain anything.
        codes = min(self.codes, max(rows // 4, 1))
        z, vae = scaling(dataset.x), Vae(width, self.units, codes, random)
        vae.train(z, np.zeros((rows, codes)), 1.0, self.epochs // 2)

        code, classes = View(*vae.encode(z)[1:]), View(_CERTAIN * (2 * targets - 1), np.ones_like(targets))
        # The factors start from an SVD, because from a random start those of small classes vanish.
        both = np.hstack([code.mean, classes.mean])
        factors = np.linalg.svd(both - both.mean(axis=0), full_matrices=False)[0] * np.sqrt(rows)
        gram = factors.T @ factors
        for round_ in range(_ROUNDS + 1):
            if round_:
                vae.train(z, code.expected(factors), code.precision, self.epochs // (2 * _ROUNDS))
                _, code.mean, code.variance = vae.encode(z)
            for _ in range(_STEPS):
                views = code, classes
                for view in views:
                    view.fit_loadings(factors, gram)
                covariance = _factor_covariance(*views)
                factors = sum(view.precision * (view.mean - view.bias) @ view.loadings for view in views) @ covariance
                gram = factors.T @ factors + rows * covariance
                classes.mean, classes.variance = latent_scores(
                    targets, classes.expected(factors), classes.precision, classes.mean, classes.variance
                )
                for view in views:
                    view.fit_noise(factors, gram)

        through = code.precision * code.loadings @ _factor_covariance(code) @ classes.loadings.T
        inner, inner_bias, outer, outer_bias, _ = (one.astype(np.float64) for one in vae.weights)
        weights = inner, outer[:, :codes] @ through
        biases = inner_bias, (outer_bias[:codes] - code.bias) @ through + classes.bias
        return Network(scaling, weights, biases, dataset.direction)


LEARNER = FaVae
