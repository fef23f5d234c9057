"""Reads an xlsx workbook. All its XML is counted before openpyxl parses it, whichever part it is in."""

import io
import re
import warnings
import zipfile
from datetime import datetime, time
from typing import IO, Any

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles import cell_style

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.budget import Allowance
from cdrisk.formats.tables.blocks import WIDEST_CHARACTER, Records, composed
from cdrisk.formats.tables.packing import opening

# openpyxl makes a large object of any element that is not part of a plain cell, such as a style.
_COSTLY = re.compile(rb"<(?!/|(?:\w{1,9}:)?(?:c|v|f|t|is|si|row)[\s/>])")
_COSTLY_WEIGHT, _ATTRIBUTES_PER_ELEMENT = 12, 8
_DOCTYPE = b"<!DOCTYPE"
_LONGEST_FORMAT = 64

# openpyxl prints a missing style's number before it raises, which would break JSON on stdout.
# Redirecting stdout instead would swallow what other threads write.
cell_style.print = lambda *_: None


def read_workbook(data: bytes, allowance: Allowance) -> list[tuple[int, Records]]:
    """Gives each visible sheet's page number, and its rows joined with tabs. Raises Refused."""
    sheets, lines, cells, size = [], 0, 0, 0
    with opening("workbook"), warnings.catch_warnings(action="ignore"):
        for page, sheet in enumerate(_open(data, allowance).worksheets, 1):
            if sheet.sheet_state != "visible":
                continue
            # Many exporters declare a wrong size, which would cut the table short.
            sheet.reset_dimensions()
            rows = {}
            for line, row in enumerate(sheet.iter_rows(), 1):
                allowance.check("rows", lines := lines + bool(row))
                allowance.check("columns", len(row) - 1)
                allowance.check("cells", cells := cells + len(row) + 1)
                # Any number of cells may point to one long string.
                allowance.check("text", size := size + _text_bytes(row))
                if any(texts := [_cell_text(cell) for cell in row]):
                    rows[line] = "\t".join(texts).rstrip("\t")
            sheets.append((page, Records(list(rows), list(rows.values()))))
    return sheets


def _text_bytes(row: Any) -> int:
    texts = [value for cell in row if isinstance(value := cell.value, str)]
    return sum(map(len, texts)) * (1 if all(map(str.isascii, texts)) else WIDEST_CHARACTER)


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
    text = composed(str(value)).replace("\t", " ").strip()
    return '"' + text.replace('"', '""') + '"' if '"' in text else text


def _open(data: bytes, allowance: Allowance) -> Any:
    reader = ExcelReader(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    reader.archive = _CountedZip(data, allowance)
    reader.read()
    return reader.wb


class _CountedZip(zipfile.ZipFile):
    """It counts each reading of a part, because many sheets may name the same one."""

    def __init__(self, data: bytes, allowance: Allowance) -> None:
        super().__init__(io.BytesIO(data))
        self._allowance, self._bytes, self._elements = allowance, 0, 0

    def open(self, name: Any, *arguments: Any, **options: Any) -> Any:
        return _CountedPart(super().open(name, *arguments, **options), self)

    def count(self, xml: bytes) -> None:
        self._bytes += len(xml)
        self._allowance.check("archived", self._bytes)
        self._elements += xml.count(b"<") - xml.count(b"</") + xml.count(b"=") // _ATTRIBUTES_PER_ELEMENT
        self._allowance.check("markup", self._elements)
        self._elements += (_COSTLY_WEIGHT - 1) * len(_COSTLY.findall(xml))
        self._allowance.check("markup", self._elements)


class _CountedPart(io.RawIOBase):
    def __init__(self, part: IO[bytes], archive: _CountedZip) -> None:
        self._part, self._archive, self._tail = part, archive, b""

    def read(self, size: int = -1) -> bytes:
        # zipfile would unpack all of a part that understates its size, unless it is asked for a piece at a time.
        if size < 0:
            return self.readall()
        xml = self._part.read(size)
        self._archive.count(xml)
        # Entities expand after they are counted. Without its NULs, UTF-16 shows them too.
        seen = self._tail + xml.replace(b"\0", b"")
        if _DOCTYPE in seen:
            raise Refused(Reason.MALFORMED, "a workbook's XML may not have a DOCTYPE or entities: export it again")
        self._tail = seen[-len(_DOCTYPE) :]
        return xml
