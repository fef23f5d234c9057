"""Listing dead letters, and closing them: by sending them again once their cause is fixed, or by dismissing them."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import Any, Literal
from uuid import uuid4

from kafka import TopicPartition, errors
from pydantic import ValidationError

from cdrisk.contracts import limits
from cdrisk.contracts.dead_letters import DeadLetter
from cdrisk.stream.bus import Bus, Offsets
from cdrisk.stream.failures import stems_from
from cdrisk.stream.intake import RESENT_HEADER
from cdrisk.stream.packing import record_of
from cdrisk.stream.stored import chart_updates
from cdrisk.stream.transaction import Message, commit

GROUP_LETTERS, GROUP_BYTES = 500, 4 * limits.MIB
# These are about one record or its topic, and say that its transaction has not landed.
_REFUSALS = (
    errors.MessageSizeTooLargeError,
    errors.RecordListTooLargeError,
    errors.InvalidRecordError,
    errors.InvalidTimestampError,
    errors.TopicAuthorizationFailedError,
)

Outcome = tuple[DeadLetter, str | None]
"""A letter comes with the reason that it was not sent, or with None."""


def all_letters(bus: Bus, ends: Offsets) -> Iterator[DeadLetter]:
    """The copies that close letters come too."""
    for record in bus.read(ends):
        with suppress(ValidationError):
            yield DeadLetter.model_validate_json(record.value or b"")


def open_letters(bus: Bus) -> Iterator[DeadLetter]:
    """It reads the topic twice, so that the payloads need not fit in memory."""
    ends = bus.ends(bus.settings.dead_letters_topic)
    closed = {(one.source, one.failed_at) for one in all_letters(bus, ends) if one.resent_at or one.dismissed_at}
    return (letter for letter in all_letters(bus, ends) if (letter.source, letter.failed_at) not in closed)


def closing_copy(bus: Bus, letter: DeadLetter, how: Literal["resent_at", "dismissed_at"]) -> Message:
    closed = letter.model_copy(update={"payload": None, how: datetime.now(UTC)})
    return Message(bus.settings.dead_letters_topic, letter.source.encode(), closed.model_dump_json().encode())


def payload_of(bus: Bus, letter: DeadLetter) -> bytes | None:
    """Gives None where it was too large to copy, and has left its topic."""
    if letter.payload is not None:
        return letter.payload
    part = TopicPartition(letter.topic, letter.partition)
    for record in bus.read({part: letter.offset + 1}, {part: letter.offset}):
        return record.value if letter.update is None else record_of([chart_updates(record)[letter.update]])
    return None


def resend(bus: Bus, letters: Iterable[DeadLetter]) -> Iterator[Outcome]:
    """Puts each record back on its topic and closes its letter, both or neither."""
    with closing(bus.consumer()) as consumer, closing(_Sender(bus)) as sender:
        partitions: dict[str, set[int]] = {}
        # A group's records are all read before its transaction opens, so that it cannot time out.
        group, size = [], 0
        for letter in letters:
            if letter.topic not in partitions:
                partitions[letter.topic] = set()
                with suppress(errors.TopicAuthorizationFailedError):
                    partitions[letter.topic] = consumer.partitions_for_topic(letter.topic) or set()
            if letter.partition not in partitions[letter.topic]:
                yield letter, "its topic or partition is gone, or may not be written to"
            elif (payload := payload_of(bus, letter)) is None:
                yield (
                    letter,
                    "it was too large to copy, and cannot be read again: ask the lab to send it again",
                )
            else:
                group.append((letter, payload))
                size += len(payload)
            if len(group) == GROUP_LETTERS or size > GROUP_BYTES:
                yield from sender.send(group)
                group, size = [], 0
        yield from sender.send(group)


class _Sender:
    def __init__(self, bus: Bus) -> None:
        self._bus, self._id = bus, f"{bus.settings.kafka_group}-{uuid4()}"
        self._producer: Any = None

    def send(self, group: list[tuple[DeadLetter, bytes]]) -> Iterator[Outcome]:
        """A group that the broker refuses is halved until the records at fault are alone."""
        try:
            self._commit(group)
        except errors.KafkaError as error:
            refusal = next((kind for kind in _REFUSALS if stems_from(error, (kind,))), None)
            if refusal is None:
                raise
            self.close()
            if group[1:]:
                yield from self.send(group[: len(group) // 2])
                yield from self.send(group[len(group) // 2 :])
            else:
                yield group[0][0], f"the broker refuses it ({refusal.__name__})"
        else:
            yield from ((letter, None) for letter, _ in group)

    def _commit(self, group: list[tuple[DeadLetter, bytes]]) -> None:
        if not group:
            return
        if self._producer is None:
            self._producer = self._bus.producer(transactional_id=self._id)
            self._producer.init_transactions()  # It aborts what a spent producer of this id left open.
        messages: list[Message] = []
        for letter, payload in group:
            again = Message(letter.topic, letter.source.encode(), payload, letter.partition, [(RESENT_HEADER, b"")])
            messages += again, closing_copy(self._bus, letter, "resent_at")
        commit(self._producer, messages, self._bus.settings.kafka_timeout_seconds)

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.abandon()
