"""This module reads cdrisk's own JSON events, and keeps what is sound in a broken one."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from cdrisk.clinical.times import end_of_day
from cdrisk.contracts.errors import Doubt, Reason, Refusal
from cdrisk.contracts.events import LabEvent, Visit, validate_event
from cdrisk.formats.source import Found, Item, Items

_FIELDS = {
    *LabEvent.model_fields,
    "analyte",
    "value",
    "unit",
    "code",
    "name",
    "doubt",
    "as_sent",
    *Visit.__dataclass_fields__,
    "method",
    "abundances",
    "mz",
    "intensity",
}
_REASONS = {"patient_id": Reason.NO_PATIENT} | dict.fromkeys(
    ("collected_at", "reported_at", "died_at"), Reason.BAD_TIME
)
_PARTS = {"results", "profile", "spectrum"}
_NAMES_OF_A_RESULT = {"specimen_id", "order_id", "other_order_id", "order_code"}
# A birth date is not among these, as it decides whether a model may use the results.
_CONTEXT = {"sex", "visit", "died", "died_at", "dialysis"}
_NO_BEARING_ON_CONTEXT = {*_PARTS, *_NAMES_OF_A_RESULT, "event_id", "patient_url", "birth_date", "merged_into"}
_MOST_FIELDS = 100_000
_DAY = re.compile(r"\d{4}-\d\d-\d\d")

Path = tuple[int | str, ...]


def read_event(document: Any, where: str, size: int) -> Iterable[Item]:
    """`size` is the length in bytes of the input that holds the document."""
    # Validation makes an error of each bad field, and millions of them take gigabytes.
    if size > _MOST_FIELDS and isinstance(document, dict) and _fields_in(document) > _MOST_FIELDS:
        return (Refusal(reason=Reason.TOO_LARGE, message=f"the event has over {_MOST_FIELDS:,} fields", where=where),)
    try:
        return (Found(_validated(document), where),)
    except ValidationError as error:
        return _read_broken(document, error, where)


def _validated(document: Any) -> LabEvent:
    event = validate_event(document)
    if event.died_at and isinstance(document, dict) and _DAY.fullmatch(str(document["died_at"])):
        event.died_at = end_of_day(event.died_at)
    return event


def _fields_in(event: dict[str, Any]) -> int:
    results, profile = event.get("results"), event.get("profile")
    parts = [*event.values(), *(results if isinstance(results, list) else ())]
    parts.append(profile.get("abundances") if isinstance(profile, dict) else None)
    return len(event) + sum(len(part) for part in parts if isinstance(part, dict))


def _read_broken(document: Any, error: ValidationError, where: str) -> Items:
    if error.error_count() > _MOST_FIELDS:
        yield Refusal(reason=Reason.TOO_LARGE, message=f"the event has over {_MOST_FIELDS:,} faults", where=where)
        return
    details = error.errors()
    in_context = {one["loc"][0]: one for one in details if one["loc"] and one["loc"][0] in _CONTEXT}
    others = [one for one in details if not (one["loc"] and one["loc"][0] in _CONTEXT)]
    broken = {detail["loc"][:3] for detail in others}
    # A bad value is refused later, when it is charted as unusable.
    if not all(path[:1] == ("results",) and path[2:] == ("value",) for path in broken):
        yield _refusal(others[0], where)
    yield from (_refusal(detail, where) for detail in in_context.values())
    if not isinstance(document, dict):
        return
    # A `died` that cannot be read may have denied the death.
    lost = {*in_context, "died_at"} if "died" in in_context else set(in_context)
    rest = {name: value for name, value in document.items() if name not in lost}
    if kept := _salvage(rest, broken) if broken else _unless_empty(_validated(rest)):
        yield Found(kept, where)


def _unless_empty(event: LabEvent) -> LabEvent | None:
    """What is left without its broken context may say nothing, and needs no second refusal."""
    if event.status == "cancelled":
        has_more = bool(event.visit or event.specimen_id or event.order_id or event.other_order_id)
    else:
        has_more = _has_context(event) or event.birth_date is not None
    return event if has_more or event.merged_into or _has_parts(event) else None


def _has_parts(event: LabEvent) -> bool:
    return bool(event.results or event.profile or event.spectrum)


def _has_context(event: LabEvent) -> bool:
    return any(getattr(event, name) is not None for name in _CONTEXT)


def refusal_of(error: ValidationError, where: str = "") -> Refusal:
    return _refusal(error.errors()[0], where)


def _refusal(detail: ErrorDetails, where: str) -> Refusal:
    """Pydantic's messages and paths can quote the input, so only our own field names are repeated."""
    path = [str(step) for step in detail["loc"] if isinstance(step, int) or step in _FIELDS]
    field = ".".join(path) or "the event"
    if detail["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        message = f"{field} has a field that the LabEvent schema lacks"
        return Refusal(reason=Reason.MALFORMED, message=message, where=where, found=str(detail["loc"][-1]))
    reason = Reason.TOO_LARGE if detail["type"].endswith("too_long") else _REASONS.get(field, Reason.MALFORMED)
    return Refusal(reason=reason, message=f"{field}: {detail['msg']}", where=where)


def _salvage(document: dict[str, Any], broken: set[Path]) -> LabEvent | None:
    """Keep the sound parts, and put the others in doubt so that they cannot leave an older value standing."""
    fields = {path[0] for path in broken}
    if fields & {"patient_id", "authority"}:
        return None
    lost = fields | _changed_context(document, fields)
    event: dict[str, Any] = {"event_id": "unknown"} | {
        name: value for name, value in document.items() if name in _PARTS or name not in lost
    }
    has_bad_field = not fields <= _PARTS
    if has_bad_field:
        event.pop("merged_into", None)
    if event.get("status") == "cancelled" and not fields.isdisjoint(_NAMES_OF_A_RESULT):
        event["status"] = "corrected"  # It does not say which result it cancels.
    doubt = Doubt.UNKNOWN_STATUS if "status" in fields else Doubt.UNREADABLE if has_bad_field else None
    broken_results: dict[int | str, set[int | str]] = {}
    for path in broken:
        if path[0] == "results" and path[2:]:
            broken_results.setdefault(path[1], set()).add(path[2])
    event["results"] = [
        _salvaged_result(result, broken_results.get(index, set()), doubt, fields)
        for index, result in enumerate(() if ("results",) in broken else event.get("results", ()))
        if ("results", index) not in broken and ("results", index, "analyte") not in broken
    ]
    replaces = event.get("status") in ("corrected", "cancelled")
    if (profile := event.get("profile")) is not None and (has_bad_field or "profile" in fields):
        is_named = not broken & {("profile",), ("profile", "method"), ("profile", "reference")}
        is_kept = is_named and (replaces or not has_bad_field)
        event["profile"] = {"method": profile["method"], "reference": profile.get("reference")} if is_kept else None
    if event.get("spectrum") is not None and (has_bad_field or "spectrum" in fields):
        event["spectrum"] = {} if replaces or not has_bad_field else None
    salvaged = _validated(event)
    if _has_parts(salvaged):
        return salvaged
    return salvaged.model_copy(update={"merged_into": None}) if _has_context(salvaged) else None


def _changed_context(document: dict[str, Any], broken: set[int | str]) -> set[str]:
    """Names the context whose meaning the broken fields may have changed."""
    # Without its results, such an event would cancel its visit or its whole order.
    is_of_results = any(document.get(name) is not None for name in _PARTS | _NAMES_OF_A_RESULT)
    if document.get("status") == "cancelled" and is_of_results:
        return _CONTEXT
    bearing = broken - _NO_BEARING_ON_CONTEXT
    if bearing == {"collected_at"} and document.get("reported_at"):
        return {"visit"}
    return _CONTEXT if bearing else set()


def _salvaged_result(
    result: dict[str, Any], broken: set[int | str], doubt: Doubt | None, fields: set[int | str]
) -> dict[str, Any]:
    """A value is kept only beside a bad time. Any other error, such as a misspelt status, may change its meaning."""
    kept = {name: value for name, value in result.items() if name not in broken}
    if broken or not fields <= {*_PARTS, "collected_at", "reported_at"}:
        kept.pop("value", None)
    return kept | {"doubt": doubt or Doubt.UNREADABLE} if doubt or broken - {"value"} else kept
