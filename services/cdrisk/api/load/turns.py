"""This module keeps each turn of the event loop short, so that a health probe never waits long."""

import asyncio

TURN_BYTES = 16 * 1024
# This is about one patient, whose scoring costs little more than waiting a turn would.
FREE_BYTES = 1024
BYTES_PER_IDLE_TURN = 256


class TurnLimit:
    """This bounds the bytes of input that are scored in one turn of the loop."""

    def __init__(self) -> None:
        self._spent = 0
        self._queue = asyncio.Lock()

    async def take(self, size: int) -> None:
        if size > FREE_BYTES:
            async with self._queue:
                if self._spent >= TURN_BYTES:
                    # uvloop accepts one connection in a turn, so a probe behind many needs many short turns.
                    for _ in range(self._spent // BYTES_PER_IDLE_TURN):
                        await asyncio.sleep(0)
                    self._spent = 0
                self._spent += size
