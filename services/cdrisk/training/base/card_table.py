from typing import NamedTuple


class CardTable(NamedTuple):
    """Learners, inputs and validations add tables to a card. `plot` names two numeric columns to draw, as x and y."""

    title: str
    header: list[str]
    rows: list[list[str | float]]
    note: str = ""
    plot: tuple[str, str] | None = None
