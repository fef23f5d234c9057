"""Writes risks as CSV that is safe to open in a spreadsheet."""

import csv
import re
from types import SimpleNamespace

from cdrisk.contracts.risks import Basis, Risk

_FORMULA = r"""[ "]{0,256}[=+\-@＝＋－＠]"""
_AT_START = re.compile(rf"\s|{_FORMULA}")
# A spreadsheet that expects semicolons or tabs starts a cell after each, whatever the quotes say.
_WITHIN = re.compile(rf"[;\t\r\n](?={_FORMULA})")
# `writerow` gives what its file's `write` gives.
_line = csv.writer(SimpleNamespace(write=str)).writerow

HEADER: str = _line(
    (
        *("patient_id", "authority", "question", "episode_id", "status", "label", "score", "probability", "alert"),
        *("as_of", "valid_until", "reason", "caveats", "model", "model_version", "evidence", "basis"),
        *("contributions", "risk_id", "unit", "recurrent"),
    )
)


def as_text(cell: str) -> str:
    """Puts an apostrophe before whatever a spreadsheet would run as a formula."""
    if cell.isalnum():
        return cell
    marked = _WITHIN.sub(lambda separator: f"{separator[0]}'", cell) if ";" in cell or not cell.isprintable() else cell
    return f"'{marked}" if _AT_START.match(cell) else marked


def line_of(risk: Risk) -> str:
    line: str = _line([as_text(cell) if isinstance(cell, str) else cell for cell in _row(risk)])
    return line


def _basis_item(item: Basis) -> str:
    """It uses the catalogue's names and units, because programs read this column."""
    if item.value is None:
        return item.analyte if item.unit is None else f"{item.analyte} unusable"
    value = f"{item.value:.6g}" if isinstance(item.value, float) else item.value
    return f"{item.analyte} {item.comparator or ''}{value} {item.unit or ''}".rstrip()


def _row(risk: Risk) -> tuple[str | float | None, ...]:
    return (
        *(risk.patient_id, risk.authority, risk.question, risk.episode_id, risk.status, risk.label),
        *(risk.score, risk.probability, "true" if risk.alert else "false"),
        *(risk.as_of.isoformat(), risk.valid_until.isoformat(), risk.reason, " | ".join(risk.caveats)),
        *(risk.model.name, risk.model.version, risk.model.evidence),
        " | ".join(map(_basis_item, risk.basis)),
        " | ".join(f"{one.feature} {one.effect:+.2g}" for one in risk.contributions),
        *(risk.risk_id, risk.unit, "true" if risk.recurrent else "false"),
    )
