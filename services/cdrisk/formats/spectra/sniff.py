"""This module tells a spectrum from other files by its start. It sees every input that is not JSON or HL7 v2."""

import re
import zlib
from itertools import islice
from typing import Literal

from cdrisk.formats.tables.packing import GZIP

HEAD_BYTES = 16_384

Kind = Literal["xml", "text"]

_NUMBER = r'"?([-+]?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?)"?'
_POINT = re.compile(rf"\s*{_NUMBER}(?:\s*[;,|]\s*|\s+){_NUMBER}[\s;,|]*")
_NAMES_MASS = re.compile(r"^[^\w\n]*(int\w*\W+)?(m/?z|mass)\b", re.IGNORECASE | re.MULTILINE)
_XML_ROOT = re.compile(r"<(!DOCTYPE\s+)?(indexedmzML|mzML|mzXML)[\s>]")
_LINE = re.compile(r"[^\r\n]+")
_LINES_SEEN = 20


def kind_of(head: bytes) -> Kind | None:
    """A gzipped file is judged by its content."""
    if head.startswith(GZIP):
        try:
            head = zlib.decompressobj(wbits=31).decompress(head, HEAD_BYTES)
        except zlib.error:
            return None
    text = head[:HEAD_BYTES].decode("utf-8-sig", errors="replace")
    if text.lstrip().startswith("<") and _XML_ROOT.search(text):
        return "xml"
    header, body = split_header(text)
    rows = list(islice((line[0] for line in _LINE.finditer(body) if line[0].strip(' \t,;|"')), _LINES_SEEN))
    masses = [point[1] for row in rows if (point := _POINT.fullmatch(row))]
    if len(masses) <= len(rows) / 2:
        return None
    # Two columns of whole numbers may as well be OTU numbers and their counts.
    has_fractions = len(masses) > 2 and not all(mass.isdecimal() for mass in masses)
    return "text" if has_fractions or _NAMES_MASS.search(header) else None


def is_point(line: str) -> bool:
    return len(line) < 200 and _POINT.fullmatch(line) is not None


def split_header(text: str) -> tuple[str, str]:
    start = next((line.start() for line in _LINE.finditer(text) if is_point(line[0])), len(text))
    return text[:start], text[start:]
