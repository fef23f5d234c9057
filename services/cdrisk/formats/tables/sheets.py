"""A sheet is a text table or one page of a workbook, before anything is known of its header."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import IO

import lz4.frame

from cdrisk.contracts import limits
from cdrisk.formats.budget import Allowance, allowance_for
from cdrisk.formats.source import Source
from cdrisk.formats.tables.blocks import HEAD_ROWS, WIDEST_CHARACTER, Block, FileStart, Records, read_blocks, records_of
from cdrisk.formats.tables.packing import ZIP, convert_in_child, gunzipped, is_parquet, open_zip

_PARQUET_BYTES_PER_SECOND = 16 * limits.MIB
_QUOTED = re.compile(r'"[^"]*"')


@dataclass
class Sheet:
    start: Records
    """These are the first block's records, which are all that a small sheet has."""
    separator: str
    allowance: Allowance
    page: int | None = None
    """This is the sheet's place in its workbook. No message shows its title, which may name a patient."""
    later_blocks: Callable[[], Iterator[Block]] | None = None

    @property
    def head(self) -> list[str]:
        return self.start.texts[:HEAD_ROWS]

    @cached_property
    def whole(self) -> Records:
        whole = Records(self.start.lines.copy(), self.start.texts.copy())
        for block in self.later_blocks() if self.later_blocks else ():
            lines, texts = records_of(block, self.separator, self.allowance)
            whole.lines.extend(lines)
            whole.texts.extend(texts)
        return whole

    def cells(self, record: str) -> list[str]:
        if '"' in record:
            try:
                return list(map(str.strip, next(csv.reader([record], delimiter=self.separator, skipinitialspace=True))))
            except csv.Error:
                pass
        return list(map(str.strip, record.split(self.separator)))

    def part(self, records: Records) -> "Sheet":
        return Sheet(records, self.separator, self.allowance, self.page)


def read_sheets(source: Source) -> list[Sheet]:
    """Raises Refused."""
    allowance = allowance_for(source)
    if isinstance(source, FileStart) and (path := source.path):
        return _text_sheets(lambda: path.open("rb"), source.encoding, allowance)
    data = gunzipped(source).data
    if is_parquet(data):
        # Parquet packs so well that its size says little of the time that it needs.
        seconds = allowance.unpacked / _PARQUET_BYTES_PER_SECOND
        packed = convert_in_child("tables.parquet", data, allowance, "Parquet file", seconds)
        return _text_sheets(lambda: lz4.frame.open(io.BytesIO(packed)), "utf-8", allowance)
    if not data.startswith(ZIP):
        allowance.check("text", len(data) * _character_bytes(data))
        return _text_sheets(partial(io.BytesIO, data), source.encoding, allowance)
    if "xl/workbook.xml" not in open_zip(data, allowance).namelist():
        return []
    from cdrisk.formats.tables.workbooks import read_workbook

    return [Sheet(records, "\t", allowance, page) for page, records in read_workbook(data, allowance)]


def _character_bytes(data: bytes) -> int:
    """Python stores every character of a text in as many bytes as its widest one needs."""
    if data.isascii():
        return 1
    return WIDEST_CHARACTER if any(first in data for first in range(0xF0, 0xF5)) else 2


def _text_sheets(open_bytes: Callable[[], IO[bytes]], encoding: str, allowance: Allowance) -> list[Sheet]:
    blocks = partial(read_blocks, open_bytes, encoding, allowance)
    unread = blocks()
    if (first := next(unread, None)) is None:
        return []
    # All is decoded once now, so that a bad byte refuses the table before any row is used.
    deque(unread, maxlen=0)
    lines = filter(str.strip, first.text.split("\n"))
    separator = _separator(list(islice(lines, HEAD_ROWS)), allowance)
    later_blocks = None if first.is_last else lambda: islice(blocks(), 1, None)
    return [Sheet(records_of(first, separator, allowance), separator, allowance, later_blocks=later_blocks)]


def _separator(lines: list[str], allowance: Allowance) -> str:
    """The separator is in most lines, and equally often. A header has no lineage and no decimal comma."""
    allowance.check("columns", max((line.count('"') // 2 for line in lines), default=0))
    bare = [_QUOTED.sub("", line) for line in lines]

    def steadiness(separator: str) -> int:
        counts = Counter(count for line in bare if (count := line.count(separator)))
        return counts.total() + max(counts.values(), default=0)

    return max("\t;,|", key=steadiness)
