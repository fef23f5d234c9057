"""A cohort's table is read by column name, and its errors name the file and the line."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cdrisk.contracts import limits
from cdrisk.contracts.errors import CdriskError, Refusal, Refused
from cdrisk.formats.source import Source
from cdrisk.formats.tables.columns import key as column_key
from cdrisk.formats.tables.grid import read_grid
from cdrisk.formats.tables.values import is_missing, number_in, read_value

NO_YES: dict[str, int] = dict.fromkeys(("no", "n", "0", "false"), 0) | dict.fromkeys(("yes", "y", "1", "true"), 1)
_UNITS_ROW = " If this row holds units, remove it: the recipe, or a column's name, gives them."


def text_key(text: str) -> str:
    """`Severe`, `severe ` and `SEVERE` have the same key, and so do `1` and `1.0`."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")
    return re.sub(r"^(\d+)[.,]0+$", r"\1", plain)


def spelt_alike(cells: Iterable[str]) -> list[str]:
    """Cells that have the same key all take the spelling of the first."""
    first: dict[str, str] = {}
    return [first.setdefault(text_key(cell), cell) for cell in cells]


def in_file(file: str, refusal: Refusal) -> CdriskError:
    return CdriskError(f"{', '.join(filter(None, (file, refusal.where)))}: {refusal.message}.")


@contextmanager
def reading(file: str) -> Iterator[None]:
    try:
        yield
    except Refused as refused:
        raise in_file(file, refused.refusal) from None


def source_of(path: Path) -> Source:
    if path.stat().st_size > limits.FILE_BYTES:
        raise CdriskError(f"{path.name} is over {limits.FILE_BYTES:,} bytes. Compress it with gzip.")
    return Source(path.read_bytes(), path.name, path)


class TableFile:
    def __init__(self, source: Source) -> None:
        self.name = source.name
        with reading(self.name):
            self._grid = read_grid(source)
            self._rows = self._grid.rows
        self._style = self._grid.number_style([number_in(cell) for row in self._rows for cell in row])
        self.header = [name for name in self._grid.header if name]

    def where(self, row: int) -> str:
        return f"{self.name}, {self._grid.where(row)}"

    def has(self, name: str) -> bool:
        return self._grid.find(name) is not None

    def column(self, name: str) -> list[str]:
        """A missing value is blank."""
        header = self._grid.header
        places = [n for n, one in enumerate(header) if one == name]
        places = places or [n for n, one in enumerate(header) if column_key(one) == column_key(name)]
        if len(places) != 1:
            found = "more than one column" if places else "no column"
            raise CdriskError(f"{self.name} has {found} {name}. Its columns are: {', '.join(self.header[:30])}.")
        cells = (row[places[0]] for row in self._rows)
        return ["" if is_missing(cell) else cell for cell in cells]

    def value(self, row: int, cell: str) -> tuple[str, str | None]:
        """It gives a lab value as text for the catalogue, and the unit if the cell has one."""
        with reading(self.where(row)):
            return read_value(cell, self._style)

    def number(self, row: int, column: str, cell: str) -> float:
        try:
            return float(self.value(row, cell)[0])
        except ValueError:
            raise CdriskError(f"{self.where(row)}: {column} is not a plain number.") from None

    def numbers(self, column: str) -> list[float]:
        """It gives NaN where a value is missing, and refuses any other text."""
        return [self.number(row, column, cell) if cell else math.nan for row, cell in enumerate(self.column(column))]

    def amount(self, row: int, cell: str) -> float:
        """It gives a number or the limit of a bound, and NaN for any other text."""
        with reading(self.where(row)):
            return float(self._style.plain(cell.lstrip("<>= ")) or "nan")

    def rows_by(self, id_column: str) -> dict[str, int]:
        rows: dict[str, int] = {}
        for row, name in enumerate(self.column(id_column)):
            if not name:
                raise CdriskError(f"{self.where(row)}: {id_column} is blank." + ("" if row else _UNITS_ROW))
            if (first := rows.setdefault(name, row)) != row:
                raise CdriskError(f"{self.where(row)}: {id_column} repeats that of {self._grid.where(first)}.")
        return rows
