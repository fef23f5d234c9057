"""A table of profiles has a row for each sample, a column for each sample, or a row for each sample and taxon."""

import re
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial

import numpy as np

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.profiles import kraken, metaphlan
from cdrisk.formats.profiles.amounts import read_amounts
from cdrisk.formats.profiles.lineages import lineage_reader, rank_columns
from cdrisk.formats.profiles.names import are_feature_ids, are_taxa, is_taxon
from cdrisk.formats.profiles.table import ProfileTable
from cdrisk.formats.tables.analyte_names import names_analyte
from cdrisk.formats.tables.columns import find_roles, key, role_of
from cdrisk.formats.tables.grid import TOTALS, Grid, NarrowGrid
from cdrisk.formats.tables.numbers import is_number
from cdrisk.formats.tables.values import is_missing

_LOOK, _LOOK_CELLS = 50, 200_000
# mothur names this column after the kind of feature that it counts.
_FEATURE_COUNT = re.compile(r"num[ _]?(?:otu|asv|phylo|phylotype)s", re.IGNORECASE)
_REFERENCE = re.compile(r"ref-[0-9a-f]{16}")
# A long table, or a file of one sample, gives its amounts one of these names. The first that is found is used.
_AMOUNTS = (
    *("new_est_reads", "relative_abundance", "Metaphlan2_Analysis", "Metaphlan_Analysis", "abundance"),
    *("count", "counts", "reads", "read_count", "percent", "percentage", "fraction", "value"),
)
_ABOUT_A_SAMPLE = ("patient_id", "authority", "specimen_id", "collected_at", "collected_time", "status")
# These columns describe a sample or a feature, and are neither a taxon nor a sample.
_NOT_AMOUNTS = TOTALS | {
    *("totalreads", "reads", "depth", "age", "bmi", "sex", "year", "day", "visit", "batch", "run", "label"),
    *("size", "length", "confidence", "ncbitaxid", "cladetaxid", "taxid", "taxonomyid", "id"),
    *("note", "notes", "comment", "comments", "remarks", "description", "group"),
}


def layout_of(grid: Grid) -> Callable[[], ProfileTable] | None:
    """Gives the function that reads this table, if it holds profiles."""
    if kraken.is_report(grid.sheet):
        return partial(kraken.read_report, grid.sheet)
    # A row labelled ASV looks more like a header than mothur's own header does, so the rows above are tried too.
    for top, record in enumerate(grid.sheet.head[: grid.top + 1]):
        if _is_shared_header(grid.sheet.cells(record)[:5]):
            return partial(_mothur, Grid(grid.sheet, top))
    if len(grid.header) == 2 and is_number(grid.header[1]) and is_taxon(grid.header[0]):
        grid = Grid(grid.sheet, top=-1)
        grid.header = ["taxon", "abundance"]
    amounts = _amount_columns(grid)
    names = [grid.header[n] for n in amounts]
    if are_taxa(names) or are_feature_ids(names):
        return partial(_samples_as_rows, grid, amounts)
    roles = {role_of(name) for name in grid.header}
    if roles & {"analyte", "code", "loinc", "patient_id", "collected_at"} and "lineage" not in roles:
        return None
    if len(grid.header) < 2 or (grid.find("confidence", "size") is not None and not amounts):
        return None
    if (column := _feature_column(grid)) is None:
        return None
    amount = grid.find(*_AMOUNTS)
    if amount is not None and roles & {"sample", "specimen_id"} and grid.find("#SampleID") != column:
        return partial(_long, grid, column, amount)
    if roles & {"patient_id", "collected_at"} or not grid.has_rows:
        return None
    amounts = [amount] if amount is not None else [n for n in amounts if n != column]
    return partial(_samples_as_columns, grid, column, amounts, amount is not None) if amounts else None


def _is_shared_header(names: list[str]) -> bool:
    return "group" in map(key, names) and any(map(_FEATURE_COUNT.fullmatch, names))


def _head(grid: Grid) -> list[list[str]]:
    return grid.first_rows(min(_LOOK, _LOOK_CELLS // len(grid.header) + 1))


def _amount_columns(grid: Grid) -> list[int]:
    """A taxon whose numbers were lost counts too, so that its samples are refused and not scored without it."""
    head = _head(grid)
    return [
        n
        for n, name in enumerate(grid.header)
        if _holds_amounts(name)
        and (
            any(is_number(row[n]) for row in head)
            or all(_stands_for_a_number(row[n]) for row in head)
            or (not any(row[n] for row in head) and (are_taxa([name]) or are_feature_ids([name])))
        )
    ]


def _stands_for_a_number(cell: str) -> bool:
    """A mark such as NA or a spreadsheet's #REF! does. Words such as "not done" describe a sample instead."""
    return len(cell.split()) == 1 and (is_missing(cell) or (cell.startswith("#") and len(cell) > 1))


def _holds_amounts(name: str) -> bool:
    return bool(name) and not role_of(name) and key(name) not in _NOT_AMOUNTS and not _FEATURE_COUNT.fullmatch(name)


def _feature_column(grid: Grid) -> int | None:
    head = _head(grid)
    roles = [role_of(name) for name in grid.header]
    if "feature" in roles:
        return roles.index("feature")
    if grid.find("new_est_reads", "taxonomy_lvl") is not None:
        return grid.find("name")
    texts = {n: cells for n in range(len(roles)) if (cells := [row[n] for row in head if row[n]])}
    # A column of names may hold a number: mOTUs calls its unassigned reads -1.
    texts = {n: cells for n, cells in texts.items() if not all(map(is_number, cells[:2]))}
    named = (n for n, cells in texts.items() if are_feature_ids(cells))
    marked = (n for n in texts if roles[n] == "lineage")
    # Sorted names may not reach a known genus in the first rows, so whole columns are searched.
    looked = (n for n in list(texts)[:10] if are_taxa(grid.distinct(n)))
    return next((column for columns in (named, marked, looked) for column in columns), None)


def _samples_as_rows(grid: Grid, columns: list[int]) -> ProfileTable:
    roles = find_roles(grid.header)
    columns = [n for n in columns if not names_analyte(grid.header[n])]
    if not columns:
        raise Refused(Reason.EMPTY, "the profile table has no abundances")
    column = next((roles[role] for role in ("sample", "specimen_id", "patient_id") if role in roles), None)
    amounts, doubts, cells = read_amounts(grid, columns)
    others = list(cells)
    if column is None:
        column = grid.find("id", "index", "name", "group")
    if column is None and others:
        column = others[0] if any(cells[others[0]]) or len(others) == 1 else others[1]
    if column is None and len(grid) > 1:
        raise Refused(Reason.NO_PATIENT, "the profile table names no samples: add a column sample_id")
    table = ProfileTable(
        [""] if column is None else cells.get(column) or grid.column(column),
        [grid.header[n] for n in columns],
        amounts,
        refusals={row: refusal for row, _, refusal in doubts},
        grid=NarrowGrid(grid, cells, {row for row, _, _ in doubts}),
        ignored=[grid.header[n] for n in others if n != column and _holds_amounts(grid.header[n])],
    )
    for row, refusal in table.refusals.items():
        refusal.where = grid.where(row)
    _check_once(table.features, "taxon")
    return table


def _mothur(grid: Grid) -> ProfileTable:
    """A shared file may hold the same samples at several cutoffs, of which 0.03 is the usual one."""
    if not len(grid):
        raise Refused(Reason.EMPTY, "the shared file has no samples")
    labels = [label.lower() for label in grid.column(grid.find("label") or 0)]
    grid = copy(grid)
    if len(set(labels)) > 1:
        if "0.03" not in labels:
            raise Refused(Reason.AMBIGUOUS, "the shared file has several labels: keep the rows of one")
        rows = [row for row, label in enumerate(labels) if label == "0.03"]
        grid = grid.only(rows)
        grid.header = grid.header[: len(grid.sheet.cells(grid.sheet.whole.texts[-1]))]
    grid.header = ["sample_id" if key(name) == "group" else name for name in grid.header]
    table = _samples_as_rows(grid, _amount_columns(grid))
    table.method = "16s"
    table.reference = labels[0] if _REFERENCE.fullmatch(labels[0]) else None
    return table


def _samples_as_columns(grid: Grid, column: int, columns: list[int], unnamed: bool) -> ProfileTable:
    # Bracken's combined table has the reads and the fraction of each sample.
    paired = grid.find("taxonomy_lvl") is not None and not unnamed
    columns = [n for n in columns if not paired or grid.header[n].endswith("_num")] or columns
    samples = [grid.header[n].removesuffix("_num" if paired else "") for n in columns]
    if unnamed:
        samples = [metaphlan.named_sample(grid)]
    _check_once(samples, "sample")
    amounts, doubts, _ = read_amounts(grid, columns)
    features, lineages = _features(grid, column)
    used = {column, *columns, *rank_columns(grid).values()}
    if unnamed and len(set(features)) < len(features):
        _check_one_sample(grid, features, used)
    return ProfileTable(
        samples,
        features,
        amounts.T,
        lineages,
        "bracken" if grid.find("taxonomy_lvl") is not None else "",
        refusals={sample: refusal for _, sample, refusal in doubts},
        ignored=[name for n, name in enumerate(grid.header) if not unnamed and n not in used and _holds_amounts(name)],
    )


def _long(grid: Grid, column: int, amount: int) -> ProfileTable:
    values, doubts, _ = read_amounts(grid, [amount])
    features, lineages = _features(grid, column)
    roles = find_roles(grid.header)
    names = grid.column(roles["sample" if "sample" in roles else "specimen_id"])
    rows = {name: n for n, name in enumerate(dict.fromkeys(names))}
    lineage_of = dict(zip(features, lineages or features, strict=True))
    columns = {name: n for n, name in enumerate(lineage_of)}
    grid.allowance.check("cells", len(rows) * len(columns))
    amounts = np.zeros((len(rows), len(columns)))
    # A sum that is not finite is refused with its sample.
    with np.errstate(all="ignore"):
        np.add.at(amounts, ([rows[name] for name in names], [columns[name] for name in features]), values[:, 0])
    refusals = {rows[names[row]]: refusal for row, _, refusal in doubts}
    table = ProfileTable(list(rows), list(columns), amounts, lineages and list(lineage_of.values()), refusals=refusals)
    if roles.keys() & {"patient_id", "collected_at"}:
        table.grid = _row_of_each(grid, names, [roles[role] for role in _ABOUT_A_SAMPLE if role in roles])
    return table


def _row_of_each(grid: Grid, samples: list[str], about: list[int]) -> Grid:
    """Keeps the first row of each sample. Its other rows must give the same patient, time and status."""
    firsts: dict[str, tuple[int, list[str]]] = {}
    for row, (sample, *said) in enumerate(zip(samples, *map(grid.column, about), strict=True)):
        if firsts.setdefault(sample, (row, said))[1] != said:
            message = "the rows of one sample differ in their patient, time or status: correct them"
            raise Refused(Reason.AMBIGUOUS, message, where=grid.where(row), found=sample)
    rows = grid.only([row for row, _ in firsts.values()])
    rows.header = grid.header
    return rows


def _check_one_sample(grid: Grid, features: list[str], used: set[int]) -> None:
    """Samples must not be added up. A column names samples if it groups the rows so that no taxon repeats."""
    for column in sorted(set(range(len(grid.header))) - used)[:_LOOK]:
        cells = grid.column(column)
        if 2 * len(set(cells)) <= len(cells) == len(set(zip(cells, features, strict=True))):
            message = "the table seems to hold several samples: call their column sample_id"
            raise Refused(Reason.AMBIGUOUS, message, found=grid.header[column])


def _features(grid: Grid, column: int) -> tuple[list[str], list[str] | None]:
    """Gives the names in a column, and their lineages if the table has them."""
    features = grid.column(column)
    if (level := grid.find("taxonomy_lvl")) is not None:
        ranks = grid.column(level)
        return features, [f"{rank[:1].lower()}__{name}" for rank, name in zip(ranks, features, strict=True)]
    if (lineage_of := lineage_reader(grid)) and role_of(grid.header[column]) != "lineage":
        lineages = [lineage_of(grid.row(row)) for row in range(len(grid))]
        are_ids = are_feature_ids(features) or all(map(str.isdecimal, features))
        return (features if are_ids else lineages), lineages
    return features, None


def _check_once(names: Sequence[str], kind: str) -> None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise Refused(Reason.AMBIGUOUS, f"two columns name the same {kind}: remove one", found=name)
        seen.add(name)
