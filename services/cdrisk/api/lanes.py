"""Decides where a POST is worked on, and with how much memory and time.

A body's size does not tell what it expands to. So a request starts in the smallest lane that might do, and starts
again in the next if it outgrows that. Nothing is counted or audited before the last point at which it can be stopped.
"""

import asyncio
import time
from contextlib import suppress
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cdrisk.api.pacing import Turns
from cdrisk.api.problems import HttpError, busy
from cdrisk.api.service import STAGE
from cdrisk.api.sweeper import Sweeper, clear_frames
from cdrisk.contracts.errors import Reason, Refusal
from cdrisk.contracts.limits import MIB
from cdrisk.formats.budget import Allowance, Budget, Stopped, allowance_for_size, checkpoint
from cdrisk.telemetry import metrics

ON_LOOP = "cdrisk.on_loop"
"""The key of the scope that tells a route to use no thread."""
# A thread would cost more than it saves on JSON or HL7 v2 below this size.
QUICK_BYTES, QUICK_ALLOWANCE, QUICK_SECONDS = 32 * 1024, Allowance.of(128 * 1024), 0.1
LIGHT_BYTES, LIGHT_SECONDS, LIGHT_PLACES = MIB, 2, 2
# Threads share one interpreter, so a second heavy request would double the memory and finish no sooner.
HEAVY_SECONDS, HEAVY_PLACES = 120, 1
# Enough for a target of 384 spectra.
HEAVY_KEPT_BYTES, KEPT_PER_BYTE = 640 * MIB, 20
WAIT_SECONDS = 30
# A form is parsed on the loop, which gets a turn after each piece.
PIECE_BYTES = 64 * 1024
ABANDONED = 499


class Lanes:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self._turns, self._sweeper = app, Turns(), Sweeper()
        self._light, self._heavy = asyncio.Semaphore(LIGHT_PLACES), asyncio.Semaphore(HEAVY_PLACES)

    async def run(self, scope: Scope, body: bytearray, receive: Receive, send: Send) -> None:
        """Raises HttpError."""
        if scope["path"] == "/v1/score" and len(body) < QUICK_BYTES and body.startswith((b"{", b"MSH")):
            await self._turns.take(len(body))
            scope[ON_LOOP] = True
            with suppress(Stopped), Budget(QUICK_ALLOWANCE, QUICK_SECONDS):
                return await self._app(scope, _replay(body), send)
        scope[ON_LOOP] = False
        # The body has been read, so the next message is that the client has left.
        gone = asyncio.ensure_future(receive())
        try:
            if len(body) <= LIGHT_BYTES:
                with suppress(Stopped):
                    budget = Budget(Allowance.of(LIGHT_BYTES), LIGHT_SECONDS)
                    return await self._run_in(self._light, budget, gone, scope, body, send)
            budget = Budget(_heavy_allowance(len(body)), HEAVY_SECONDS)
            return await self._run_in(self._heavy, budget, gone, scope, body, send)
        except Stopped as stopped:
            raise (_abandoned() if gone.done() else _too_large(str(stopped))) from None
        finally:
            gone.cancel()

    async def _run_in(
        self,
        lane: asyncio.Semaphore,
        budget: Budget,
        gone: asyncio.Future[Message],
        scope: Scope,
        body: bytearray,
        send: Send,
    ) -> None:
        await _enter(lane, gone)
        gone.add_done_callback(budget.call_off)
        started = time.monotonic()
        try:
            with budget:
                await self._app(scope, _replay(body), send)
        except Exception as error:
            clear_frames(error)
            raise
        finally:
            lane.release()
            self._sweeper.after(time.monotonic() - started)


def _heavy_allowance(size: int) -> Allowance:
    """What may be kept grows only for a body past the default max_body_bytes, where a site has chosen to allow it."""
    return allowance_for_size(size)._replace(kept=max(HEAVY_KEPT_BYTES, KEPT_PER_BYTE * size))


async def _enter(lane: asyncio.Semaphore, gone: asyncio.Future[Message]) -> None:
    if not lane.locked():
        await lane.acquire()
        return
    place: asyncio.Future[Any] = asyncio.ensure_future(lane.acquire())
    await asyncio.wait([place, gone], timeout=WAIT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
    if place.cancel():
        raise _abandoned() if gone.done() else busy(f"Other requests kept this one waiting {WAIT_SECONDS} seconds.")


def _replay(body: bytearray) -> Receive:
    sent = 0

    async def receive() -> Message:
        nonlocal sent
        if sent:
            await asyncio.sleep(0)
            checkpoint()
        piece, sent = body[sent : sent + PIECE_BYTES], sent + PIECE_BYTES
        return {"type": "http.request", "body": bytes(piece), "more_body": sent < len(body)}

    return receive


def _abandoned() -> HttpError:
    return HttpError(ABANDONED, "The client left before the answer.")


def _too_large(message: str) -> HttpError:
    metrics.series(metrics.INPUTS, STAGE, "refused").inc()
    metrics.series(metrics.REFUSALS, STAGE, Reason.TOO_LARGE).inc()
    return HttpError(413, f"Nothing could be used: {message}", [Refusal(reason=Reason.TOO_LARGE, message=message)])
