"""One life of a worker's clients: poll, compute, then outputs and offsets in one transaction.

After any error the whole session is thrown away, charts included. A failed commit may have landed,
so nothing is ever undone: the next session rebuilds from what Kafka says was committed.
"""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple, Protocol
from uuid import uuid4

from kafka import ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError, NoOffsetForPartitionError, OffsetOutOfRangeError

from cdrisk.contracts.errors import CdriskError
from cdrisk.stream.batch import Batch
from cdrisk.stream.bus import Bus, Offsets, Record
from cdrisk.stream.losses import REBUILD
from cdrisk.stream.pace import Pace
from cdrisk.stream.stamps import changed_partitions, stamp
from cdrisk.stream.topics import RESUME, Layout
from cdrisk.stream.transaction import Message, commit
from cdrisk.telemetry.audit import AuditTrail

# kafka-python repeats a join that ends between two polls, so this must not divide a new group's 3 s of delay.
POLL_MS = 240
TOP_UP_MS = 5
SMALL_BATCH = 500
# With no partitions for this long, or no records although some wait, new clients may do better.
STALL_SECONDS = 40
IDLE_SECONDS = 10
SETUP_MESSAGES = 2_000
# Kafka expires each offset by its own age. Renewed together, they cannot be lost in part.
RENEW_SECONDS = 3_600


class Stage(Protocol):
    name: str
    topics: list[str]

    def take_over(self, committed: Offsets, unchanged: set[TopicPartition], batch: Batch) -> None:
        """`committed` has every partition that is now ours. Nobody else has touched the `unchanged`.

        What it adds to `batch` is committed in order, but not at once, so it must be safe to repeat.
        """

    def process(self, polled: Mapping[TopicPartition, Sequence[Record]], batch: Batch) -> None: ...


class Membership(NamedTuple):
    partitions: set[TopicPartition]
    group: Any
    """Commits carry this generation, so Kafka refuses them once the partitions have moved on."""


class Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the client's I/O thread, where nothing may block, so it only takes note."""

    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self.membership: Membership | None = None

    def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        self.membership = None
        # Without this, kafka-python 3.0 never finishes a rejoin that new metadata began and a poll's timeout cut off.
        self._consumer._coordinator.request_rejoin()

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self.membership = Membership(set(assigned), self._consumer.group_metadata())


class Session:
    def __init__(
        self, bus: Bus, layout: Layout, stages: Sequence[Stage], audit: AuditTrail, pace: Pace, clients: ExitStack
    ) -> None:
        self._settings, self._layout, self._stages = bus.settings, layout, stages
        self._audit, self._pace = audit, pace
        self._timeout_ms = bus.settings.kafka_timeout_seconds * 1000
        self._consumer = bus.consumer(group_id=bus.settings.kafka_group)
        clients.callback(self._consumer.close, timeout_ms=2_000)
        # The probe has a connection of its own, on which no fetch is waiting.
        self._probe = bus.consumer(isolation_level="read_uncommitted")
        clients.callback(self._probe.close, timeout_ms=0)
        self._producer = bus.producer(transactional_id=f"{bus.settings.kafka_group}-{uuid4()}")
        clients.callback(self._producer.abandon)
        self._producer.init_transactions()
        self._listener = Listener(self._consumer)
        topics = [topic for stage in stages for topic in stage.topics]
        self._consumer.subscribe(topics, listener=self._listener)
        for topic in topics:  # Without its metadata, the first join may assign nothing and be done again.
            bus.partitions(self._consumer, topic)
        self._serving: Membership | None = None
        self._committed: Offsets = {}
        self._positions: Offsets = {}
        self._last_taken: dict[TopicPartition, float] = {}
        self._renewed = self._last_served = time.monotonic()
        self._waiting: dict[tuple[TopicPartition, int], float] = {}
        """This says since when the record at each partition and offset could have been read."""
        self._was_full = False

    @property
    def is_serving(self) -> bool:
        return self._serving is not None and self._serving is self._listener.membership

    def turn(self) -> Batch | None:
        """Gives the batch that it committed, if any."""
        polled = self._poll()
        if not self.is_serving:
            if membership := self._listener.membership:
                self._take_over(membership)  # It seeks back, so what was polled comes again.
                self._last_served, self._waiting = time.monotonic(), {}
            elif time.monotonic() - self._last_served > STALL_SECONDS:
                raise KafkaError("the group gave no partitions")
            return None
        self._last_served = time.monotonic()
        self._was_full = sum(map(len, polled.values())) >= SMALL_BATCH
        if not polled:
            return None
        batch = Batch(self._settings, self._layout, self._pace)
        # Those that have waited longest go first, so that a busy partition cannot use up every batch.
        parts = sorted(polled, key=lambda part: self._last_taken.get(part, 0))
        for stage in self._stages:
            if own := {part: polled[part] for part in parts if part.topic in stage.topics}:
                stage.process(own, batch)
        # The audit comes before the commit, so a risk may be in the trail twice but is never missing from it.
        self._audit.record(f"kafka:{self._settings.kafka_group}", batch.audited)
        try:
            self._commit(batch.messages(), {part: last.offset + 1 for part, last in batch.taken.items()})
        except Exception:
            self._pace.failed(batch.heavy)
            raise
        self._pace.succeeded(batch.heavy)
        self._last_taken |= dict.fromkeys(batch.taken, time.monotonic())
        self._put_back({part for part, records in polled.items() if batch.taken.get(part) is not records[-1]})
        return batch

    def _put_back(self, parts: set[TopicPartition]) -> None:
        """What did not fit in the batch is fetched again. A takeover does that for every partition."""
        self._was_full |= bool(parts)
        for part in parts if self.is_serving else ():
            self._consumer.seek(part, self._committed[part])

    def check(self) -> Offsets:
        """Proves that the broker answers, and gives the lag of each partition. It is called between turns."""
        topic = self._settings.observations_topic
        ends = self._probe.end_offsets([TopicPartition(topic, 0), *self._committed], timeout_ms=self._timeout_ms)
        if (count := len(self._probe.partitions_for_topic(topic))) != self._layout.partitions:
            raise changed_partitions(self._settings, self._layout.partitions, count)
        if not self.is_serving:
            return {}
        # Step over trailing transaction markers, or an idle partition would seem to lag for ever.
        positions = {part: self._consumer.position(part, timeout_ms=self._timeout_ms) for part in self._committed}
        idle, self._positions = positions.items() & self._positions.items(), positions
        moved = {part: at for part, at in idle if at is not None and at > self._committed[part]}
        if time.monotonic() - self._renewed > RENEW_SECONDS:
            self._renewed, moved = time.monotonic(), self._committed | moved
        if moved:
            self._commit([], moved)
        lag = {part: max(0, ends[part] - offset) for part, offset in self._committed.items()}
        self._check_progress([part for part, behind in lag.items() if behind])
        return lag

    def _check_progress(self, lagging: list[TopicPartition]) -> None:
        """Records behind another's open transaction cannot be read yet. Any others should be within the limit."""
        now = time.monotonic()
        idle = [part for part in lagging if now - self._last_taken.get(part, 0) > IDLE_SECONDS]
        # A partition may only be waiting its turn while batches are full.
        ends = self._consumer.end_offsets(idle, timeout_ms=self._timeout_ms) if idle and not self._was_full else {}
        readable = [(part, self._committed[part]) for part, end in ends.items() if end > self._committed[part]]
        self._waiting = {place: self._waiting.get(place, now) for place in readable}
        if now - min(self._waiting.values(), default=now) > STALL_SECONDS - IDLE_SECONDS:
            raise KafkaError("records wait, and none is fetched")

    def _poll(self) -> Mapping[TopicPartition, Sequence[Record]]:
        try:
            polled = dict(self._consumer.poll(timeout_ms=POLL_MS))
            # These were fetched while the last batch was committed. What has come since need not wait a turn.
            if 0 < sum(map(len, polled.values())) < SMALL_BATCH:
                for part, records in self._consumer.poll(timeout_ms=TOP_UP_MS).items():
                    polled.setdefault(part, []).extend(records)
            return polled
        except NoOffsetForPartitionError:
            return {}
        except OffsetOutOfRangeError as error:
            if not self.is_serving:
                return {}
            raise self._offsets_lost(next(iter(error.args[0]))) from None

    def _take_over(self, membership: Membership) -> None:
        parts = list(membership.partitions)
        # This waits for the last owner's open transaction, so that its outcome is known.
        found = {part: self._consumer.committed(part, timeout_ms=3 * self._timeout_ms) for part in parts}
        firsts, ends = (self._probe.beginning_offsets(parts), self._probe.end_offsets(parts)) if parts else ({}, {})
        committed = {part: firsts[part] if offset is None else offset for part, offset in found.items()}
        for part, offset in committed.items():
            if not firsts[part] <= offset <= ends[part]:
                raise self._offsets_lost(part)
        setup = Batch(self._settings, self._layout)
        for stage in self._stages:
            own = {part: offset for part, offset in committed.items() if part.topic in stage.topics}
            stage.take_over(own, {part for part in own if self._committed.get(part) == own[part]}, setup)
        self._committed, self._serving = committed, membership
        for part in parts:
            self._consumer.seek(part, committed[part])
        # From here on, output without offsets can only mean that they were lost.
        if (messages := setup.messages()) or None in found.values():
            for start in range(0, len(messages) or 1, SETUP_MESSAGES):
                self._commit(messages[start : start + SETUP_MESSAGES], dict(committed))

    def _commit(self, messages: Sequence[Message], offsets: Offsets) -> None:
        assert self._serving
        note = stamp(self._layout.partitions)
        commits = {part: OffsetAndMetadata(offset, note, -1) for part, offset in offsets.items()}
        add_offsets = partial(self._producer.send_offsets_to_transaction, commits, self._serving.group)
        commit(self._producer, messages, self._settings.kafka_timeout_seconds, add_offsets)
        self._committed.update(offsets)

    def _offsets_lost(self, part: TopicPartition) -> CdriskError:
        advice = f"Ask the lab to send them again. {RESUME.format(part.topic)}"
        return CdriskError(
            f"The group's offset in {part.topic}, partition {part.partition}, is outside what Kafka still holds: "
            f"records were deleted before they were read. "
            + (REBUILD if part.topic == self._settings.observations_topic else advice)
        )
