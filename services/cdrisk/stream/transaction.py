"""Writes to Kafka that land whole or not at all."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from kafka.errors import UnknownError
from msgspec import Struct


class Message(Struct, gc=False):
    topic: str
    key: bytes | None
    value: bytes | None
    partition: int | None = None
    headers: list[tuple[str, bytes]] | None = None


def commit(producer: Any, messages: Iterable[Message], seconds: float, also: Callable[[], None] = lambda: None) -> None:
    """`also` adds to the open transaction. After an error the producer is spent, and the commit may have landed."""
    producer.begin_transaction()
    sends = [producer.send(one.topic, one.value, one.key, one.headers, one.partition) for one in messages]
    also()
    # A record that the broker refuses fails only in its future, and the commit would go on without it.
    with suppress(UnknownError):  # A batch that was split raises this. Its records are waited for below.
        producer.flush(timeout=seconds)
    for send in sends:
        if not send.succeeded():
            send.get(timeout=seconds)
    producer.commit_transaction()
