"""Tells which MetaPhlAn wrote a table, and whether a table's clades include those below them."""

import re

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.formats.tables.grid import Grid

# The database decides: the previews of version 3 (mpa_v29x) still called themselves MetaPhlAn 2.
_MARKS = {
    "metaphlan4": re.compile(r"CHOCOPhlAnSGB|t__SGB\d", re.IGNORECASE),
    "metaphlan3": re.compile(r"mpa_v(?:3\d|29\d)_", re.IGNORECASE),
    "metaphlan2": re.compile(r"mpa_v20|Metaphlan2_Analysis", re.IGNORECASE),
}
_NO_NAME = re.compile(r"Metaphlan2?_Analysis", re.IGNORECASE)
_ONE_RANK = re.compile(r"([kpcofgs])__[^;|]+")


def version_of(grid: Grid) -> str:
    """The version is empty where the file does not show it."""
    head = "\n".join(grid.sheet.head + grid.sheet.whole.texts[-1:])
    return next((method for method, mark in _MARKS.items() if mark.search(head)), "")


def named_sample(grid: Grid) -> str:
    """Gives the name that `--sample_id` wrote above the header."""
    rows = (grid.sheet.cells(record) for record in grid.preamble if "#SampleID" in record)
    return next((row[1] for row in rows if len(row) > 1 and not _NO_NAME.fullmatch(row[1])), "")


def mark_subtotals(lineages: list[str], amounts: Floats) -> list[str]:
    """Joins ranks with `|`, as MetaPhlAn does, if a table that joins them with `;` has its subtotals too."""
    paths = [tuple(rank.strip() for rank in lineage.rstrip("; ").split(";")) for lineage in lineages]
    columns = {path: column for column, path in enumerate(paths)}
    children = [(columns.get(path[:-1]), column) for column, path in enumerate(paths) if len(path) > 1]
    if not children or any(parent is None for parent, _ in children):
        return lineages
    rest = np.nan_to_num(amounts) * 1.01
    for parent, child in children:
        rest[:, parent] -= np.nan_to_num(amounts[:, child])
    return ["|".join(path) for path in paths] if (rest >= 0).all() else lineages


def repeated_ranks(lineages: list[str], amounts: Floats) -> list[int]:
    """Where each rank adds up to the whole sample, this gives the columns of all ranks but the deepest."""
    ranks = np.array([rank[1] if (rank := _ONE_RANK.fullmatch(name)) else "" for name in lineages])
    present = [rank for rank in "kpcofgs" if rank in ranks]
    if len(present) < 2:
        return []
    totals = np.array([np.nansum(amounts[:, ranks == rank], axis=1) for rank in present])
    if not np.allclose(totals, totals[0], rtol=0.05):
        return []
    return np.flatnonzero(np.isin(ranks, present[:-1])).tolist()
