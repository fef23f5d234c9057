"""Every table is read into a grid, whether it came as text, a workbook, Parquet or a data frame."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, cast

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.budget import checkpoint
from cdrisk.formats.source import Source
from cdrisk.formats.tables.blocks import Records, clean, composed, records_of
from cdrisk.formats.tables.columns import key
from cdrisk.formats.tables.header import column_names, count_roles, find_header
from cdrisk.formats.tables.numbers import Numbers
from cdrisk.formats.tables.packing import GZIP
from cdrisk.formats.tables.sheets import Sheet, read_sheets

if TYPE_CHECKING:
    from cdrisk.formats.tables.bulk import SplitBlock

# A cell that is kept or parsed as text costs as much as this many plain numbers.
TEXT_WEIGHT = 2
TOTALS = {"total", "totals", "sum", "grandtotal"}
# QIIME 2's column types, MetaPhlAn 2's second header and comments may stand below a header.
_REMARK = re.compile(r'"?#(?:q2:|SampleID| [^\t,;|]*[\t,;|]*$)')


class Grid:
    """A grid is a header and the rows below it. Cells are stripped text. Titles, remarks and totals are left out.

    A large table is read through `start`, `later_rows`, `later_blocks` and `distinct`, which hold one block at a time.
    Asking for its length, or for a row by its number, loads all of it.
    """

    def __init__(self, sheet: Sheet, top: int | None = None) -> None:
        """`top` is the header's place among the sheet's records, if it is known. It is -1 if there is no header."""
        self.sheet, self.allowance = sheet, sheet.allowance
        self.allowance.check("cells", sum(record.count(sheet.separator) for record in sheet.head) * TEXT_WEIGHT)
        head = list(map(sheet.cells, sheet.head))
        self.top = find_header(head) if top is None else top
        self.header = column_names(head, self.top)
        self.preamble = sheet.head[: max(self.top, 0)]
        self.start = self._rows_among(sheet.start, self.top + 1, is_last=sheet.later_blocks is None)

    @cached_property
    def whole(self) -> Records:
        return self._rows_among(self.sheet.whole, self.top + 1, is_last=True) if self.sheet.later_blocks else self.start

    def __len__(self) -> int:
        return len(self.whole.lines)

    @property
    def has_rows(self) -> bool:
        return bool(self.start.lines)

    def find(self, *names: str) -> int | None:
        """Gives the column of the first name that is in the header, whatever its case and punctuation."""
        keys = [key(name) for name in self.header]
        return next((keys.index(key(name)) for name in names if key(name) in keys), None)

    def where(self, row: int) -> str:
        return self.name_line(self.whole.lines[row])

    def name_line(self, line: int) -> str:
        return f"line {line}" if self.sheet.page is None else f"sheet {self.sheet.page}, row {line}"

    def row(self, row: int) -> list[str]:
        """Raises Refused."""
        return self.cells(self.whole.lines[row], self.whole.texts[row])

    def cells(self, line: int, record: str) -> list[str]:
        """Gives as many cells as the header has. Raises Refused for more, because they may have slipped sideways."""
        checkpoint()
        cells, width = self.sheet.cells(record), len(self.header)
        if len(cells) == width:
            return cells
        if len(cells) > width and self.sheet.page is None:
            message = "the row has more cells than the header: quote any cell that holds the separator"
            raise Refused(Reason.MALFORMED, message, where=self.name_line(line))
        return (cells + [""] * width)[:width]

    def alignments(self, record: str) -> list[list[str]]:
        """Reads a row that has too many cells from its start and from its end. Any other row gives nothing."""
        cells, width = self.sheet.cells(record), len(self.header)
        return [cells[:width], cells[-width:]] if len(cells) > width and self.sheet.page is None else []

    @cached_property
    def rows(self) -> list[list[str]]:
        """Raises Refused."""
        self.allowance.check("cells", len(self) * len(self.header) * TEXT_WEIGHT)
        return [self.row(row) for row in range(len(self))]

    def first_rows(self, most: int) -> list[list[str]]:
        return list(self.sound_rows(Records(self.start.lines[:most], self.start.texts[:most])))

    def sound_rows(self, records: Records) -> Iterator[list[str]]:
        """Skips the rows that `cells` refuses."""
        for line, record in zip(*records, strict=True):
            try:
                yield self.cells(line, record)
            except Refused:
                continue

    def column(self, column: int) -> list[str]:
        return list(self._cells_in(self.whole, column))

    def distinct(self, column: int, sound_only: bool = False) -> Iterator[str]:
        """Yields a column's different cells, as they are asked for. `sound_only` skips rows that have slipped."""

        def cells_in(records: Records) -> Iterator[str]:
            return (row[column] for row in self.sound_rows(records)) if sound_only else self._cells_in(records, column)

        seen: set[str] = set()
        yield from _unseen(cells_in(self.start), seen)
        for block in self.later_blocks([column]):
            yield from _unseen((composed(cell).strip() for cell in block.distinct(column)), seen)
            yield from _unseen(cells_in(self.rows_in(block.odd_lines(), block.is_last)), seen)

    def later_rows(self) -> Iterator[Records]:
        """Yields what follows `start`, a block at a time."""
        for block in self.sheet.later_blocks() if self.sheet.later_blocks else ():
            yield self._rows_among(records_of(block, self.sheet.separator, self.allowance), 0, block.is_last)

    def later_blocks(self, columns: Sequence[int]) -> Iterator["SplitBlock"]:
        """Yields what follows `start`, with these columns split off."""
        for block in self.sheet.later_blocks() if self.sheet.later_blocks else ():
            from cdrisk.formats.tables.bulk import SplitBlock

            yield SplitBlock(block, self.sheet.separator, len(self.header), columns)

    def rows_in(self, numbered: Iterable[tuple[int, str]], is_last: bool) -> Records:
        """Gives the rows among some lines of a later block."""
        return self._rows_among(clean(numbered, self.sheet.separator, self.allowance), 0, is_last)

    def only(self, rows: Sequence[int]) -> "Grid":
        lines = [self.sheet.start.lines[len(self.preamble)], *(self.whole.lines[row] for row in rows)]
        texts = [self.sheet.start.texts[len(self.preamble)], *(self.whole.texts[row] for row in rows)]
        return Grid(self.sheet.part(Records(lines, texts)), top=0)

    def check_size(self) -> None:
        self.allowance.check("cells", len(self) * len(self.header))

    def number_style(self, cells: Iterable[str]) -> Numbers:
        """A workbook's real numbers say nothing of how its text is meant, so its cells are not consulted."""
        if self.sheet.page is not None:
            return Numbers(())
        return Numbers(cells, "." if self.sheet.separator == "," else None)

    def _cells_in(self, records: Records, column: int) -> Iterator[str]:
        for record in records.texts:
            # The first columns of a wide table are cheap, because the rest of the record is not split.
            cells = self.sheet.cells(record) if '"' in record else record.split(self.sheet.separator, column + 1)
            yield cells[column].strip() if column < len(cells) else ""

    def _rows_among(self, records: Records, first: int, is_last: bool) -> Records:
        lines, texts = records
        places = [n for n in range(first, len(texts)) if "#" not in texts[n] or not _REMARK.match(texts[n])]
        if is_last and places and key(next(filter(None, self.sheet.cells(texts[places[-1]])), "")) in TOTALS:
            places.pop()
        return Records([lines[n] for n in places], [texts[n] for n in places])


class NarrowGrid(Grid):
    """This gives some columns of a wide grid, and rows of just those. They are split already, so they cost little."""

    def __init__(self, wide: Grid, columns: Mapping[int, list[str]], doubted: Container[int]) -> None:
        """The `doubted` rows are split again, so that one which has slipped is refused."""
        self.sheet, self.allowance, self.whole = wide.sheet, wide.allowance, wide.whole
        self.header = [wide.header[column] for column in columns]
        self._wide, self._columns, self._doubted = wide, list(columns.values()), doubted

    def row(self, row: int) -> list[str]:
        if row in self._doubted:
            self._wide.row(row)
        return [cells[row] for cells in self._columns]

    def column(self, column: int) -> list[str]:
        return self._columns[column]

    def distinct(self, column: int, sound_only: bool = False) -> Iterator[str]:
        return _unseen(self._columns[column], set())


def _unseen(cells: Iterable[str], seen: set[str]) -> Iterator[str]:
    for cell in cells:
        if cell not in seen:
            seen.add(cell)
            yield cell


def read_grids(source: Source) -> list[Grid]:
    """Gives one grid for a text, and one for each visible sheet of a workbook. Raises Refused."""
    # The grids are kept on the source, because each reader in turn asks for them.
    if "grids" not in vars(source):
        vars(source)["grids"] = [Grid(sheet) for sheet in read_sheets(source) if sheet.head]
    return cast(list[Grid], vars(source)["grids"])


def grids_if_any(source: Source) -> list[Grid]:
    """Bytes that are not text have no grids, and are left for another reader to know or refuse."""
    try:
        return read_grids(source)
    except Refused as refused:
        if refused.refusal.reason == Reason.NOT_UTF8 and not source.data.startswith(GZIP):
            return []
        raise


def read_grid(source: Source) -> Grid:
    """In a workbook, it takes the sheet with the most known column names, and then the largest. Raises Refused."""
    if not (grids := read_grids(source)):
        raise Refused(Reason.EMPTY, "there is no table here: save it as CSV, TSV or xlsx")
    return max(grids, key=lambda grid: (count_roles(grid.header), len(grid) * len(grid.header)))
