"""One life of a deliverer's Kafka clients: poll, send, then commit what is settled.

After an error or a rebalance the backlog is thrown away, and read again from the committed offsets.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime

from kafka import TopicPartition, errors

from cdrisk.delivery import metrics
from cdrisk.delivery.backlog import Backlog, Pending
from cdrisk.delivery.messages import Finals, read_message
from cdrisk.delivery.offsets import commits_of, offsets_lost, registered
from cdrisk.delivery.sender import Sender
from cdrisk.delivery.store import SetAside, Store
from cdrisk.stream.bus import Offsets, Record
from cdrisk.stream.feed import risk_json
from cdrisk.stream.session import POLL_MS, STALL_SECONDS, Listener, Membership
from cdrisk.telemetry.logs import log

POLL_RECORDS = 500
# Offsets are committed after sending for this long, which bounds what a crash repeats.
SEND_SECONDS = 0.2


class Session:
    def __init__(self, store: Store, sender: Sender, note_progress: Callable[[], None], clients: ExitStack) -> None:
        self._store, self._sender, self._note_progress = store, sender, note_progress
        self._settings, bus = store.bus.settings, store.bus
        self._timeout_ms = self._settings.kafka_timeout_seconds * 1000
        self._consumer = bus.consumer(group_id=store.group, max_poll_records=POLL_RECORDS)
        clients.callback(self._consumer.close, timeout_ms=2_000)
        # The probe has a connection of its own, on which no fetch is waiting.
        self._probe = bus.consumer()
        clients.callback(self._probe.close, timeout_ms=0)
        self._listener = Listener(self._consumer)
        self._consumer.subscribe([store.topic], listener=self._listener)
        bus.partitions(self._consumer, store.topic)
        self._serving: Membership | None = None
        self.backlog, self._finals = Backlog(self._settings.deliver_patience_seconds), Finals()
        self._committed: Offsets = {}
        self._read: Offsets = {}
        self._is_paused = False
        self._last_served = time.monotonic()
        self._unfetched: dict[tuple[TopicPartition, int], float] = {}
        """This says since when the record at each partition and offset could have been read."""

    @property
    def is_serving(self) -> bool:
        return self._serving is not None and self._serving is self._listener.membership

    def read(self) -> None:
        """It waits for records only while no message is due."""
        due_ms = 1000 * max(0, self.backlog.next_at - time.monotonic()) if self.is_serving else POLL_MS
        polled = {}
        try:
            polled = self._consumer.poll(timeout_ms=min(POLL_MS, due_ms))
        except (errors.NoOffsetForPartitionError, errors.OffsetOutOfRangeError):
            if self.is_serving:
                raise offsets_lost(self._store) from None
        if self.is_serving:
            for part, records in polled.items():
                for pending in filter(None, map(self._pending, records)):
                    self.backlog.add(pending)
                self._read[part] = records[-1].offset + 1
                self._unfetched = {}
            self._pause(self.backlog.is_full)
        elif membership := self._listener.membership:
            self._take_over(membership)  # It seeks back, so what was polled comes again.
        elif time.monotonic() - self._last_served > STALL_SECONDS + self._settings.deliver_timeout_seconds:
            raise errors.KafkaError("the group gave no partitions")
        if self.is_serving:
            self._last_served = time.monotonic()

    def send(self) -> None:
        until, aside = time.monotonic() + SEND_SECONDS, []
        while self.is_serving and (now := time.monotonic()) < until and (pending := self.backlog.take(now)):
            if one := self._attempt(pending):
                aside.append(one)
        if aside:
            self._store.add(aside)
            metrics.SET_ASIDE.inc(len(aside))
            for one in aside:
                log.warning("set aside", source=one.source, reason=one.reason)
        self._commit()

    def check(self) -> Offsets:
        """Proves that the broker answers, and gives the lag of each partition."""
        parts = [TopicPartition(self._store.topic, 0), *self._read]
        ends = self._probe.end_offsets(parts, timeout_ms=self._timeout_ms)
        if not self.is_serving:
            return {}
        # Step over transaction markers and aborted records, or an idle partition would seem to lag for ever.
        for part, offset in self._read.items():
            self._read[part] = self._consumer.position(part, timeout_ms=self._timeout_ms) or offset
        now = time.monotonic()
        behind = [(part, at) for part, at in self._read.items() if at < ends[part] and not self._is_paused]
        self._unfetched = {place: self._unfetched.get(place, now) for place in behind}
        if now - min(self._unfetched.values(), default=now) > STALL_SECONDS:
            raise errors.KafkaError("records wait, and none is fetched")
        return {part: max(0, ends[part] - offset) for part, offset in self._settled().items()}

    def _pending(self, record: Record) -> Pending | None:
        """Gives None for a message that this receiver does not want."""
        body = risk_json(record)
        pending = Pending(record.partition, record.offset, record.key, record.timestamp / 1000, body, None)
        if message := read_message(body, self._settings.deliver_risks):
            is_sent = message.is_page or not self._settings.deliver_pages_only
            pending.message = message
            pending.corrects = self._sender.address.is_mllp and self._finals.corrects(message, is_sent)
            return pending if is_sent else None
        return pending

    def _attempt(self, pending: Pending) -> SetAside | None:
        reply = self._sender.send(pending.message, pending.corrects)
        source = f"{self._store.topic}:{pending.partition}:{pending.offset}"
        if not self.backlog.note(pending, reply.verdict, time.monotonic()):
            metrics.RETRIES[reply.verdict].inc()
            # A long failure is logged ever more rarely.
            if pending.failures.bit_count() == 1:
                log.warning("will try again", source=source, reason=reply.reason, attempts=pending.failures)
        elif reply.verdict == "accepted":
            metrics.DELIVERED.inc()
            metrics.LATENCY.observe(max(0, time.time() - pending.written_at))
        else:
            written_at, now = datetime.fromtimestamp(pending.written_at, UTC), datetime.now(UTC)
            return SetAside(source, written_at, now, reply.reason, reply.detail, pending.corrects, pending.body)
        return None

    def _settled(self) -> Offsets:
        return self._read | {
            TopicPartition(self._store.topic, one.partition): one.offset for one in self.backlog.firsts
        }

    def _commit(self) -> None:
        if self.is_serving and (settled := self._settled()) != self._committed:
            # The next poll joins the group again, and the next owner repeats what was not committed.
            with suppress(errors.CommitFailedError, errors.RebalanceInProgressError):
                self._consumer.commit(commits_of(settled), timeout_ms=self._timeout_ms)
                self._committed = settled

    def _pause(self, is_wanted: bool) -> None:
        if is_wanted != self._is_paused:
            (self._consumer.pause if is_wanted else self._consumer.resume)(*self._read)
            self._is_paused = is_wanted

    def _take_over(self, membership: Membership) -> None:
        # Another deliverer may have registered this name since this one started.
        starts = registered(self._store, self._sender.address).starts
        parts = list(membership.partitions)
        ends = self._store.bus.ends(self._store.topic)
        firsts = self._probe.beginning_offsets(list(ends))
        committed = {}
        for part in parts:
            offset = self._consumer.committed(part, timeout_ms=self._timeout_ms)
            if offset is None and part.partition not in starts:  # The topic has been given more partitions.
                offset = firsts[part]
            if offset is None or not firsts[part] <= offset <= ends[part]:
                raise offsets_lost(self._store)
            committed[part] = offset
        self.backlog, self._finals = Backlog(self._settings.deliver_patience_seconds), Finals()
        # Only an ORU says whether it corrects an earlier one.
        if self._sender.address.is_mllp:
            for record in self._store.bus.read(committed, {part: starts.get(part.partition, 0) for part in parts}):
                self._note_progress()
                self._pending(record)
        for part, offset in committed.items():
            self._consumer.seek(part, offset)
        self._consumer.resume(*parts)
        self._committed, self._read, self._is_paused, self._serving = {}, committed, False, membership
        log.info("delivering", partitions=sorted(part.partition for part in parts))
