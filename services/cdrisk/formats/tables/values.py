"""Reads a result as it stands in a cell, such as `12,5`, `< 0.5`, `18.2 H`, `1.6 mg/dL` or `OOR >`."""

import re
import unicodedata

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.tables.numbers import Numbers

_MISSING = {"", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null", "not done", "not tested"}
# Bio-Plex puts a star before a value that it extrapolated, and Belysa an arrow after a bound.
_VALUE = re.compile(
    r"\*?(?P<bound>[<>]=?|[≤≥=]|) ?(?P<number>[+-]?[\d.,'’]+(?: \d{3}[\d.,]*+(?![*^]))*(?:[eE][+-]?\d+)?)"
    r"(?: ?(?P<unit>[x×a-zμ]\S*/\w+|/\w+|[°o][CF]|mm ?Hg)| (?P<power>10\S+/\w+))?(?: \(?(?:HH?|LL?)\)?| ?[*↑↓])?",
    re.IGNORECASE,
)
_BELOW = re.compile(r"OOR ?<|< ?(?:OOR|L?LO[QD])|BLO?Q|BDL|ND", re.IGNORECASE)
_ABOVE = re.compile(r"OOR ?>|> ?(?:OOR|U?LOQ)|ALQ", re.IGNORECASE)
_LONGEST = 64


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def number_in(cell: str) -> str:
    match = _match(cell)
    return match["number"] if match else ""


def read_value(cell: str, style: Numbers, lowest: str = "", highest: str = "") -> tuple[str, str | None]:
    """Gives the text for `Catalogue.read`, and the unit if the cell has one. Raises Refused.

    `lowest` and `highest` are the assay's limits, which turn a mark such as `OOR <` into a bound.
    """
    if match := _match(cell):
        number = style.plain(match["number"])
        return (f"{match['bound']}{float(number)}", match["unit"] or match["power"]) if number else (cell, None)
    for mark, bound, limit in ((_BELOW, "<", lowest), (_ABOVE, ">", highest)):
        if mark.fullmatch(cell):
            if number := style.plain(limit):
                return bound + number, None
            message = "a value is out of the assay's range: write its limit, as in <3.2 or >10000"
            raise Refused(Reason.BAD_VALUE, message, found=cell)
    return cell, None


def _match(cell: str) -> re.Match[str] | None:
    return _VALUE.fullmatch(unicodedata.normalize("NFKC", cell)) if len(cell) <= _LONGEST else None
