"""Reads cdrisk's own topics, which an earlier or a later release may have written."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec import Struct, json
from msgspec.structs import astuple, replace

from cdrisk.clinical.alerts.states import paged_states
from cdrisk.contracts.arrays import packed
from cdrisk.contracts.errors import CdriskError, Reason, Refused
from cdrisk.contracts.events import Profile, Spectrum
from cdrisk.contracts.observations import (
    LEDGER_VERSION,
    RECORD_VERSION,
    ChartedContext,
    ChartedProfile,
    ChartUpdate,
    ChartUpdates,
    LedgerEntry,
    Observation,
)
from cdrisk.inputs.spectrum.charting import charted_spectrum
from cdrisk.stream.bus import Record, source_of


class _Versioned(Struct):
    format_version: int


class _ObservationOfVersion1(Observation):
    profile: Profile | None = None  # type: ignore[assignment]
    spectrum: Spectrum | None = None  # type: ignore[assignment]


class _RecordOfVersion1(ChartUpdate, tag_field="format_version", tag=1):
    """It held one update, with the numbers of a profile or a spectrum written out."""

    observations: tuple[_ObservationOfVersion1, ...] = ()


class _EntryOfVersion1(LedgerEntry, tag=1):
    """It named each alert that had notified by its question and its episode."""

    alerts: tuple[tuple[str, str], ...] = ()  # type: ignore[assignment]


_LEDGER = json.Decoder(LedgerEntry | _EntryOfVersion1)
_OBSERVATIONS = json.Decoder(ChartUpdates | _RecordOfVersion1)
# This gives the copy of a text that it saw first.
_shared = lru_cache(maxsize=16_384)(str)


@lru_cache(maxsize=16_384)
def _shared_context(context: ChartedContext) -> ChartedContext:
    return context


def ledger_entry(record: Record) -> LedgerEntry:
    entry: LedgerEntry = _decode(_LEDGER, LEDGER_VERSION, record)
    if isinstance(entry, _EntryOfVersion1):
        alerts = paged_states(entry.patient, entry.alerts, record.timestamp / 1000)
        return replace(LedgerEntry(*astuple(entry)), alerts=tuple(alerts))
    return entry


def chart_updates(record: Record) -> list[ChartUpdate]:
    found = _decode(_OBSERVATIONS, RECORD_VERSION, record)
    updates = found.updates if isinstance(found, ChartUpdates) else [_upgraded(found)]
    for update in updates:
        _share_copies(update.observations)
    return updates


def _share_copies(observations: tuple[Observation, ...]) -> None:
    """Charts keep these, and a copy of each word and time in each result would be a third of their memory."""
    time = None
    for one in observations:
        one.analyte, one.specimen, one.event_id = _shared(one.analyte), _shared(one.specimen), _shared(one.event_id)
        one.unit, one.code = one.unit and _shared(one.unit), one.code and _shared(one.code)
        time = one.collected_at = time if time and time == one.collected_at else one.collected_at
        if one.context:
            one.context = _shared_context(one.context)
        elif one.sent_unit:
            one.sent_unit = _shared(one.sent_unit)
        if isinstance(one.value, str):
            one.value = _shared(one.value)
        if profile := one.profile:
            one.profile = replace(profile, method=_shared(profile.method), taxa=tuple(map(_shared, profile.taxa)))


def _decode(decoder: json.Decoder[Any], version: int, record: Record) -> Any:
    """Raises Refused for a record that no release wrote, and stops at one that a newer release did."""
    try:
        return decoder.decode(record.value or b"")
    except (ValueError, RecursionError):
        with suppress(ValueError, RecursionError):
            if json.decode(record.value or b"", type=_Versioned).format_version > version:
                message = f"{record.topic} was written by a newer release of cdrisk. Upgrade this one."
                raise CdriskError(message) from None
        raise Refused(Reason.MALFORMED, "only cdrisk may write to this topic", where=source_of(record)) from None


def _upgraded(record: _RecordOfVersion1) -> ChartUpdate:
    update = ChartUpdate(*astuple(record))
    update.observations = tuple(Observation(*astuple(old)) for old in record.observations)
    for new, old in zip(update.observations, record.observations, strict=True):
        if old.profile:
            amounts = {taxon: amount for taxon, amount in sorted(old.profile.abundances.items()) if amount}
            new.profile = ChartedProfile(
                old.profile.method, tuple(amounts), packed(amounts.values()), old.profile.reference
            )
        if old.spectrum:
            new.spectrum = charted_spectrum(old.spectrum)
    return update
