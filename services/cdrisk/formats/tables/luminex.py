"""The CSV of Luminex xPONENT: a block for each kind of number, of which two hold concentrations."""

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.tables.columns import key
from cdrisk.formats.tables.grid import Grid
from cdrisk.formats.tables.sheets import Sheet


def is_xponent(grid: Grid) -> bool:
    first = grid.sheet.cells(grid.sheet.records[0])
    return key(first[0]) == "datatype" or [key(cell) for cell in first[:2]] == ["program", "xponent"]


def concentrations(grid: Grid) -> list[Grid]:
    """Wide tables, with units in their headers. A mean replaces its replicates. Raises Refused."""
    blocks = _blocks(grid.sheet)
    units: dict[str, str] = {}
    if block := blocks.get("units"):
        rows = {key(row[0]): row[1:] for row in map(block.cells, block.records)}
        units = dict(zip(rows.get("analyte", ()), rows.get("units", ()), strict=False))
    tables: list[Grid] = []
    seen: set[str] = set()
    for name in ("avgresult", "result"):
        if (
            name in blocks
            and (column := (table := Grid(blocks[name], grid.allowance, top=0)).find("Sample")) is not None
        ):
            samples = table.column(column)
            table = table.only([row for row, sample in enumerate(samples) if sample not in seen])
            table.header = [f"{cell} ({units[cell]})" if units.get(cell) else cell for cell in table.header]
            seen.update(samples)
            tables.append(table)
    if not seen:
        message = "this Luminex export has no concentrations: fit the standard curves, and export Result"
        raise Refused(Reason.MALFORMED, message)
    return [table for table in tables if len(table)]


def _blocks(sheet: Sheet) -> dict[str, Sheet]:
    starts = [n for n, record in enumerate(sheet.records) if record.lstrip('" ').lower().startswith("datatype:")]
    blocks = {}
    for start, stop in zip(starts, [*starts[1:], len(sheet.records)], strict=False):
        name = key("".join(sheet.cells(sheet.records[start])[1:2]))
        if name in blocks and name in ("result", "avgresult", "units"):
            raise Refused(Reason.AMBIGUOUS, "this holds several Luminex exports: give each as a file of its own")
        if stop > start + 1:
            blocks[name] = sheet.part(start + 1, stop)
    return blocks
