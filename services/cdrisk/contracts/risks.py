"""The answer to one question about one patient."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import json
from pydantic import Field

from cdrisk.contracts.events import PatientClass
from cdrisk.contracts.observations import Comparator
from cdrisk.contracts.structs import Contract

Evidence = Literal["guideline", "external", "internal", "literature", "synthetic"]
RiskStatus = Literal["scored", "abstained", "withdrawn"]

RESEARCH_USE = "For research use only. Not a medical device."


class ModelRef(Contract):
    name: str
    version: str
    sha256: str
    evidence: Evidence
    formula: str | None = None


class Basis(Contract):
    """A result that the answer rests on. A profile's value is its method."""

    analyte: str
    value: float | str | None
    comparator: Comparator | None
    unit: str | None
    collected_at: datetime
    event_id: str
    sent_value: Annotated[float | str | None, Field(description="The value as the lab sent it.")] = None
    sent_unit: Annotated[str | None, Field(description="The unit as the lab sent it.")] = None


class Contribution(Contract):
    """How far a feature moved the score; above zero is towards worse. A taxon's value is its share."""

    feature: str
    value: float
    effect: float


class Risk(Contract, kw_only=True):
    """Supersedes the last risk of its patient, question and episode."""

    risk_id: str
    patient_id: str
    authority: str
    patient_url: Annotated[str | None, Field(description="The FHIR Patient, if results named it by URL.")] = None
    question: str
    episode_id: Annotated[str, Field(description="The episode's opening time, or the specimen or isolate asked about.")]
    recurrent: Annotated[bool, Field(description="It opened within 8 weeks of an earlier episode's positive.")] = False
    unit: Annotated[str | None, Field(description="The patient's ward at the time of the test.")] = None
    visit_id: Annotated[str | None, Field(description="The visit at that time.")] = None
    patient_class: PatientClass | None = None
    status: RiskStatus
    label: str | None = None
    score: Annotated[float | None, Field(description="The model's number. Higher is worse.")] = None
    probability: Annotated[
        float | None, Field(description="From 0 to 1. Null unless calibrated on consecutive patients.")
    ] = None
    class_scores: Annotated[dict[str, float] | None, Field(description="Of a multi-class model.")] = None
    alert: bool = False
    notify: Annotated[bool, Field(description="It is an alerting risk of an alert that pages.")] = False
    in_doubt: Annotated[
        bool,
        Field(description="The chart holds something that rules out reassurance. The reason or a caveat names it."),
    ] = False
    as_of: Annotated[datetime, Field(description="The latest collection time in the basis.")]
    valid_until: datetime
    issued_at: Annotated[datetime | None, Field(description="When it was given. Null from release 0.2.0.")] = None
    reason: Annotated[str | None, Field(description="Why there is no label, and what is needed.")] = None
    caveats: list[str]
    model: ModelRef
    basis: list[Basis]
    contributions: list[Contribution]


def read_risk(data: bytes | str) -> Risk:
    """It raises ValueError for anything but a risk."""
    try:
        return json.decode(data, type=Risk)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
