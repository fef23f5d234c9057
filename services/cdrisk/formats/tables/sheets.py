"""A file's rows, before anything is known of its header."""

import csv
import re
import unicodedata
import warnings
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, time
from itertools import islice
from typing import Any

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.budget import Allowance, checkpoint
from cdrisk.formats.source import Source
from cdrisk.formats.tables.packing import ZIP, open_zip, opening

HEAD_ROWS = 60
_LINES_PER_RECORD = 100
_QUOTED = re.compile(r'"[^"]*"')
# Normalising a run of accents takes the square of its length. Lines and boxes are drawn with the ranges left out.
_PILED_MARKS = re.compile(r"[^\x00-\u02ff\u2000-\u20cf\u2100-\u2bff\w\s]{64}")
_WIDEST_CHARACTER = 4
_LONGEST_FORMAT = 64


@dataclass(frozen=True)
class Sheet:
    """The rows that are not empty. They stay joined, as most of a large table is never split into text."""

    records: list[str]
    lines: list[int]
    separator: str
    page: int | None = None
    """Its place in a workbook. Its title may name a patient, so no message shows that."""

    def cells(self, record: str) -> list[str]:
        return [cell.strip() for cell in self.split(record)]

    def split(self, record: str) -> list[str]:
        if '"' in record:
            try:
                return next(csv.reader([record], delimiter=self.separator, skipinitialspace=True))
            except csv.Error:
                pass
        return record.split(self.separator)

    def part(self, start: int, stop: int | None = None) -> "Sheet":
        return Sheet(self.records[start:stop], self.lines[start:stop], self.separator, self.page)


def read_sheets(source: Source, allowance: Allowance) -> list[Sheet]:
    if not source.data.startswith(ZIP):
        allowance.check("text", len(source.data) * _width(source.data))
        return [_text_sheet(source.text, allowance)]
    return _workbook(source.data, allowance) if "xl/workbook.xml" in open_zip(source.data, allowance).namelist() else []


def _width(data: bytes) -> int:
    """One wide character makes every character of a text take that many bytes of memory."""
    if data.isascii():
        return 1
    return _WIDEST_CHARACTER if any(first in data for first in range(0xF0, 0xF5)) else 2


def _text_sheet(text: str, allowance: Allowance) -> Sheet:
    # Fixed-width systems pad with NUL.
    text = text.replace("\0", "")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    allowance.check("rows", text.count("\n"))
    lines = text.split("\n") if text.isascii() else [_composed(line) for line in text.split("\n")]
    separator = _separator(list(islice(filter(str.strip, lines), HEAD_ROWS)), allowance)
    allowance.check("columns", max(line.count(separator) for line in lines))
    if '"' in text:
        _join_quoted(lines, separator)
    blank = f' \t\xa0"{separator}'
    numbers = [n for n, line in enumerate(lines, 1) if line.lstrip(blank) and not line.startswith("```")]
    return Sheet([lines[n - 1] for n in numbers], numbers, separator)


def _composed(text: str) -> str:
    if text.isascii():
        return text
    if _PILED_MARKS.search(text):
        raise Refused(Reason.MALFORMED, "the table has a long run of accents without letters: export it again")
    return unicodedata.normalize("NFC", text)


def _separator(lines: list[str], allowance: Allowance) -> str:
    """That which most lines have, and have equally often. Lineages and decimal commas skip the header."""
    allowance.check("columns", max((line.count('"') // 2 for line in lines), default=0))
    bare = [_QUOTED.sub("", line) for line in lines]

    def steadiness(separator: str) -> int:
        counts = Counter(count for line in bare if (count := line.count(separator)))
        return counts.total() + max(counts.values(), default=0)

    return max("\t;,|", key=steadiness)


def _join_quoted(lines: list[str], separator: str) -> None:
    """A quoted cell may hold line breaks. Its record moves to its first line, and leaves the others empty."""
    for start, line in enumerate(lines):
        if line.count('"') % 2:
            checkpoint()
            following = (lines[n] for n in range(start, min(start + _LINES_PER_RECORD, len(lines))))
            reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                next(reader)
            except csv.Error:
                continue
            stop = start + reader.line_num
            lines[start:stop] = ["\n".join(lines[start:stop]), *[""] * (reader.line_num - 1)]


def _workbook(data: bytes, allowance: Allowance) -> list[Sheet]:
    from cdrisk.formats.tables.workbooks import open_workbook

    sheets, lines, cells, size = [], 0, 0, 0
    with opening("workbook"), warnings.catch_warnings(action="ignore"):
        for page, sheet in enumerate(open_workbook(data, allowance).worksheets, 1):
            if sheet.sheet_state != "visible":
                continue
            # Many exporters declare a wrong size, which would cut the table short.
            sheet.reset_dimensions()
            rows = {}
            for line, row in enumerate(sheet.iter_rows(), 1):
                allowance.check("rows", lines := lines + bool(row))
                allowance.check("cells", cells := cells + len(row) + 1)
                # Any number of cells may point to one long string.
                allowance.check("text", size := size + _text_bytes(row))
                if any(texts := [_cell_text(cell) for cell in row]):
                    rows[line] = "\t".join(texts).rstrip("\t")
            sheets.append(Sheet(list(rows.values()), list(rows), "\t", page))
    return sheets


def _text_bytes(row: Any) -> int:
    texts = [value for cell in row if isinstance(value := cell.value, str)]
    return sum(map(len, texts)) * (1 if all(map(str.isascii, texts)) else _WIDEST_CHARACTER)


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime):
        return (value.date() if value.time() == time() else value).isoformat()
    if isinstance(value, float) and not value.is_integer():
        # As text, 1.125 could be taken for 1125. A fourth decimal keeps it the number that it is.
        return repr(value) + ("0" if repr(value)[-4:-3] == "." else "")
    if type(value) in (int, float):
        # An id such as 0042 is often the number 42 under the format 0000.
        style = cell.number_format[:_LONGEST_FORMAT]
        return str(int(value)).zfill(0 if style.strip("0") else len(style))
    text = _composed(str(value)).replace("\t", " ").strip()
    return '"' + text.replace('"', '""') + '"' if '"' in text else text
