"""The scheduler runs each POST in a size class, which sets its memory, its time and how many may run at once.

A small request runs on the event loop, and a medium or large one in a thread. A body's size does not tell what it
expands to, so a request starts in the smallest class that its body fits, and starts again in the next if it outgrows
that. Nothing is counted or audited until the request can no longer be stopped.
"""

import asyncio
import time
from contextlib import suppress
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cdrisk.api.errors import HttpError, busy
from cdrisk.api.load.memory import Collector, clear_frames
from cdrisk.api.load.turns import TurnLimit
from cdrisk.api.service import STAGE
from cdrisk.contracts.errors import Reason, Refusal
from cdrisk.contracts.limits import MIB
from cdrisk.formats.budget import Allowance, Budget, Stopped, allowance_for_size, checkpoint
from cdrisk.telemetry import metrics

ON_LOOP = "cdrisk.on_loop"
"""This key of the scope tells a route to use no thread."""
# A thread would cost more than it saves on JSON or HL7 v2 below this size.
SMALL_BYTES, SMALL_ALLOWANCE, SMALL_SECONDS = 32 * 1024, Allowance.of(128 * 1024), 0.1
MEDIUM_BYTES, MEDIUM_SECONDS, MEDIUM_AT_ONCE = MIB, 2, 2
# Threads share one interpreter, so a second large request would double the memory and finish no sooner.
LARGE_SECONDS, LARGE_AT_ONCE = 120, 1
# This is enough for a target of 384 spectra.
LARGE_KEPT_BYTES, KEPT_PER_BYTE = 640 * MIB, 20
WAIT_SECONDS = 30
# A form is parsed on the loop, which gets a turn after each piece.
PIECE_BYTES = 64 * 1024
ABANDONED = 499


class Scheduler:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self._turns, self._collector = app, TurnLimit(), Collector()
        self._medium, self._large = asyncio.Semaphore(MEDIUM_AT_ONCE), asyncio.Semaphore(LARGE_AT_ONCE)

    async def run(self, scope: Scope, body: bytearray, receive: Receive, send: Send) -> None:
        """It raises HttpError if the request waits too long, outgrows the large class or loses its client."""
        if scope["path"] == "/v1/score" and len(body) < SMALL_BYTES and body.startswith((b"{", b"MSH")):
            await self._turns.take(len(body))
            scope[ON_LOOP] = True
            with suppress(Stopped), Budget(SMALL_ALLOWANCE, SMALL_SECONDS):
                return await self._app(scope, _receive_from(body), send)
        scope[ON_LOOP] = False
        # The body has been read, so the next message is that the client has left.
        disconnect = asyncio.ensure_future(receive())
        try:
            if len(body) <= MEDIUM_BYTES:
                with suppress(Stopped):
                    budget = Budget(Allowance.of(MEDIUM_BYTES), MEDIUM_SECONDS)
                    return await self._run_in(self._medium, budget, disconnect, scope, body, send)
            budget = Budget(_large_allowance(len(body)), LARGE_SECONDS)
            return await self._run_in(self._large, budget, disconnect, scope, body, send)
        except Stopped as stopped:
            raise (_abandoned() if disconnect.done() else _too_large(str(stopped))) from None
        finally:
            disconnect.cancel()

    async def _run_in(
        self,
        slots: asyncio.Semaphore,
        budget: Budget,
        disconnect: asyncio.Future[Message],
        scope: Scope,
        body: bytearray,
        send: Send,
    ) -> None:
        await _take_slot(slots, disconnect)
        disconnect.add_done_callback(budget.call_off)
        started = time.monotonic()
        try:
            with budget:
                await self._app(scope, _receive_from(body), send)
        except Exception as error:
            clear_frames(error)
            raise
        finally:
            slots.release()
            self._collector.after(time.monotonic() - started)


def _large_allowance(size: int) -> Allowance:
    """More may be kept only if a site has raised max_body_bytes and the body is over the default."""
    return allowance_for_size(size)._replace(kept=max(LARGE_KEPT_BYTES, KEPT_PER_BYTE * size))


async def _take_slot(slots: asyncio.Semaphore, disconnect: asyncio.Future[Message]) -> None:
    if not slots.locked():
        await slots.acquire()
        return
    slot: asyncio.Future[Any] = asyncio.ensure_future(slots.acquire())
    await asyncio.wait([slot, disconnect], timeout=WAIT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
    if slot.cancel():
        raise (
            _abandoned() if disconnect.done() else busy(f"Other requests kept this one waiting {WAIT_SECONDS} seconds.")
        )


def _receive_from(body: bytearray) -> Receive:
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
