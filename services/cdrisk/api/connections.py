"""Closes connections that are silent, half sent or not read. uvicorn times only the gap between two requests."""

import asyncio
import math
from functools import partial
from typing import Any, cast

from uvicorn.loops.auto import auto_loop_factory

from cdrisk.api.pacing import JoinedWrites

HANDSHAKE_SECONDS = 5
HEAD_SECONDS = 10
UNREAD_SECONDS, ANSWER_SECONDS = 10, 60
HEAD_BYTES, HEADERS, PIPELINED = 64 * 1024, 100, 4
# This leaves the process some of the usual 1,024 file descriptors.
CONNECTIONS = 900
_LOOK_SECONDS = 1


def tls_loop() -> asyncio.AbstractEventLoop:
    """uvicorn has no option for the time of a TLS handshake."""
    loop: Any = auto_loop_factory()()
    loop.create_server = partial(loop.create_server, ssl_handshake_timeout=HANDSHAKE_SECONDS)
    return cast(asyncio.AbstractEventLoop, loop)


class Connection(JoinedWrites):
    """An error raised while parsing makes uvicorn answer 400 and close."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._heard_at = self.loop.time()
        self._head_due, self._read_due, self._answer_due = self._heard_at + HEAD_SECONDS, math.inf, math.inf
        self._head_bytes = 0
        # One slow timer for the connection is cheaper than a timer for each request.
        self._timer = self.loop.call_later(_LOOK_SECONDS, self._look)
        if len(self.connections) > CONNECTIONS:
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._heard_at = self.loop.time()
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

    def _look(self) -> None:
        if self.loop.time() > min(self._head_due, self._read_due, self._answer_due):
            self._drop()
        else:
            self._timer = self.loop.call_later(_LOOK_SECONDS, self._look)

    def _make_room(self) -> None:
        """Refusing the newcomer would let silent connections keep out a probe."""
        idle = (one for one in self.connections if isinstance(one, Connection) and one._waits_for_client())
        min(idle, key=lambda one: one._heard_at)._drop()

    def _waits_for_client(self) -> bool:
        return min(self._head_due, self._read_due) < math.inf or self.cycle.more_body

    def _drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()
