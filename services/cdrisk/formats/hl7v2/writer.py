"""This module writes a risk as an ORU^R01 message of HL7 2.5.1."""

from collections.abc import Iterable
from datetime import UTC, datetime

from cdrisk.clinical.labs.suspects import OWN_SYSTEM
from cdrisk.clinical.wording.explanation import details, headline, series_id, title
from cdrisk.contracts.risks import Risk
from cdrisk.formats.hl7v2.syntax import NULL
from cdrisk.formats.patient_ids import OID

# Each pair is the status of OBR-25 and that of OBX-11.
_STATUSES = {"scored": ("F", "F"), "abstained": ("X", "X"), "withdrawn": ("C", "W")}
_ESCAPES = str.maketrans(
    {chr(code): f"\\X{code:02X}\\" for code in (*range(32), 127)}
    | {delimiter: f"\\{letter}\\" for delimiter, letter in zip("|^~\\&", "FSRET", strict=True)}
)


def write_risk(risk: Risk, corrects: bool = False) -> bytes:
    """The same risk gives the same bytes, so the message's time is the risk's own.

    `corrects` says that its series has had a final result, which a receiver lets only a correction change.
    """
    time, question = _time(risk.as_of), _escape(risk.question)
    order_status, status = ("C", "C") if corrects and risk.status != "withdrawn" else _STATUSES[risk.status]
    header = {
        **{2: "^~\\&", 3: "CDRISK", 7: time, 9: "ORU^R01^ORU_R01", 10: _escape(risk.risk_id[:20])},
        **{11: "T" if risk.model.evidence == "synthetic" else "P", 12: "2.5.1", 18: "UNICODE UTF-8"},
    }
    test = f"{question}^{_escape(title(risk))}^{OWN_SYSTEM}"
    flag = "A" if risk.alert else ""
    segments = [
        # MSH-1 is the field separator itself.
        _segment("MSH", {number - 1: field for number, field in header.items()}),
        _segment("PID", {1: "1", 3: f"{_escape(risk.patient_id)}^^^{_assigner(risk.authority)}", 5: "^^^^^^U"}),
        _segment("OBR", {1: "1", 3: f"{series_id(risk)}^CDRISK", 4: test, 7: time, 25: order_status}),
        _segment(
            "OBX", {1: "1", 2: "ST", 3: test, 5: _escape(risk.label or "") or NULL, 8: flag, 11: status, 14: time}
        ),
    ]
    for number, line in enumerate((headline(risk), *details(risk)), 1):
        segments.append(_segment("NTE", {1: str(number), 2: "L", 3: _escape(line)}))
    # Every message has them all, so that a receiver which updates by code keeps no stale number.
    for number, (name, kind, value) in enumerate(_values(risk), 2):
        code = f"{question}.{name}^{name}^{OWN_SYSTEM}"
        own_status = "W" if status == "W" and not value else "C" if order_status == "C" else "F" if value else "X"
        value = value or (NULL if own_status == "C" else "")
        segments.append(_segment("OBX", {1: str(number), 2: kind, 3: code, 5: value, 11: own_status, 14: time}))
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
        ("valid-until", "TS", _time(risk.valid_until)),
        ("risk-id", "ST", _escape(risk.risk_id)),
    ]


def _assigner(authority: str) -> str:
    if OID.fullmatch(oid := authority.removeprefix("urn:oid:")):
        return f"&{oid}&ISO"
    return f"&{_escape(authority)}&URI" if "://" in authority else _escape(authority)


def _segment(name: str, fields: dict[int, str]) -> str:
    return "|".join([name, *(fields.get(number, "") for number in range(1, max(fields) + 1))]) + "\r"


def _escape(text: str) -> str:
    return "\\X2222\\" if text == NULL else text.translate(_ESCAPES)


def _time(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y%m%d%H%M%S}+0000"
