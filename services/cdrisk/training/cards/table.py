"""A table that a learner, an input or a validation contributes to a page."""

from typing import NamedTuple


class CardTable(NamedTuple):
    """A table for the model card. `plot` names two numeric columns to draw, x then y."""

    title: str
    header: list[str]
    rows: list[list[str | float]]
    note: str = ""
    plot: tuple[str, str] | None = None
