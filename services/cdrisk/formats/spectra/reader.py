"""MALDI-TOF spectra as lab events: one event for each spectrum, one specimen for each sample."""

import sys

import numpy as np
from pydantic import ValidationError

from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.contracts.events import Spectrum
from cdrisk.contracts.observations import ChartedSpectrum
from cdrisk.formats import native
from cdrisk.formats.budget import allowance_for, within
from cdrisk.formats.source import Context, Found, Items, Source
from cdrisk.formats.spectra.archives import kept_apart, own_names, shared_names_beside
from cdrisk.formats.spectra.files import ACQU, FID, holds_spectra, open_bundle, spectra_in
from cdrisk.formats.spectra.raw import Raw, check_points
from cdrisk.formats.spectra.sniff import HEAD_BYTES, kind_of


def recognises(source: Source) -> bool:
    """Raises Refused for a damaged zip, which no other reader could open either."""
    if source.name in (FID, *ACQU):
        return True
    bundle = open_bundle(source)
    return holds_spectra(bundle) if bundle else kind_of(source.data[:HEAD_BYTES]) is not None


def read(source: Source, context: Context, shared: frozenset[str] | None = None) -> Items:
    """`shared` is the `shared_names` of the files that came with this one, where they are not local."""
    shared = shared_names_beside(source) if shared is None else shared
    items = (_event(item, context, shared) if isinstance(item, Raw) else item for item in spectra_in(source))
    return items if source.name else _as_one_delivery(within(allowance_for(source), sys.maxsize, items))


def _as_one_delivery(items: Items) -> Items:
    """A record has no name, and nothing shows what other records call their samples."""
    found: list[Found] = []
    try:
        for item in items:
            if isinstance(item, Found):
                found.append(item)
            else:
                yield item
    except Refused as refused:
        yield refused.refusal
    for one, event in zip(found, kept_apart([one.event for one in found]), strict=True):
        yield one._replace(event=event)


def _event(raw: Raw, context: Context, shared: frozenset[str]) -> Found | Refusal:
    event_id, sheet = raw.event_id(), context.samples or {}
    names = own_names(raw, shared) or [event_id]
    listed = [name for name in names if name in sheet]
    if not listed and any(name in sheet for name in raw.names):
        message = "a sample of this name is also outside this zip: list each in the sample sheet, as in run.zip/1"
        return Refusal(reason=Reason.AMBIGUOUS, message=message, where=raw.where, found=names[0])
    try:
        check_points(len(raw.mz))
        event = context.sample_event((listed or names)[0], event_id, raw.at, spectrum=Spectrum())
        columns = (np.asarray(column, "<f8").tobytes() for column in (raw.mz, raw.intensity))
        return Found(event, raw.where, payload=ChartedSpectrum(*columns))
    except Refused as refused:
        return refused.refusal.model_copy(update={"where": raw.where})
    except ValidationError as error:
        return native.refusal_of(error).model_copy(update={"where": raw.where})
