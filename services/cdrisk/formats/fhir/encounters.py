"""This module reads an Encounter as an admission, its transfers and its discharge."""

from datetime import datetime, timedelta
from typing import Any

from cdrisk.clinical.times import EARLIEST_YEAR, instant_if_any
from cdrisk.contracts.errors import Reason, Refused
from cdrisk.contracts.events import Movement, PatientClass
from cdrisk.contracts.site import Site
from cdrisk.formats.fhir.elements import Element, check_unmodified, child, children, codings, identifier, text
from cdrisk.formats.fhir.links import Entry, Links, literal
from cdrisk.formats.fhir.locations import Place, period_of, places, stays_of
from cdrisk.formats.fhir.subjects import subject_of
from cdrisk.formats.source import Found, Items, PassedOver

# The codes are those of HL7's ActEncounterCode.
_CLASSES: dict[str, PatientClass] = {
    **dict.fromkeys(("IMP", "ACUTE", "NONAC", "SS", "OBSENC"), "inpatient"),
    **dict.fromkeys(("AMB", "HH", "VR", "FLD", "PRENC"), "outpatient"),
    "EMER": "emergency",
}
_BEGUN = ("arrived", "triaged", "in-progress", "onleave", "finished", "unknown")
_CANCELLED = ("cancelled", "entered-in-error")
_JUST_BEFORE = timedelta(milliseconds=1)
_NO_VISIT = PassedOver("Encounter", f"Encounters that are planned, before {EARLIEST_YEAR}, or of no patient or time")

Move = tuple[Movement, datetime, Place]


def read_encounter(entry: Entry, links: Links, site: Site) -> Items:
    """A version replaces all earlier ones, so it ends by cancelling what they said. It may raise Refused."""
    encounter, reported_at = entry.resource, instant_if_any(entry.sent_at, site)
    if not child(encounter, "subject"):
        yield _NO_VISIT
        return
    check_unmodified(encounter)
    status = text(encounter, "status")
    if status not in (*_BEGUN, *_CANCELLED, "planned"):
        raise Refused(Reason.MALFORMED, "the Encounter has no status of FHIR R4, such as in-progress or finished")
    subject, visit_id = subject_of(entry, links, site), _visit_id(entry)
    moves = _moves(entry, reported_at, links, site) if status in _BEGUN else []
    visit: dict[str, Any] = {
        "visit_id": visit_id,
        "patient_class": _CLASSES.get(text(encounter, "class", "code").upper()),
        "attending": _attending(entry, links),
    }
    for movement, at, place in moves:
        # A death goes with its discharge, so that a later version of the Encounter can take both back.
        death = {"died_at": at} if movement == "discharge" and _ended_in_death(encounter) else {}
        yield subject.context(
            entry, reported_at, collected_at=at, visit=visit | place | {"movement": movement}, **death
        )
    cancelled = {"status": "cancelled", "visit": {"movement": "admission", "visit_id": visit_id}}
    if status in _CANCELLED:
        time = reported_at or period_of(encounter, site)[0]
        yield subject.context(entry, reported_at, collected_at=time, **cancelled) if time and visit_id else _NO_VISIT
    elif visit_id and reported_at and (moves or status == "planned"):
        before = reported_at - _JUST_BEFORE
        item = subject.context(entry, before, collected_at=before, **cancelled)
        # It arrives with the rest of its version.
        yield item._replace(sent_at=reported_at) if isinstance(item, Found) else item
    elif not moves:
        yield _NO_VISIT


def _moves(entry: Entry, reported_at: datetime | None, links: Links, site: Site) -> list[Move]:
    encounter = entry.resource
    (start, end), stays = period_of(encounter, site), stays_of(entry, links, site)
    is_part, status = bool(child(encounter, "partOf")), text(encounter, "status")
    start = start or min((stay.start for stay in stays if stay.start), default=None)
    if status == "finished":
        end = end or reported_at or max((stay.end for stay in stays if stay.end), default=start)
    elif status != "unknown":
        end = None  # It is only expected.
    first = start or (None if end else reported_at)
    if (is_part and not stays) or any(time and time.year < EARLIEST_YEAR for time in (first, end)):
        return []
    moves: list[Move] = []
    for at, place in places(stays, first, end or reported_at) if first else ():
        if not moves or at != end:
            moves.append(("transfer" if moves or is_part else "admission" if start else "update", at, place))
    return [*moves, ("discharge", end, {})] if end else moves


def _visit_id(entry: Entry) -> str | None:
    """A part of a visit may carry the whole visit's number, and its end must not end the whole."""
    encounter = entry.resource
    if child(encounter, "partOf"):
        return entry.name or None
    numbers = [one for one in children(encounter, "identifier") if text(one, "value")]
    numbers.sort(key=lambda one: all(coding.code != "VN" for coding in codings(one, "type")))
    return text(numbers[0], "value") if numbers else entry.name or None


def _attending(entry: Entry, links: Links) -> str | None:
    """It is an id of the attending doctor who started last, and never a name."""
    attending = [
        one
        for one in children(entry.resource, "participant")
        if any(text(coding, "code") == "ATND" for kind in children(one, "type") for coding in children(kind, "coding"))
    ]
    attending.sort(key=lambda one: (not text(one, "period", "end"), text(one, "period", "start")))
    doctor = child(attending[-1], "individual") if attending else {}
    own_id = literal(text(doctor, "reference"))[2]
    return identifier(doctor) or identifier(links.resolve(doctor, entry)) or own_id or None


def _ended_in_death(encounter: Element) -> bool:
    return any(coding.code == "exp" for coding in codings(child(encounter, "hospitalization"), "dischargeDisposition"))
