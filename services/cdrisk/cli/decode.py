from collections.abc import Iterator
from typing import Any

import click
from msgspec import json

from cdrisk.cli.files import Files, takes_files
from cdrisk.cli.options import json_option
from cdrisk.cli.output import say, write_lines, write_table
from cdrisk.clinical.charts.changes import is_change
from cdrisk.clinical.charts.versions import says_anything
from cdrisk.contracts.errors import Doubt
from cdrisk.contracts.observations import UNDATED, ChartUpdate, Observation

_SHOWN = ("analyte", "specimen", "event_id", "value", "comparator", "unit", "status", "reported_at")


@click.command()
@takes_files
@json_option
def decode(files: Files, as_json: bool) -> None:
    """Show the observations that the service reads from FILES, and the codes that it passes over."""
    decoded = files.read()
    if as_json:
        write_lines(json.encode(row) for update in decoded.updates for row in _documents(update))
    else:
        header = ("PATIENT", "AUTHORITY", "ANALYTE", "VALUE", "UNIT", "COLLECTED", "STATUS")
        write_table(header, (row for update in decoded.updates for row in _rows(update)))
    for update in decoded.updates:
        if merge := update.merge:
            say(f"Merge: {merge.retired.patient_id} into {merge.survivor.patient_id}")
    if decoded.passed_over:
        say("Passed over. To use a code, map it to an analyte under [codes] in the settings:")
        for (code, title, unit, raises_doubt), count in decoded.passed_over_counts():
            say(f"{count:6} x  {code}  {title}  {unit}{'  (raises doubt)' * raises_doubt}".rstrip())


def _shown(update: ChartUpdate) -> Iterator[Observation]:
    """An unmapped or undated result is listed as refused, and a draw without a value as passed over."""
    for one in update.observations:
        is_unplaced = one.doubt == Doubt.UNMAPPED or (one.doubt and one.collected_at == UNDATED)
        if not is_unplaced and (says_anything(one) or is_change(one)):
            yield one


def _documents(update: ChartUpdate) -> Iterator[dict[str, Any]]:
    who = {"patient_id": update.patient.patient_id, "authority": update.patient.authority}
    for one in _shown(update):
        yield (
            who
            | {name: getattr(one, name) for name in _SHOWN}
            | {
                "collected_at": None if one.collected_at == UNDATED else one.collected_at,
                "spectrum": one.spectrum and one.spectrum.as_sent(),
                "profile": one.profile and one.profile.as_sent(),
                "problem": one.doubt,
            }
        )


def _rows(update: ChartUpdate) -> Iterator[tuple[str, ...]]:
    for one in _shown(update):
        yield (
            update.patient.patient_id,
            update.patient.authority,
            one.analyte,
            _value(one),
            one.unit or "",
            "" if one.collected_at == UNDATED else f"{one.collected_at:%Y-%m-%d %H:%M:%S}Z",
            one.status,
        )


def _value(one: Observation) -> str:
    if one.doubt or one.status == "cancelled":
        return "unusable" if one.doubt else ""
    if one.profile:
        return f"{one.profile.method}, {len(one.profile.taxa)} taxa"
    if one.spectrum:
        return f"{len(one.spectrum.mz):,} points"
    return f"{one.comparator or ''}{one.value:.10g}" if isinstance(one.value, float) else one.value or "not performed"
