"""This module parses JSON. A source may hold one document, an array of them, or one on each line."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from cdrisk.contracts import limits
from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.formats.budget import Allowance, allowance_for
from cdrisk.formats.source import Source

BOM = b"\xef\xbb\xbf"
# This tells JSON Lines, sound or not, from one broken document that is spread over several lines.
_WHOLE_LINE = re.compile(rb'\A[^\r\n]*\}[\r\n]|[\r\n]\{ ?"')
# Parsing takes this many bytes of memory for each mark. Marks in strings are counted too, which is safe.
_COSTS = {b"{": 200, b"[": 120, b",": 40, b":": 40, b'"': 15}
_HIGHEST_COST = max(_COSTS.values())


def parse_json(data: bytes, allowance: Allowance | None = None) -> Any:
    """The default allowance is that of a record or a request. It may raise Refused."""
    _check_cost(data, allowance or allowance_for(Source(data)))
    return _parse(data)


def _check_cost(data: bytes, allowance: Allowance) -> None:
    if len(data) * _HIGHEST_COST > allowance.parsed:
        allowance.check("parsed", len(data) + sum(data.count(mark) * cost for mark, cost in _COSTS.items()))


def _parse(data: bytes, where: str = "") -> Any:
    """orjson stops at 1,024 levels of nesting."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError as error:
        if "UTF-8" in error.msg:
            raise Refused(Reason.NOT_UTF8, "this is not UTF-8: send it as UTF-8", where=where) from None
        if "depth" in error.msg or "recursion" in error.msg:
            raise Refused(Reason.TOO_DEEP, "the JSON is nested over 1,024 levels deep", where=where) from None
        position = f"column {error.colno}" if where else f"line {error.lineno}, column {error.colno}"
        raise Refused(Reason.NOT_JSON, f"this is not JSON: {error.msg} at {position}", where=where) from None


def json_documents(source: Source) -> Iterable[tuple[str, Any] | Refusal]:
    """Give each document with its position. A bad line does not affect the others. It may raise Refused."""
    data, allowance = source.data.removeprefix(BOM), allowance_for(source)
    _check_cost(data, allowance)
    try:
        whole = _parse(data)
    except Refused:
        if not _WHOLE_LINE.search(data.strip()):
            raise
        allowance.check("rows", max(data.count(b"\n"), data.count(b"\r")))
        return _lines(data)
    if isinstance(whole, list):
        return ((f"item {number}", item) for number, item in enumerate(whole, 1))
    return (("", whole),)


def _lines(data: bytes) -> Iterator[tuple[str, Any] | Refusal]:
    for number, line in enumerate(data.splitlines(), 1):
        where = f"line {number}"
        try:
            if len(line) > limits.RECORD_BYTES:
                raise Refused(Reason.TOO_LARGE, f"a record is over {limits.RECORD_BYTES:,} bytes", where=where)
            if line := line.strip().removeprefix(BOM):
                yield where, _parse(line, where)
        except Refused as refused:
            yield refused.refusal
