"""This reads a cohort's table of samples, and joins other files to it by sample id."""

import math
from collections.abc import Mapping, Sequence
from hashlib import sha256
from itertools import compress
from pathlib import Path
from typing import TypeVar

import pandas as pd

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.site import Site
from cdrisk.formats.source import Source
from cdrisk.training.cohorts.section import CohortSection
from cdrisk.training.cohorts.table_file import TableFile, source_of, text_key

T = TypeVar("T")


class Samples:
    def __init__(self, folder: Path, section: CohortSection, site: Site) -> None:
        self.folder, self.site, self.file, self.id_column = folder, site, section.samples, section.id
        self._paths: dict[str, Path] = {}
        self._table = self.read_table(self.file)
        self._rows = list(self._table.rows_by(self.id_column).values())
        if not self._rows:
            raise CdriskError(f"{self.file} has no samples.")
        self._joined = {table: table.rows_by(self.id_column) for table in map(self.read_table, section.join)}
        self.header = list(dict.fromkeys(name for table in (self._table, *self._joined) for name in table.header))
        self.excluded: dict[str, int] = {}
        """It counts the samples that each of the recipe's conditions kept out of the cohort."""
        for column, values in section.where.items():
            wanted = set(map(text_key, values))
            self._keep([text_key(cell) in wanted for cell in self.column(column)], f"{column} is {' or '.join(values)}")
        for column, least in section.at_least.items():
            self._keep([number >= least for number in self.numbers(column)], f"{column} is at least {least:g}")

    @property
    def ids(self) -> list[str]:
        return self.column(self.id_column)

    @property
    def frame(self) -> pd.DataFrame:
        """Every column is text, and a missing value is blank."""
        return pd.DataFrame({name: self.column(name) for name in self.header})

    def column(self, name: str) -> list[str]:
        table, rows = self._find(name)
        cells = table.column(name)
        return ["" if row is None else cells[row] for row in rows]

    def amounts(self, name: str) -> list[float]:
        """It gives NaN where a value is missing or is not a number."""
        table, rows = self._find(name)
        cells = zip(rows, self.column(name), strict=True)
        return [math.nan if row is None else table.amount(row, cell) for row, cell in cells]

    def numbers(self, name: str) -> list[float]:
        """It gives NaN where a value is missing, and refuses any other text."""
        table, rows = self._find(name)
        return [
            table.number(row, name, cell) if cell and row is not None else math.nan
            for row, cell in zip(rows, self.column(name), strict=True)
        ]

    def _find(self, column: str) -> tuple[TableFile, Sequence[int | None]]:
        """It gives the first table that has the column, and each sample's row in it."""
        if not self._table.has(column):
            for table, rows in self._joined.items():
                if table.has(column):
                    return table, self.join(table.name, rows)
        return self._table, self._rows

    def _keep(self, wanted: list[bool], condition: str) -> None:
        if not any(wanted):
            raise CdriskError(f"{self.file} has no samples whose {condition}. See cohort.where and cohort.at_least.")
        self._rows, self.excluded[condition] = list(compress(self._rows, wanted)), wanted.count(False)

    def where(self, sample: int, column: str | None = None) -> str:
        """It names the sample's line, in the table that has the column."""
        table, rows = self._find(column or self.id_column)
        return table.name if (row := rows[sample]) is None else table.where(row)

    def repeat(self, counts: Sequence[int]) -> None:
        """It repeats each sample as often as `counts` says."""
        self._rows = [row for row, count in zip(self._rows, counts, strict=True) for _ in range(count)]

    def path(self, file: str) -> Path:
        """It finds a file or folder of the cohort, which then counts towards the cohort's digest."""
        if not (path := self.folder / file).exists():
            raise CdriskError(f"There is no {file} in {self.folder}. Check the recipe, and --cohorts.")
        self._paths[file] = path
        return path

    def read_table(self, file: str) -> TableFile:
        return TableFile(self.source(file))

    def source(self, file: str) -> Source:
        return source_of(self.path(file))

    def join(self, file: str, by_id: Mapping[str, T]) -> list[T | None]:
        """It puts the values in the order of the samples."""
        if not any(sample in by_id for sample in self.ids):
            raise CdriskError(f"No sample of {file} is in the column {self.id_column} of {self.file}.")
        return [by_id.get(sample) for sample in self.ids]

    def sha256(self) -> str:
        """The digest covers every file that has been read."""
        digest = sha256()
        for _, path in sorted(self._paths.items()):
            for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
                digest.update(sha256(file.read_bytes()).digest() if file.is_file() else b"")
        return digest.hexdigest()
