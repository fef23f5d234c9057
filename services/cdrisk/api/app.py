"""This module puts the HTTP service together."""

import asyncio
import gc
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from anyio import to_thread
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.utils import get_openapi
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from cdrisk.api import cds_hooks, console, models, score
from cdrisk.api.auth import Authenticator
from cdrisk.api.errors import ERRORS, ErrorBody, HttpError
from cdrisk.api.middleware import RequestMiddleware
from cdrisk.api.service import Service, service_of
from cdrisk.contracts.risks import RESEARCH_USE
from cdrisk.contracts.settings import Settings
from cdrisk.telemetry.metrics import exposition
from cdrisk.wiring.live import LiveEngine

if TYPE_CHECKING:
    from cdrisk.stream.board import Board

ROUTERS = (models.router, cds_hooks.router, console.router)
REFRESH_SECONDS = 1
# Each busy thread lengthens the loop's wait for the interpreter. Scoring takes three at most.
THREADS = 5
# The loop waits this long for a busy thread after each of its system calls.
SWITCH_SECONDS = 0.001


def create_app(settings: Settings, engine: LiveEngine | None = None, board: "Board | None" = None) -> FastAPI:
    authenticator = Authenticator(settings)
    if board is None and settings.board:
        from cdrisk.stream.board import Board
        from cdrisk.stream.bus import Bus

        board = Board(Bus(settings))
    app = _routes()
    app.state.service = Service(settings, engine or LiveEngine(settings), board)
    app.add_middleware(RequestMiddleware, settings=settings, authenticator=authenticator)
    return app


def openapi() -> dict[str, Any]:
    document = get_openapi(title="cdrisk", version=version("cdrisk"), summary=RESEARCH_USE, routes=_routes().routes)
    components = document["components"]
    # The score route reads its own body, to keep the sound events of a request that has a bad one.
    request = score.ScoreRequest.model_json_schema(ref_template="#/components/schemas/{model}")
    components["schemas"] |= {**request.pop("$defs"), "ScoreRequest": request}
    components["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"bearer": []}, {}]
    error = {"application/json": {"schema": {"$ref": f"#/components/schemas/{ErrorBody.__name__}"}}}
    for operations in document["paths"].values():
        for operation in operations.values():
            if "4XX" in operation["responses"]:
                operation["responses"]["4XX"]["content"] = error
    return document


def _routes() -> FastAPI:
    app = FastAPI(
        lifespan=_lifespan,
        # The interactive docs load scripts from other sites.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        # FastAPI's own telemetry would record URLs and errors, which can hold patient data.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.openapi = openapi  # type: ignore[method-assign]
    app.add_exception_handler(RequestValidationError, _refuse_without_echo)
    # An included router is slower to match, so the busiest route belongs to the app itself.
    app.router.routes += score.router.routes
    for router in ROUTERS:
        app.include_router(router, responses=ERRORS)

    @app.get("/healthz")
    @app.get("/readyz")
    async def probe() -> dict[str, str]:
        """The server listens only once its models have loaded, and scoring needs no broker."""
        return {"status": "ok"}

    @app.get("/metrics", response_class=PlainTextResponse, responses=ERRORS)
    async def metrics(request: Request) -> Response:
        # It runs on the loop, so that it never waits for a thread.
        service = service_of(request)
        live = [service.engine, service.board] if service.board else [service.engine]
        return Response(exposition(*live), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return app


async def _refuse_without_echo(request: Request, error: Exception) -> Response:
    raise HttpError(422, "The request does not fit the schema at /openapi.json.")


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    async def follow() -> None:
        while True:
            await asyncio.sleep(REFRESH_SECONDS)
            await asyncio.to_thread(app.state.service.engine.refresh)

    gc.freeze()  # What was loaded at start stays, so the garbage collector can skip it.
    sys.setswitchinterval(SWITCH_SECONDS)
    to_thread.current_default_thread_limiter().total_tokens = THREADS
    task = asyncio.create_task(follow())
    yield
    task.cancel()
