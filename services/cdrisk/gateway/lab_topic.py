"""The gateway's hold on Kafka: one producer, which is replaced after any failure."""

import asyncio
import threading
from contextlib import ExitStack, suppress
from typing import Any

from kafka import errors

from cdrisk.contracts.errors import CdriskError, Reason, Refused
from cdrisk.stream.bus import Bus
from cdrisk.stream.deadlines import by_deadline
from cdrisk.stream.failures import incurable
from cdrisk.stream.login import Unreachable
from cdrisk.telemetry.logs import log, trace_of

STORE_SECONDS = 7
CHECK_SECONDS = 1
SILENT_SECONDS = 5
RETRY_SECONDS = 0.1


class LabTopic:
    def __init__(self, bus: Bus) -> None:
        self._bus, self._name = bus, bus.settings.lab_topics[0]
        self._producer: Any = None
        self._is_starting = True
        self._failed = threading.Event()
        self.fault: CdriskError | None = None
        """The first try showed that the settings are wrong, or that the topic is missing."""

    @property
    def is_ready(self) -> bool:
        return self._producer is not None

    async def store(self, key: bytes, value: bytes) -> bool:
        """Says whether Kafka has the record. One that was given up on may still reach the topic."""
        producer = None
        try:
            async with asyncio.timeout(STORE_SECONDS):
                while self._is_starting:
                    await asyncio.sleep(RETRY_SECONDS)
                if producer := self._producer:
                    await _written(producer.send(self._name, value, key))
                return producer is not None
        except (TimeoutError, errors.KafkaError) as error:
            if producer and producer is self._producer:
                log.warning("Kafka did not take a message", why=str(_explained(error)))
                self._producer = None
                self._failed.set()
            if isinstance(error, errors.MessageSizeTooLargeError):
                raise Refused(Reason.TOO_LARGE, "the message is over the lab topic's max.message.bytes") from None
            return False

    def stay_connected(self) -> None:
        """This blocks for ever, so it needs a thread of its own."""
        while True:
            clients = ExitStack()
            try:
                self._connect_and_watch(clients)
            except Exception as error:
                why = _explained(error)
                if self._is_starting and not isinstance(why, Unreachable):
                    self.fault = why
                    return
                log.warning("waiting for Kafka", why=str(why), **trace_of(error))
            finally:
                self._producer, self._is_starting = None, False
                with suppress(errors.KafkaError):
                    clients.close()
            self._failed.wait(CHECK_SECONDS)

    def _connect_and_watch(self, clients: ExitStack) -> None:
        self._failed.clear()
        consumer = self._bus.consumer()
        clients.callback(consumer.close)
        partitions = self._bus.partitions(consumer, self._name)
        # A send blocks the event loop while the topic is unknown, so that wait is short, and is first done here.
        producer = self._bus.producer(acks="all", enable_idempotence=True, linger_ms=0, max_block_ms=1_000)
        clients.callback(producer.abandon)
        producer.partitions_for(self._name)
        by_deadline(SILENT_SECONDS, lambda: consumer.end_offsets(partitions))
        self._producer, self._is_starting = producer, False
        log.info("connected", topic=self._name)
        while not self._failed.wait(CHECK_SECONDS):
            # Only the leader of each partition can answer this.
            by_deadline(SILENT_SECONDS, lambda: consumer.end_offsets(partitions))


async def _written(send: Any) -> None:
    loop, done = asyncio.get_running_loop(), asyncio.Event()
    send.add_both(lambda _: loop.call_soon_threadsafe(done.set))
    await done.wait()
    if send.failed():
        raise send.exception


def _explained(error: Exception) -> CdriskError:
    if isinstance(error, CdriskError):
        return error
    return incurable(error, 0) or Unreachable(f"Kafka does not answer ({type(error).__name__}).")
