"""Reads numbers with a decimal point or comma, and with or without separators of thousands."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property

from cdrisk.contracts.errors import Reason, Refused

_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_STYLES = {
    ".": re.compile(r"[+-]?(?=\.?\d)(?:[1-9]\d{0,2}(?:[, '’]\d{3})+|\d*)(?:\.\d*)?(?:[eE][+-]?\d+)?", re.A),
    ",": re.compile(r"[+-]?(?=,?\d)(?:[1-9]\d{0,2}(?:[. '’]\d{3})+|\d*)(?:,\d*)?(?:[eE][+-]?\d+)?", re.A),
}
_PLAIN = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
_LONGEST = 64


def _marks(cell: str) -> list[str]:
    """Gives the decimal marks under which a cell is a number."""
    return [mark for mark, style in _STYLES.items() if len(cell) <= _LONGEST and style.fullmatch(cell)]


def is_number(cell: str) -> bool:
    return bool(_marks(unicodedata.normalize("NFKC", cell)))


class Numbers:
    """1.234 and 1,234 mean what the table's other numbers show, and are refused where those show nothing.

    `cells` is read only if such a number turns up. `usual` is the mark to assume if they show none.
    """

    def __init__(self, cells: Iterable[str], usual: str | None = None) -> None:
        self._cells, self._usual = cells, usual

    def plain(self, cell: str) -> str | None:
        """Gives the number as Python writes it, or None if the cell is no number. Raises Refused."""
        cell = unicodedata.normalize("NFKC", cell)
        marks = _marks(cell)
        if len(marks) == 2 and (either := _EITHER.fullmatch(cell)):
            marks = self._shown or [mark for mark in marks if mark == either[1] == self._usual]
            if len(marks) != 1:
                message = (
                    "a number such as 1.234 or 1,234 could have decimals or thousands: write it as 1234 or as 1.2340"
                )
                raise Refused(Reason.AMBIGUOUS, message, found=cell)
        return cell.translate(_PLAIN[marks[0]]) if marks else None

    @cached_property
    def _shown(self) -> list[str]:
        found = (_marks(cell) for cell in self._cells if "." in cell or "," in cell)
        return list({marks[0] for marks in found if len(marks) == 1})
