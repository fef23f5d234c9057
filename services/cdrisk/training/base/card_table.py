from typing import NamedTuple


class CardTable(NamedTuple):
    """Learners, inputs and validations add tables to a card. `plot` names two numeric columns to draw, as x and y."""

    title: str
    header: list[str]
    rows: list[list[str | float]]
    note: str = ""
    plot: tuple[str, str] | None = None


def cell_text(cell: str | float) -> str:
    if isinstance(cell, str | int):
        return str(cell)
    return f"{cell:.3f}" if 0.01 <= abs(cell) < 10 else f"{cell:.4g}" if abs(cell) >= 10 else f"{cell:.2g}"
