"""This module receives request bodies, and bounds their time and the memory that they hold together."""

import asyncio
from typing import Self

from starlette.types import Receive

from cdrisk.api.errors import HttpError, busy
from cdrisk.contracts.limits import MIB

BODY_SECONDS, SILENT_SECONDS = 60, 10
HELD_BYTES = 128 * MIB
# A body this small is always taken. The limit on connections bounds their sum.
SMALL_BYTES = 64 * 1024
# While memory is short, a body that has not grown by SMALL_BYTES for this long is dropped.
STALLED_SECONDS = 1


class Body:
    """A body holds its share of the memory until its `with` block ends."""

    def __init__(self, held: set["Body"]) -> None:
        self.data = bytearray()
        self.timeout = asyncio.timeout(None)
        self.grew_at = asyncio.get_running_loop().time()
        self.is_whole = False
        self._held = held

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        self._held.discard(self)
        self.data.clear()


class BodyReader:
    def __init__(self, limit: int) -> None:
        self._limit, self._capacity = limit, max(HELD_BYTES, 2 * limit)
        self._held: set[Body] = set()

    async def read(self, declared: int, receive: Receive) -> Body:
        """It raises HttpError if the body is too large or too slow, or if there is no memory for it."""
        self._check_size(declared)
        body = Body(self._held)
        try:
            async with body.timeout:
                await self._fill(body, receive)
        except TimeoutError:
            raise HttpError(408, f"The body stalled, or took over {BODY_SECONDS} seconds to arrive.") from None
        finally:
            if not body.is_whole:
                body.release()
        return body

    async def _fill(self, body: Body, receive: Receive) -> None:
        clock, more = asyncio.get_running_loop().time, True
        deadline = clock() + BODY_SECONDS
        while more:
            body.timeout.reschedule(min(deadline, clock() + SILENT_SECONDS))
            message = await receive()
            if message["type"] == "http.disconnect":
                raise HttpError(400, "The body was cut short.")
            before, more = len(body.data), message.get("more_body", False)
            body.data += message["body"]
            self._check_size(len(body.data))
            if len(body.data) // SMALL_BYTES > before // SMALL_BYTES:
                body.grew_at = clock()
                self._held.add(body)
                self._make_room(body)
        body.is_whole = True

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            message = f"The body is over {self._limit:,} bytes. Split it, or raise the setting max_body_bytes."
            raise HttpError(413, message)

    def _make_room(self, body: Body) -> None:
        """Drop stalled bodies until this one fits. If none is stalled, refuse this one."""
        while sum(len(one.data) for one in self._held) > self._capacity:
            stalled_before = body.grew_at - STALLED_SECONDS
            stalled = [one for one in self._held if not one.is_whole and one.grew_at < stalled_before]
            if not stalled:
                raise busy("Other requests hold the server's memory.")
            oldest = min(stalled, key=lambda one: one.grew_at)
            self._held.discard(oldest)
            if not oldest.timeout.expired():
                oldest.timeout.reschedule(0)
