"""python-hl7's reader of MLLP frames, with limits of time and memory."""

import asyncio

from hl7.mllp import InvalidBlockError, MLLPStreamReader
from hl7.mllp.streams import START_BLOCK

from cdrisk.contracts import limits

SMALL_BYTES = 64 * 1024
LARGE_FRAMES = 8
_PADDING = b"\r\n\t \0"


class FrameReader(MLLPStreamReader):  # type: ignore[misc]
    """A frame of over SMALL_BYTES waits for one of `large_frames`, and holds it until `release`."""

    def __init__(self, seconds: float, large_frames: asyncio.Semaphore) -> None:
        super().__init__(SMALL_BYTES)
        self._seconds, self._large_frames = seconds, large_frames
        self._is_large = False
        self.is_idle = True
        """No frame has begun since the last `release`."""

    async def readuntil(self, separator: bytes) -> bytes:
        """`readblock` calls this. Of a frame that is too large, it keeps enough to show that and to answer."""
        while (start := await self.readexactly(1)) in _PADDING:
            pass
        self.is_idle = False
        if start != START_BLOCK:
            raise InvalidBlockError
        frame = bytearray(start)
        async with asyncio.timeout(self._seconds):
            while True:
                try:
                    return bytes(frame + await super().readuntil(separator))
                except asyncio.LimitOverrunError as overrun:
                    if not self._is_large:
                        self._is_large = await self._large_frames.acquire()
                    frame += await self.readexactly(overrun.consumed)
                    del frame[len(start) + limits.RECORD_BYTES + 1 :]

    @property
    def has_more(self) -> bool:
        return bool(self._buffer)

    def release(self) -> None:
        if self._is_large:
            self._large_frames.release()
        self._is_large, self.is_idle = False, True
