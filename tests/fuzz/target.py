"""This module reads and scores one input, and checks what must hold afterwards."""

import io
import warnings
from contextlib import redirect_stdout
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

from msgspec import json

from cdrisk.contracts import limits
from cdrisk.contracts.errors import Reason
from cdrisk.contracts.observations import ChartUpdate
from cdrisk.contracts.site import Site
from cdrisk.engine.decode import decode
from cdrisk.engine.engine import Engine
from cdrisk.engine.facts import Facts
from cdrisk.engine.predictions import ModelFailed
from cdrisk.engine.questions import arrange
from cdrisk.formats.budget import Budget, Stopped, TooManyEvents, allowance_for_size, within
from cdrisk.formats.readers import read
from cdrisk.formats.source import Context, Source
from cdrisk.formats.writers import risk_writer
from cdrisk.models.registry import Registry
from cdrisk.stream.intake import READ_SECONDS
from tests.fuzz.mutate import CANARY

ALLOWANCE = allowance_for_size(limits.RECORD_BYTES)
_SHEET = {name: {"patient_id": "P1", "collected_at": "2026-03-01T08:00:00Z"} for name in ("S1", "S2", "ST-1")}
_TAXONOMY = {"Otu1": "g__Bacteroides", "Otu2": "g__Bacteroides", "Otu3": "g__Blautia"}
# Each way of arriving is a file's name and a context.
ROUTES = {
    "record": ("", Context(Site(timezone="Europe/Madrid", preferred_authorities=["GENHOSP"]), is_stream=True)),
    "resent": ("", Context(Site(timezone="America/New_York", encoding="cp1252"), is_stream=True, is_resent=True)),
    "request": ("", Context(Site())),
    "upload": ("S1.txt", Context(Site(timezone="UTC", date_order="dmy", use_preliminary=True))),
    "sheet": ("S1.biom.gz", Context(Site(timezone="Asia/Tokyo"), _SHEET, _TAXONOMY)),
}


class Input(NamedTuple):
    data: bytes
    route: str = "upload"


@cache
def questions():
    return arrange(Registry().serving(), {}, Site())


def check(given):
    """Return what was decoded. Whatever this raises is a finding."""
    now = datetime.now(UTC)
    # A warning goes to stderr, among the logs, and a library's may quote the input.
    with warnings.catch_warnings(record=True) as warned, redirect_stdout(io.StringIO()) as printed:
        warnings.simplefilter("always", RuntimeWarning)
        warnings.simplefilter("always", UserWarning)
        decoded = _decode(given, now)
        for update in decoded.updates:
            assert json.decode(json.encode(update), type=ChartUpdate) == update, "an update changes when it is stored"
        _score(decoded, now)
    for refusal in decoded.refusals:
        assert refusal.reason != Reason.INTERNAL, "a refusal is internal"
        assert refusal.reason == Reason.UNMAPPED_CODE or CANARY not in refusal.message, "a refusal quotes the input"
        refusal.model_dump_json()
    assert not printed.getvalue(), "something is printed among the answers"
    for warning in warned:
        raise AssertionError(f"{warning.category.__name__} at {warning.filename}:{warning.lineno}")
    return decoded


def _decode(given, now):
    name, context = ROUTES[given.route]
    try:
        with Budget(ALLOWANCE, READ_SECONDS):
            items = read(Source(given.data, name), context)
            return decode(within(ALLOWANCE, limits.EVENTS_PER_RECORD, items), context, now)
    except (Stopped, TooManyEvents):
        return Facts()


def _score(decoded, now):
    for found in Engine(questions()).assess(decoded, now).answers():
        assert not any(isinstance(why, ModelFailed) for _, why in found.query.declined), "a model fails"
        for form in ("json", "fhir", "hl7v2"):
            risk_writer(form)(found.risk)
