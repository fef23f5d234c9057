"""A process's /metrics, /healthz and /readyz."""

import asyncio
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus
from typing import Protocol

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.core import Metric

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.settings import Settings
from cdrisk.telemetry.metrics import exposition

CONNECTION_SECONDS = 5
CONNECTIONS = 100
HEAD_BYTES = 16 * 1024


class Process(Protocol):
    """A worker, a gateway or a deliverer. It runs until `stopping` is set."""

    stopping: threading.Event

    @property
    def is_ready(self) -> bool: ...
    @property
    def is_alive(self) -> bool: ...
    def run(self) -> None: ...
    def collect(self) -> Iterable[Metric]: ...


def serve_probes(process: Process, settings: Settings) -> int:
    """Gives the port. A second process on one machine takes a free port, unless the port was asked for."""
    family = socket.AF_INET6 if ":" in settings.metrics_host else socket.AF_INET
    try:
        listener = socket.create_server((settings.metrics_host, settings.metrics_port), family=family)
    except OSError as error:
        if "metrics_port" in settings.model_fields_set:
            address = f"{settings.metrics_host}:{settings.metrics_port}"
            raise CdriskError(f"Cannot serve metrics on {address}: {error.strerror}. Set --metrics-port.") from None
        return serve_probes(process, settings.model_copy(update={"metrics_port": 0}))
    threading.Thread(target=asyncio.run, args=[_Probes(process).serve(listener)], daemon=True).start()
    return int(listener.getsockname()[1])


class _Probes:
    """One thread serves every connection, so silent ones cannot use up the process's threads or descriptors."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._open: list[asyncio.WriteTransport] = []

    async def serve(self, listener: socket.socket) -> None:
        server = await asyncio.start_server(self._connected, sock=listener, limit=HEAD_BYTES)
        await server.serve_forever()

    async def _connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._open.append(writer.transport)
        # The oldest give way, as refusing the newcomer would keep out a probe.
        for transport in self._open[:-CONNECTIONS]:
            transport.abort()
        try:
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
                async with asyncio.timeout(CONNECTION_SECONDS):
                    writer.write(self._answer(await reader.readuntil(b"\r\n\r\n")))
                    writer.close()
                    await writer.wait_closed()
        finally:
            self._open.remove(writer.transport)
            writer.transport.abort()

    def _answer(self, head: bytes) -> bytes:
        match head.split(b" ", 2)[:2]:
            case [b"GET", b"/metrics"]:
                return _response(HTTPStatus.OK, exposition(self._process))
            case [b"GET", b"/healthz"]:
                return _response(HTTPStatus.OK if self._process.is_alive else HTTPStatus.SERVICE_UNAVAILABLE)
            case [b"GET", b"/readyz"]:
                return _response(HTTPStatus.OK if self._process.is_ready else HTTPStatus.SERVICE_UNAVAILABLE)
        return _response(HTTPStatus.NOT_FOUND)


def _response(status: HTTPStatus, body: bytes = b"") -> bytes:
    body = body or f"{status.phrase}\n".encode()
    head = f"HTTP/1.0 {status.value} {status.phrase}\r\nContent-Type: {CONTENT_TYPE_PLAIN_0_0_4}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body
