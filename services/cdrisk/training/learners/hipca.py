"""hiPCA (Zhu et al., Microbiome 2023) measures how far a profile lies from those of healthy people.

Principal components are fitted to the healthy, on the species that are higher in the others. T² is the
distance within those components and Q what they leave unexplained. The score combines the two.
"""

import numpy as np
from pydantic import Field
from scipy.stats import chi2, ks_2samp

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.card_table import CardTable
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.base.graph import Value
from cdrisk.training.fitting.narrowed import Narrowed
from cdrisk.training.learner import Fitted, Learner


def _transformed(shares: Floats) -> Floats:
    percent = 100 * shares
    return np.where(percent <= 1, np.log2(2 * percent + 1e-5), np.sqrt(percent))


class Index(Fitted):
    is_index = True

    def __init__(self, healthy: Floats, variance: float, confidence: float) -> None:
        healthy = _transformed(healthy)
        self._mean, self._spread = healthy.mean(axis=0), np.where(np.ptp(healthy, axis=0), healthy.std(axis=0), 1)
        values, vectors = np.linalg.eigh(np.cov((healthy - self._mean) / self._spread, rowvar=False))
        values, vectors = values[::-1], vectors[:, ::-1]
        kept = int(np.searchsorted(values.cumsum() / values.sum(), variance)) + 1
        rest, rest_squared = values[kept:].sum(), (values[kept:] ** 2).sum()
        if not rest > 1e-9:
            raise CdriskError("hipca has too few species or healthy samples to leave a residual. Lower `variance`.")
        loadings = vectors[:, :kept]
        self._within, self._outside = loadings / values[:kept] @ loadings.T, np.eye(len(values)) - loadings @ loadings.T
        # These limits come from statistical process monitoring. The limit of Q is Box's approximation.
        t2_limit = chi2.ppf(confidence, kept)
        q_limit = rest_squared / rest * chi2.ppf(confidence, rest**2 / rest_squared)
        mean, half_variance = kept / t2_limit + rest / q_limit, kept / t2_limit**2 + rest_squared / q_limit**2
        self.nominal_limit = float(half_variance / mean * chi2.ppf(confidence, mean**2 / half_variance))
        self._combined = self._within / t2_limit + self._outside / q_limit
        self._facts: list[list[str | float]] = [
            ["Species", len(values)],
            ["Components", kept],
            ["Nominal limit of T²", float(t2_limit)],
            ["Nominal limit of Q", float(q_limit)],
            ["Nominal limit of the combined index", self.nominal_limit],
        ]

    def margins(self, x: Floats) -> Floats:
        z = (_transformed(x) - self._mean) / self._spread
        index: Floats = (z @ self._combined * z).sum(axis=1, keepdims=True)
        return index

    def emit(self, x: Value) -> tuple[Value, Value]:
        """A contribution is how far the index could fall if that species alone were changed."""
        percent = x * 100
        logs = (percent * 2 + 1e-5).op("Log") / np.log(2)
        z = (x.graph.op("Where", percent.op("LessOrEqual", 1.0), logs, percent.op("Sqrt")) - self._mean) / self._spread
        x.graph.outputs |= {"t2": (z @ self._within * z).sum(), "q": (z @ self._outside * z).sum()}
        pull = z @ self._combined
        return (pull * z).sum(), pull * pull / np.diag(self._combined)

    def card_tables(self) -> list[CardTable]:
        return [CardTable("The healthy subspace", ["Fact", "Value"], self._facts)]


def candidates(x: Floats) -> Ints:
    """It keeps the species that reach 0.001% in at least 1% of the samples."""
    return np.flatnonzero((x >= 1e-5).mean(axis=0) >= 0.01)


class HiPca(Learner):
    p_value: float = Field(default=0.001, gt=0, le=1, description="Of the one-sided Kolmogorov-Smirnov test.")
    variance: float = Field(default=0.9, gt=0, lt=1)
    confidence: float = Field(default=0.9, gt=0, lt=1)

    def fit(self, dataset: Dataset, seed: int) -> Narrowed:
        if not dataset.is_binary or any(feature.scale != "share" for feature in dataset.features):
            raise CdriskError("hipca takes a profile alone, and two classes: the healthy and the others.")
        common, healthy = candidates(dataset.x), dataset.y == 0
        x = dataset.x[:, common]
        higher = common[ks_2samp(x[healthy], x[~healthy], "greater", "asymp", axis=0).pvalue <= self.p_value]
        if len(higher) < 3:
            raise CdriskError("Fewer than 3 taxa are higher in the adverse class. Raise hipca's `p_value`.")
        index = Index(dataset.x[healthy][:, higher], self.variance, self.confidence)
        return Narrowed(index, higher, len(dataset.features))


LEARNER = HiPca
