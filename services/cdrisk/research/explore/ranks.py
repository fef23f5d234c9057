"""These tests use ranks. A missing value is left out and is never filled in."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from cdrisk.research.explore.statistics import q_values

MIN_PAIRS = 10


def compare_groups(values: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    """It tests each column, by Mann-Whitney for two groups and by Kruskal-Wallis for more."""
    rows = []
    for name, column in values.items():
        column = column.dropna()
        parts = {group: part.to_numpy() for group, part in column.groupby(groups, observed=True)}
        test, p, ratio = "", np.nan, np.nan
        if len(parts) > 1 and column.nunique() > 1:
            test, run = ("Mann-Whitney", stats.mannwhitneyu) if len(parts) == 2 else ("Kruskal-Wallis", stats.kruskal)
            p = run(*parts.values()).pvalue
            between = sum(len(part) * (part.mean() - column.mean()) ** 2 for part in parts.values())
            ratio = np.sqrt(between / (len(column) * column.var(ddof=0)))
        medians = {f"median, {group}": np.median(part) for group, part in parts.items()}
        rows.append(
            {"measure": name, "samples": len(column), **medians, "correlation ratio": ratio, "test": test, "p": p}
        )
    table = pd.DataFrame(rows)
    return table.assign(q=q_values(table["p"]))


def dunn(values: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    """It applies Dunn's test to each pair of groups. z is positive where the first ranks higher."""
    rows = []
    for name, ranks in values.loc[:, values.nunique() > 1].rank().items():
        by_group = ranks.dropna().groupby(groups, observed=True)
        # The variance of the ranks is N(N + 1)/12, less the usual term for ties.
        variance, means, sizes = ranks.var(), by_group.mean().to_dict(), by_group.size().to_dict()
        for one, other in combinations(means, 2):
            z = (means[one] - means[other]) / np.sqrt(variance * (1 / sizes[one] + 1 / sizes[other]))
            rows.append((name, one, other, z))
    table = pd.DataFrame(rows, columns=["measure", "group", "against", "z"])
    p = 2 * stats.norm.sf(np.abs(table["z"].to_numpy(float)))
    return table.assign(p=p, q=q_values(p))


def outliers(values: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    """An outlier lies over 1.5 interquartile ranges outside the middle half of its own group."""
    low, high = (values.groupby(groups, observed=True).transform("quantile", share) for share in (0.25, 0.75))
    return (values < low - 1.5 * (high - low)) | (values > high + 1.5 * (high - low))


def spearman(shares: pd.DataFrame, markers: pd.DataFrame) -> pd.DataFrame:
    """It correlates every taxon with every marker. The p-values are not corrected."""
    rows = []
    for marker, column in markers.items():
        column = column.dropna()
        if len(column) >= MIN_PAIRS and column.nunique() > 1:
            taxa = shares.loc[column.index]
            taxa = taxa.loc[:, taxa.nunique() > 1]
            # Spearman's test is Pearson's test on ranks, and `pearsonr` takes many columns at once.
            found = stats.pearsonr(taxa.rank().to_numpy(), column.rank().to_numpy()[:, None], axis=0)
            rows += [(taxon, marker, len(column), *pair) for taxon, *pair in zip(taxa, *found, strict=True)]
    return pd.DataFrame(rows, columns=["taxon", "marker", "samples", "rho", "p"])
