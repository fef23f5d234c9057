"""This module writes a risk as an ORU^R01 message of HL7 2.5.1."""

from collections.abc import Iterable

from cdrisk.clinical.labs.suspects import OWN_SYSTEM
from cdrisk.clinical.wording.explanation import details, headline, series_id, title
from cdrisk.contracts.alerts import Location
from cdrisk.contracts.risks import Risk
from cdrisk.formats.hl7v2.segments import (
    UNADDRESSED,
    Parties,
    escape,
    header,
    notes,
    patient,
    segment,
    timestamp,
    visit,
)
from cdrisk.formats.hl7v2.syntax import NULL

# Each pair is the status of OBR-25 and that of OBX-11.
_STATUSES = {"scored": ("F", "F"), "abstained": ("X", "X"), "withdrawn": ("C", "W")}


def write_risk(risk: Risk, corrects: bool = False, parties: Parties = UNADDRESSED) -> bytes:
    """The same risk gives the same bytes, so the message's time is the risk's own.

    `corrects` says that its series has had a final result, which a receiver lets only a correction change.
    """
    time, question = timestamp(risk.as_of), escape(risk.question)
    order_status, status = ("C", "C") if corrects and risk.status != "withdrawn" else _STATUSES[risk.status]
    test = f"{question}^{escape(title(risk))}^{OWN_SYSTEM}"
    flag = "A" if risk.alert else ""
    segments = [
        header(parties, risk.as_of, risk.risk_id, risk.model.evidence == "synthetic"),
        patient(risk.patient_id, risk.authority),
        visit(risk.patient_class, risk.visit_id, Location(risk.unit)),
        segment("OBR", {1: "1", 3: f"{series_id(risk)}^CDRISK", 4: test, 7: time, 25: order_status}),
        segment("OBX", {1: "1", 2: "ST", 3: test, 5: escape(risk.label or "") or NULL, 8: flag, 11: status, 14: time}),
        notes(headline(risk), *details(risk)),
    ]
    # Every message has them all, so that a receiver which updates by code keeps no stale number.
    for number, (name, kind, value) in enumerate(_values(risk), 2):
        code = f"{question}.{name}^{name}^{OWN_SYSTEM}"
        own_status = "W" if status == "W" and not value else "C" if order_status == "C" else "F" if value else "X"
        value = value or (NULL if own_status == "C" else "")
        segments.append(segment("OBX", {1: str(number), 2: kind, 3: code, 5: value, 11: own_status, 14: time}))
    return "".join(segments).encode()


def write_risks(risks: Iterable[Risk]) -> bytes:
    """Write a batch, which may be empty."""
    messages = [write_risk(risk) for risk in risks]
    return b"BHS|^~\\&|CDRISK\r%bBTS|%d\r" % (b"".join(messages), len(messages))


def _values(risk: Risk) -> list[tuple[str, str, str]]:
    return [
        ("score", "NM", "" if risk.score is None else f"{risk.score:.6f}"),
        ("probability", "NM", "" if risk.probability is None else f"{risk.probability:.6f}"),
        ("status", "ST", risk.status),
        ("notify", "ST", "Y" if risk.notify else "N"),
        ("evidence", "ST", risk.model.evidence),
        ("valid-until", "TS", timestamp(risk.valid_until)),
        ("risk-id", "ST", escape(risk.risk_id)),
    ]
