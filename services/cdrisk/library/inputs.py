"""Reads what a caller gives, be it paths, bytes, events or DataFrames, into facts."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set, ValuesView
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import orjson

from cdrisk.contracts.errors import CdriskError, Refused
from cdrisk.contracts.events import LabEvent
from cdrisk.contracts.settings import Settings
from cdrisk.engine.decode import Decoder
from cdrisk.engine.facts import Facts
from cdrisk.formats.coded import TEST_TRAFFIC
from cdrisk.formats.readers import read, read_path
from cdrisk.formats.sidecars import context_with
from cdrisk.formats.source import Context, Found, Item, Source
from cdrisk.formats.tables.frames import frame_source, is_frame

# Only a text that looks like a file's name is quoted in an error. Any other may be an id or a message.
_FILE_NAME = re.compile(r"[^\r\n\0|{]{1,1000}\.[A-Za-z]\w{0,9}")


class Frame(Protocol):
    """This is a DataFrame of pandas or of Polars, neither of which need be imported to say so."""

    @property
    def columns(self) -> Any: ...


Table = str | PathLike[str] | bytes | Frame
Input = Table | LabEvent | Mapping[str, Any] | Iterable["Input"]


class InputReader:
    """With `for_stream`, input is read as the stream reads it, and `events` has what was accepted."""

    def __init__(
        self,
        settings: Settings,
        samples: Table | None = None,
        taxonomy: Table | None = None,
        method: str | None = None,
        *,
        for_stream: bool = False,
    ) -> None:
        sheet, lineages = (None if table is None else _source(_single(table)) for table in (samples, taxonomy))
        try:
            self._context = replace(context_with(settings, sheet, lineages, method), is_stream=for_stream)
        except Refused as refused:
            raise CdriskError(refused.refusal.described()) from None
        self._decoder = Decoder(self._context, datetime.now(UTC), keeps_events=for_stream)
        self.events = self._decoder.events
        self.only_tests: list[str] = []
        """These inputs held only test messages, and were read all the same."""

    def read(self, inputs: Iterable[Input], advance: Callable[[int], None] = lambda _: None) -> Facts:
        every, flat = Facts(), list(_flattened(inputs))
        paths = frozenset(one for one in flat if isinstance(one, Path))
        for number, one in enumerate(flat, 1):
            every.extend(self._facts(one, str(one) if isinstance(one, Path) else f"input {number}", paths))
            advance(1)
        every.extend(self._decoder.finish())
        return every

    def _facts(self, one: object, name: str, paths: frozenset[Path]) -> Facts:
        context, waiting = self._context, self._decoder.waiting
        facts = self._decoder.decode(_items(one, context, paths), name)
        if facts.updates or self._decoder.waiting > waiting or TEST_TRAFFIC not in facts.passed_over:
            return facts
        if context.is_stream or "accept_test_traffic" in context.site.model_fields_set:
            return facts
        # Whoever gives nothing but test messages wants them read, and nothing here reaches a live chart.
        self.only_tests.append(name)
        context = replace(context, site=context.site.model_copy(update={"accept_test_traffic": True}))
        return self._decoder.decode(_items(one, context, paths), name)


def _flattened(inputs: Iterable[object]) -> Iterator[object]:
    for one in inputs:
        if isinstance(one, str | PathLike | bytes | bytearray | LabEvent | Mapping) or is_frame(one):
            yield _single(one)
        elif isinstance(one, Sequence | Set | ValuesView | Iterator) and not hasattr(one, "read"):
            yield from _flattened(one)
        else:
            raise TypeError(f"cdrisk takes paths, bytes, events and DataFrames, and this is a {type(one).__name__}")


def _single(one: object) -> object:
    """A text is a path."""
    if not isinstance(one, str | PathLike):
        return one
    path = Path(one)
    if not (one and os.path.exists(path)):  # noqa: PTH110  Unlike Path's, it takes a name that is too long.
        name = (
            f"There is no file {path}."
            if _FILE_NAME.fullmatch(str(path))
            else "A text is taken as a path, and none is there."
        )
        raise CdriskError(f"{name} To give a message itself, give its bytes, as in text.encode().")
    return path


def _items(one: object, context: Context, paths: frozenset[Path]) -> Iterable[Item]:
    if isinstance(one, LabEvent):
        return [Found(one)]
    return read_path(one, context, paths) if isinstance(one, Path) else read(_source(one), context)


def _source(one: object) -> Source:
    if isinstance(one, Path):
        return Source(one.read_bytes(), one.name, one)
    if isinstance(one, Mapping):
        # pandas makes floats of a column of ids that has a gap.
        event = {name: int(value) if _is_whole(value) else value for name, value in one.items()}
        return Source(orjson.dumps(event, _as_json, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS))
    return Source(bytes(one), is_local=True) if isinstance(one, bytes | bytearray) else frame_source(one, "")


def _is_whole(value: Any) -> bool:
    return isinstance(value, float | Decimal) and float(value).is_integer() and abs(float(value)) < 2**53


def _as_json(value: object) -> str | None:
    """pandas' marks for a missing value must not become a patient's id."""
    return None if type(value).__name__ in ("NAType", "NaTType") else str(value)
