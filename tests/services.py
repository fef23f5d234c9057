"""Real cdrisk processes, on a real broker, for tests and benchmarks."""

import json
import os
import subprocess
from contextlib import closing, suppress
from uuid import uuid4

import httpx
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import KafkaError
from prometheus_client.parser import text_string_to_metric_families

from cdrisk.contracts.settings import Settings
from cdrisk.stream.bus import Bus
from cdrisk.stream.topics import create_topics
from tests.support import CDRISK, run_cdrisk, wait_for

TOPICS = ("observations", "ledger", "risks", "alerts", "shadow", "dead_letters", "deliveries")
CODECS = ("gzip", "snappy", "lz4", "zstd")


def environment(settings):
    return {f"CDRISK_{name.upper()}": str(value) for name, value in settings.items()}


class Process:
    """`cdrisk stream` or `cdrisk serve`, on a free port, logging to a file in `folder`."""

    def __init__(self, folder, *arguments, command=CDRISK, **settings):
        self.log_file = folder / f"{arguments[0]}-{uuid4().hex[:6]}.log"
        env = os.environ | environment({"port": 0, "metrics_port": 0} | settings)
        with self.log_file.open("wb") as log:
            self.process = subprocess.Popen([*command, *map(str, arguments)], env=env, stdout=log, stderr=log)

    @property
    def text(self):
        return self.log_file.read_text()

    def logged(self, event):
        lines = (json.loads(line) for line in self.text.splitlines(True) if line[0] == "{" and line[-1] == "\n")
        return [line for line in lines if line["event"] == event]

    @property
    def url(self):
        def announced():
            assert self.process.poll() is None, self.text
            return self.logged("listening") or self.logged("started")

        [line] = wait_for(announced)
        return line.get("url") or f"http://127.0.0.1:{line['metrics_port']}"

    def is_ready(self):
        return httpx.get(f"{self.url}/readyz", timeout=60).status_code == 200

    def ready(self):
        wait_for(self.is_ready, 120)
        return self

    def samples(self, **request):
        families = text_string_to_metric_families(httpx.get(f"{self.url}/metrics", timeout=60, **request).text)
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        return sum(s.value for s in self.samples() if s.name == name and labels.items() <= s.labels.items())

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Gateway(Process):
    """`cdrisk mllp`, on a free port unless `mllp_port` is given."""

    def __init__(self, folder, *arguments, **settings):
        super().__init__(folder, "mllp", *arguments, **{"mllp_port": 0} | settings)

    @property
    def port(self):
        def announced():
            assert self.process.poll() is None, self.text
            return self.logged("listening for MLLP")

        return wait_for(announced)[0]["port"]


class Pipeline:
    """A group and topics of its own on a broker, and the workers that it has started.

    With `partitions=None`, the topics are left for the test to create.
    """

    def __init__(self, bootstrap, folder, partitions=6, **settings):
        self.folder, self.workers, name = folder, [], uuid4().hex[:8]
        self.gateways, self.deliverers = [], []
        self.variables = {
            "kafka_bootstrap": bootstrap,
            "kafka_group": name,
            "input_topics": f"{name}.labs",
            **{f"{topic}_topic": f"{name}.{topic}" for topic in TOPICS},
            **settings,
        }
        self.settings = Settings(**self.variables)
        self.bus = Bus(self.settings)
        if partitions:
            create_topics(self.bus, partitions, None)

    def run(self, *arguments, settings=None, **options):
        return run_cdrisk(*arguments, env=environment(self.variables | (settings or {})), **options)

    def worker(self, *arguments, **settings):
        self.workers.append(Process(self.folder, "stream", *arguments, **self.variables | settings))
        return self.workers[-1]

    def gateway(self, *arguments, **settings):
        self.gateways.append(Gateway(self.folder, *arguments, **self.variables | settings))
        return self.gateways[-1]

    def labs(self):
        return list(self.bus.read(self.bus.lab_ends()))

    def send(self, records, topic=None, compression=None, **options):
        """Events or raw values, each under a random key."""
        with closing(self.bus.producer(compression_type=compression)) as producer:
            values = (json.dumps(record).encode() if isinstance(record, dict) else record for record in records)
            topic = topic or self.settings.input_topics
            sends = [producer.send(topic, value, uuid4().bytes, **options) for value in values]
            producer.flush()
            return [send.get() for send in sends]

    def configure(self, topic, configs):
        name = self.settings.input_topics if topic == "labs" else getattr(self.settings, f"{topic}_topic")
        resource = ConfigResource(ConfigResourceType.TOPIC, name, configs)
        with self.bus.admin() as admin:
            admin.alter_configs([resource])

    def records(self, topic):
        return list(self.bus.read(self.bus.ends(getattr(self.settings, f"{topic}_topic"))))

    def read(self, topic):
        return [json.loads(record.value) for record in self.records(topic) if record.value]

    def updates(self):
        return [update for record in self.read("observations") for update in record["updates"]]

    def is_drained(self):
        assert any(worker.process.poll() is None for worker in self.workers), self.workers[-1].text
        with closing(self.bus.admin()) as admin, suppress(KafkaError):  # A broker that is still starting.
            for topic in (self.settings.input_topics, self.settings.observations_topic):
                ends = self.bus.ends(topic)
                committed = admin.list_group_offsets(self.settings.kafka_group)[self.settings.kafka_group]
                if any(part not in committed or committed[part].offset < end for part, end in ends.items()):
                    return False
            return ends == self.bus.ends(self.settings.observations_topic)
        return False

    def drain(self, seconds=120):
        """Waits until every record has been through both stages, and gives the risks so far."""
        wait_for(self.is_drained, seconds)
        return self.read("risks")

    def close(self):
        for worker in self.workers + self.gateways + self.deliverers:
            worker.process.kill()
            worker.process.wait()

    def deliverer(self, receiver, *arguments, **settings):
        """`receiver` is one of tests/receivers.py. The process is killed when the pipeline closes."""
        self.deliverers.append(
            Process(self.folder, "deliver", *arguments, **self.variables | receiver.settings | settings)
        )
        return self.deliverers[-1]
