"""An alert in a sentence or two, for somebody who has just been paged."""

from collections.abc import Sequence

from cdrisk.clinical.severity import LIMITS, meets_limit
from cdrisk.clinical.wording.explanation import headline, title_of
from cdrisk.clinical.wording.phrases import describe_basis, describe_outcome
from cdrisk.contracts.alerts import Ground, Location, Quiet
from cdrisk.contracts.risks import Risk

JOINED = "This alert and another were about the same episode. The other goes on."
_FIRST = ("idsa-severity", "escmid-severity")

_QUIET: dict[Quiet, str] = {
    "died": "the patient has died",
    "expired": "the results are too old",
    "question": "this site does not page for this question",
    "toxin-negative": "this site does not page for toxin-negative episodes",
    "dialysis": "it rests on the creatinine, and the patient is on dialysis",
    "stable-creatinine": "it rests on a creatinine that is near its baseline",
    "backfill": "the results were loaded as history",
    "silent": "silent mode is on",
}


def describe_quiet(reason: Quiet) -> str:
    return _QUIET[reason]


def describe_place(location: Location | None) -> str:
    return " ".join(filter(None, (location.unit, location.room, location.bed))) if location else "-"


def rank_of(question: str) -> tuple[int, str]:
    """A guideline's criteria come first in a summary."""
    return _FIRST.index(question) if question in _FIRST else len(_FIRST), question


def of_risk(risk: Risk) -> str:
    match risk.question, risk.probability:
        case "idsa-severity", _:
            return f"Severe C. difficile infection by IDSA criteria: {_over_limits(risk)}".removesuffix(": ")
        case "escmid-severity", _:
            return f"Severe C. difficile infection by ESCMID criteria: {_criteria(risk)}".removesuffix(": ")
        case "cdi-severity", float(probability):
            return f"Raised risk of intensive care, colectomy or death within 30 days: {probability:.0%}"
        case "cdi-severity", _:
            return "Raised risk of intensive care, colectomy or death within 30 days"
        case "ribotype", _:
            return f"The C. difficile isolate looks like ribotype {risk.label}"
    return headline(risk)


def standing(grounds: Sequence[Ground]) -> str:
    doubt = next((f"Uncertain: {one.doubt}" for one in grounds if one.doubt), None)
    return ". ".join(filter(None, [*map(_said, grounds), doubt]))


def ended(before: Sequence[Ground], risks: Sequence[Risk]) -> str:
    return f"No longer alerting, on new results. {_was(before)}{_now(risks)}"


def retracted(before: Sequence[Ground], risks: Sequence[Risk]) -> str:
    return f"Retracted, as a result was corrected or cancelled. {_was(before)}{_now(risks)}"


def closed(before: Sequence[Ground]) -> str:
    return f"Closed, as the patient has died. {_was(before)}".removesuffix(". ")


def _said(ground: Ground) -> str:
    return ground.summary or f"{title_of(ground.question)}: alert"


def _was(before: Sequence[Ground]) -> str:
    return f"Was: {_said(before[0])}" if before else ""


def _now(risks: Sequence[Risk]) -> str:
    risk = min(risks, key=lambda one: rank_of(one.question), default=None)
    if risk is None:
        return ""
    if risk.reason:
        return f". Now: not known ({risk.reason})"
    values = ", ".join(describe_basis(one) for one in risk.basis if one.analyte in LIMITS)
    return f". Now: {describe_outcome(risk)}" + (f", with {values}" if values else "")


def _over_limits(risk: Risk) -> str:
    return ", ".join(
        f"{describe_basis(one)} (limit {LIMITS[one.analyte]})"
        for one in risk.basis
        if one.analyte in LIMITS and isinstance(one.value, float) and one.comparator not in ("<", "<=")
        if meets_limit(one.analyte, one.value) or (one.comparator and one.value == LIMITS[one.analyte])
    )


def _criteria(risk: Risk) -> str:
    """A rule's contributions are above zero for the criteria that hold."""
    met = {one.feature: one.value for one in risk.contributions if one.effect > 0}
    ratio = [f"creatinine {met[name]:.3g} times its baseline" for name in ("creatinine_ratio",) if name in met]
    return ", ".join([*(describe_basis(one) for one in risk.basis if one.analyte in met), *ratio])
