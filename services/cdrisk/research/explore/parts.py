"""The sections of the report are built from these parts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from cdrisk.training.base.card_table import CardTable
from cdrisk.training.cards.page import Block

SHOWN = 15


class CsvTable(NamedTuple):
    """The whole table is written to NAME.csv."""

    name: str
    table: pd.DataFrame


Parts = Iterator[Block | CsvTable]


class LeftOut(Exception):
    """The cohort does not allow a section. The message says why."""


def shown(name: str, title: str, table: pd.DataFrame, note: str = "", top: pd.DataFrame | None = None) -> Parts:
    """It yields the whole table for a CSV file, and the first rows of it, or of `top`, for the page."""
    yield CsvTable(name, table)
    top = (table if top is None else top).head(SHOWN)
    if len(top):
        more = f"All {len(table):,} rows are in" if len(top) < len(table) else "Also in"
        rows = [list(map(_cell, top.columns, row)) for row in top.itertuples(index=False)]
        yield CardTable(title, list(top.columns), rows, f"{note} {more} {name}.csv.".strip())


def _cell(column: str, value: object) -> str | float:
    if column in ("p", "q") and isinstance(value, float) and value < 1e-4:
        return "<0.0001"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "" if np.isnan(value) else int(value) if value.is_integer() else value
    return str(value)


def common_taxa(abundances: pd.DataFrame, prevalence: float, most: int) -> pd.Index:
    found = (abundances > 0).mean()
    return found[found >= prevalence].nlargest(most).index.sort_values()
