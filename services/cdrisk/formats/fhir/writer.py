"""This module writes a risk as a RiskAssessment of FHIR R4."""

import re
from collections.abc import Iterable
from html import escape
from typing import Any
from uuid import NAMESPACE_URL, uuid5

import orjson

from cdrisk.clinical.wording.explanation import as_markdown, details, headline, series_id, title, visible
from cdrisk.clinical.wording.phrases import describe_basis
from cdrisk.contracts.risks import RESEARCH_USE, Basis, Risk
from cdrisk.formats.fhir.elements import SERVER, Element
from cdrisk.formats.patient_ids import OID

_STATUSES = {"scored": "final", "abstained": "cancelled", "withdrawn": "entered-in-error"}
# An extension is named by a URL, which need not resolve.
SCORE_EXTENSION = "https://cdrisk.example/fhir/StructureDefinition/score"
_ID = re.compile(r"[A-Za-z0-9.-]{1,64}")
_OBSERVATION = re.compile(f"Observation/{_ID.pattern}")
_URL = re.compile(r"https?://[\w./:~%-]+", re.A)


def write_risk(risk: Risk) -> bytes:
    return orjson.dumps(_assessment(risk))


def write_risks(risks: Iterable[Risk]) -> bytes:
    entries = [
        {"fullUrl": uuid5(NAMESPACE_URL, f"urn:cdrisk:risk:{risk.risk_id}").urn, "resource": _assessment(risk)}
        for risk in risks
    ]
    return orjson.dumps(_present(resourceType="Bundle", type="collection", entry=entries))


def _assessment(risk: Risk) -> Element:
    lines = [headline(risk), *details(risk)]
    paragraphs = "".join(f"<p>{escape(visible(line))}</p>" for line in lines)
    flags = [name for name, is_on in (("alert", risk.alert), ("notify", risk.notify)) if is_on]
    tags = [
        _coding("use", "research") | {"display": RESEARCH_USE},
        _coding("evidence", risk.model.evidence),
        *(_coding("flag", flag) for flag in flags),
    ]
    model = _coding("model", risk.model.name) | {"version": risk.model.version}
    return _present(
        resourceType="RiskAssessment",
        id=risk.risk_id,
        meta={"tag": tags},
        text={"status": "generated", "div": f'<div xmlns="http://www.w3.org/1999/xhtml">{paragraphs}</div>'},
        extension=None if risk.score is None else [{"url": SCORE_EXTENSION, "valueDecimal": round(risk.score, 6)}],
        identifier=[
            {"system": "urn:cdrisk:series", "value": series_id(risk)},
            {"system": "urn:cdrisk:risk", "value": risk.risk_id},
        ],
        status=_STATUSES[risk.status],
        method={"coding": [model]},
        code={"coding": [_coding("question", risk.question)], "text": visible(title(risk))},
        subject=_subject(visible(risk.patient_id), visible(risk.authority), risk.patient_url or ""),
        occurrenceDateTime=risk.as_of,
        basis=[_basis(item) for item in risk.basis],
        prediction=[_prediction(risk, risk.label)] if risk.label else None,
        note=[{"text": as_markdown(line)} for line in lines],
    )


def _prediction(risk: Risk, label: str) -> Element:
    return _present(
        outcome={"text": visible(title(risk))},
        # R4 defines this as a percentage.
        probabilityDecimal=None if risk.probability is None else round(100 * risk.probability, 4),
        qualitativeRisk={"coding": [_coding("label", label)], "text": visible(label)},
        whenPeriod={"start": risk.as_of, "end": risk.valid_until},
        rationale=visible("; ".join(map(describe_basis, risk.basis))),
    )


def _subject(patient_id: str, authority: str, url: str) -> Element:
    absolute = {"reference": url} if _URL.fullmatch(url) else {}
    if absolute and (authority == SERVER or url == f"{authority}/Patient/{patient_id}"):
        return absolute
    if authority == SERVER and _ID.fullmatch(patient_id):
        return {"reference": f"Patient/{patient_id}"}
    if OID.fullmatch(oid := authority.removeprefix("urn:oid:")):
        issuer: Element = {"system": f"urn:oid:{oid}"}
    elif _URL.fullmatch(authority):
        issuer = {"system": authority}
    else:
        issuer = _present(assigner=_present(display=authority))
    return absolute | {"type": "Patient", "identifier": issuer | {"value": patient_id}}


def _basis(item: Basis) -> Element:
    source: Element = {"identifier": {"system": "urn:cdrisk:event", "value": visible(item.event_id)}}
    if _OBSERVATION.fullmatch(item.event_id):
        source = {"reference": item.event_id}
    return source | {"display": visible(describe_basis(item))}


def _coding(system: str, code: str) -> Element:
    return {"system": f"urn:cdrisk:{system}", "code": " ".join(visible(code).split())}


def _present(**elements: Any) -> Element:
    """FHIR allows no null, and nothing empty."""
    return {name: value for name, value in elements.items() if value not in (None, "", [], {})}
