"""This module reads the elements of FHIR JSON. Whatever is absent, or of the wrong type, reads as empty."""

import re
from datetime import datetime
from typing import Any

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.coded import Coding

Element = dict[str, Any]

# This is the authority of a Patient resource's own id, which must not pass for a record number.
SERVER = "fhir"

# Lists other than these may be read again for each Observation that points to their resource.
_UNBOUNDED = {"entry", "contained", "result", "issue", "link"}
_REPEATS = 1_000
_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:T\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?", re.A)


def child(element: Element, name: str) -> Element:
    value = element.get(name)
    return value if isinstance(value, dict) else {}


def children(element: Element, name: str) -> list[Element]:
    """A single element counts as a list of one. It raises Refused if there are too many."""
    value = element.get(name)
    if isinstance(value, list) and len(value) > _REPEATS and name not in _UNBOUNDED:
        raise Refused(Reason.TOO_LARGE, f"{name} repeats over {_REPEATS:,} times")
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def text(element: Element, *path: str) -> str:
    for name in path[:-1]:
        element = child(element, name)
    value = element.get(path[-1])
    return str(value).strip() if type(value) in (str, int, float) else ""


def codings(element: Element, name: str) -> list[Coding]:
    """List the codings of a CodeableConcept, and then its text."""
    concept = child(element, name)
    coded = [Coding(text(c, "code"), text(c, "display"), text(c, "system")) for c in children(concept, "coding")]
    return [*coded, Coding("", text(concept, "text"))]


def check_unmodified(resource: Element) -> None:
    if resource.get("modifierExtension"):
        raise Refused(Reason.MALFORMED, "a modifierExtension may change what the resource means: send it without")


def identifier(element: Element) -> str:
    return next(filter(None, (text(one, "value") for one in children(element, "identifier"))), "")


def time_of(element: Element, stem: str) -> str:
    instant = text(element, f"{stem}DateTime") or text(element, f"{stem}Instant")
    return instant or text(element, f"{stem}Period", "start") or text(element, f"{stem}Period", "end")


def read_minute(written: str) -> datetime | None:
    """Read a time that is given to the minute or better."""
    return read_time(written) if "T" in written else None


def read_time(written: str) -> datetime | None:
    """Read a time that is given to the day or better. It is naive if it has no offset."""
    try:
        return datetime.fromisoformat(written) if _TIME.fullmatch(written) else None
    except ValueError:
        return None
