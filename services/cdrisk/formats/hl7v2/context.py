"""This module reads what a message says about its patients, from PID, PV1, DG1 and PRB. It reads no name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from cdrisk.clinical.dialysis import is_dialysis
from cdrisk.clinical.labs.suspects import OWN_SYSTEM
from cdrisk.clinical.times import EARLIEST_YEAR, end_of_day
from cdrisk.contracts import limits
from cdrisk.contracts.errors import Reason, Refused
from cdrisk.contracts.events import LabEvent, Movement, PatientClass, Sex, Visit, validate_event
from cdrisk.contracts.site import Site
from cdrisk.formats.coded import found
from cdrisk.formats.hl7v2.patients import patient_fields
from cdrisk.formats.hl7v2.syntax import ABSENT, CODE_CHARACTERS, NULL, Message, Segment, Syntax
from cdrisk.formats.source import Context, Found, Items

_MOVEMENTS: dict[str, Movement] = {
    **dict.fromkeys(("A01", "A04", "A11"), "admission"),
    **dict.fromkeys(("A02", "A06", "A07", "A17", "A12"), "transfer"),
    **dict.fromkeys(("A03", "A13"), "discharge"),
    **dict.fromkeys(("A08", "A09", "A10", "A21", "A22", "A54"), "update"),
}
_CANCELLATIONS = {"A11", "A12", "A13"}
# The PV1 of these is about a visit that is only planned, or about none. So is that of an appointment, SIU.
_WITHOUT_A_PLACE = {"A05", "A14", "A27", "A28", "A31", "A38"}
_CLASSES: dict[str, PatientClass] = {
    "I": "inpatient",
    "B": "inpatient",
    "E": "emergency",
    "O": "outpatient",
    "R": "outpatient",
}
# These classes mean "pre-admitted" and "not applicable".
_NO_VISIT = {"P", "N"}
_SEXES: dict[str, Sex] = {"F": "female", "M": "male", "O": "other", "A": "other"}
# These discharge dispositions, of HL7 table 0112, mean that the patient died.
_EXPIRED = {"20", "40", "41", "42"}
_ENDLESS_YEAR = 2500
_READ = ("PID", "PV1", "EVN", "OBR", "DG1", "PRB")
PATIENTS_PER_MESSAGE = 1_000


@dataclass(slots=True)
class _Person:
    pid: Segment
    pv1: Segment = ABSENT
    obr: Segment = ABSENT
    diagnoses: list[Segment] = field(default_factory=list)


def read_register(message: Message, event_id: str, where: str, context: Context) -> Items:
    """Reads an ADT message. It raises Refused if that names no patient."""
    evn, people = _people(message)
    if not people:
        raise Refused(Reason.NO_PATIENT, "there is no patient id")
    recorded = _time(message, evn[2]) or _time(message, message.header[7])
    for person in people:
        fields = patient_fields(person.pid, message.syntax, context) | _facts(person, message, is_register=True)
        fields |= {"event_id": event_id, "reported_at": recorded}
        for movement in _movements(person.pv1, evn, recorded, message):
            yield found(where, message.sent_at, fields | movement)


def read_asides(
    message: Message, results: Sequence[LabEvent], event_id: str, where: str, context: Context
) -> Iterator[Found]:
    """Reads the patients of any other message. `results` are the events that it gave."""
    syntax, sent_at = message.syntax, message.sent_at
    for person in _people(message)[1]:
        visit = None if message.kind == "SIU" else _visit(person.pv1, None, syntax)
        fields = _facts(person, message, is_register=False)
        is_of_use = visit or "died" in fields or "dialysis" in fields or (results and fields)
        # What cdrisk itself wrote may come back on the feed.
        if not is_of_use or OWN_SYSTEM in person.obr[4]:
            continue
        try:
            fields |= patient_fields(person.pid, syntax, context)
            fields["event_id"], fields["visit"], reported = event_id, visit, None
            # A lab places the patient where the specimen was taken, and their results chart their birth date.
            if own := [one for one in results if one.patient_id == fields["patient_id"]]:
                fields["collected_at"], fields["birth_date"] = _first_drawn(own, context.site), None
                reported = own[0].reported_at
            elif message.kind in ("ORU", "OUL"):
                fields["collected_at"], reported = _time(message, person.obr[7]), _time(message, person.obr[22])
            fields["reported_at"] = reported or sent_at
            yield Found(validate_event(fields), where, sent_at=sent_at, is_aside=True)
        except (Refused, ValidationError):
            continue


def _people(message: Message) -> tuple[Segment, list[_Person]]:
    """Gives the EVN, and each PID with the segments that follow it."""
    evn, people, segment_of = ABSENT, list[_Person](), message.syntax.segment
    for line in message.lines:
        if not line.startswith(_READ):
            continue
        name = line[:3]
        if name == "PID":
            people.append(_Person(segment_of(line)))
        elif name == "EVN":
            evn = segment_of(line)
        elif not people:
            continue
        elif name == "PV1":
            people[-1].pv1 = segment_of(line)
        elif name != "OBR":
            people[-1].diagnoses.append(segment_of(line))
        elif people[-1].obr is ABSENT:
            people[-1].obr = segment_of(line)
    if len(people) > PATIENTS_PER_MESSAGE:
        raise Refused(Reason.TOO_LARGE, f"a message has over {PATIENTS_PER_MESSAGE:,} patients: split it")
    return evn, people


def _movements(pv1: Segment, evn: Segment, recorded: datetime | None, message: Message) -> list[dict[str, Any]]:
    """Gives the fields of each event that a patient's PV1 makes. There is one even without a visit."""
    trigger, syntax = message.trigger, message.syntax
    movement, occurred, is_recorded = _MOVEMENTS.get(trigger), _time(message, evn[6]), bool(evn[2])
    if trigger in _WITHOUT_A_PLACE or (pv1 is ABSENT and movement in (None, "update")):
        return [{}]
    if trigger in _CANCELLATIONS:
        cancelled = {
            "visit": _visit(pv1, movement, syntax),
            "collected_at": occurred or recorded,
            "status": "cancelled",
        }
        # Its PV1 has the place that holds again, which may not be known from any earlier message.
        place = None if trigger == "A11" else _visit(pv1, None, syntax)
        return [
            cancelled if cancelled["visit"] else {},
            *([{"visit": place, "collected_at": recorded}] if place else []),
        ]
    left = _discharge_time(pv1[45], recorded, message)
    if movement == "update" and left and recorded and _is_before(left, recorded):
        movement = "discharge"
    admitted = _time(message, pv1[44]) if movement == "admission" else None
    at = (left if movement == "discharge" else None) or occurred or (None if is_recorded else admitted) or recorded
    events = [{"visit": _visit(pv1, movement, syntax), "collected_at": at}]
    # PV1-44 may be the arrival in the emergency department, so it places the patient only where nothing else does.
    if admitted and at and not _is_before(at, admitted) and admitted.year >= EARLIEST_YEAR:
        events += [{"visit": place, "collected_at": admitted} for place in filter(None, [_visit(pv1, None, syntax)])]
    return events


def _discharge_time(field: str, recorded: datetime | None, message: Message) -> datetime | None:
    """One that has only its day is at the end of that, or at the time that it was recorded."""
    left = _time(message, field)
    if left is None or left.year < EARLIEST_YEAR:
        return None
    if message.syntax.first(field)[len("YYYYMMDD") :][:1].isdigit():
        return left
    is_same_day = recorded and _is_before(left, recorded) and _is_before(recorded, end_of_day(left))
    return recorded if is_same_day else end_of_day(left)


def _visit(pv1: Segment, movement: Movement | None, syntax: Syntax) -> Visit | None:
    attending, most = pv1[7].partition(syntax.component)[0], limits.ID_CHARACTERS
    return _read_visit(movement, pv1[2][:most], pv1[3][:most], attending[:most], pv1[19][:most], syntax)


@lru_cache(maxsize=16_384)
def _read_visit(
    movement: Movement | None, kind: str, place: str, attending: str, number: str, syntax: Syntax
) -> Visit | None:
    def read(field: str) -> str | None:
        return syntax.first(field).strip() or None

    unit, room, bed, facility = map(
        read, [*place.partition(syntax.repetition)[0].split(syntax.component), "", "", ""][:4]
    )
    patient_class, visit_id = syntax.first(kind).upper(), read(number)
    if patient_class in _NO_VISIT or not (movement or visit_id or unit or room or bed or facility):
        return None
    return Visit(movement, unit, room, bed, facility, visit_id, _CLASSES.get(patient_class), read(attending))


def _facts(person: _Person, message: Message, is_register: bool) -> dict[str, Any]:
    pid, first = person.pid, message.syntax.first
    facts: dict[str, Any] = {}
    if sex := _SEXES.get(first(pid[8]).upper()):
        facts["sex"] = sex
    if pid[29] or pid[30] or person.pv1[36]:
        facts |= _death(person, message, is_register)
    if person.diagnoses and (said := list(_dialysis(person.diagnoses, message.syntax))):
        facts["dialysis"] = any(said)
    return facts


def _death(person: _Person, message: Message, is_register: bool) -> dict[str, Any]:
    """Only the register can take a death back, as a lab's copy of the patient may be out of date."""
    pid, first = person.pid, message.syntax.first
    flag, died_at = first(pid[30]).upper(), _time(message, pid[29])
    if died_at and not EARLIEST_YEAR <= died_at.year < _ENDLESS_YEAR:
        died_at = None  # Registers write such dates for the living.
    # The cancellation of a discharge may still have its disposition.
    is_flagged = flag == "Y" or (first(person.pv1[36]) in _EXPIRED and message.trigger not in _CANCELLATIONS)
    if is_flagged or died_at:
        # A message that says both says nothing, and so closes no alert.
        return {} if flag == "N" else {"died": is_flagged or None, "died_at": died_at}
    return {"died": False} if is_register and (flag == "N" or pid[29].strip() == NULL) else {}


def _dialysis(diagnoses: list[Segment], syntax: Syntax) -> Iterator[bool]:
    """Yields False for a diagnosis that is deleted, by DG1-21 or PRB-1."""
    for segment in diagnoses:
        if any(is_dialysis(coding.code) for coding in syntax.codings(segment[3][:CODE_CHARACTERS])):
            yield syntax.first(segment[21 if segment[0] == "DG1" else 1]).upper() not in ("D", "DE")


def _time(message: Message, field: str) -> datetime | None:
    return message.time(message.syntax.first(field)) if field else None


def _first_drawn(results: list[LabEvent], site: Site) -> datetime | None:
    times = {one.collected_at for one in results if one.collected_at}
    if len(times) <= 1:
        return next(iter(times), None)
    return min(times, key=lambda time: time.replace(tzinfo=time.tzinfo or site.timezone or UTC))


def _is_before(time: datetime, other: datetime) -> bool:
    """Where only one of them has an offset, the other is taken to share it."""
    return time.replace(tzinfo=time.tzinfo or other.tzinfo) <= other.replace(tzinfo=other.tzinfo or time.tzinfo)
