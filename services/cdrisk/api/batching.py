"""Small requests that arrive in one turn of the event loop are scored in one batch. None waits for more to arrive."""

import asyncio
from datetime import UTC, datetime
from itertools import islice

from cdrisk.engine.answers import Answer, Query, answer
from cdrisk.engine.assess import issued


class Batcher:
    """A batcher runs each model once for all waiting requests, and gives each request its own answers."""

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
        try:
            answers, now = iter(answer([query for queries, _ in waiting for query in queries])), datetime.now(UTC)
            for queries, future in waiting:
                future.set_result(issued(list(islice(answers, len(queries))), now))
        except Exception as error:
            for _, future in waiting:
                if not future.done():
                    future.set_exception(error)
