from collections.abc import Iterator
from typing import Any

import click
from msgspec import json
from msgspec.structs import asdict

from cdrisk.cli.files import Files, takes_files
from cdrisk.cli.options import json_option
from cdrisk.cli.output import say, write_lines, write_table
from cdrisk.clinical.charts.changes import is_change
from cdrisk.clinical.charts.versions import says_anything
from cdrisk.contracts.errors import Doubt
from cdrisk.contracts.observations import UNDATED, ChartUpdate, Observation

_HEADER = ("PATIENT", "AUTHORITY", "ANALYTE", "VALUE", "UNIT", "COLLECTED", "STATUS")
_CONTEXT_HEADER = ("PATIENT", "AUTHORITY", "AT", "MOVEMENT", "SAYS")
_SHOWN = ("analyte", "specimen", "event_id", "value", "comparator", "unit", "status", "reported_at")


@click.command()
@takes_files
@click.option("--context", is_flag=True, help="Show visits and facts about patients, in place of the results.")
@json_option
def decode(files: Files, context: bool, as_json: bool) -> None:
    """Show the observations that the service reads from FILES, and the codes that it passes over."""
    decoded = files.read()
    if as_json:
        documents = _context_documents if context else _documents
        write_lines(json.encode(row) for update in decoded.updates for row in documents(update))
    else:
        header, rows = (_CONTEXT_HEADER, _context_rows) if context else (_HEADER, _rows)
        write_table(header, (row for update in decoded.updates for row in rows(update)))
    if not context and (count := sum(bool(one.context) for update in decoded.updates for one in update.observations)):
        say(f"Visits and facts about patients: {count:,}. --context shows them.")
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
        if not (is_unplaced or one.context) and (says_anything(one) or is_change(one)):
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


def _context_documents(update: ChartUpdate) -> Iterator[dict[str, Any]]:
    for one in update.observations:
        if one.context:
            who = {"patient_id": update.patient.patient_id, "authority": update.patient.authority}
            when = {"at": None if one.collected_at == UNDATED else one.collected_at, "reported_at": one.reported_at}
            facts = asdict(one.context) | {"birth_date": one.birth_date}
            yield who | {"event_id": one.event_id, "status": one.status} | when | facts


def _context_rows(update: ChartUpdate) -> Iterator[tuple[str, ...]]:
    for row in _context_documents(update):
        visit = asdict(row["visit"]) if row["visit"] else {}
        said = visit | {name: row[name] for name in ("birth_date", "sex", "died", "died_at", "dialysis")}
        yield (
            row["patient_id"],
            row["authority"],
            f"{row['at']:%Y-%m-%d %H:%M:%S}Z" if row["at"] else "",
            ("cancelled " if row["status"] == "cancelled" else "") + (row["movement"] or ""),
            ", ".join(f"{name} {value}" for name, value in said.items() if value is not None),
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
