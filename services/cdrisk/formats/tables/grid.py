"""The one reader of tables: CSV, TSV and xlsx, plain or gzipped, as people really save them."""

import math
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
import orjson

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.formats.budget import Allowance, allowance_for, checkpoint
from cdrisk.formats.source import Source
from cdrisk.formats.tables.columns import key, role_of
from cdrisk.formats.tables.numbers import Numbers, is_number
from cdrisk.formats.tables.packing import GZIP, gunzipped
from cdrisk.formats.tables.sheets import HEAD_ROWS, Sheet, read_sheets

# A cell that is kept or parsed as text costs as much as this many plain numbers.
TEXT_WEIGHT = 2
TOTALS = {"total", "totals", "sum", "grandtotal"}
# Below a header: QIIME 2's column types, MetaPhlAn 2's second header, and a comment.
_REMARK = re.compile(r'"?#(?:q2:|SampleID| [^\t,;|]*[\t,;|]*$)')
_KNOWN_CELLS = 100_000
_SURE_POINT = re.compile(r"\.(?!\d{3}(?!\d))|(?<!\d)0\.|\d{4}\.")


class Grid:
    """A header and the rows below it. Cells are stripped text; titles, empty rows and totals are left out."""

    def __init__(self, sheet: Sheet, allowance: Allowance, top: int | None = None) -> None:
        """`top` is the header's place among the sheet's rows, if it is known. -1 is no header."""
        allowance.check("columns", max(record.count(sheet.separator) for record in sheet.records))
        allowance.check(
            "cells", sum(record.count(sheet.separator) for record in sheet.records[:HEAD_ROWS]) * TEXT_WEIGHT
        )
        head = [sheet.cells(record) for record in sheet.records[:HEAD_ROWS]]
        top = _find_header(head) if top is None else top
        self.sheet, self.allowance, self.preamble = sheet, allowance, sheet.records[: max(top, 0)]
        self.header = head[top] if top >= 0 else [""] * max(map(len, head))
        below = [row for row in head[top + 1 :] if not row[0].startswith("#")]
        if below and all(len(row) == len(self.header) + 1 for row in below):
            if not any(row[-1] for row in below):
                self.header = [*self.header, ""]
            elif not any(map(role_of, self.header)) or key(self.header[0]) == "kingdom":
                # R writes no name above its row names.
                self.header = ["", *self.header]
        self._places = [n for n in range(top + 1, len(sheet.records)) if not _REMARK.match(sheet.records[n])]
        if self._places and _is_total(sheet.cells(sheet.records[self._places[-1]])):
            self._places.pop()
        self._records = [sheet.records[n] for n in self._places]

    def __len__(self) -> int:
        return len(self._records)

    def find(self, *names: str) -> int | None:
        """The column of the first of these names that is there, whatever its case and punctuation."""
        keys = [key(name) for name in self.header]
        return next((keys.index(key(name)) for name in names if key(name) in keys), None)

    def where(self, row: int) -> str:
        line = self.sheet.lines[self._places[row]]
        return f"line {line}" if self.sheet.page is None else f"sheet {self.sheet.page}, row {line}"

    def row(self, row: int) -> list[str]:
        """As many cells as the header has. Raises Refused for more, as they may have slipped sideways."""
        checkpoint()
        cells = self.sheet.cells(self._records[row])
        width = len(self.header)
        if len(cells) > width and self.sheet.page is None:
            message = "the row has more cells than the header: quote any cell that holds the separator"
            raise Refused(Reason.MALFORMED, message, where=self.where(row))
        return cells if len(cells) == width else (cells + [""] * width)[:width]

    def alignments(self, row: int) -> list[list[str]]:
        """A row that has too many cells, read from its start and from its end. Nothing for any other."""
        cells, width = self.sheet.cells(self._records[row]), len(self.header)
        return [cells[:width], cells[-width:]] if len(cells) > width and self.sheet.page is None else []

    @cached_property
    def rows(self) -> list[list[str]]:
        """Raises Refused."""
        self.allowance.check("cells", len(self) * len(self.header) * TEXT_WEIGHT)
        return [self.row(row) for row in range(len(self))]

    def sound_rows(self, most: int | None = None) -> Iterator[list[str]]:
        """For a first look: it skips the rows that `row` refuses."""
        for row in range(len(self))[:most]:
            try:
                yield self.row(row)
            except Refused:
                continue

    def column(self, column: int) -> list[str]:
        """Cheap for the first columns of a wide table."""
        sheet = self.sheet
        rows = (sheet.split(r) if '"' in r else r.split(sheet.separator, column + 1) for r in self._records)
        return [cells[column].strip() if column < len(cells) else "" for cells in rows]

    def only(self, rows: Sequence[int]) -> "Grid":
        places = [len(self.preamble), *(self._places[row] for row in rows)]
        records, lines = [self.sheet.records[n] for n in places], [self.sheet.lines[n] for n in places]
        return Grid(replace(self.sheet, records=records, lines=lines), self.allowance, top=0)

    def check_size(self) -> None:
        self.allowance.check("cells", len(self) * len(self.header))

    def number_style(self, cells: Iterable[str]) -> Numbers:
        """A workbook's real numbers say nothing of how its text is meant."""
        if self.sheet.page is not None:
            return Numbers(())
        return Numbers(cells, "." if self.sheet.separator == "," else None)

    def numbers(self, columns: Sequence[int]) -> tuple[Floats, list[tuple[int, int, Refusal]]]:
        """Rows by columns, with NaN for what is no number; and row, column and reason of what is in doubt."""
        self.check_size()
        style = self.number_style(row[column] for row in self.sound_rows() for column in columns)
        first, last = min(columns), max(columns)
        matrix = np.full((len(self), last + 1 - first), math.nan)
        doubts: list[tuple[int, int, Refusal]] = []
        known: dict[str, float] = {}
        for row in self._fill_plain_rows(matrix, first, last):
            try:
                cells = self.row(row)
            except Refused as refused:
                doubts += [(row, place, refused.refusal) for place in range(len(columns))]
                self.allowance.check("doubts", len(doubts))
                continue
            if len(known) > _KNOWN_CELLS:
                known.clear()
            values = matrix[row].tolist()
            for place, column in enumerate(columns):
                try:
                    if (cell := cells[column]) not in known:
                        known[cell] = float(style.plain(cell) or "nan")
                    values[column - first] = known[cell]
                except Refused as refused:
                    refused.refusal.where = self.where(row)
                    doubts.append((row, place, refused.refusal))
                    self.allowance.check("doubts", len(doubts))
            matrix[row] = values
        whole = list(columns) == list(range(first, last + 1))
        return (matrix if whole else matrix[:, [column - first for column in columns]]), doubts

    def _fill_plain_rows(self, matrix: Floats, first: int, last: int) -> Iterator[int]:
        """Yields the other rows. A run of plain numbers is JSON, which parses 3 times as fast as loadtxt."""
        separator, after = self.sheet.separator, len(self.header) - 1 - last
        layout, memory = struct.Struct(f"{last + 1 - first}d"), matrix.reshape(-1).view(np.uint8).data
        point_is_sure = separator == ","
        for row, record in enumerate(self._records):
            span = record.split(separator, first)[-1]
            start = record[: len(record) - len(span)]
            if after:
                span = span.rsplit(separator, after)[0] if span.count(separator) >= after else ""
            if separator != ",":
                point_is_sure = point_is_sure or ("," not in span and bool(_SURE_POINT.search(span)))
                doubtful = "," in span or (not point_is_sure and "." in span)
                span = "" if doubtful else span.replace(separator, ",")
            # JSON's true and false would pass for 1 and 0.
            if start.count('"') % 2 or start.count(separator) != first or "u" in span or "s" in span:
                span = ""
            try:
                layout.pack_into(memory, row * layout.size, *orjson.loads(f"[{span}]"))
            except (orjson.JSONDecodeError, struct.error):
                matrix[row] = math.nan
                yield row


def read_grids(source: Source) -> list[Grid]:
    """One for a text, and one for each visible sheet of a workbook. Raises Refused."""
    # Kept on the source, as its text is, since each reader in turn asks for them.
    if "grids" not in vars(source):
        allowance = allowance_for(source)
        sheets = read_sheets(gunzipped(source), allowance)
        vars(source)["grids"] = [Grid(sheet, allowance) for sheet in sheets if sheet.records]
    return cast(list[Grid], vars(source)["grids"])


def grids_if_any(source: Source) -> list[Grid]:
    """None in bytes that are no text, which some other reader may know or refuse."""
    try:
        return read_grids(source)
    except Refused as refused:
        if refused.refusal.reason == Reason.NOT_UTF8 and not source.data.startswith(GZIP):
            return []
        raise


def read_grid(source: Source) -> Grid:
    """Of a workbook, the sheet with the most known column names, then the largest. Raises Refused."""
    if not (grids := read_grids(source)):
        raise Refused(Reason.EMPTY, "there is no table here: save it as CSV, TSV or xlsx")
    return max(grids, key=lambda grid: (_known(grid.header), len(grid) * len(grid.header)))


def _known(row: list[str]) -> int:
    return len({role_of(cell) for cell in row if not cell.endswith(":")} - {None})


def _find_header(head: list[list[str]]) -> int:
    """Of the rows about as wide as the table, that with the most known names, or else the first."""
    filled = [sum(map(bool, row)) for row in head]
    most = max(filled)
    usual = sorted(filled[len(filled) // 2 :])[len(filled) // 4]
    numeric = next((n for n, row in enumerate(head) if filled[n] > 2 and is_number(row[-1])), len(head))

    def merit(n: int) -> tuple[int, bool]:
        row, below = head[n], head[min(n + 1, len(head) - 1)]
        nameless_corner = not row[0] or (len(row) == filled[n] == len(below) - 1 and is_number(below[-1]))
        wide = filled[n] >= max(2, usual - 1) and n <= numeric
        return _known(row) if wide else 0, filled[n] + nameless_corner >= most

    return max(range(len(head)), key=merit)


def _is_total(row: list[str]) -> bool:
    return key(next(filter(None, row), "")) in TOTALS
