"""This makes small random changes to an input. Containers are opened and packed again, so that their checksums hold."""

import gzip
import io
import json
import re
import struct
import zlib
from base64 import b64decode, b64encode
from contextlib import suppress
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

LARGEST = 200_000
# This stands for patient data, which no refusal may quote.
CANARY = "Canary"
ODD = [
    *("", " ", CANARY, "x" * 300, "0", "-0", "-1", "1.", ".", "1,2", "1.200", "1e308", "1e999", "1e-320", "nan", "inf"),
    *("9" * 20, "9" * 400, "9" * 5000, "1e" + "9" * 20, "4294967296", "1_0", "0x1", "true", "null", "²", "٣", "½"),
    *("0001-01-01", "9999-12-31", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2026-02-30", "24:00"),
    *("00010101", "99991231235959-2359", "00010101+2359", "20260329023000", "2026-10-25 02:30", "31/12/9999", "+9999"),
    *("\0", "\x1c", "\x85", "\u2028", "\ufeff", "İ", "ß", "\U0001f9ea", "\\ud800", "&#0;", "\\X00FF\\", "\\XD800\\"),
    *('"', '""', "\n", "\r", "\t", ",", ";", "|", "^", "~", "&", "\\", "<", ">=", "#", "/", "..", "[", "]", "{", "("),
    *("utf-16", "utf-7", "idna", "hex", "shift_jis"),
]
_ODD_JSON = [None, True, 0, -1, 0.5, 1e308, 2**63, 2**64, [], {}, [[]], [None], [{}], "\ud800"]
_ODD_BYTES = [b"\xff", b"\0\0\0\0", b"\xff\xff\xff\x7f", b"\xed\xa0\x80"] + [
    struct.pack(form, number)
    for form, largest in (("<d", 1.7e308), (">d", 1.7e308), (">f", 3e38))
    for number in (float("nan"), float("inf"), -1, 1e-320, largest)
]
_TOKENS = [re.compile(token) for token in (rb"\w+", rb"\d+", rb'[^|,;\t\r\n"<>=]+', rb"(?<=[|^,;\t])[^|^,;\t\r\n]*")]
_PARTS = [
    re.compile(part) for part in (rb"<[^<>]*+>|[^\r\n]+[\r\n]?", rb'<(\w++)[^<>]*+>[^<>]*+</\1>| \w++="[^"]*+"|\W')
]
_BASE64 = re.compile(rb"(?<=>)[A-Za-z0-9+/]{16,}={0,2}(?=<)")
_DAMAGED = (BadZipFile, EOFError, OSError, OverflowError, RuntimeError, ValueError, struct.error, zlib.error)


def members_of(data):
    """The result is empty unless this is a sound zip."""
    with suppress(*_DAMAGED):
        if data.startswith(b"PK"):
            with ZipFile(io.BytesIO(data)) as archive:
                return {name: archive.read(name) for name in archive.namelist()}
    return {}


def zip_of(members):
    with ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(ZipInfo(name), content, ZIP_DEFLATED)
    return data.getvalue()


class Mutator:
    def __init__(self, random, words, seeds):
        self._random, self._words, self._seeds = random, words, seeds

    def mutate(self, data):
        for _ in range(self._random.choice((1, 1, 1, 2, 2, 4))):
            data = self._change(data)[:LARGEST]
        return data

    def _change(self, data):
        # The container itself is damaged now and then too.
        if self._random.random() < 0.9:
            for inside in (self._in_zip, self._in_gzip, self._in_base64, self._in_json):
                with suppress(*_DAMAGED):
                    if (changed := inside(data)) is not None:
                        return changed
        ways = (self._token, self._part, self._column, self._splice, self._bytes, self._stretch)
        return self._random.choices(ways, (20, 8, 4, 2, 6, 2))[0](data)

    def _in_zip(self, data):
        if not (members := members_of(data)):
            return None
        # A workbook's cells are in few of its many parts.
        [name] = self._random.choices(list(members), [8 if "sheets/" in name else 1 for name in members])
        chance = self._random.random()
        if chance < 0.1:
            renamed = self._token(name.encode()).decode(errors="replace")[:500].replace("\0", "")
            members[renamed or "x"] = members[name] if chance < 0.05 else members.pop(name)
        elif chance < 0.13:
            del members[name]
        else:
            members[name] = self._change(members[name])[:LARGEST]
        return zip_of(members)

    def _in_gzip(self, data):
        if not data.startswith(b"\x1f\x8b"):
            return None
        return gzip.compress(self._change(gzip.decompress(data))[:LARGEST], mtime=0)

    def _in_base64(self, data):
        if self._random.random() < 0.7 or not (found := list(_BASE64.finditer(data))):
            return None
        text = self._random.choice(found)
        numbers = b64decode(text[0])
        try:
            numbers = zlib.compress(self._bytes(zlib.decompress(numbers)))
        except zlib.error:
            numbers = self._bytes(numbers)
        return data[: text.start()] + b64encode(numbers) + data[text.end() :]

    def _in_json(self, data):
        if not data.startswith((b"{", b"[")) or not (places := list(_places(document := json.loads(data)))):
            return None
        choice = self._random.choice
        (node, key), (other, other_key) = choice(places), choice(places)
        word = self._word().decode()
        value = choice((word, word, choice(_ODD_JSON), [node[key]], other[other_key]))
        value = json.loads(json.dumps(value))
        action = choice(("set", "set", "add", "remove"))
        if action == "set":
            node[key] = value
        elif action == "remove":
            del node[key]
        elif isinstance(node, list):
            node.append(choice((value, node[key])))
        else:
            node[choice((choice(self._words).decode(), str(other_key)))] = value
        return json.dumps(document).encode()

    def _word(self):
        return self._random.choice(ODD).encode() if self._random.random() < 0.6 else self._random.choice(self._words)

    def _span(self, patterns, data):
        spans = [found.span() for found in self._random.choice(patterns).finditer(data[:20_000])]
        return self._random.choice(spans or [(0, 0)])

    def _token(self, data):
        start, end = self._span(_TOKENS, data)
        other = self._random.choice(self._seeds)
        old, word, borrowed = data[start:end], self._word(), other[slice(*self._span(_TOKENS, other))]
        new = self._random.choice((word, word, word, borrowed, old + word, word + old))
        if len(old) > 1 and self._random.random() < 0.15:
            return data.replace(old, new[:400])
        return data[:start] + new + data[end:]

    def _part(self, data):
        """Drop or repeat a line, an element or a mark."""
        start, end = self._span(_PARTS + _TOKENS[:1], data)
        times = self._random.choices((0, 2, 3, 70, 5000), (80, 60, 20, 10, 1))[0]
        return data[:start] + data[start:end] * min(times, LARGEST // (end - start + 1)) + data[end:]

    def _stretch(self, data):
        """A long run within a cell shows any pattern that takes the square of its length."""
        # Each different word is as likely as another, and a run in its middle is not stripped.
        middles = {word[0]: sum(word.span()) // 2 for word in _TOKENS[0].finditer(data[:20_000])}
        at = self._random.choice([*middles.values(), self._span(_TOKENS, data)[0]])
        unit = self._random.choice(
            (b" ", b" ", b"_", b"0", b"a", b".", b"(", b"a ", data[at : at + 1], data[at - 1 : at + 1])
        )
        return data[:at] + unit * (LARGEST // 3) + self._random.choice((b"", b"x")) + data[at:]

    def _column(self, data):
        """Drop or repeat one field of every line."""
        mark = max((b",", b"\t", b";", b"|"), key=data.count)
        rows = [line.split(mark) for line in data.splitlines()]
        column, times = self._random.randrange(len(self._random.choice(rows or [[b""]]))), self._random.choice((0, 2))
        return b"\n".join(
            mark.join(row[:column] + row[column : column + 1] * times + row[column + 1 :]) for row in rows
        )

    def _splice(self, data):
        other = self._random.choice(self._seeds)
        (at, _), (start, end) = self._span(_PARTS[:1], data), self._span(_PARTS[:1], other)
        return data[:at] + self._random.choice((other[start:end] + data[at:], other[start:], b""))

    def _bytes(self, data):
        at = self._random.randint(0, len(data))
        new = self._random.choice((self._random.randbytes(1), self._random.choice(_ODD_BYTES)))
        # An aligned number replaces a whole one of an array.
        at -= at % len(new)
        return (
            data[:at]
            + self._random.choice((new, new, new, new, new + data[at : at + len(new)], b""))
            + data[at + len(new) :]
        )


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])
