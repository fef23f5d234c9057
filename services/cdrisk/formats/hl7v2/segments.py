"""This module writes the segments that cdrisk's ORU^R01 messages share."""

from datetime import UTC, datetime
from typing import NamedTuple

from cdrisk.contracts.alerts import Location
from cdrisk.contracts.events import PatientClass
from cdrisk.formats.hl7v2.syntax import NULL
from cdrisk.formats.patient_ids import OID

CONTROL_ID_CHARACTERS = 20
# These are from HL7 table 0004.
_CLASSES = {"inpatient": "I", "emergency": "E", "outpatient": "O", None: "U"}
_ESCAPES = str.maketrans(
    {chr(code): f"\\X{code:02X}\\" for code in (*range(32), 127)}
    | {delimiter: f"\\{letter}\\" for delimiter, letter in zip("|^~\\&", "FSRET", strict=True)}
)


class Parties(NamedTuple):
    """These are MSH-3 to MSH-6. A caret separates the components of each, as in `EHR^1.2.3^ISO`."""

    sending_application: str = "CDRISK"
    sending_facility: str = ""
    receiving_application: str = ""
    receiving_facility: str = ""


UNADDRESSED = Parties()


def header(parties: Parties, time: datetime, message_id: str, is_synthetic: bool) -> str:
    fields = {
        **{number: _components(*party.split("^")) for number, party in enumerate(parties, 3)},
        **{2: "^~\\&", 7: timestamp(time), 9: "ORU^R01^ORU_R01", 10: escape(message_id[:CONTROL_ID_CHARACTERS])},
        **{11: "T" if is_synthetic else "P", 12: "2.5.1", 18: "UNICODE UTF-8"},
    }
    # MSH-1 is the field separator itself.
    return segment("MSH", {number - 1: field for number, field in fields.items()})


def patient(patient_id: str, authority: str) -> str:
    return segment("PID", {1: "1", 3: f"{escape(patient_id)}^^^{_assigner(authority)}", 5: "^^^^^^U"})


def visit(
    patient_class: PatientClass | None,
    visit_id: str | None,
    location: Location,
    facility: str | None = None,
    attending: str | None = None,
) -> str:
    """There is no segment where nothing is known."""
    place = _components(location.unit, location.room, location.bed, facility)
    known = {3: place, 7: escape(attending or ""), 19: escape(visit_id or "")}
    return segment("PV1", {1: "1", 2: _CLASSES[patient_class]} | known) if patient_class or any(known.values()) else ""


def notes(*lines: str) -> str:
    return "".join(segment("NTE", {1: str(number), 2: "L", 3: escape(line)}) for number, line in enumerate(lines, 1))


def segment(name: str, fields: dict[int, str]) -> str:
    return "|".join([name, *(fields.get(number, "") for number in range(1, max(fields) + 1))]) + "\r"


def escape(text: str) -> str:
    return "\\X2222\\" if text == NULL else text.translate(_ESCAPES)


def timestamp(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y%m%d%H%M%S}+0000"


def _components(*parts: str | None) -> str:
    return "^".join(escape(part or "") for part in parts).rstrip("^")


def _assigner(authority: str) -> str:
    if OID.fullmatch(oid := authority.removeprefix("urn:oid:")):
        return f"&{oid}&ISO"
    return f"&{escape(authority)}&URI" if "://" in authority else escape(authority)
