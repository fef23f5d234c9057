"""Recognises tables of results and of context, and reads them as lab events."""

from cdrisk.clinical.labs.catalogue import Catalogue
from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.formats.source import Context, Items, Source
from cdrisk.formats.tables import luminex
from cdrisk.formats.tables.analyte_names import find_analyte
from cdrisk.formats.tables.columns import TEST_ROLES, WHO_ROLES, find_roles, role_of
from cdrisk.formats.tables.context import ContextTable, holds_context
from cdrisk.formats.tables.grid import Grid, grids_if_any
from cdrisk.formats.tables.readings import value_column
from cdrisk.formats.tables.results import ResultsTable


def recognises(source: Source) -> bool:
    return any(map(_looks_like_results, grids_if_any(source)))


def read(source: Source, context: Context) -> Items:
    grids = [grid for grid in grids_if_any(source) if _looks_like_results(grid)]
    # A workbook's other sheets may be notes.
    results = [grid for grid in grids if holds_results(grid, context.catalogue)]
    others = [grid for grid in grids if grid not in results and holds_context(grid)]
    for grid in others:
        try:
            yield from ContextTable(grid, context.site).items()
        except Refused as refused:
            yield refused.refusal
    # A sheet of tests that are all unknown is refused, so that it is not overlooked.
    for grid in results or [grid for grid in grids if grid not in others][:1]:
        yield from read_results(grid, context)


def holds_results(grid: Grid, catalogue: Catalogue) -> bool:
    if luminex.is_xponent(grid):
        return True
    if any(role_of(name) in TEST_ROLES for name in grid.header) and value_column(grid) is not None:
        return True
    return any(find_analyte(name, catalogue) for name in grid.header if not role_of(name))


def read_results(grid: Grid, context: Context) -> Items:
    try:
        for table in luminex.concentrations(grid) if luminex.is_xponent(grid) else [grid]:
            # Bio-Plex keeps a sample's name under "Description", beside the well's type.
            if (column := table.find("Description")) is not None and not find_roles(table.header).keys() & WHO_ROLES:
                table.header[column] = "sample_id" if table.find("Well") is not None else table.header[column]
            yield from [fault] if (fault := _fault(table, context)) else ResultsTable(table, context).items()
    except Refused as refused:
        yield refused.refusal


def _looks_like_results(grid: Grid) -> bool:
    """It asks for two known names side by side, so that no prose is taken for a table."""
    roles = set(map(role_of, grid.header)) - {None, "lineage", "well_type", "flag"}
    analytes = sum(bool(find_analyte(name)) for name in grid.header[:500])
    return (
        luminex.is_xponent(grid)
        or len(roles) + analytes >= 2
        or (grid.has_rows and bool(roles & {*WHO_ROLES}) and len(grid.header) > 1)
    )


def _fault(grid: Grid, context: Context) -> Refusal | None:
    roles = find_roles(grid.header)
    if not holds_results(grid, context.catalogue):
        reason = Reason.UNKNOWN_FORMAT
        message = (
            "the table has no results or taxa: it needs the columns analyte and value, or a column for each "
            "analyte, such as IL-6 (pg/mL). A table of patients, admissions or transfers needs patient_id. "
            "Give a sample sheet with --samples"
        )
    elif not roles.keys() & WHO_ROLES:
        reason, message = Reason.NO_PATIENT, "the table has no column patient_id or sample_id"
    elif not roles.keys() & {"collected_at", "collected_time"} and "patient_id" in roles and not context.samples:
        reason, message = Reason.BAD_TIME, "the table has no column collected_at, for the time of collection"
    elif not grid.has_rows:
        reason, message = Reason.EMPTY, "the table has a header but no rows"
    else:
        return None
    return Refusal(reason=reason, message=message, found=", ".join(grid.header[:20])[:80])
