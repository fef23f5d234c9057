"""`make chaos`: three workers under load, while they and their three brokers are killed, stopped and paused.

The workers log in and have only the documented ACLs. Their input is compressed with each codec in turn.
"""

import argparse
import random
import signal
import tempfile
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from itertools import cycle
from pathlib import Path

from kafka.errors import KafkaError

from cdrisk.models.registry import Registry
from cdrisk.stream.login import Unreachable
from tests import acls
from tests.feeds import by_patient, eventful_feed, final, fold_topic, serving
from tests.services import CODECS, Pipeline
from tests.support import CDRISK, event, wait_for
from tools.kafka.cluster import Cluster

WORKERS = 3
RECOVERY_SECONDS = 60
KINDS = (
    "kill_worker",
    "kill_transaction_coordinator",
    "pause_worker_until_fenced",
    "kill_group_coordinator",
    "kill_all_workers",
    "kill_partition_leader",
    "stop_worker",
    "restart_broker",
    "kill_all_brokers",
)


class Load:
    """Sends events, and remembers each with the place where it landed."""

    def __init__(self, pipeline):
        self.sent, self._pipeline, self._codecs = [], pipeline, cycle(CODECS)

    def send(self, events):
        self.sent += zip(events, self._pipeline.send(events, compression=next(self._codecs)), strict=True)

    def trickle(self):
        """A few new patients, so that every worker has something to do."""
        names = [f"trickle-{len(self.sent) + n}" for n in range(30)]
        self.send([event(name, event_id=name, cdiff_naat="positive", wbc=20) for name in names])


class Faults:
    """Each fault strikes while a transaction is open."""

    def __init__(self, cluster, pipeline, load, rng, command):
        self.cluster, self.pipeline, self.load, self.rng, self.command = cluster, pipeline, load, rng, command
        self.workers = [self._start() for _ in range(WORKERS)]

    def kill_worker(self, how=signal.SIGKILL):
        with self._open_transaction():
            victim = self.rng.choice(self.workers)
            victim.process.send_signal(how)
        victim.process.wait(30)
        self.workers[self.workers.index(victim)] = self._start()

    def kill_all_workers(self):
        with self._open_transaction():
            self._signal_workers(signal.SIGKILL)
        self.workers = [self._start() for _ in range(WORKERS)]

    def stop_worker(self):
        self.kill_worker(signal.SIGTERM)

    def pause_worker_until_fenced(self):
        victim = self.rng.choice(self.workers)
        with self._open_transaction():
            self.workers.remove(victim)  # So that only the others go on.
        time.sleep(self.pipeline.settings.kafka_timeout_seconds + 4)
        victim.process.send_signal(signal.SIGCONT)
        self.workers.append(victim)

    def kill_transaction_coordinator(self):
        self._kill_broker(lambda transaction, _: transaction.coordinator_id)

    def kill_group_coordinator(self):
        # The cluster keeps all groups in one partition, whose leader coordinates them.
        self._kill_broker(lambda _, leaders: leaders["__consumer_offsets", 0])

    def kill_partition_leader(self):
        self._kill_broker(lambda transaction, leaders: leaders[self.rng.choice(_outputs(transaction))])

    def restart_broker(self):
        with self._open_transaction() as transaction:
            process = self.cluster.nodes[transaction.coordinator_id].process
            process.terminate()
        process.wait(120)
        self.cluster.start()

    def kill_all_brokers(self):
        with self._open_transaction():
            self.cluster.kill()
        self.cluster.start()

    def recover(self):
        """Gives the seconds from a healthy cluster until every worker is ready and has committed new work."""
        wait_for(self._is_healthy, 180)
        healthy, before = time.monotonic(), {worker: _inputs(worker) for worker in self.workers}
        while stalled := [one for one in self.workers if not (one.is_ready() and _inputs(one) > before[one])]:
            assert time.monotonic() - healthy < RECOVERY_SECONDS, (
                f"{len(stalled)} of the workers are stalled on a healthy cluster. One's log ends:\n"
                + stalled[0].text[-2000:]
            )
            self.load.trickle()
            time.sleep(0.5)
        return time.monotonic() - healthy

    def _kill_broker(self, choose):
        leaders = self._leaders()
        with self._open_transaction() as transaction:
            node = choose(transaction, leaders)
            self.cluster.nodes[node].stop(signal.SIGKILL)
        # The node stays down until the others have taken over, so that the clients must follow.
        wait_for(lambda: (now := self._leaders()) and node not in now.values(), 120)
        self.cluster.start()

    @contextmanager
    def _open_transaction(self):
        """Holds the workers still at a moment when a coordinator says that a transaction with output is open."""
        deadline = time.monotonic() + RECOVERY_SECONDS
        with closing(self.pipeline.bus.admin()) as admin:
            while not (transaction := self._catch_transaction(admin)):
                assert time.monotonic() < deadline, "no worker opens a transaction"
                self.load.trickle()
        try:
            yield transaction
        finally:
            self._signal_workers(signal.SIGCONT)

    def _catch_transaction(self, admin):
        deadline = time.monotonic() + 1
        while time.monotonic() < deadline:
            with suppress(KafkaError):  # A coordinator may still be loading.
                listed = admin.list_transactions(state_filters=["Ongoing"]).values()
                if ids := [one.transactional_id for of_node in listed for one in of_node]:
                    self._signal_workers(signal.SIGSTOP)
                    for transaction in admin.describe_transactions(ids).values():
                        if transaction.state.value == "Ongoing" and _outputs(transaction):
                            return transaction
            self._signal_workers(signal.SIGCONT)
            time.sleep(0.005)
        return None

    def _signal_workers(self, how):
        for worker in self.workers:
            worker.process.send_signal(how)

    def _partitions(self):
        """Empty while the cluster does not answer."""
        with suppress(KafkaError, Unreachable), closing(self.pipeline.bus.admin()) as admin:
            topics = admin.describe_topics()
            return {(topic["name"], one["partition_index"]): one for topic in topics for one in topic["partitions"]}
        return {}

    def _leaders(self):
        return {part: found["leader_id"] for part, found in self._partitions().items()}

    def _is_healthy(self):
        found = self._partitions().values()
        return found and all(one["leader_id"] > 0 and len(one["isr_nodes"]) == len(self.cluster.nodes) for one in found)

    def _start(self):
        return self.pipeline.worker(command=self.command, **acls.login(self.cluster, "worker"))


def _outputs(transaction):
    return sorted(part for part in transaction.topic_partitions if part.topic != "__consumer_offsets")


def _inputs(worker):
    return worker.metric("cdrisk_inputs_total")


def run(cluster, folder, events, faults, seed, timeout=10, command=CDRISK):
    """Raises AssertionError where anything was lost, doubled or changed, or a worker stalled or exited."""
    planned, rng = eventful_feed(events, seed), random.Random(seed)
    with closing(Pipeline(cluster.bootstrap, folder, kafka_timeout_seconds=timeout)) as pipeline:
        acls.grant(pipeline)
        load = Load(pipeline)
        chaos = Faults(cluster, pipeline, load, rng, command)
        chaos.recover()
        for n in range(faults):
            kind = KINDS[n % len(KINDS)]
            print(f"fault {n + 1} of {faults}: {kind.replace('_', ' ')}", end="", flush=True)
            load.send(planned[n::faults])
            getattr(chaos, kind)()
            print(f", all at work {chaos.recover():.0f} s after the cluster was healthy", flush=True)
        risks, observations = pipeline.drain(900), pipeline.records("observations")
        inputs = Counter(update["event_id"] for update in pipeline.updates() if "via" not in update)
        letters = Counter((letter["partition"], letter["offset"]) for letter in pipeline.read("dead_letters"))

    feed = [one for one, _ in load.sent]
    assert inputs == Counter(one["event_id"] for one in feed), "an input is not in the observations exactly once"
    refused = [(record.partition, record.offset) for one, record in load.sent if "furlongs" in str(one)]
    assert letters == Counter(refused), "a refused input is not among the dead letters exactly once"
    folded = fold_topic(observations, serving(Registry()))
    assert_same(by_patient(risks), by_patient(folded), "the risks differ from an offline fold of the observations")

    with closing(Pipeline(cluster.bootstrap, folder)) as calm:
        calm.send(feed)
        calm.worker()
        assert_same(final(risks), final(calm.drain(900)), "the final risks differ from those of a calm run")
    print(f"{len(feed):,} events and {faults} faults gave {len(risks):,} risks and {len(letters):,} dead letters.")


def assert_same(found, expected, complaint):
    differing = [key for key in found | expected if found.get(key) != expected.get(key)]
    examples = "".join(f"\n{key}\n  {found.get(key)}\n  {expected.get(key)}" for key in differing[:3])
    assert not differing, f"{complaint}, for {len(differing)}:{examples}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=200_000)
    parser.add_argument("--faults", type=int, default=3 * len(KINDS))
    parser.add_argument("--seed", type=int, default=1)
    options = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as scratch, Cluster(Path(scratch) / "kafka", acls.USERS) as nodes:
        run(nodes, Path(scratch), **options)
