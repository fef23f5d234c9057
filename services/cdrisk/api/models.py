"""GET /v1/models lists the models, and gives their manifests and cards."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, JsonValue

from cdrisk.api.errors import HttpError
from cdrisk.api.service import service_of
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.manifest import Manifest
from cdrisk.contracts.risks import Evidence
from cdrisk.models.registry import CARD

# Anyone may have written a card in the registry, so it is shown without scripts or requests.
CARD_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"

router = APIRouter(prefix="/v1/models")


class ModelSummary(BaseModel):
    name: str
    version: str
    sha256: str
    active: bool
    question: str
    rank: int
    evidence: Evidence
    description: str
    metrics: dict[str, JsonValue]


class ModelList(BaseModel):
    models: list[ModelSummary]
    damaged: list[str]


@router.get("")
def list_models(request: Request) -> ModelList:
    """This lists each model's serving version, or its newest if none serves."""
    service = service_of(request)
    registry = service.engine.registry
    serving = {model.ref.name: model for model in service.engine.current.models}
    listed = ModelList(models=[], damaged=[])
    for name in registry.names():
        try:
            manifest = (serving.get(name) or registry.load(*registry.resolve(name))).manifest
        except CdriskError:
            listed.damaged.append(name)
            continue
        shown = manifest.model_dump(include=set(ModelSummary.model_fields))
        shown["rank"] = service.settings.ranks.get(name, manifest.rank)
        listed.models.append(ModelSummary(**shown, active=name in serving))
    return listed


@router.get("/{model}")
def manifest(model: str, request: Request) -> Manifest:
    """`model` is `NAME` or `NAME@VERSION`."""
    return service_of(request).model(model).manifest


@router.get("/{model}/card", response_class=HTMLResponse)
def card(model: str, request: Request) -> HTMLResponse:
    service = service_of(request)
    ref = service.model(model).ref
    page = service.engine.registry.files(ref.name, ref.version).get(CARD)
    if page is None:
        raise HttpError(404, "This model has no card.")
    return HTMLResponse(page, headers={"Content-Security-Policy": CARD_POLICY})
