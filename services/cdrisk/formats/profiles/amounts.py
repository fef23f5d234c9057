"""Reads a table's abundances into one matrix. NumPy parses the rows that hold only plain numbers."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Refusal, Refused
from cdrisk.formats.budget import checkpoint
from cdrisk.formats.tables.grid import Grid

_CELLS_AT_ONCE, _KNOWN_CELLS = 100_000, 100_000
_THREE_DECIMALS = re.compile(r"\.\d{3}(?!\d)")
_SURE_POINT = re.compile(r"\.(?!\d{3}(?!\d))|(?<!\d)0\.|\d{4}\.")


class Amounts(NamedTuple):
    matrix: Floats
    """It has the grid's rows and the wanted columns. A cell that is no number is NaN."""
    doubts: list[tuple[int, int, Refusal]]
    """Each gives the row, the column and the reason why a cell may be misread."""
    others: dict[int, list[str]]
    """These are the cells of each other column."""


def read_amounts(grid: Grid, columns: Sequence[int]) -> Amounts:
    """The columns must be in ascending order. Raises Refused."""
    grid.check_size()
    others = sorted(set(range(len(grid.header))) - set(columns))
    matrix, texts = np.full((len(grid), len(columns)), math.nan), np.full((len(grid), len(others)), "", object)
    for row, parsed in _parse(grid, set(columns)):
        for target, is_text in ((matrix, False), (texts, True)):
            if runs := [parsed[name] for name in parsed.dtype.names if (parsed[name].dtype == object) == is_text]:
                np.concatenate(runs, axis=1, out=target[row : row + len(parsed)])
    amounts = Amounts(matrix, [], {n: list(map(str.strip, texts[:, place])) for place, n in enumerate(others)})
    unread = set(np.flatnonzero(~np.isfinite(matrix).all(axis=1)).tolist())
    # NumPy keeps the quotes around a cell that starts with a space.
    unread.update(row for cells in amounts.others.values() for row, cell in enumerate(cells) if '"' in cell)
    _read_by_cell(grid, columns, sorted(unread.union(_rows_with_unsure_points(grid, columns))), amounts)
    return amounts


def _parse(grid: Grid, numeric: set[int]) -> Iterator[tuple[int, Any]]:
    """Yields a row's number, and an array of rows from there on. It has a field for each run of like columns."""
    records, separator, width = grid.whole.texts, grid.sheet.separator, len(grid.header)
    runs = [(is_number, len(list(run))) for is_number, run in groupby(range(width), numeric.__contains__)]
    integers, floats = (
        np.dtype([("", kind if is_number else object, (length,)) for is_number, length in runs])
        for kind in (np.int64, np.float64)
    )

    def parse(start: int, lines: list[str]) -> Iterator[tuple[int, Any]]:
        checkpoint()
        # Counts are parsed faster as integers, but that parser takes some characters beyond ASCII for digits.
        for kind in (integers, floats) if all(map(str.isascii, lines)) else (floats,):
            with suppress(ValueError):
                parsed = np.loadtxt(lines, kind, comments=None, delimiter=separator, quotechar='"', ndmin=1)
                # A stray quote would swallow the lines after it.
                if len(parsed) == len(lines):
                    yield start, parsed
                    return
        if len(lines) > 1:
            for row, line in enumerate(lines, start):
                yield from parse(row, [line + separator * (width - 1 - line.count(separator))])

    step = _CELLS_AT_ONCE // width + 1
    for start in range(0, len(records), step):
        yield from parse(start, records[start : start + step])


def _rows_with_unsure_points(grid: Grid, columns: Sequence[int]) -> list[int]:
    """1.234 may be 1234, unless commas separate the cells or a row has a number such as 0.5 and no comma."""
    if grid.sheet.separator == ",":
        return []
    rows = [row for row, record in enumerate(grid.whole.texts) if "." in record and _THREE_DECIMALS.search(record)]
    numbers = (" ".join(row[n] for n in columns) for row in grid.sound_rows(grid.whole))
    return [] if not rows or any("," not in text and _SURE_POINT.search(text) for text in numbers) else rows


def _read_by_cell(grid: Grid, columns: Sequence[int], rows: list[int], amounts: Amounts) -> None:
    style = grid.number_style(row[column] for row in grid.sound_rows(grid.whole) for column in columns)
    number = lru_cache(_KNOWN_CELLS)(lambda cell: float(style.plain(cell) or "nan"))
    for row in rows:
        values = [math.nan] * len(columns)
        try:
            cells = grid.row(row)
        except Refused as refused:
            amounts.doubts.extend((row, place, refused.refusal) for place in range(len(columns)))
            cells = grid.alignments(grid.whole.texts[row])[0]
        else:
            for place, column in enumerate(columns):
                try:
                    values[place] = number(cells[column])
                except Refused as refused:
                    refused.refusal.where = grid.where(row)
                    amounts.doubts.append((row, place, refused.refusal))
        grid.allowance.check("doubts", len(amounts.doubts))
        amounts.matrix[row] = values
        for column, texts in amounts.others.items():
            texts[row] = cells[column]
