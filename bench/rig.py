"""Feeds a Kafka application and reads what it commits, on librdkafka so as to take little of the machine."""

import time
from contextlib import closing, contextmanager
from uuid import uuid4

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from bench.harness import PEERS, peer
from tests.services import Pipeline

PARTITIONS = 6


class Rig:
    def __init__(self, pipeline):
        self.pipeline, settings = pipeline, pipeline.settings
        servers = {"bootstrap.servers": settings.kafka_bootstrap, "log_level": 0}
        self._producer = Producer(servers | {"queue.buffering.max.messages": 2_000_000, "linger.ms": 1})
        waits = {"fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10}
        self._consumer = Consumer(servers | waits | {"group.id": uuid4().hex, "isolation.level": "read_committed"})
        self._consumer.assign([TopicPartition(settings.risks_topic, n, OFFSET_BEGINNING) for n in range(PARTITIONS)])
        # This one never joins the application's group. It only reads the offsets that the group has committed.
        self._group, self._sent = Consumer(servers | {"group.id": settings.kafka_group}), 0

    def send(self, records, headers=None):
        for key, value in records:
            self._producer.produce(self.pipeline.settings.input_topics, value, key, headers=headers)
            self._sent += 1
        self._producer.poll(0)

    def uncommitted_inputs(self):
        partitions = [TopicPartition(self.pipeline.settings.input_topics, n) for n in range(PARTITIONS)]
        return self._sent - sum(max(one.offset, 0) for one in self._group.committed(partitions, 60))

    def poll(self, seconds):
        return [message.value() for message in self._consumer.consume(5000, seconds)]

    def await_outputs(self, count, marker=b""):
        """Gives how many outputs came, once `count` of them hold `marker`."""
        seen, deadline = 0, time.monotonic() + 600
        while count > 0:
            outputs = self.poll(0.05)
            seen, count = seen + len(outputs), count - sum(marker in output for output in outputs)
            assert time.monotonic() < deadline, f"{count} outputs never came"
        return seen

    def close(self):
        self._producer.flush()
        self._consumer.close()
        self._group.close()


@contextmanager
def rig_on(broker, folder):
    with closing(Pipeline(broker.bootstrap, folder, PARTITIONS)) as pipeline, closing(Rig(pipeline)) as rig:
        yield rig


def quix(rig, folder, commit_seconds, program="quix_app.py", *options):
    settings = rig.pipeline.settings
    return peer(
        "quix",
        folder,
        "python",
        PEERS / program,
        settings.kafka_bootstrap,
        settings.kafka_group,
        commit_seconds,
        *options,
    )
