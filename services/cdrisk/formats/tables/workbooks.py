"""Opens an xlsx so that all the XML that openpyxl parses is counted first, whichever part it is in."""

import io
import re
import zipfile
from typing import IO, Any

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles import cell_style

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.budget import Allowance

# openpyxl makes a large object of any element that is not part of a plain cell, such as a style.
_COSTLY = re.compile(rb"<(?!/|(?:\w{1,9}:)?(?:c|v|f|t|is|si|row)[\s/>])")
_COSTLY_WEIGHT, _ATTRIBUTES_PER_ELEMENT = 12, 8
_DOCTYPE = b"<!DOCTYPE"

# openpyxl prints a missing style's number before it raises, which would break JSON on stdout.
# Redirecting stdout instead would swallow what other threads write.
cell_style.print = lambda *_: None


def open_workbook(data: bytes, allowance: Allowance) -> Any:
    reader = ExcelReader(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    reader.archive = _CountedZip(data, allowance)
    reader.read()
    return reader.wb


class _CountedZip(zipfile.ZipFile):
    """Counts each reading of a part, as many sheets may name the same one."""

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
