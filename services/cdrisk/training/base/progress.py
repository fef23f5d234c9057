from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

Advance = Callable[[int], None]
Progress = Callable[[str, int], AbstractContextManager[Advance]]
"""It takes a description and a number of steps, and gives a function to call as steps are done."""


def no_progress(description: str, total: int) -> AbstractContextManager[Advance]:
    return nullcontext(lambda steps: None)
