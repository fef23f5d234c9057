"""This module closes connections that are silent, half sent or not read. uvicorn times only gaps between requests."""

import asyncio
import math
from functools import partial
from typing import Any, cast

from uvicorn.loops.auto import auto_loop_factory
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HANDSHAKE_SECONDS = 5
HEAD_SECONDS = 10
UNREAD_SECONDS, ANSWER_SECONDS = 10, 60
HEAD_BYTES, HEADERS, PIPELINED = 64 * 1024, 100, 4
# This leaves the process some of the usual 1,024 file descriptors.
CONNECTIONS = 900
_CHECK_SECONDS = 1


def tls_loop() -> asyncio.AbstractEventLoop:
    """uvicorn has no option for the time of a TLS handshake."""
    loop: Any = auto_loop_factory()()
    loop.create_server = partial(loop.create_server, ssl_handshake_timeout=HANDSHAKE_SECONDS)
    return cast(asyncio.AbstractEventLoop, loop)


class Connection(HttpToolsProtocol):
    """An error raised while parsing makes uvicorn answer 400 and close."""

    def connection_made(self, transport: Any) -> None:
        joining: Any = _JoiningTransport(transport, self.loop)
        super().connection_made(joining)
        self._received_at = self.loop.time()
        self._head_due, self._read_due, self._answer_due = self._received_at + HEAD_SECONDS, math.inf, math.inf
        self._head_bytes = 0
        # One slow timer for the connection is cheaper than a timer for each request.
        self._timer = self.loop.call_later(_CHECK_SECONDS, self._check_deadlines)
        if len(self.connections) > CONNECTIONS:
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._received_at = self.loop.time()
        self._head_bytes += len(data)
        super().data_received(data)
        # The parser would keep a header or a trailer of any length.
        if self._head_bytes > HEAD_BYTES:
            self.send_400_response("The headers are too long.")

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) >= HEADERS:
            raise ValueError("too many headers")
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        if len(self.pipeline) >= PIPELINED:
            raise ValueError("too many requests ahead of their answers")
        if len(self.url) + sum(len(name) + len(value) for name, value in self.headers) > HEAD_BYTES:
            raise ValueError("the headers are too long")
        super().on_headers_complete()
        self._head_due, self._head_bytes = math.inf, 0

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        self._answer_due = math.inf
        if not self.pipeline:
            self._head_due = self.loop.time() + HEAD_SECONDS
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._read_due = self.loop.time() + UNREAD_SECONDS
        if self._head_due == math.inf:
            self._answer_due = min(self._answer_due, self.loop.time() + ANSWER_SECONDS)
        super().pause_writing()

    def resume_writing(self) -> None:
        self._read_due = math.inf
        super().resume_writing()

    def _check_deadlines(self) -> None:
        if self.loop.time() > min(self._head_due, self._read_due, self._answer_due):
            self._drop()
        else:
            self._timer = self.loop.call_later(_CHECK_SECONDS, self._check_deadlines)

    def _make_room(self) -> None:
        """Drop the connection that has been silent longest. Refusing the new one could keep out a health probe."""
        idle = (one for one in self.connections if isinstance(one, Connection) and one._waits_for_client())
        min(idle, key=lambda one: one._received_at)._drop()

    def _waits_for_client(self) -> bool:
        return min(self._head_due, self._read_due) < math.inf or self.cycle.more_body

    def _drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()


class _JoiningTransport:
    """uvicorn writes a response's head and body apart. This joins them, as each send costs as much as a model."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop = transport, loop
        self._pending: list[bytes] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._pending:
            self._loop.call_soon(self._flush)
        self._pending.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        pending, self._pending = self._pending, []
        if pending and not self._transport.is_closing():
            self._transport.write(b"".join(pending))
