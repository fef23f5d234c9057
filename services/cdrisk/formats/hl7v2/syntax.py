"""This module splits HL7 v2 into messages, segments and fields. A segment is split only when it is read."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache

from cdrisk.contracts import limits
from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.coded import Coding
from cdrisk.formats.json_text import BOM

NULL = '""'
# A coded field is read only this far, which also bounds the memory of the caches.
CODE_CHARACTERS = 1_000
WRONG_ENCODING = "is not in the message's encoding: name that in MSH-18, or in the setting encoding (default UTF-8)"

Segment = tuple[str, ...]
"""`segment[3]` is field 3, still escaped, or empty where the segment stops short of it."""
# No field after PV1-45 is read of any segment.
ABSENT: Segment = ("",) * 46

# MLLP's frame bytes end a line, as do LF and what pads the end of a file.
_LINE_ENDS = bytes.maketrans(b"\n\x0b\x1c\x1a\0", b"\r" * 5)
# With the usual delimiters, a header is known even in mid-line, where joined files leave it.
_HEADER = re.compile(rb"MSH(?:\|\^~\\&|(?<![^\r]MSH)[^\w\s]{4})")
_ENVELOPE = re.compile(rb"%b|(?<![^\r])[ \t]*(BHS|BTS|FTS)[^\w\s] ?(\d{0,9})" % _HEADER.pattern)
_TRAILER = re.compile(rb"TS(?<=[BF]TS)")
_DELIMITERS = re.compile(rb"MSH([^\w\s\x80-\xff]{5})[^\w\s]?")
_TIME = re.compile(r"(\d{8})(\d{6}\.\d{1,6}|(?:\d\d){0,3})(Z|[+-]\d\d:?[0-5]\d)?", re.A)
_MINUTE_DIGITS, _TOO_LONG_FOR_A_TIME = len("YYYYMMDDHHMM"), 32
_RUN_ON = re.compile(rb"(?:OBX|OBR|MRG)[^\w\s]")
_CHARACTER_SETS = {
    **dict.fromkeys(("ASCII", "ISO IR6", "UNICODE", "UNICODE UTF-8", "UTF-8", "UTF8"), "utf-8"),
    **{f"{name}{n}": f"iso8859-{n}" for name in ("8859/", "ISO-8859-") for n in (*range(1, 10), 15)},
    **{"WINDOWS-1252": "cp1252", "GB 18030-2000": "gb18030", "KS X 1001": "euc-kr", "BIG-5": "big5"},
}


def is_short_batch(data: bytes) -> bool:
    """A batch is short if its trailer counts more messages, or more batches, than came before it."""
    if not _TRAILER.search(data):
        return False
    messages = batches = 0
    for segment in _ENVELOPE.finditer(_with_plain_line_ends(data)):
        name, count = segment[1], int(segment[2] or 0)
        if count > {b"BTS": messages, b"FTS": max(batches, 1)}.get(name, count):
            return True
        messages = 0 if name in (b"BHS", b"BTS") else messages + (name is None)
        batches = 0 if name == b"FTS" else batches + (name == b"BHS")
    return False


def split_messages(data: bytes) -> Iterator[bytes]:
    """Batch headers and trailers are left as segments that nothing reads."""
    data, start = _with_plain_line_ends(data), None
    for header in _HEADER.finditer(data):
        if start is not None:
            yield data[start : header.start()]
        start = header.start()
    if start is not None:
        yield data[start:]


def _with_plain_line_ends(data: bytes) -> bytes:
    """End every line with a carriage return, and remove the byte order marks of joined files."""
    data = data.translate(_LINE_ENDS)
    return data if data.isascii() else data.replace(BOM, b"")


class Syntax:
    """A syntax reads fields by the delimiters and the character set that a message declares."""

    def __init__(self, delimiters: str, codec: str) -> None:
        self.field, self.component, self.repetition, self._escape, self.subcomponent = list(delimiters)
        self.codec = codec
        self._escaped = dict(zip("FSRET", delimiters, strict=True)) | {".br": " ", "H": "", "N": ""}
        bar, escape = re.escape(self.field), re.escape(self._escape)
        self._sequence = re.compile(rf"{escape}([FSRETHN]|\.br|X(?:[0-9A-Fa-f]{{2}})+){escape}")
        self._needs_cleaning = re.compile(rf'[\s"{escape}]').search
        # A line that starts no segment is a line break inside a text.
        self.segment_start = re.compile(rf"\r[ \t]*(?=[A-Z][A-Z0-9]{{2}}{bar}|[BF]TS)")

    def segment(self, line: str) -> Segment:
        return tuple(line.split(self.field, len(ABSENT))) + ABSENT

    def text(self, raw: str) -> str:
        """Undo the escapes. The explicit null gives an empty text."""
        raw = raw.strip()
        if raw == NULL:
            return ""
        return self._sequence.sub(self._unescaped, raw) if self._escape in raw else raw

    def components(self, raw: str, count: int = 0) -> list[str]:
        """List the components of the first repetition, and pad them to `count`."""
        parts = raw.partition(self.repetition)[0].split(self.component)
        if self._needs_cleaning(raw):
            parts = [self.text(part) for part in parts]
        return parts + [""] * (count - len(parts))

    def first(self, raw: str) -> str:
        """Return the field's first subcomponent."""
        if not raw or raw.isalnum():
            return raw
        part = raw.partition(self.component)[0]
        return part if part.isalnum() else self.text(part.partition(self.repetition)[0].partition(self.subcomponent)[0])

    def codings(self, raw: str) -> list[Coding]:
        """List a coded field's code, its alternate code and its original text."""
        parts = self.components(raw, 9)
        return [Coding(*parts[:3]), Coding(*parts[3:6]), Coding("", parts[8])]

    def coded_texts(self, raw: str) -> list[str]:
        """List every code and text that a coded value holds."""
        codings = (coding for repetition in raw.split(self.repetition) for coding in self.codings(repetition))
        return [part for coding in codings for part in coding[:2] if part]

    def units(self, raw: str) -> list[str]:
        """List the spellings of a unit, with the main one first."""
        code, text, _, other_code, other_text = self.components(raw, 5)[:5]
        if code.endswith("10") and text[:1].isdigit():  # This is 10^9/L, sent with its caret unescaped.
            return [f"{code}^{text}"]
        return [code or text, text, other_code, other_text]

    def _unescaped(self, sequence: re.Match[str]) -> str:
        name = sequence[1]
        if name[0] == "X":
            return bytes.fromhex(name[1:]).decode(self.codec, "replace")
        return self._escaped[name]


class Message:
    def __init__(self, data: bytes, encoding: str) -> None:
        if len(data) > limits.RECORD_BYTES:
            raise Refused(Reason.TOO_LARGE, f"a message is over {limits.RECORD_BYTES:,} bytes")
        self.data = data
        declared = _DELIMITERS.match(data)
        if not declared or len(set(declared[1])) < 5:
            raise Refused(Reason.MALFORMED, "MSH-1 and MSH-2 are not five different delimiters, as in |^~\\&")
        header = data.partition(b"\r")[0].decode("latin-1").split(chr(data[3]))
        if len(header) > 12 and b"\r" not in data.rstrip() and _RUN_ON.search(data):
            message = "the segments have no line ends between them: send the message as it is, as with --data-binary"
            raise Refused(Reason.MALFORMED, message)
        character_set = header[17].partition(chr(data[5]))[0].strip().upper() if len(header) > 17 else ""
        if character_set and character_set not in _CHARACTER_SETS:
            message = "MSH-18 names a character set that cannot be read: send UNICODE UTF-8"
            raise Refused(Reason.NOT_UTF8, message, found=character_set)
        self.syntax = _syntax(declared[1].decode(), _CHARACTER_SETS.get(character_set, encoding))
        # A stray byte in a name must not cost a result. Ids and values that hold one are refused later.
        self.lines: list[str] = self.syntax.segment_start.split(data.decode(self.syntax.codec, "replace"))
        self.header = ("MSH", *self.syntax.segment(self.lines[0]))
        self.kind, self.trigger = self.syntax.components(self.header[9].upper(), 2)[:2]
        sent = self.syntax.first(self.header[7])
        self.sent_at = read_time(sent) if sent[:_MINUTE_DIGITS].isdigit() and len(sent) >= _MINUTE_DIGITS else None
        """This is MSH-7, if it is given to the minute or better."""

    def time(self, text: str) -> datetime | None:
        """The offset of MSH-7 holds for every time of the message that has none."""
        time = read_time(text)
        if time and not time.tzinfo and (sent_at := read_time(self.syntax.first(self.header[7]))):
            return time.replace(tzinfo=sent_at.tzinfo)
        return time


_syntax = lru_cache(maxsize=16)(Syntax)


def read_time(text: str) -> datetime | None:
    """Read a time that is given to the day or better. It is naive if it has no offset."""
    return _read_time(text[:_TOO_LONG_FOR_A_TIME])


# A message repeats its times, and the next message often has the same ones.
@lru_cache(maxsize=256)
def _read_time(text: str) -> datetime | None:
    if not (match := _TIME.fullmatch(text)):
        return None
    day, clock, offset = match.groups("")
    try:
        return datetime.fromisoformat(f"{day}T{clock or '00'}{offset}")
    except ValueError:
        return None
