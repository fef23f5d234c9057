"""Gives back the memory of finished requests, which would otherwise add to that of the next."""

import ctypes
import gc
import sys
import traceback

# Memory is taken no faster than the work is done, so little can pile up in this much work.
SWEEP_SECONDS = 0.25
# glibc keeps what a thread has freed for that thread alone.
_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


class Sweeper:
    """The collector goes by the number of objects, so a few cycles may hold a whole table for long."""

    def __init__(self) -> None:
        self._worked = 0.0

    def after(self, seconds: float) -> None:
        self._worked += seconds
        if self._worked > SWEEP_SECONDS:
            self._worked = 0
            gc.collect()
            if _TRIM:
                _TRIM(0)


def clear_frames(error: BaseException | None) -> None:
    """An error's frames hold all that was read."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
