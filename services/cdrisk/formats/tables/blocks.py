"""A table's text is read a block at a time, so that a large one is never in memory whole."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import IO, NamedTuple

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.budget import Allowance, checkpoint
from cdrisk.formats.source import Source, not_text

BLOCK_CHARACTERS = 4_000_000
HEAD_ROWS = 60
WIDEST_CHARACTER = 4
_LINES_PER_RECORD = 100
# Normalising a run of accents takes the square of its length. The ranges that are left out draw lines and boxes.
_PILED_MARKS = re.compile(r"[^\x00-\u02ff\u2000-\u20cf\u2100-\u2bff\w\s]{64}")
_FILLED = re.compile(r'[^\s",;|]')
_OPEN_CELL = re.compile(r'[\n,;\t|] *+"(?:[^"]++|"")*+\Z')
_LINE = re.compile(r"\S.*")


class FileStart(Source):
    """This stands for a large local table. Its `data` is only the start, and the rest is read from its `path`."""


class Block(NamedTuple):
    """A block holds whole lines, and ends outside any quoted cell."""

    text: str
    first_line: int
    is_last: bool


class Records(NamedTuple):
    """A record is the text of one row. Records stay unsplit, because most cells are never needed as text."""

    lines: list[int]
    texts: list[str]


def read_blocks(open_bytes: Callable[[], IO[bytes]], encoding: str, allowance: Allowance) -> Iterator[Block]:
    """Raises Refused."""
    with io.TextIOWrapper(open_bytes(), encoding) as file:
        try:
            text, line = _read_text(file).removeprefix("\ufeff"), 1
            while text:
                following = _read_text(file)
                # The header must be in the first block, and a row of totals in the last.
                if following and (not _FILLED.search(following) or (line == 1 and _lacks_head(text))):
                    text += following
                    continue
                allowance.check("rows", (next_line := line + text.count("\n")) - 1)
                # Fixed-width systems pad with NUL.
                yield Block(text.replace("\0", ""), line, is_last=not following)
                text, line = following, next_line
        except UnicodeDecodeError as error:
            # The error counts from the start of the piece that was being decoded.
            raise not_text(file.buffer.tell() - len(error.object) + error.start, encoding) from None


def _read_text(file: IO[str]) -> str:
    text = file.read(BLOCK_CHARACTERS) + file.readline()
    for _ in range(_LINES_PER_RECORD):
        if not _OPEN_CELL.search(text, len(text) - csv.field_size_limit()) or not (line := file.readline()):
            break
        text += line
    return text


def _lacks_head(text: str) -> bool:
    return not any(islice(_LINE.finditer(text), 2 * HEAD_ROWS, None))


def records_of(block: Block, separator: str, allowance: Allowance) -> Records:
    lines = block.text.split("\n")
    if '"' in block.text:
        unclosed = (place for place, line in enumerate(lines) if line.count('"') % 2)
        for place, text in join_quoted(lines.__getitem__, len(lines), unclosed, separator).items():
            lines[place] = text
    return clean(enumerate(lines, block.first_line), separator, allowance)


def join_quoted(line_at: Callable[[int], str], count: int, unclosed: Iterable[int], separator: str) -> dict[int, str]:
    """A quoted cell may hold line breaks. This gives its whole record for its first line, and empties the others."""
    changed: dict[int, str] = {}
    for start in unclosed:
        if start in changed:
            continue
        checkpoint()
        following = map(line_at, range(start, min(start + _LINES_PER_RECORD, count)))
        reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            next(reader)
        except csv.Error:
            continue
        places = range(start, start + reader.line_num)
        changed |= dict.fromkeys(places, "") | {start: "\n".join(map(line_at, places))}
    return changed


def clean(numbered: Iterable[tuple[int, str]], separator: str, allowance: Allowance) -> Records:
    """Leaves out empty lines and Markdown's fences. Raises Refused."""
    records, blank = Records([], []), f' \t\xa0"{separator}'
    for line, text in numbered:
        if len(text) > allowance.columns:
            allowance.check("columns", text.count(separator))
        if text.lstrip(blank) and not text.startswith("```"):
            records.lines.append(line)
            records.texts.append(text if text.isascii() else composed(text))
    return records


def composed(text: str) -> str:
    """Gives each accented letter one spelling. Raises Refused."""
    if text.isascii():
        return text
    if _PILED_MARKS.search(text):
        raise Refused(Reason.MALFORMED, "the table has a long run of accents without letters: export it again")
    return unicodedata.normalize("NFC", text)
