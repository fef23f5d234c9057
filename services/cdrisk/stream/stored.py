"""Reads cdrisk's own topics, which an earlier or a later release may have written."""

from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

from msgspec import Struct, json

from cdrisk.contracts.errors import CdriskError, Reason, Refused
from cdrisk.contracts.observations import FORMAT_VERSION, ChartedProfile, ChartUpdate, Stored
from cdrisk.stream.bus import Record

Kind = TypeVar("Kind", bound=Stored)

# Gives the copy of a text that it saw first.
_shared = lru_cache(maxsize=16_384)(str)


class _Versioned(Struct):
    format_version: int


def stored(kind: type[Kind], record: Record) -> Kind:
    """Raises Refused for a record that no release wrote, and stops at one that a newer release did."""
    try:
        return json.decode(record.value or b"", type=kind)
    except (ValueError, RecursionError):
        with suppress(ValueError, RecursionError):
            if json.decode(record.value or b"", type=_Versioned).format_version > FORMAT_VERSION:
                message = f"{record.topic} was written by a newer release of cdrisk. Upgrade this one."
                raise CdriskError(message) from None
        where = f"{record.topic}:{record.partition}:{record.offset}"
        raise Refused(Reason.MALFORMED, "only cdrisk may write to this topic", where=where) from None


def chart_update(record: Record) -> ChartUpdate:
    """As `stored`. Charts keep what it gives, and a copy of each word in each record would be a quarter of them."""
    update = stored(ChartUpdate, record)
    for one in update.observations:
        one.analyte, one.unit = _shared(one.analyte), one.unit and _shared(one.unit)
        one.specimen, one.event_id = _shared(one.specimen), _shared(one.event_id)
        one.code = one.code and _shared(one.code)
        if profile := one.profile:
            abundances = dict(zip(map(_shared, profile.abundances), profile.abundances.values(), strict=True))
            one.profile = ChartedProfile(_shared(profile.method), abundances, profile.reference)
    return update
