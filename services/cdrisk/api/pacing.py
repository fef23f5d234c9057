"""Does together what falls in one turn of the event loop, up to a bound. Nothing here waits for more to arrive."""

import asyncio
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from cdrisk.engine.answers import Answer, Query
from cdrisk.engine.assess import final_answers

TURN_BYTES = 16 * 1024
# About one patient. It costs little more than the turn that it would wait for.
FREE_BYTES = 1024
BYTES_PER_REST = 256


class Turns:
    """Bounds the input that is scored in one turn of the loop, so that a probe is never far from its own."""

    def __init__(self) -> None:
        self._spent = 0
        self._queue = asyncio.Lock()

    async def take(self, size: int) -> None:
        if size > FREE_BYTES:
            async with self._queue:
                if self._spent >= TURN_BYTES:
                    # uvloop accepts one connection in a turn, so a probe behind many needs many short turns.
                    for _ in range(self._spent // BYTES_PER_REST):
                        await asyncio.sleep(0)
                    self._spent = 0
                self._spent += size


class SharedAssessment:
    """Runs each model once for all the requests that are waiting."""

    def __init__(self) -> None:
        self._waiting: list[tuple[list[Query], asyncio.Future[list[Answer]]]] = []

    def __call__(self, queries: list[Query]) -> asyncio.Future[list[Answer]]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._assess)
        self._waiting.append((queries, future := loop.create_future()))
        return future

    def _assess(self) -> None:
        waiting, self._waiting = [request for request in self._waiting if not request[1].cancelled()], []
        answers = final_answers((query for queries, _ in waiting for query in queries), datetime.now(UTC))
        try:
            for queries, future in waiting:
                future.set_result(list(islice(answers, len(queries))))
        except Exception as error:
            for _, future in waiting:
                if not future.done():
                    future.set_exception(error)


class JoinedWrites(HttpToolsProtocol):
    """uvicorn sends a response's head and its body apart, and each send costs as much as a forest."""

    def connection_made(self, transport: Any) -> None:
        joining: Any = _Joining(transport, self.loop)
        super().connection_made(joining)


class _Joining:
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
