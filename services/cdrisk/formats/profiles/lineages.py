"""A taxonomy from mothur, QIIME 2 or DADA2 gives the lineage of each OTU or sequence variant."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from cdrisk.contracts import limits
from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.profiles.artifacts import unwrapped
from cdrisk.formats.profiles.names import SEQUENCE_ID, are_taxa
from cdrisk.formats.source import Source
from cdrisk.formats.tables.columns import find_roles, role_of
from cdrisk.formats.tables.grid import Grid, grids_if_any, read_grid

_RANK_COLUMNS = {
    "k": ("kingdom", "domain", "superkingdom"),
    "p": ("phylum",),
    "c": ("class",),
    "o": ("order",),
    "f": ("family",),
    "g": ("genus",),
    "s": ("species",),
}
_PREFIX = re.compile(r"^[a-z]__")
_TAXONOMY_NAME = re.compile(r"(.*?)[._-]?(?:cons\.)?tax(?:onomy|a)?(?![a-z]).*", re.IGNORECASE)


def read_lineages(source: Source) -> dict[str, str]:
    """Raises Refused."""
    grid = read_grid(unwrapped(source))
    if len(grid.header) > 1 and are_taxa(grid.header[1:2]):
        grid = Grid(grid.sheet, top=-1)
        grid.header[1] = "taxonomy"
    if not (lineage_of := lineage_reader(grid)):
        message = "the taxonomy needs a column of ids, and one named Taxon or Taxonomy or one for each rank"
        raise Refused(Reason.MALFORMED, message)
    column, sequence = find_roles(grid.header).get("feature", 0), grid.find("sequence")
    lineages: dict[str, str] = {}
    for number, row in enumerate(grid.rows):
        lineage = lineage_of(row)
        if lineages.setdefault(row[column], lineage) != lineage:
            message = "the taxonomy gives one id two lineages: remove one"
            raise Refused(Reason.AMBIGUOUS, message, where=grid.where(number), found=row[column])
        if sequence is not None:
            lineages.setdefault(row[sequence], lineage)
    return lineages


def is_taxonomy(source: Source) -> bool:
    grids = grids_if_any(unwrapped(source))
    return any("feature" in map(role_of, grid.header) and lineage_reader(grid) for grid in grids)


def rank_columns(grid: Grid) -> dict[str, int]:
    found = {rank: grid.find(*names) for rank, names in _RANK_COLUMNS.items()}
    return {rank: column for rank, column in found.items() if column is not None}


def lineage_reader(grid: Grid) -> Callable[[list[str]], str] | None:
    """Gives a function from a row to its lineage, if the table has a column of lineages or one for each rank."""
    ranks = rank_columns(grid)
    if "g" in ranks and len(ranks) > 1:
        return lambda row: ";".join(f"{rank}__{_PREFIX.sub('', row[n])}" for rank, n in ranks.items())
    column = find_roles(grid.header).get("lineage")
    return None if column is None else lambda row: row[column]


def neighbours(path: Path, features: list[str]) -> Iterator[tuple[Path, dict[str, str]]]:
    """Yields the taxonomies beside a table that share its name. Any name will do if its ids are sequences."""
    any_will_do = all(map(SEQUENCE_ID.fullmatch, features))
    own = re.escape(path.name.removesuffix(".gz").rpartition(".")[0].casefold())
    for other in sorted(path.parent.iterdir()):
        name = _TAXONOMY_NAME.fullmatch(other.name)
        # mothur adds the cutoff to the taxonomy's name.
        if name and (any_will_do or re.fullmatch(rf"{own}(?:\.0\.\d+|\.1|\.asv)?", name[1].casefold())):
            try:
                if other != path and other.is_file() and other.stat().st_size <= limits.FILE_BYTES:
                    yield other, read_lineages(Source(other.read_bytes(), other.name, other))
            except (Refused, OSError):
                continue
