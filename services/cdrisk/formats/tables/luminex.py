"""Luminex xPONENT writes a section for each kind of number, and two of the sections hold concentrations."""

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.tables.blocks import Records
from cdrisk.formats.tables.columns import key
from cdrisk.formats.tables.grid import Grid
from cdrisk.formats.tables.sheets import Sheet


def is_xponent(grid: Grid) -> bool:
    first = grid.sheet.cells(grid.sheet.head[0])
    return key(first[0]) == "datatype" or [key(cell) for cell in first[:2]] == ["program", "xponent"]


def concentrations(grid: Grid) -> list[Grid]:
    """Gives wide tables, with units in their headers. A mean replaces its replicates. Raises Refused."""
    sections = _sections(grid.sheet)
    units: dict[str, str] = {}
    if section := sections.get("units"):
        rows = {key(row[0]): row[1:] for row in map(section.cells, section.whole.texts)}
        units = dict(zip(rows.get("analyte", ()), rows.get("units", ()), strict=False))
    tables: list[Grid] = []
    seen: set[str] = set()
    for name in ("avgresult", "result"):
        if name in sections and (column := (table := Grid(sections[name], top=0)).find("Sample")) is not None:
            samples = table.column(column)
            table = table.only([row for row, sample in enumerate(samples) if sample not in seen])
            table.header = [f"{cell} ({units[cell]})" if units.get(cell) else cell for cell in table.header]
            seen.update(samples)
            tables.append(table)
    if not seen:
        message = "this Luminex export has no concentrations: fit the standard curves, and export Result"
        raise Refused(Reason.MALFORMED, message)
    return [table for table in tables if len(table)]


def _sections(sheet: Sheet) -> dict[str, Sheet]:
    lines, records = sheet.whole
    starts = [n for n, record in enumerate(records) if record.lstrip('" ').lower().startswith("datatype:")]
    sections = {}
    for start, stop in zip(starts, [*starts[1:], len(records)], strict=False):
        name = key("".join(sheet.cells(records[start])[1:2]))
        if name in sections and name in ("result", "avgresult", "units"):
            raise Refused(Reason.AMBIGUOUS, "this holds several Luminex exports: give each as a file of its own")
        if stop > start + 1:
            sections[name] = sheet.part(Records(lines[start + 1 : stop], records[start + 1 : stop]))
    return sections
