"""These columns hold a patient's context, in a table of its own or beside results."""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Any

from pydantic import ValidationError

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.contracts.events import LabEvent, Sex, Visit, validate_event
from cdrisk.formats import native
from cdrisk.formats.tables.columns import Roles, find_roles, key, ranked
from cdrisk.formats.tables.values import is_missing

# Where a table has several names of one role, the earliest here is used.
_BESIDE = {
    "sex": "sex patientsex administrativesex gender patientgender",
    "unit": "ward wardname wardcode wardid careunit nursingunit hospitalunit patientward patientlocation",
    "room": "room roomnumber roomno roomid",
    "bed": "bed bednumber bedno bedid",
}
_ALONE = _BESIDE | {
    "unit": f"{_BESIDE['unit']} toward tounit unit unitname tolocation location department departmentname",
    "facility": "facility facilityid facilitycode",
    "visit_id": """visitid visitnumber visitno encounterid encounternumber encounterno admissionid admissionnumber
        admissionno hadmid csn""",
    "patient_class": "patientclass class encounterclass visitclass patienttype visittype encountertype",
    "attending": "attendingid attendingproviderid attendingphysicianid attendingdoctorid",
    "event_type": "eventtype movement movementtype adtevent event",
    "admitted": """admittedat admitdatetime admissiondatetime admitted admitdate admissiondate dateadmitted
        dateofadmission""",
    "admitted_time": "admittime admissiontime timeadmitted",
    "discharged": "dischargedat dischargedatetime discharged dischargedate dischdate datedischarged dateofdischarge",
    "discharged_time": "dischtime dischargetime timedischarged",
    "entered": "indatetime transferdatetime eventdatetime transferredat indate datein transferdate eventdate in",
    "entered_time": "intime timein transferintime transfertime eventtime",
    "left": "outdatetime outdate dateout out",
    "left_time": "outtime timeout transferouttime",
    "died_at": "diedat deathdatetime dateofdeath deathdate dod deceaseddatetime deceaseddate",
    "died_at_time": "deathtime timeofdeath",
    "died": "died deceased dead hospitalexpireflag",
    "dialysis": "dialysis ondialysis chronicdialysis",
    "recorded": "recordedat updatedat lastupdated",
}
_BESIDE_RESULTS, _IN_OWN_TABLE = ranked(_BESIDE), ranked(_ALONE)
# Where there are no values, "Unit" is not their unit.
_IN_SAMPLE_SHEET = ranked(_BESIDE | {"unit": f"{_BESIDE['unit']} unit"})
_SEXES: dict[str, Sex | None] = {
    **dict.fromkeys(("f", "female", "woman"), "female"),
    **dict.fromkeys(("m", "male", "man"), "male"),
    **dict.fromkeys(("o", "other"), "other"),
    **dict.fromkeys(("u", "unk", "unknown", "notknown"), None),
}
PLACE_ROLES = ("unit", "room", "bed")


def roles_beside(header: Sequence[str], has_values: bool) -> Roles:
    """Raises Refused."""
    return find_roles(header, _BESIDE_RESULTS if has_values else _IN_SAMPLE_SHEET)


def context_roles(header: Sequence[str]) -> Roles:
    """Raises Refused."""
    return find_roles(header, _IN_OWN_TABLE)


def context_role_of(name: str) -> str | None:
    return _IN_OWN_TABLE.get(key(name), (None,))[0]


def read_sex(cell: str) -> Sex | None:
    """Raises Refused."""
    if not (is_missing(cell) or key(cell) in _SEXES):
        raise Refused(Reason.BAD_VALUE, "the sex is not female, male, other or unknown, or F, M, O or U", found=cell)
    return _SEXES.get(key(cell))


def filled(row: list[str], roles: Roles, wanted: Sequence[str]) -> dict[str, str]:
    """A ward must stay one ward, whatever blanks were typed in its name."""
    cells = ((role, row[roles[role]]) for role in wanted if role in roles)
    return {role: " ".join(cell.split()) for role, cell in cells if not is_missing(cell)}


@lru_cache(maxsize=4096)
def visit_of(**fields: Any) -> Visit:
    """Raises Refused."""
    try:
        return Visit(**fields)
    except ValidationError as error:
        refusal = native.refusal_of(error)
        raise Refused(refusal.reason, refusal.message) from None


def context_event(patient_id: str, authority: str | None, **content: Any) -> LabEvent:
    """Its id is a digest of what it says. Raises Refused."""
    fields = {"patient_id": patient_id, "authority": authority} | {k: v for k, v in content.items() if v is not None}
    try:
        return validate_event(fields | {"event_id": "table-" + sha256(ascii(fields).encode()).hexdigest()[:24]})
    except ValidationError as error:
        refusal = native.refusal_of(error)
        raise Refused(refusal.reason, refusal.message) from None
