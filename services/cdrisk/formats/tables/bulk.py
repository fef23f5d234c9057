"""Polars splits the blocks that follow a large table's first, so that most rows never become Python objects.

It splits only plain records. These have no stray quote and no surplus cell, so every parser reads them alike.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cdrisk.formats.source import PassedOver
from cdrisk.formats.tables.blocks import Block, join_quoted

# Polars cannot compile the pattern of a much wider record.
_MOST_PLAIN_CELLS = 1_000


class Dropped(NamedTuple):
    notes: list[PassedOver]
    note_of_row: NDArray[np.int64]
    line_of_row: NDArray[np.uint32]

    def counts(self, before: int | None) -> Counter[PassedOver]:
        """Counts the rows that each note is on, up to a line or else to the end."""
        rows = self.note_of_row if before is None else self.note_of_row[self.line_of_row < before]
        counts: Counter[PassedOver] = Counter()
        for note, count in zip(self.notes, np.bincount(rows).tolist(), strict=False):
            counts[note] += count
        return +counts


class SplitBlock:
    """This holds a block's lines, and some columns of those that are plain."""

    def __init__(self, block: Block, separator: str, width: int, columns: Sequence[int]) -> None:
        self.is_last, self._first_line = block.is_last, block.first_line
        self._lines: pl.Series = pl.Series([block.text]).str.split("\n")[0]
        is_plain = self._find_plain(separator, width)
        header = pl.Series([separator.join(map(str, range(width)))])
        text = header.append(self._lines.filter(is_plain)).str.join("\n").cast(pl.Binary).item()
        cells = pl.read_csv(text, separator=separator, columns=sorted(set(columns)), infer_schema=False)
        self._cells = cells.fill_null("").with_columns(place=is_plain.arg_true())

    def _find_plain(self, separator: str, width: int) -> pl.Series:
        """It also joins the lines of each record that has several."""
        lines, mark = self._lines, re.escape(separator)
        cell = f'(?:[^"{mark}]*|"(?:[^"]|"")*")'
        is_plain = lines.str.contains(f"^{cell}(?:{mark}{cell}){{0,{min(width, _MOST_PLAIN_CELLS) - 1}}}$")
        others = (~is_plain).arg_true()
        unclosed = others.filter(lines.gather(others).str.count_matches('"', literal=True) % 2 == 1)
        if joined := join_quoted(lines.item, len(lines), unclosed, separator):
            lines.scatter(list(joined), list(joined.values()))
            is_plain.scatter(list(joined), False)
        # Empty rows, remarks and a last row of totals are left for the grid to recognise.
        is_plain &= lines.str.contains(rf'^[\s"{mark}]*[^\s"{mark}#`]')
        return is_plain.scatter(is_plain.arg_true().tail(1), False) if self.is_last else is_plain

    def distinct(self, column: int) -> list[str]:
        return self._cells[str(column)].unique().to_list()

    def odd_lines(self) -> Iterator[tuple[int, str]]:
        """Yields the number and text of each line that is not plain."""
        return self._lines_but(self._cells["place"])

    def sift(
        self, test: Sequence[int], unit: int | None, value: int, note_of: Callable[[str, str], PassedOver | None]
    ) -> tuple[Iterator[tuple[int, str]], Dropped]:
        """Drops the rows of each test that `note_of` has a note on, and gives the lines that remain.

        `note_of` gets a key and one record for each test and unit. Without a unit, each value has its own key.
        """
        units = pl.lit("") if unit is None else pl.col(str(unit))
        values = pl.when(~units.str.contains("[!-~]")).then(pl.col(str(value)))
        key = pl.concat_str(*map(str, test), units, values, separator="\0", ignore_nulls=True)
        groups = self._cells.group_by(key=key, maintain_order=True).agg("place")
        firsts = self._lines.gather(groups["place"].list.first())
        notes = list(map(note_of, groups["key"].to_list(), firsts.to_list()))
        places = groups["place"].filter(pl.Series([note is not None for note in notes], dtype=pl.Boolean))
        flat = places.explode().drop_nulls()
        owners = np.repeat(np.arange(len(places)), places.list.len().to_numpy())
        return self._lines_but(flat), Dropped(list(filter(None, notes)), owners, flat.to_numpy() + self._first_line)

    def keep(self, columns: Sequence[int], pattern: str) -> None:
        """Keeps `sift` from dropping any row that has a matching cell in these columns."""
        for column in columns:
            self._cells = self._cells.filter(~pl.col(str(column)).str.contains(rf"^\s*(?:{pattern})\s*$"))

    def _lines_but(self, places: pl.Series) -> Iterator[tuple[int, str]]:
        kept = np.delete(np.arange(len(self._lines)), places.to_numpy())
        return zip((kept + self._first_line).tolist(), self._lines.gather(kept).to_list(), strict=True)
