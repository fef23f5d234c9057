"""The middleware checks each request's host, caller and limits. It also counts requests and answers their errors."""

import time
from collections.abc import Awaitable, Callable, Mapping

from prometheus_client import Counter, Histogram
from starlette.types import ASGIApp, Receive, Scope, Send

from cdrisk.api.auth import Authenticator
from cdrisk.api.errors import HttpError, busy, error_response
from cdrisk.api.load.bodies import BodyReader
from cdrisk.api.load.responses import BufferedResponse, ResponseSender
from cdrisk.api.load.scheduler import Scheduler
from cdrisk.contracts.hosts import is_loopback
from cdrisk.contracts.settings import Settings
from cdrisk.telemetry.logs import log, trace_of
from cdrisk.telemetry.metrics import series

OPEN_PATHS = ("/healthz", "/readyz")
UNCOUNTED_PATHS = (*OPEN_PATHS, "/metrics")
# Monitoring has no need to see patients.
METRICS_CALLER = "key:prometheus"

REQUESTS = Counter("cdrisk_http_requests", "HTTP requests.", ["route", "code"])
SECONDS = Histogram(
    "cdrisk_http_seconds",
    "Time to answer a POST.",
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1, 5, 30),
)


class RequestMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings, authenticator: Authenticator) -> None:
        self._app, self._settings, self._authenticator = app, settings, authenticator
        self._hosts = {host.lower() for host in settings.allowed_hosts}
        self._checks_host = bool(self._hosts) or is_loopback(settings.host)
        self._known_host = b"localhost"
        self._in_flight = 0
        self._bodies, self._scheduler, self._sender = (
            BodyReader(settings.max_body_bytes),
            Scheduler(app),
            ResponseSender(),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, response = time.perf_counter(), BufferedResponse()
        try:
            await self._answer(scope, receive, response)
            self._sender.check_memory(response)
        except Exception as error:
            if not isinstance(error, HttpError):
                log.error("request failed", **trace_of(error))
                error = HttpError(500, "cdrisk failed on this request. Its log says where.")
            await error_response(error)(scope, receive, response := BufferedResponse())
        route = getattr(scope.get("route"), "path", "other")
        series(REQUESTS, route, str(response.status)).inc()
        if scope["method"] == "POST":
            SECONDS.observe(time.perf_counter() - started)
        if response.status >= 400:
            log.info("request refused", route=route, code=response.status)
        return await self._sender.send(response, send)

    async def _answer(self, scope: Scope, receive: Receive, response: BufferedResponse) -> None:
        headers, path = dict(scope["headers"]), scope["path"]
        if path not in OPEN_PATHS:
            self._authorise(scope, headers)
        if path in UNCOUNTED_PATHS:
            await self._app(scope, receive, response)
        elif scope["method"] == "POST":
            # A request counts only once its body has arrived, so that stalled bodies cannot keep others out.
            with await self._bodies.read(int(headers.get(b"content-length", 0)), receive) as body:
                await self._counted(self._scheduler.run, scope, body.data, receive, response)
        else:
            await self._counted(self._app, scope, receive, response)

    async def _counted(self, work: Callable[..., Awaitable[None]], *arguments: object) -> None:
        if self._in_flight >= self._settings.max_concurrent_requests:
            raise busy("Too many requests are under way.")
        self._in_flight += 1
        try:
            await work(*arguments)
        finally:
            self._in_flight -= 1

    def _authorise(self, scope: Scope, headers: Mapping[bytes, bytes]) -> None:
        self._check_origin(headers, scope["method"])
        scope["user"] = self._authenticator.caller(headers, scope["path"])
        if scope["user"] is None:
            challenge = {"WWW-Authenticate": 'Basic realm="cdrisk", Bearer realm="cdrisk"'}
            raise HttpError(401, "Send an API key or a JWT as a bearer token.", headers=challenge)
        if scope["user"] == METRICS_CALLER and scope["path"] != "/metrics":
            raise HttpError(403, "This key reads only /metrics.")

    def _check_origin(self, headers: Mapping[bytes, bytes], method: str) -> None:
        """A page elsewhere must not reach a loopback service by pointing its own name at it."""
        header = headers.get(b"host", b"")
        if self._checks_host and header != self._known_host:
            text = header.decode("latin-1").lower()
            host = text[1:].partition("]")[0] if text.startswith("[") else text.partition(":")[0]
            if not (is_loopback(host) or host in self._hosts):
                raise HttpError(403, "This Host is not served. Add it to the setting allowed_hosts.")
            self._known_host = header
        if method == "POST" and headers.get(b"sec-fetch-site") == b"cross-site":
            raise HttpError(403, "Pages of other sites may not post here.")
