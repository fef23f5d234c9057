"""kafka-python 3.0's clients, corrected where a dead broker or an odd record makes them hang, leak or err."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaConnectionError
from kafka.net.compat import KafkaNetClient
from kafka.record import memory_records

from cdrisk.contracts import limits
from cdrisk.stream.record_batches import RecordBatch

POLL_BYTES = 32 * limits.MIB

memory_records.DefaultRecordBatch = RecordBatch


class Consumer(KafkaConsumer):  # type: ignore[misc]
    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        fetcher = self._fetcher
        self._requests_by_leader = fetcher._group_list_offset_requests
        self._append_records = fetcher._append
        fetcher._group_list_offset_requests, fetcher._append = self._all_requests_or_none, self._append_within_room
        self._room = POLL_BYTES

    def _all_requests_or_none(self, times: Mapping[TopicPartition, int]) -> Any:
        """Offsets are looked up only once every partition has a leader, or those without one would seem empty."""
        requests = self._requests_by_leader(times)
        return requests if sum(map(len, requests.values())) == len(times) else {}

    def _append_within_room(self, polled: Any, fetched: Any, most: int, moves_on: bool) -> int:
        """A fetch is limited in its compressed size alone. Counting `most` as taken ends the poll."""
        records = fetched.record_iterator
        if not polled:
            self._room = POLL_BYTES
        fetched.record_iterator = self._while_room(records)
        try:
            count: int = self._append_records(polled, fetched, most, moves_on)
        finally:
            if fetched.record_iterator is not None:
                fetched.record_iterator = records
        return count if self._room > 0 else most

    def _while_room(self, records: Iterator[Any]) -> Iterator[Any]:
        for record in records:
            self._room -= record.serialized_value_size
            yield record
            if self._room <= 0:
                return


class _ProducerNetwork(KafkaNetClient):  # type: ignore[misc]
    def await_ready(self, node_id: int, timeout_ms: float = 30_000) -> bool:
        """On False the sender looks for the coordinator again. On an error it drops the request, and nobody hears."""
        try:
            return bool(super().await_ready(node_id, timeout_ms))
        except KafkaConnectionError:
            self.poll(timeout_ms=50)
            return False


class Producer(KafkaProducer):  # type: ignore[misc]
    DEFAULT_CONFIG = KafkaProducer.DEFAULT_CONFIG | {"kafka_client": _ProducerNetwork}

    def abandon(self) -> None:
        """`close` would wait for what is unsent, and then give up with everything still open."""
        self._unregister_cleanup()
        self._sender.force_close()
        self._closed = True


def connect(client: Callable[..., Any], config: Mapping[str, Any]) -> Any:
    """A client that fails to connect would leave its thread and its sockets behind."""
    with ExitStack() as opened:

        def network(**options: Any) -> Any:
            made = client.DEFAULT_CONFIG["kafka_client"](**options)  # type: ignore[attr-defined]
            opened.callback(made.close)
            return made

        connected = client(**config, kafka_client=network)
        opened.pop_all()
        return connected
