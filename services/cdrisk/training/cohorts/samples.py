"""A cohort's table of samples, and the files that are joined to it by sample id."""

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
from cdrisk.training.cohorts.table_file import TableFile, key, source_of
from cdrisk.training.recipes.parts import CohortPart

T = TypeVar("T")


class Samples:
    def __init__(self, folder: Path, part: CohortPart, site: Site) -> None:
        self.folder, self.site, self.file, self.id_column = folder, site, part.samples, part.id
        self._paths: dict[str, Path] = {}
        self._table = self.read_table(self.file)
        self._rows = list(self._table.rows_by(self.id_column).values())
        if not self._rows:
            raise CdriskError(f"{self.file} has no samples.")
        self._joined = {table: table.rows_by(self.id_column) for table in map(self.read_table, part.join)}
        self.header = list(dict.fromkeys(name for table in (self._table, *self._joined) for name in table.header))
        self.excluded: dict[str, int] = {}
        """How many samples each of the recipe's conditions kept out of the cohort."""
        for column, values in part.where.items():
            wanted = set(map(key, values))
            self._keep([key(cell) in wanted for cell in self.column(column)], f"{column} is {' or '.join(values)}")
        for column, least in part.at_least.items():
            self._keep([number >= least for number in self._numbers(column)], f"{column} is at least {least:g}")

    @property
    def ids(self) -> list[str]:
        return self.column(self.id_column)

    @property
    def frame(self) -> pd.DataFrame:
        """Every column as text, blank where a value is missing."""
        return pd.DataFrame({name: self.column(name) for name in self.header})

    def column(self, name: str) -> list[str]:
        table, rows = self._find(name)
        cells = table.column(name)
        return ["" if row is None else cells[row] for row in rows]

    def amounts(self, name: str) -> list[float]:
        """NaN where a value is missing, or is no number."""
        table, rows = self._find(name)
        cells = zip(rows, self.column(name), strict=True)
        return [math.nan if row is None else table.amount(row, cell) for row, cell in cells]

    def _numbers(self, name: str) -> list[float]:
        """NaN where a value is missing."""
        table, rows = self._find(name)
        return [
            table.number(row, name, cell) if cell and row is not None else math.nan
            for row, cell in zip(rows, self.column(name), strict=True)
        ]

    def _find(self, column: str) -> tuple[TableFile, Sequence[int | None]]:
        """The first table that has the column, and each sample's row in it."""
        if not self._table.has(column):
            for table, rows in self._joined.items():
                if table.has(column):
                    return table, self.join(table.name, rows)
        return self._table, self._rows

    def _keep(self, wanted: list[bool], condition: str) -> None:
        if not any(wanted):
            raise CdriskError(f"{self.file} has no samples whose {condition}. See cohort.where and cohort.at_least.")
        self._rows, self.excluded[condition] = list(compress(self._rows, wanted)), wanted.count(False)

    def where(self, sample: int) -> str:
        return self._table.where(self._rows[sample])

    def repeat(self, counts: Sequence[int]) -> None:
        """Makes so many replicates of each sample."""
        self._rows = [row for row, count in zip(self._rows, counts, strict=True) for _ in range(count)]

    def path(self, file: str) -> Path:
        """A file or folder of the cohort. It counts towards the cohort's digest."""
        if not (path := self.folder / file).exists():
            raise CdriskError(f"There is no {file} in {self.folder}. Check the recipe, and --cohorts.")
        self._paths[file] = path
        return path

    def read_table(self, file: str) -> TableFile:
        return TableFile(self.source(file))

    def source(self, file: str) -> Source:
        return source_of(self.path(file))

    def join(self, file: str, by_id: Mapping[str, T]) -> list[T | None]:
        """In the order of the samples."""
        if not any(sample in by_id for sample in self.ids):
            raise CdriskError(f"No sample of {file} is in the column {self.id_column} of {self.file}.")
        return [by_id.get(sample) for sample in self.ids]

    def sha256(self) -> str:
        """Of every file that has been read."""
        digest = sha256()
        for _, path in sorted(self._paths.items()):
            for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
                digest.update(sha256(file.read_bytes()).digest() if file.is_file() else b"")
        return digest.hexdigest()
