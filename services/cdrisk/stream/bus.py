"""Kafka clients, with the site's security and with settings that lose nothing."""

import math
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, suppress
from datetime import datetime
from typing import Any
from zlib import crc32

from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError, KafkaTimeoutError, RetriableError

from cdrisk.contracts import limits
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.observations import Identity
from cdrisk.contracts.settings import Settings
from cdrisk.stream.clients import Consumer, Producer, connect
from cdrisk.stream.deadlines import Watched, by_deadline
from cdrisk.stream.login import BootstrapFailures, security_config

# This leaves room for a record's key and headers, and for its growth in intake or in a dead letter's base64.
MESSAGE_BYTES = 12 * limits.MIB
CONNECT_MS = 5_000
LEAST_DEADLINE_SECONDS = 15
CREATE = "Run `cdrisk topics create`. Kafka also hides a topic from a user who has no ACL for it."

Record = Any
Offsets = dict[TopicPartition, int]
Commits = dict[TopicPartition, OffsetAndMetadata]


def patient_key(patient: Identity) -> bytes:
    authority = patient.authority.replace("\\", "\\\\").replace("|", "\\|")
    return f"{authority}|{patient.patient_id}".encode()


def source_of(record: Record) -> str:
    return f"{record.topic}:{record.partition}:{record.offset}"


def partition_of(key: bytes, partitions: int) -> int:
    """This is part of the stored format: a chart must stay where it is, whatever a client library does."""
    return crc32(key) % partitions


class Bus:
    def __init__(self, settings: Settings, **overrides: Any) -> None:
        self.settings = settings
        self._overrides = overrides
        self._timeout_ms = int(settings.kafka_timeout_seconds * 1000)
        self.deadline = max(LEAST_DEADLINE_SECONDS, 2 * settings.kafka_timeout_seconds)
        """A call to Kafka is given up after this many seconds."""
        self._common = {
            "bootstrap_servers": [broker.strip() for broker in settings.kafka_bootstrap.split(",")],
            "client_id": "cdrisk",
            "bootstrap_timeout_ms": CONNECT_MS,
            "reconnect_backoff_max_ms": 1_000,
            "metadata_max_age_ms": self._timeout_ms,
            "metrics_enabled": False,
            **security_config(settings),
        }

    def admin(self) -> Any:
        return self._connect(KafkaAdminClient)

    def consumer(self, **config: Any) -> Any:
        defaults = {
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "isolation_level": "read_committed",
            "allow_auto_create_topics": False,
            "fetch_max_wait_ms": 200,
            "fetch_max_bytes": 16 * limits.MIB,
            "max_poll_records": 5_000,
            "session_timeout_ms": self._timeout_ms,
            "heartbeat_interval_ms": self._timeout_ms // 10,
        }
        return self._connect(Consumer, **defaults | config)

    def producer(self, **config: Any) -> Any:
        defaults = {
            "allow_auto_create_topics": False,
            "max_request_size": MESSAGE_BYTES,
            "batch_size": 256 * 1024,
            "linger_ms": 50,
            "retry_backoff_ms": 3,
            "max_block_ms": self._timeout_ms,
            "transaction_timeout_ms": self._timeout_ms,
        }
        return self._connect(Producer, **defaults | config)

    def partitions(self, consumer: Any, topic: str) -> list[TopicPartition]:
        numbers = consumer.partitions_for_topic(topic)
        if not numbers:
            raise CdriskError(f"There is no topic {topic}. {CREATE}")
        return [TopicPartition(topic, number) for number in sorted(numbers)]

    def read(self, ends: Offsets, starts: Mapping[TopicPartition, int] = {}) -> Iterator[Record]:
        """Yields the committed records from `starts`, or the first, up to `ends`. Each partition's come in order."""
        with closing(self.consumer()) as consumer:
            beginnings = consumer.beginning_offsets(list(ends)) if ends else {}
            positions = {part: max(first, starts.get(part, 0)) for part, first in beginnings.items()}
            positions = {part: position for part, position in positions.items() if position < ends[part]}
            if positions:
                consumer.assign(list(positions))
            for part, position in positions.items():
                consumer.seek(part, position)
            progressed = time.monotonic()
            while positions:
                for part, records in consumer.poll(timeout_ms=100).items():
                    yield from (record for record in records if record.offset < ends[part])
                # Transaction markers take offsets too, so only the position tells the end.
                for part, before in list(positions.items()):
                    positions[part] = consumer.position(part, timeout_ms=self._timeout_ms) or before
                    if positions[part] > before:
                        progressed = time.monotonic()
                    if positions[part] >= ends[part]:
                        consumer.pause(part)
                        del positions[part]
                if time.monotonic() - progressed > 2 * self.deadline:
                    raise KafkaTimeoutError("a partition could not be read to its end")

    def ends(self, topic: str) -> Offsets:
        """These offsets lie past all that is written, so a read up to them waits for open transactions."""
        with closing(self.consumer(isolation_level="read_uncommitted")) as consumer:
            return dict(consumer.end_offsets(self.partitions(consumer, topic)))

    def offsets_since(self, ends: Offsets, since: datetime) -> Offsets:
        """Gives the offset of each partition's first record at or after this time, or else its end."""
        with closing(self.consumer(isolation_level="read_uncommitted")) as consumer:
            firsts = consumer.offsets_for_times(dict.fromkeys(ends, int(since.timestamp() * 1000))) if ends else {}
        return {part: first.offset if (first := firsts.get(part)) else end for part, end in ends.items()}

    def first_times(self, parts: Collection[TopicPartition], since: float = 0) -> dict[TopicPartition, float]:
        """Gives the time in seconds of each partition's first record since then, or infinity if there is none."""
        with closing(self.consumer(isolation_level="read_uncommitted")) as consumer:
            firsts = consumer.offsets_for_times(dict.fromkeys(parts, int(since * 1000)))
        return {part: first.timestamp / 1000 if first else math.inf for part, first in firsts.items()}

    def beginnings(self, parts: Collection[TopicPartition]) -> Offsets:
        with closing(self.consumer()) as consumer:
            return dict(consumer.beginning_offsets(list(parts)))

    def lab_ends(self) -> Offsets:
        return {part: end for topic in self.settings.lab_topics for part, end in self.ends(topic).items()}

    def committed(self) -> Commits:
        """Gives the offsets that the workers have committed."""
        group = self.settings.kafka_group
        return dict(self.ask_coordinator(lambda admin: admin.list_group_offsets(group))[group])

    def ask_coordinator(self, question: Callable[[Any], Any]) -> Any:
        """`question` is given an admin client. A cluster chooses a group's coordinator only when first asked."""
        deadline = time.monotonic() + self.deadline
        with closing(self.admin()) as admin:
            while time.monotonic() < deadline:
                with suppress(RetriableError):
                    return question(admin)
                time.sleep(0.2)
        raise KafkaTimeoutError("the group has no coordinator")

    def _connect(self, client: Callable[..., Any], **config: Any) -> Any:
        known = client.DEFAULT_CONFIG  # type: ignore[attr-defined]
        config = {name: value for name, value in (self._common | self._overrides).items() if name in known} | config
        with BootstrapFailures() as failures:
            try:
                return Watched(by_deadline(self.deadline, connect, client, config), self.deadline)
            except KafkaError:
                raise failures.explain(self.settings) from None
