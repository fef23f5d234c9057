"""A deadline on every call to a Kafka client. Several of kafka-python's can wait for ever once a broker has died."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, Self, TypeVar

from kafka.errors import KafkaTimeoutError

Result = TypeVar("Result")

# These wait for nothing or have a sound limit of their own, and are called too often to pay for a thread.
_UNWATCHED = {"send", "seek", "pause", "group_metadata"}


def by_deadline(seconds: float, call: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
    """A call that is given a timeout has that much longer. After KafkaTimeoutError, its client can only be closed."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call(*arguments, **options))
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(seconds + (options.get("timeout") or 0) + (options.get("timeout_ms") or 0) / 1000)
    if not outcome.done():
        raise KafkaTimeoutError(f"{call.__name__} got no answer from Kafka")
    return outcome.result()


class Watched:
    """Stands for a client, whose methods it calls by a deadline."""

    def __init__(self, client: Any, seconds: float) -> None:
        self._client, self._seconds = client, seconds

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._client, name)
        if not callable(found):
            return found
        method = vars(self)[name] = found if name in _UNWATCHED else partial(by_deadline, self._seconds, found)
        return method

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
