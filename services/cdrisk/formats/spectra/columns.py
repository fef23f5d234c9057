"""This module reads a spectrum from two columns of text, which hold m/z and intensity."""

import re

import numpy as np
import orjson

from cdrisk.contracts.arrays import Floats, packed
from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.spectra.raw import Raw, check_points
from cdrisk.formats.spectra.sniff import is_point, split_header

_BLANKS = str.maketrans(';|"', "   ")
_QUOTED = re.compile(r'"[^"\n]*"')
_COMMA_BETWEEN = re.compile(r'\s*("[^"]*"|[^\s;|,"]+)\s*,\s*("[^"]*"|[^\s;|,"]+)[ \t,]*([\r\n]|$)')
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_BAD_ROW = "a spectrum has two numbers on each line, m/z and intensity, with no thousands separator"
# This does not match the year of a date.
_LEADING_NUMBER = re.compile(r'[\s"]*(\d{1,9}+(?:[.,]\d++)?+)(?![-/.]\d)')
_NEAR_POINTS = 5
_LINES_PER_POINT, _CHARACTERS_PER_POINT = 3, 64
_INTENSITY_FIRST = re.compile(r"\W*int\w*\W+(m/?z|mass)\b", re.IGNORECASE)


def read_columns(text: str) -> Raw:
    # The text is measured before it is split. The margins allow for titles, blank lines and padding.
    check_points(max(text.count("\n"), text.count("\r")) // _LINES_PER_POINT)
    check_points(len(text) // _CHARACTERS_PER_POINT)
    header, body = split_header(text)
    if not body:
        raise Refused(Reason.EMPTY, "the file holds no spectrum")
    mz, intensity = _plain(body) or _any_style(body, len(header.splitlines()))
    check_points(len(mz))
    if any(map(_INTENSITY_FIRST.match, header.splitlines())):
        mz, intensity = intensity, mz
    elif intensity.max() < 1000 and (intensity != intensity.round()).any():
        _check_ungrouped([cells.split()[1] for row in _rows(body) if (cells := _bare(row))])
    _check_header(header, mz)
    order = slice(None, None, -1 if mz[0] > mz[-1] else 1)
    return Raw(mz[order].copy(), intensity[order].copy())


def _check_header(header: str, mz: Floats) -> None:
    """A line that starts with a mass next to the first is a damaged point, not a title."""
    # numpy would warn of an infinite mass, which is refused later.
    first = float(mz[0])
    reach = abs(float(mz[:_NEAR_POINTS][-1]) - first)
    for number, line in enumerate(header.splitlines(), 1):
        if (mass := _LEADING_NUMBER.match(line)) and abs(float(mass[1].replace(",", ".")) - first) <= reach:
            raise Refused(Reason.MALFORMED, _BAD_ROW, where=f"line {number}", found=line)


def _plain(body: str) -> tuple[Floats, Floats] | None:
    """Most files have one separator and nothing else, and as JSON their numbers parse several times faster."""
    data = body.rstrip().encode().replace(b"\r", b"")
    frame = data.translate(None, b"0123456789.eE+-") + b"\n"
    if frame[:1] not in b" \t,;" or frame != (frame[:1] + b"\n") * (len(frame) // 2):
        return None
    try:
        numbers = orjson.loads(b"[%b]" % data.translate(bytes.maketrans(b" \t;\n", b",,,,")))
    except orjson.JSONDecodeError:
        return None
    points = np.frombuffer(packed(numbers))
    return points[::2], points[1::2]


def _any_style(body: str, lines_above: int) -> tuple[Floats, Floats]:
    rows = _rows(body)
    try:
        mz, intensity = np.loadtxt(rows, ndmin=2).T
    except ValueError:
        bad = next((n for n, row in enumerate(rows) if (cells := _bare(row)) and not is_point(cells)), 0)
        raise Refused(Reason.MALFORMED, _BAD_ROW, where=f"line {lines_above + bad + 1}", found=rows[bad]) from None
    return mz, intensity


def _rows(body: str) -> list[str]:
    """Rewrite each row with decimal points, and with spaces between its cells."""
    if _COMMA_BETWEEN.match(body):
        body = _QUOTED.sub(lambda cell: cell[0].replace(",", "."), body).replace(",", " ")
    return body.replace(",", ".").translate(_BLANKS).splitlines()


def _bare(row: str) -> str:
    return row.partition("#")[0].strip()


def _check_ungrouped(counts: list[str]) -> None:
    """Among whole counts below 1000, `1.234` is more likely 1234, and misreading it would remove the peaks."""
    whole = [count for count in counts if count.isdecimal()]
    rest = [count for count in counts if not count.isdecimal()]
    if rest and len(whole) > len(counts) / 10 and all(map(_GROUPED.fullmatch, rest)):
        message = "the intensities seem to have a thousands separator: save them without one"
        raise Refused(Reason.AMBIGUOUS, message, found=rest[0])
