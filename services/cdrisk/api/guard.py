"""What every request passes first: host, caller, limits. It also counts requests and catches faults."""

import asyncio
import time
from collections.abc import Mapping

from prometheus_client import Counter, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cdrisk.api.auth import Authenticator, is_loopback
from cdrisk.api.problems import Problem, problem_response
from cdrisk.contracts.settings import Settings
from cdrisk.telemetry.logs import log, trace_of
from cdrisk.telemetry.metrics import series

OPEN_PATHS = ("/healthz", "/readyz")
# Monitoring has no need to see patients.
SCRAPER = "key:prometheus"
BODY_SECONDS = 60
SAFE_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]

REQUESTS = Counter("cdrisk_http_requests", "HTTP requests.", ["route", "code"])
SECONDS = Histogram(
    "cdrisk_http_seconds",
    "Time to answer a POST.",
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1, 5, 30),
)


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings, authenticator: Authenticator) -> None:
        self._app, self._settings, self._authenticator = app, settings, authenticator
        self._hosts = {host.lower() for host in settings.allowed_hosts}
        self._checks_host = bool(self._hosts) or is_loopback(settings.host)
        self._known_host = b"localhost"
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 0

        async def send_safely(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *SAFE_HEADERS]
            await send(message)

        self._in_flight += 1
        try:
            if scope["path"] not in OPEN_PATHS:
                receive = await self._admit(scope, receive)
            await self._app(scope, receive, send_safely)
        except Exception as error:
            if not isinstance(error, Problem):
                log.error("request failed", **trace_of(error))
                error = Problem(500, "cdrisk failed on this request. Its log says where.")
            if not status:
                await problem_response(error)(scope, receive, send_safely)
        finally:
            self._in_flight -= 1
        route = getattr(scope.get("route"), "path", "other")
        series(REQUESTS, route, str(status)).inc()
        if scope["method"] == "POST":
            SECONDS.observe(time.perf_counter() - started)
        if status >= 400:
            log.info("request refused", route=route, code=status)
        return None

    async def _admit(self, scope: Scope, receive: Receive) -> Receive:
        headers = dict(scope["headers"])
        self._check_origin(headers, scope["method"])
        scope["user"] = self._authenticator.caller(headers, scope["path"])
        if scope["user"] is None:
            challenge = {"WWW-Authenticate": 'Basic realm="cdrisk", Bearer realm="cdrisk"'}
            raise Problem(401, "Send an API key or a JWT as a bearer token.", headers=challenge)
        if scope["user"] == SCRAPER and scope["path"] != "/metrics":
            raise Problem(403, "This key reads only /metrics.")
        if self._in_flight > self._settings.max_concurrent_requests:
            raise Problem(429, "Too many requests are under way. Try again.", headers={"Retry-After": "1"})
        if scope["method"] != "POST":
            return receive
        pending = [{"type": "http.request", "body": await self._body(headers, receive)}]

        async def replay() -> Message:
            return pending.pop() if pending else await receive()

        return replay

    def _check_origin(self, headers: Mapping[bytes, bytes], method: str) -> None:
        """A page elsewhere must not reach a loopback service by pointing its own name at it."""
        header = headers.get(b"host", b"")
        if self._checks_host and header != self._known_host:
            text = header.decode("latin-1").lower()
            host = text[1:].partition("]")[0] if text.startswith("[") else text.partition(":")[0]
            if not (is_loopback(host) or host in self._hosts):
                raise Problem(403, "This Host is not served. Add it to the setting allowed_hosts.")
            self._known_host = header
        if method == "POST" and headers.get(b"sec-fetch-site") == b"cross-site":
            raise Problem(403, "Pages of other sites may not post here.")

    async def _body(self, headers: Mapping[bytes, bytes], receive: Receive) -> bytes:
        limit, chunks, size = self._settings.max_body_bytes, [], 0
        declared = int(headers.get(b"content-length", 0))
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while max(declared, size) <= limit:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise Problem(400, "The body was cut short.")
                    chunks.append(message["body"])
                    size += len(chunks[-1])
                    if size <= limit and not message.get("more_body"):
                        return b"".join(chunks)
        except TimeoutError:
            raise Problem(408, f"The body took over {BODY_SECONDS} seconds to arrive.") from None
        raise Problem(413, f"The body is over {limit:,} bytes. Split it, or raise the setting max_body_bytes.")
