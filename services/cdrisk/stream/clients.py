"""kafka-python 3.0's clients, corrected where the death of a broker makes them hang, leak or answer wrongly."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaConnectionError
from kafka.net.compat import KafkaNetClient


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
        """`close` alone gives up, with everything still open, if a record is unsent."""
        self._sender.force_close()
        self.close(timeout=0)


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
