"""This module frees the memory of finished requests, which would otherwise add to that of the next."""

import ctypes
import gc
import sys
import traceback

# A request can take little memory in this many seconds of work.
COLLECT_SECONDS = 0.25
# glibc keeps what a thread has freed for that thread alone.
_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


class Collector:
    """This collects garbage by time worked. Python goes by the number of objects, and a few can hold a whole table."""

    def __init__(self) -> None:
        self._worked = 0.0

    def after(self, seconds: float) -> None:
        self._worked += seconds
        if self._worked > COLLECT_SECONDS:
            self._worked = 0
            gc.collect()
            if _TRIM:
                _TRIM(0)


def clear_frames(error: BaseException | None) -> None:
    """An error's frames hold all that was read."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
