"""What one record or request may cost. A few kilobytes can unpack to gigabytes, so each step is checked first."""

import sys
import time
from collections.abc import Iterable
from contextvars import ContextVar, Token
from typing import Literal, NamedTuple

from cdrisk.contracts import limits
from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.contracts.observations import ChartedProfile, ChartedSpectrum
from cdrisk.formats.source import Found, Item, Items, Notes, PassedOver, Source

EXPANSION = 4
# Each takes this many bytes once it is charted and scored. They are measured, and rounded up.
EVENT_BYTES, RESULT_BYTES, TAXON_BYTES, POINT_BYTES, REFUSAL_BYTES, NOTE_BYTES = 4000, 900, 150, 64, 2000, 250

Measure = Literal[
    "unpacked", "archived", "text", "files", "rows", "columns", "cells", "doubts", "markup", "parsed", "kept"
]
_EXCESS: dict[Measure, str] = {
    "unpacked": "this unpacks to over {:,} bytes: split it",
    "archived": "this zip unpacks to over {:,} bytes: split it",
    "text": "the text would take over {:,} bytes of memory: split it",
    "files": "the zip has over {:,} files: split it",
    "rows": "this has over {:,} rows: split it",
    "columns": "a row has over {:,} cells: collapse the table",
    "cells": "the table has over {:,} cells: split it",
    "doubts": "over {:,} cells cannot be read as numbers: correct the table",
    "markup": "the XML counts as over {:,} elements: split it, or save a workbook as CSV",
    "parsed": "the JSON would take over {:,} bytes of memory: split it",
    "kept": "what this holds would take over {:,} bytes of memory: split it",
}


class Allowance(NamedTuple):
    """An input may come to this much of each measure."""

    unpacked: int
    archived: int
    text: int
    files: int
    rows: int
    columns: int
    cells: int
    doubts: int
    markup: int
    parsed: int
    kept: int

    @classmethod
    def of(cls, size: int) -> "Allowance":
        """Gives enough for an ordinary input of `size` bytes."""
        unpacked = EXPANSION * size
        return cls(
            unpacked=unpacked,
            archived=2 * unpacked,
            text=unpacked,
            files=unpacked // 2048,
            rows=unpacked // 128,
            columns=min(unpacked // 512, 131_072),
            cells=unpacked // 8,
            doubts=unpacked // 512,
            markup=unpacked // 16,
            parsed=5 * unpacked,
            kept=10 * unpacked,
        )

    def check(self, measure: Measure, amount: int) -> None:
        """Past the limit it raises Refused or, under a Budget, Stopped."""
        checkpoint()
        if amount > (most := getattr(self, measure)):
            message = _EXCESS[measure].format(most)
            raise Stopped(message) if _BUDGET.get() else Refused(Reason.TOO_LARGE, message)


# Whoever gives a local file owns the machine, so only what is plainly a mistake is refused.
LOCAL = Allowance(
    unpacked=limits.UNPACKED_BYTES,
    archived=limits.UNPACKED_BYTES,
    text=sys.maxsize,
    files=100_000,
    rows=limits.UNPACKED_BYTES // 8,
    columns=limits.UNPACKED_BYTES // 1024,
    cells=limits.UNPACKED_BYTES // 8,
    doubts=sys.maxsize,
    markup=limits.UNPACKED_BYTES,
    parsed=sys.maxsize,
    kept=sys.maxsize,
)


class Stopped(Exception):
    """A Budget is spent. No reader catches this, so none of the input is used."""


class Budget:
    """Within its `with` block, all that is read has this room and this time, and can be called off."""

    def __init__(self, allowance: Allowance, seconds: float) -> None:
        self.allowance, self.seconds = allowance, seconds
        self.is_called_off = False

    def call_off(self, *_: object) -> None:
        self.is_called_off = True

    def __enter__(self) -> None:
        self.deadline = time.monotonic() + self.seconds
        self._token: Token[Budget | None] = _BUDGET.set(self)

    def __exit__(self, *_: object) -> None:
        _BUDGET.reset(self._token)


_BUDGET: ContextVar[Budget | None] = ContextVar("budget", default=None)


def checkpoint() -> None:
    """Raises Stopped once the time is up, or nobody waits for the answer."""
    if (budget := _BUDGET.get()) and (budget.is_called_off or time.monotonic() > budget.deadline):
        raise Stopped(f"this takes over {budget.seconds:g} seconds: split it")


def allowance_for(source: Source) -> Allowance:
    if budget := _BUDGET.get():
        return budget.allowance
    return LOCAL if source.path or source.is_local else allowance_for_size(len(source.data))


def allowance_for_size(size: int) -> Allowance:
    """A small record or request may be packed well, so it has the room of the largest record."""
    return Allowance.of(max(size, limits.RECORD_BYTES))


class TooManyEvents(Exception):
    pass


def within(allowance: Allowance, most_events: int, items: Iterable[Item]) -> Items:
    """Passes on what a reader yields. It raises TooManyEvents, or as `Allowance.check` does, as soon as it must."""
    kept, much = 0, allowance.kept // 4
    for count, item in enumerate(items):
        if isinstance(item, PassedOver):
            kept += NOTE_BYTES + len(item.code) + len(item.title)
            # A note costs less than a look at the clock.
            if not count % 64:
                checkpoint()
        else:
            is_event = not item.is_aside if isinstance(item, Found) else isinstance(item, Refusal)
            if is_event and (most_events := most_events - 1) < 0:
                raise TooManyEvents
            kept += _weight(item)
            checkpoint()
        if kept > much:
            allowance.check("kept", kept)
            if budget := _BUDGET.get():
                # What is kept and what the next file of a form unpacks to share one memory.
                budget.allowance = min(budget.allowance, allowance_for_size(0)._replace(kept=allowance.kept))
        yield item


def _weight(item: Item) -> int:
    if isinstance(item, Found):
        event, payload = item.event, item.payload
        weight = EVENT_BYTES + RESULT_BYTES * len(event.results)
        if event.profile:
            weight += TAXON_BYTES * len(
                payload.taxa if isinstance(payload, ChartedProfile) else event.profile.abundances
            )
        if spectrum := payload if isinstance(payload, ChartedSpectrum) else event.spectrum:
            weight += POINT_BYTES * (len(spectrum.mz) + len(spectrum.intensity)) // 2
        return weight
    if isinstance(item, Notes):
        return sum([NOTE_BYTES + len(code) + len(title) for code, title, _, _ in item.notes])
    return REFUSAL_BYTES + len(item.where) if isinstance(item, Refusal) else NOTE_BYTES
