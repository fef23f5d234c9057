"""An error response names its cause and never quotes the request."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import Response
from pydantic import BaseModel

from cdrisk.contracts.errors import Refusal

REFUSALS_SHOWN = 100


class ErrorBody(BaseModel):
    detail: str
    refused: list[Refusal] = []


class HttpError(Exception):
    def __init__(
        self,
        status: int,
        detail: str,
        refused: Sequence[Refusal] = (),
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.status, self.headers = status, headers
        self.body = ErrorBody(detail=detail, refused=list(refused[:REFUSALS_SHOWN]))


def busy(detail: str) -> HttpError:
    return HttpError(429, f"{detail} Try again.", headers={"Retry-After": "1"})


def error_response(error: HttpError) -> Response:
    return Response(error.body.model_dump_json(), error.status, error.headers, "application/json")


# This tells OpenAPI how any route but a probe may refuse a request.
ERRORS: dict[int | str, dict[str, Any]] = {"4XX": {"model": ErrorBody, "description": "Refused. `detail` says why."}}
