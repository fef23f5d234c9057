"""Diversity within and between samples is defined here as in R's vegan."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform
from skbio import DistanceMatrix
from skbio.diversity import alpha
from skbio.stats.ordination import center_distance_matrix, pcoa

from cdrisk.contracts.arrays import Floats
from cdrisk.research.explore.statistics import basis, beyond, q_values

PERMUTATIONS = 999
_AT_ONCE = 37


def are_counts(abundances: pd.DataFrame) -> bool:
    return bool((abundances.to_numpy() % 1 == 0).all())


def shares_of(abundances: pd.DataFrame) -> pd.DataFrame:
    return abundances.div(abundances.sum(axis=1), axis=0)


def as_reads(abundances: pd.DataFrame) -> pd.DataFrame:
    """Shares become reads at the depth where the smallest share that a typical sample reports is one read."""
    if are_counts(abundances):
        return abundances.astype(np.int64)
    shares = shares_of(abundances)
    return (shares / max(shares[shares > 0].min(axis=1).median(), 1e-12)).round().astype(np.int64)


def alpha_diversity(abundances: pd.DataFrame) -> pd.DataFrame:
    """Chao1 counts the taxa that were seen once and twice, so it is left out for shares."""
    rows = abundances.to_numpy()
    richness, shannon = (rows > 0).sum(axis=1), np.array([alpha.shannon(row) for row in rows])
    chao1 = {"Chao1": [alpha.chao1(row) for row in rows.astype(int)]} if are_counts(abundances) else {}
    evenness = shannon / np.log(np.where(richness > 1, richness, np.nan))
    return pd.DataFrame({"richness": richness, **chao1, "evenness": evenness, "Shannon": shannon}, abundances.index)


def bray_curtis(abundances: pd.DataFrame) -> Floats:
    """It compares shares, so that the depth of sequencing does not count."""
    distances: Floats = squareform(pdist(np.ascontiguousarray(shares_of(abundances)), "braycurtis"))
    return distances


def principal_coordinates(distances: Floats) -> tuple[Floats, Floats]:
    """It gives the first two axes and each one's share of the sum of squares. On Euclidean distances, this is PCA."""
    found = pcoa(DistanceMatrix(distances, validate=False), dimensions=2, warn_neg_eigval=False)
    total = (distances**2).sum() / (2 * len(distances))
    return found.samples.to_numpy(), found.eigvals.to_numpy() / total


def permanova(distances: Floats, terms: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """It tests each term alone and given the others, as vegan's adonis2 does. scikit-bio takes only one factor."""
    gower, rows = center_distance_matrix(distances), []
    for term in terms:
        others = terms.drop(columns=term)
        models = {"nothing": others[[]]} | ({"the others": others} if others.shape[1] else {})
        for given, model in models.items():
            known = basis(model)
            rows.append((term, given, *_test(gower, known, beyond(known, basis(terms[[term]])), random)))
    table = pd.DataFrame(rows, columns=["term", "given", "df", "R2", "F", "p"])
    return table.assign(q=q_values(table["p"]))


def _test(gower: Floats, known: Floats, added: Floats, random: np.random.Generator) -> tuple[int, float, float, float]:
    """It permutes what the known terms leave unexplained (Freedman and Lane)."""
    count, df = added.shape
    both = np.hstack([added, known])
    if not df or both.shape[1] >= count:
        return df, np.nan, np.nan, np.nan
    left = gower - known @ (known.T @ gower)
    left -= left @ known @ known.T
    orders = np.array([np.arange(count), *(random.permutation(count) for _ in range(PERMUTATIONS))])
    squares = []
    for some in np.array_split(orders, len(orders) // _AT_ONCE):
        columns = both[some.T].reshape(count, -1)
        squares.append(np.einsum("ij,ij->j", columns, left @ columns).reshape(len(some), -1))
    explained = np.vstack(squares)
    own, residual = explained[:, :df].sum(axis=1), np.trace(left) - explained.sum(axis=1)
    f = own / df / (np.maximum(residual, 1e-12) / (count - both.shape[1]))
    return df, own[0] / np.trace(gower), f[0], float((f >= f[0] - 1e-8).mean())
