"""kafka-python 3.0's clients, corrected where a dead broker or an odd record makes them hang, leak or err."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaConnectionError
from kafka.net.compat import KafkaNetClient
from kafka.record import memory_records
from kafka.record.default_records import DefaultRecordBatch


class _LenientBytes(bytearray):
    def __getitem__(self, where: Any) -> Any:
        found = super().__getitem__(where)
        return _LenientBytes(found) if isinstance(where, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _RecordBatch(DefaultRecordBatch):  # type: ignore[misc]
    """Brokers take a header whose key is not UTF-8, and kafka-python would then never read past its record."""

    _buffer: bytearray

    def _read_msg(self) -> Any:
        try:
            return DefaultRecordBatch._read_msg(self)
        except UnicodeDecodeError:
            self._buffer = _LenientBytes(self._buffer)
            return DefaultRecordBatch._read_msg(self)


memory_records.DefaultRecordBatch = _RecordBatch


class Consumer(KafkaConsumer):  # type: ignore[misc]
    """Looks offsets up only once every partition has a leader. Otherwise those without one would seem empty."""

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        by_leader = self._fetcher._group_list_offset_requests

        def all_or_none(times: Mapping[TopicPartition, int]) -> Any:
            requests = by_leader(times)
            return requests if sum(map(len, requests.values())) == len(times) else {}

        self._fetcher._group_list_offset_requests = all_or_none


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
