"""POST /v1/score answers with the risks of the events in a request."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from msgspec import json
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from cdrisk.api.errors import ERRORS, HttpError
from cdrisk.api.load.scheduler import ON_LOOP
from cdrisk.api.service import Scored, service_of
from cdrisk.api.uploads import upload_of
from cdrisk.contracts.errors import Reason, Refusal
from cdrisk.contracts.events import LabEvent
from cdrisk.contracts.risks import Risk
from cdrisk.contracts.settings import OutputFormat
from cdrisk.formats.writers import hospital_writer

MEDIA_TYPES: dict[str, OutputFormat] = {
    "application/json": "json",
    "application/fhir+json": "fhir",
    "x-application/hl7-v2+er7": "hl7v2",
}


class PlainRoute(APIRoute):
    """Its endpoint takes the request and returns the response, so FastAPI has no parameters to resolve."""

    def get_route_handler(self) -> Callable[..., Any]:
        return self.endpoint


router = APIRouter(route_class=PlainRoute, responses=ERRORS)


class ScoreRequest(BaseModel):
    events: list[LabEvent]


class ScoreResponse(BaseModel):
    risks: list[Risk]
    refused: list[Refusal] = Field(description="These parts were not used. The risks come from the others.")


_BINARY = {"type": "string", "format": "binary"}
_FORM = {
    "files": {"type": "array", "items": _BINARY},
    "samples": _BINARY,
    "taxonomy": _BINARY,
    "method": {"type": "string"},
}
OPERATION = {
    "parameters": [
        {
            "name": "model",
            "in": "query",
            "schema": {"type": "string"},
            "description": "This is `NAME` or `NAME@VERSION`.",
        }
    ],
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {"schema": {"$ref": "#/components/schemas/ScoreRequest"}},
            "application/octet-stream": {"schema": _BINARY},
            "multipart/form-data": {"schema": {"type": "object", "properties": _FORM, "required": ["files"]}},
        },
    },
}


@router.post(
    "/v1/score",
    response_model=ScoreResponse,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES}}},
    openapi_extra=OPERATION,
)
async def score(request: Request) -> Response:
    """This gives each patient's final risks from the events that are sent. The events are not kept.

    The body is `{"events": [...]}`, anything else that `cdrisk score` reads, or a form with files.
    `Accept` chooses JSON, a FHIR Bundle or HL7 v2. The header `Cdrisk-Refused` counts what was not used.
    """
    media_type = _negotiate(request.headers.get("accept", ""))
    upload = await upload_of(request)
    model = request.query_params.get("model") if request.scope["query_string"] else None
    service = service_of(request)
    items = upload.items(service.context)
    if request.scope[ON_LOOP]:
        return _respond(await service.score_on_loop(items, request.user, model), media_type)
    return await run_in_threadpool(lambda: _respond(service.score(items, request.user, model), media_type))


def _respond(scored: Scored, media_type: str) -> Response:
    risks, decoded = scored.risks, scored.decoded
    if decoded.refusals and not risks and not decoded.is_usable:
        status = 413 if decoded.refusals[0].reason == Reason.TOO_LARGE else 422
        raise HttpError(status, f"Nothing could be used: {decoded.refusals[0].message}", decoded.refusals)
    if (form := MEDIA_TYPES[media_type]) == "json":
        body = json.encode({"risks": risks, "refused": [refusal.model_dump() for refusal in decoded.refusals]})
    else:
        body = hospital_writer(form).write_risks(risks)
    return Response(body, headers={"Cdrisk-Refused": str(len(decoded.refusals))}, media_type=media_type)


@lru_cache(maxsize=64)
def _negotiate(accept: str) -> str:
    offers = []
    for offer in (accept or "*/*").lower().replace(" ", "").split(","):
        media_type, _, parameters = offer.partition(";")
        media_type = "application/json" if media_type in ("*/*", "application/*") else media_type
        quality = next((p[2:] for p in parameters.split(";") if p.startswith("q=")), "1")
        if media_type in MEDIA_TYPES and quality.strip("0."):
            offers.append((quality.rstrip("0."), media_type))
    if not offers:
        raise HttpError(406, f"Accept one of {', '.join(MEDIA_TYPES)}.")
    return max(offers, key=lambda offer: offer[0])[1]
