"""Loads any profile file as a table of samples by taxa. Scoring and training both read through here."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.budget import allowance_for
from cdrisk.formats.profiles import metaphlan
from cdrisk.formats.profiles.artifacts import unwrapped
from cdrisk.formats.profiles.biom import is_biom, read_biom
from cdrisk.formats.profiles.layouts import layout_of
from cdrisk.formats.profiles.lineages import neighbours
from cdrisk.formats.profiles.names import are_amplicons, are_feature_ids, are_taxa
from cdrisk.formats.profiles.table import UNKNOWN_METHOD, ProfileTable
from cdrisk.formats.source import Source
from cdrisk.formats.tables.grid import Grid, grids_if_any, read_grid


def read_profile_table(
    source: Source, taxonomy: Mapping[str, str] | None = None, method: str | None = None
) -> ProfileTable:
    """The file must hold one table, and every sample must be sound. Raises Refused."""
    loaders = find_tables(source)
    if not loaders:
        read_grid(source)  # Bytes that are not even a table get the more exact refusal.
    if len(loaders) != 1:
        raise Refused(Reason.UNKNOWN_FORMAT, f"this holds {len(loaders)} tables of taxa, where one is needed")
    table = complete(loaders[0](), source, taxonomy, method)
    for refusal in table.refusals.values():
        raise Refused(refusal.reason, refusal.message, where=refusal.where, found=refusal.found)
    return table


def find_tables(source: Source) -> list[Callable[[], ProfileTable]]:
    """Gives a function to read each of a file's profile tables. Raises Refused."""
    inner = unwrapped(source)
    if is_biom(inner.data):
        return [partial(read_biom, inner.data, allowance_for(source))]
    return [partial(_from_grid, grid, read) for grid in grids_if_any(inner) if (read := layout_of(grid))]


def _from_grid(grid: Grid, read: Callable[[], ProfileTable]) -> ProfileTable:
    table = read()
    table.method = table.method or metaphlan.version_of(grid)
    return table


def complete(
    table: ProfileTable, source: Source, taxonomy: Mapping[str, str] | None, method: str | None
) -> ProfileTable:
    """Adds the lineages and the method. Raises Refused."""
    if table.lineages is None and (are_feature_ids(table.features) or not are_taxa(table.features)):
        if taxonomy is not None:
            table.classify(taxonomy)
        elif not table.reference:
            _classify_by_neighbour(table, source)
    elif table.lineages is None:
        with np.errstate(all="ignore"):
            table.lineages = metaphlan.mark_subtotals(table.features, table.amounts)
            table.amounts[:, metaphlan.repeated_ranks(table.lineages, table.amounts)] = 0
    shown = "16s" if table.lineages and are_amplicons(table.features, table.lineages) else UNKNOWN_METHOD
    table.method = table.method or (method or shown).lower()
    return table


def _classify_by_neighbour(table: ProfileTable, source: Source) -> None:
    readings: dict[Path, list[str] | None] = {}
    for path, taxonomy in neighbours(source.path, table.features) if source.path else ():
        try:
            table.classify(taxonomy)
        except Refused:
            continue
        readings[path] = table.lineages
    if not readings:
        message = "the table has OTU or sequence ids but no taxa: give its taxonomy, as with --taxonomy FILE"
        raise Refused(Reason.MALFORMED, message)
    # A folder often has both an artifact and its export.
    alike = [lineages for path, lineages in readings.items() if path.suffix == Path(source.name).suffix]
    table.lineages, *others = alike or readings.values()
    if any(lineages != table.lineages for lineages in others):
        message = "several taxonomies beside the table fit it, and differ: choose one with --taxonomy FILE"
        raise Refused(Reason.AMBIGUOUS, message)
