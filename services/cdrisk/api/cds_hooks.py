"""CDS Hooks gives cards for the patient whose chart is opened. An empty list means that there is nothing to report."""

from datetime import UTC, datetime
from typing import Any, Literal
from uuid import NAMESPACE_URL, uuid5

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, ValidationError
from starlette.concurrency import run_in_threadpool

from cdrisk.api.errors import HttpError
from cdrisk.api.service import Service, service_of
from cdrisk.clinical.wording.explanation import as_markdown, details, headline, visible
from cdrisk.contracts.errors import Reason, Refused
from cdrisk.contracts.risks import RESEARCH_USE, Risk
from cdrisk.formats.coded import TEST_TRAFFIC
from cdrisk.formats.fhir.elements import child, text
from cdrisk.formats.fhir.prefetch import Prefetch, templates
from cdrisk.formats.json_text import parse_json

SERVICE_ID = "cdrisk-patient-view"
SUMMARY_CHARACTERS = 139
# Any other refusal is charted as a doubt, which the risks name themselves.
_GAPS = {
    Reason.INCOMPLETE: "only some of the recent results were sent, or could be used",
    Reason.BAD_TIME: "a result has no time that can be read",
    Reason.NO_PATIENT: "a result that was sent is not known to be this patient's",
}

router = APIRouter()


class HookService(BaseModel):
    id: str = SERVICE_ID
    hook: str = "patient-view"
    title: str = "C. difficile risk"
    description: str = f"The severity of a C. difficile infection, with its basis and evidence. {RESEARCH_USE}"
    prefetch: dict[str, str]


class Discovery(BaseModel):
    services: list[HookService]


class HookCall(BaseModel):
    hook: Literal["patient-view"]
    hook_instance: str = Field(alias="hookInstance")
    context: dict[str, Any] = Field(description="`patientId` is the id of the prefetched Patient.")
    server: str | None = Field(default=None, alias="fhirServer", description="It is never called.")
    prefetch: dict[str, Any] | None = Field(
        default=None, description="It holds `patient` and `labs`, as discovery asks."
    )


class CardSource(BaseModel):
    label: str = "cdrisk (research use only)"


class Card(BaseModel):
    uuid: str | None = None
    summary: str
    indicator: Literal["info", "warning"]
    detail: str = Field(description="This is Markdown.")
    source: CardSource = CardSource()


class Cards(BaseModel):
    cards: list[Card]


@router.get("/cds-services")
async def discovery(request: Request) -> Discovery:
    return Discovery(services=[HookService(prefetch=templates(service_of(request).context.catalogue))])


@router.post(
    f"/cds-services/{SERVICE_ID}",
    response_model_exclude_none=True,
    openapi_extra={
        "requestBody": {"required": True, "content": {"application/json": {"schema": HookCall.model_json_schema()}}}
    },
)
async def patient_view(request: Request) -> Cards:
    """This gives the patient's current risks, alerts first. It answers 412 without the prefetch that discovery asks."""
    return await run_in_threadpool(_answer, await request.body(), service_of(request), request.user)


def _answer(body: bytes, service: Service, caller: str) -> Cards:
    prefetch, now = _prefetch(body, service), datetime.now(UTC)
    scored = service.score(prefetch.items(now), caller)
    gaps = list(dict.fromkeys(_GAPS[one.reason] for one in scored.decoded.refusals if one.reason in _GAPS))
    if TEST_TRAFFIC in scored.decoded.passed_over:
        gaps.append("some results are labelled as test data")
    risks, is_partial = scored.risks, bool(gaps)
    if service.board and service.board.is_live:
        risks = [risk for patient in prefetch.charts for risk in service.board.of_patient(patient)] + risks
    elif service.board:
        gaps.append("the lab's latest results cannot be reached at the moment")

    # Either the stream or the EHR may have seen more. Of two answers, an alert wins, then a doubt, then a label.
    best: dict[tuple[str, str], Risk] = {}
    for risk in sorted(risks, key=lambda risk: (not risk.alert, not risk.in_doubt, risk.status != "scored")):
        if now <= risk.valid_until:
            best.setdefault((risk.question, risk.episode_id), risk)
    # Where results are missing, one card says so for every question that has no alert.
    cards = [_risk_card(risk) for risk in best.values() if risk.alert or not is_partial]
    if gaps:
        lines = [*(f"Reason: {gap}" for gap in gaps), RESEARCH_USE]
        summary = "C. difficile risk: could not assess" + (" in full" if cards else "")
        cards.append(Card(summary=summary, indicator="info", detail=_bullets(lines)))
    return Cards(cards=cards)


def _prefetch(body: bytes, service: Service) -> Prefetch:
    try:
        call = HookCall.model_validate(parse_json(body))
    except (Refused, ValidationError):
        raise HttpError(422, "Send JSON with hook (patient-view), hookInstance, context and prefetch.") from None
    sent = call.prefetch or {}
    patient, labs = child(sent, "patient"), child(sent, "labs")
    # Null says that the search found nothing. A missing key or an OperationOutcome says that it was not made.
    has_labs = text(labs, "resourceType") == "Bundle" or ("labs" in sent and sent["labs"] is None)
    if text(patient, "resourceType") != "Patient" or not has_labs:
        raise HttpError(412, "Could not assess: send the prefetch, patient and labs, that /cds-services asks for.")
    if text(patient, "id") != text(call.context, "patientId").removeprefix("Patient/") or not text(patient, "id"):
        raise HttpError(412, "Could not assess: the prefetched Patient is not that of context.patientId.")
    try:
        return Prefetch(patient, labs, call.server or "", service.context)
    except (Refused, ValidationError):
        raise HttpError(412, "Could not assess: the prefetched Patient has no id that can be used.") from None


def _risk_card(risk: Risk) -> Card:
    return Card(
        uuid=str(uuid5(NAMESPACE_URL, f"urn:cdrisk:card:{risk.risk_id}")),
        summary=visible(headline(risk))[:SUMMARY_CHARACTERS],
        indicator="warning" if risk.alert else "info",
        detail=_bullets(details(risk)),
    )


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {as_markdown(line)}" for line in lines)
