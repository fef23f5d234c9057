"""This module writes an alert as an ORU^R01 message of HL7 2.5.1."""

from cdrisk.clinical.labs.suspects import OWN_SYSTEM
from cdrisk.contracts.alerts import Alert, Location
from cdrisk.contracts.risks import RESEARCH_USE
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


def write_alert(alert: Alert, corrects: bool, parties: Parties = UNADDRESSED) -> bytes:
    """`corrects` says that the receiver has had a message of this alert, which it lets only a correction change."""
    time, kind, is_retracted = timestamp(alert.issued_at), escape(alert.kind), alert.change == "retracted"
    status = "C" if corrects or is_retracted else "F"
    test = f"alert.{kind}^C. difficile {kind} alert^{OWN_SYSTEM}"
    flag = "" if not alert.questions else "AA" if alert.page else "A"
    summary = {1: "1", 2: "TX", 3: test, 5: escape(alert.summary), 8: flag, 11: "W" if is_retracted else status}
    segments = [
        header(parties, alert.issued_at, alert.message_id, alert.synthetic),
        patient(alert.patient_id, alert.authority),
        visit(alert.patient_class, alert.visit_id, alert.location or Location(), alert.facility, alert.attending),
        segment("OBR", {1: "1", 3: f"{escape(alert.alert_id)}^CDRISK", 4: test, 7: time, 22: time, 25: status}),
        segment("OBX", summary | {14: time}),
        notes(f"Alert {alert.change}: {alert.summary}", RESEARCH_USE),
    ]
    # Every message has them all, so that a receiver which updates by code keeps no stale value.
    for number, (name, value) in enumerate(_values(alert).items(), 2):
        code, text = f"alert.{name}^{name}^{OWN_SYSTEM}", escape(value or "") or NULL
        segments.append(segment("OBX", {1: str(number), 2: "ST", 3: code, 5: text, 11: status, 14: time}))
    return "".join(segments).encode()


def _values(alert: Alert) -> dict[str, str | None]:
    return {
        "page": "Y" if alert.page else "N",
        "change": alert.change,
        "quiet-because": alert.quiet_because,
        "recurrent": "Y" if alert.recurrent else "N",
        "questions": ",".join(alert.questions),
        "risk-ids": ",".join(alert.risk_ids),
        "replaced-by": alert.replaced_by,
    }
