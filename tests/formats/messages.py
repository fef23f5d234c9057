"""This module makes up HL7 v2 messages and FHIR resources, and shows what cdrisk makes of them."""

import json
from functools import cache
from zlib import crc32

from cdrisk.contracts.site import Site
from cdrisk.engine.questions import Question
from cdrisk.formats.readers import read
from cdrisk.formats.source import Context, Found, Source
from cdrisk.models.registry import Registry
from tests.support import assessed, charted, decode_bytes

WBC, CREATININE, CRP, NAAT = "6690-2", "2160-0", "1988-5", "54067-4"
UNITS = {WBC: "10*9/L", CREATININE: "mg/dL", CRP: "mg/L"}
TIME, INSTANT = "20260301080000+0000", "2026-03-01T08:00:00Z"
PID = "PID|1||A123^^^GENHOSP^MR||Madeup^Ada||19500412"


def segment(name, fields):
    return "|".join([name, *(fields.get(number, "") for number in range(1, max(fields) + 1))])


def obx(code=WBC, value="18.2", unit=None, status="F", time="", kind="NM", flag="", sub_id=""):
    unit = UNITS.get(code, "") if unit is None else unit
    test = code if "^" in code else f"{code}^^LN"
    return segment("OBX", {1: "1", 2: kind, 3: test, 4: sub_id, 5: value, 6: unit, 8: flag, 11: status, 14: time})


def obr(order="F1", time=TIME, reported="", status="F", source=""):
    return segment("OBR", {1: "1", 3: order, 4: "PANEL", 7: time, 15: source, 22: reported, 25: status})


def spm(specimen="S1", kind="BLD", time=""):
    return segment("SPM", {1: "1", 2: f"^{specimen}", 4: kind, 17: time})


def message(*segments, kind="ORU^R01", mode="P", charset="", codec="utf-8", sent=TIME):
    header = f"MSH|^~\\&|LIS||||{sent}||{kind}|M{crc32(repr(segments).encode())}|{mode}|2.5.1||||||{charset}"
    return "\r".join((header, *segments, "")).encode(codec)


def oru(*results, pid=PID, order=None, **options):
    return message(pid, order or obr(), *results, **options)


def observation(code=WBC, value=18.2, **fields):
    said = {"valueQuantity": {"value": value, "unit": UNITS[code]}} if code in UNITS else {"valueString": value}
    resource = {
        "resourceType": "Observation",
        "id": code,
        "status": "final",
        "code": {"coding": [{"system": "http://loinc.org", "code": code}]},
        "subject": {"reference": "Patient/7"},
        "effectiveDateTime": INSTANT,
        **said,
        **fields,
    }
    return {name: value for name, value in resource.items() if value is not None}


def patient(mrn="A123", **fields):
    kind = {"coding": [{"system": "http://terminology.hl7.org/CodeSystem/v2-0203", "code": "MR"}]}
    identifiers = [{"system": "urn:oid:1.2.9", "value": "N9"}, {"type": kind, "system": "urn:oid:1.2.3", "value": mrn}]
    return {"resourceType": "Patient", "id": "7", "identifier": identifiers, "birthDate": "1950-04-12", **fields}


def bundle(*resources, **fields):
    return {"resourceType": "Bundle", "entry": [{"resource": resource} for resource in resources], **fields}


def _as_bytes(record):
    return record if isinstance(record, bytes) else json.dumps(record).encode()


def decoded(record, **site):
    return decode_bytes(_as_bytes(record), **site)


def sent_times(record):
    return [item.sent_at for item in read(Source(_as_bytes(record)), Context(Site())) if isinstance(item, Found)]


def updates(*records, **site):
    return [update for record in records for update in decoded(record, **site).updates]


def _is_a_result(one):
    return one.value is not None or one.doubt or one.status in ("corrected", "cancelled")


def observations(record, **site):
    return [one for update in updates(record, **site) for one in update.observations if _is_a_result(one)]


def values(record, **site):
    return [one.value for one in observations(record, **site)]


def reasons(record, **site):
    return [refusal.reason for refusal in decoded(record, **site).refusals]


def patients(record, **site):
    return [(update.patient.patient_id, update.patient.authority) for update in updates(record, **site)]


def _shown(one):
    if one.status == "cancelled":
        return one.status
    return f"{one.value}?" if one.doubt and one.value is not None else one.value


def standing(*records, analyte="wbc", **site):
    """List the values that stand on the one chart, which must not depend on the order of the records.

    One that is in doubt is shown as "18.2?".
    """
    outcomes = []
    for ordered in (records, records[::-1]):
        [chart] = charted(updates(*ordered, **site)).values()
        outcomes.append(
            list(map(_shown, sorted(chart.standing(analyte), key=lambda one: (one.collected_at, one.specimen))))
        )
    assert sorted(outcomes[0], key=str) == sorted(outcomes[1], key=str)
    return outcomes[0]


@cache
def idsa():
    registry = Registry(None)
    return [Question([registry.load(*registry.resolve("idsa-severity"))], Site())]


def risks(*records, **site):
    return [found.risk for found in assessed(updates(*records, **site), idsa()).answers()]
