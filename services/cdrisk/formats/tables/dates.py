"""Reads dates and times as tables spell them. A cell that could be two dates is refused."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date, datetime
from functools import cached_property

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.tables.values import is_missing

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?")
_COMPACT = re.compile(r"(\d{8})T?(\d{4}(?:\d\d)?(?:Z|[+-]\d{4})?)?")
_SPELT = re.compile(
    r"(\d{1,4}|[a-z]{3,9})[-/., ]{1,2}(\d\d?|[a-z]{3,9})[-/., ]{1,2}(\d{4}|\d\d?)"
    r"(?:[t, ]{1,2}(\d\d?):(\d\d(?::\d\d(?:\.\d+)?)?) ?([ap]m)? ?(?:utc|gmt)?(z|[+-]\d\d(?::?\d\d)?)?)?"
)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
_SERIAL = re.compile(r"\d{5}(?:[.,]\d+)?")
_ASK_ORDER = "say which with --date-order dmy or mdy (the setting date_order), or write 2026-02-01"


class Dates:
    """01/02/2026 is read in the site's order, or else in the one order that the table's other `cells` show."""

    def __init__(self, order: str | None, cells: Iterable[str]) -> None:
        self._order, self._cells = order, cells

    def time(self, cell: str) -> datetime | None:
        """A missing value gives None. Raises Refused."""
        try:
            if _ISO.fullmatch(cell):
                return datetime.fromisoformat(cell)
            return None if is_missing(cell) else datetime.fromisoformat(self._as_iso(cell))
        except ValueError:
            message = "a date or time cannot be read: write it as 2026-03-01 08:30"
            if _SERIAL.fullmatch(cell):
                message = "a date is a spreadsheet's serial number: format its column as dates, and save again"
            elif self._order and (parts := _parts(cell)) and len(parts[1]) <= 2:
                message = f"a date does not exist in the order {self._order}: correct it, or the date order"
            raise Refused(Reason.BAD_TIME, message, found=cell) from None

    def birthday(self, cell: str) -> date | None:
        if (parts := _parts(cell)) and len(parts[3]) < 4 and not (len(parts[1]) == 4 and parts[1].isdigit()):
            raise Refused(Reason.AMBIGUOUS, "a birth date needs all four digits of its year", found=cell)
        return time.date() if (time := self.time(cell)) else None

    def _as_iso(self, cell: str) -> str:
        if compact := _COMPACT.fullmatch(cell):
            return f"{compact[1]}T{compact[2] or '0000'}"
        if not (parts := _parts(cell)):
            raise ValueError
        year, month, day = self._day(cell, *parts.group(1, 2, 3))
        hour = int(parts[4] or 0)
        if parts[6]:
            if hour > 12:
                raise ValueError
            hour = hour % 12 + 12 * (parts[6] == "pm")
        zone = (parts[7] or ("z" if parts[0].endswith(("utc", "gmt")) else "")).upper()
        return f"{year:04}-{month:02}-{day:02}T{hour:02}:{parts[5] or '00'}{zone}"

    def _day(self, cell: str, first: str, second: str, third: str) -> tuple[int, int, int]:
        if len(first) == 4 and first.isdigit():
            return int(first), _MONTHS.get(second) or int(second), int(third)
        year = int(third) if len(third) == 4 else 2000 + int(third)
        if first in _MONTHS:
            return year, _MONTHS[first], int(second)
        if second in _MONTHS:
            return year, _MONTHS[second], int(first)
        # A date such as 26/03/01 may start with its year, so it shows no order.
        order = self._order or (len(third) == 4 and (_order_of(cell) or self._shown))
        if not order and not (len(third) == 4 and int(first) == int(second)):
            raise Refused(Reason.AMBIGUOUS, f"a date may start with its day or month: {_ASK_ORDER}", found=cell)
        return (year, int(first), int(second)) if order == "mdy" else (year, int(second), int(first))

    @cached_property
    def _shown(self) -> str | None:
        orders = set(map(_order_of, self._cells)) - {None}
        return orders.pop() if len(orders) == 1 else None


def _parts(cell: str) -> re.Match[str] | None:
    return _SPELT.fullmatch(unicodedata.normalize("NFKC", cell).lower())


def _order_of(cell: str) -> str | None:
    parts = _parts(cell)
    if not parts or len(parts[3]) != 4 or len(parts[1]) > 2 or not (parts[1] + parts[2]).isdigit():
        return None
    return "dmy" if int(parts[1]) > 12 else "mdy" if int(parts[2]) > 12 else None
