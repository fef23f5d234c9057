"""`make chaos`: three workers under load, while they and their three brokers are killed, stopped and paused.

Meanwhile a hospital sends HL7 v2 through the gateway and is paged through the deliverer, and those are killed too.
The processes log in and have only the documented ACLs. The workers' input is compressed with each codec in turn.
"""

import argparse
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from itertools import count, cycle
from pathlib import Path

from kafka.errors import KafkaError

from cdrisk.models.registry import Registry
from cdrisk.stream.login import Unreachable
from tests import acls
from tests.feeds import by_patient, eventful_feed, final, fold_topic, serving, with_context
from tests.hospital import STORIES, Patient
from tests.mllp import Sender
from tests.receivers import MllpReceiver
from tests.services import CODECS, Pipeline
from tests.support import CDRISK, event, wait_for
from tools.kafka.broker import free_port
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
    "kill_gateway",
    "kill_deliverer",
    "kill_receiver",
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


class Hospital:
    """Tells each story about ever new patients over MLLP, and sends each message until it is accepted."""

    def __init__(self):
        self.port, self.acknowledged, self._stopping = free_port(), [], threading.Event()
        self.receiver = MllpReceiver()
        self._thread = threading.Thread(target=self._send_all, daemon=True)

    def __enter__(self):
        self.receiver.start()
        self._thread.start()
        return self

    def stop_sending(self):
        self._stopping.set()
        self._thread.join(RECOVERY_SECONDS)

    def __exit__(self, *_):
        self.stop_sending()
        self.receiver.stop()

    def _send_all(self):
        stories = (make(Patient(f"story-{n}")) for n, (make, _) in zip(count(), cycle(STORIES.values())))
        messages = (one for story in stories for one in story if b"ADT^A29" not in one)
        message = next(messages)
        while not self._stopping.wait(0.2):
            with suppress(OSError), Sender(self.port) as sender:
                while sender.send(message).is_accepted:
                    self.acknowledged.append(message)
                    message = next(messages)
                    if self._stopping.wait(0.02):
                        return


class Faults:
    """Each fault of a worker or a broker strikes while a transaction is open."""

    def __init__(self, cluster, pipeline, load, hospital, rng, command):
        self.cluster, self.pipeline, self.load, self.rng, self.command = cluster, pipeline, load, rng, command
        self.workers = [self._start() for _ in range(WORKERS)]
        self.hospital = hospital
        self.gateway, self.deliverer = self._start_gateway(), self._start_deliverer()

    def kill_gateway(self):
        self.gateway.process.kill()
        self.gateway.process.wait()
        self.gateway = self._start_gateway()

    def kill_deliverer(self):
        self._while_delivering(self.deliverer.process.kill)
        self.deliverer = self._start_deliverer()

    def kill_receiver(self):
        self._while_delivering(self.hospital.receiver.stop)
        wait_for(lambda: not self.deliverer.is_ready())
        self.hospital.receiver.start()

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
        seconds, hospital = time.monotonic() - healthy, self.hospital
        sent, received = len(hospital.acknowledged), len(hospital.receiver.accepted)
        wait_for(lambda: len(hospital.acknowledged) > sent and len(hospital.receiver.accepted) > received, 120)
        return seconds

    def _while_delivering(self, strike):
        """It strikes when the receiver has a message that it has not yet answered."""
        receiver, arrived, struck = self.hospital.receiver, threading.Event(), threading.Event()
        accept, receiver.answer = receiver.answer, lambda _: (arrived.set(), struck.wait(), None)[-1]
        assert arrived.wait(RECOVERY_SECONDS)
        strike()
        receiver.answer = accept
        struck.set()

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

    def _start_gateway(self):
        return self.pipeline.gateway(mllp_port=self.hospital.port, **acls.login(self.cluster, "gateway"))

    def _start_deliverer(self):
        return self.pipeline.deliverer(self.hospital.receiver, **acls.login(self.cluster, "deliverer"))


def _outputs(transaction):
    return sorted(part for part in transaction.topic_partitions if part.topic != "__consumer_offsets")


def _inputs(worker):
    return worker.metric("cdrisk_inputs_total")


def run(cluster, folder, events, faults, seed, timeout=10, command=CDRISK):
    """Raises AssertionError where anything was lost, doubled or changed, or a worker stalled or exited."""
    planned, rng = with_context(eventful_feed(events, seed), seed), random.Random(seed)
    with (
        closing(Pipeline(cluster.bootstrap, folder, kafka_timeout_seconds=timeout)) as pipeline,
        Hospital() as hospital,
    ):
        acls.grant(pipeline)
        load = Load(pipeline)
        chaos = Faults(cluster, pipeline, load, hospital, rng, command)
        chaos.recover()
        for n in range(faults):
            kind = KINDS[n % len(KINDS)]
            print(f"fault {n + 1} of {faults}: {kind.replace('_', ' ')}", end="", flush=True)
            load.send(planned[n::faults])
            getattr(chaos, kind)()
            print(f", all at work {chaos.recover():.0f} s after the cluster was healthy", flush=True)
        hospital.stop_sending()
        risks, observations = pipeline.drain(900), pipeline.records("observations")
        alerts, labs = pipeline.read("alerts"), pipeline.labs()
        hospital.receiver.wait_for([alert["message_id"] for alert in alerts], 900)
        inputs = Counter(update["event_id"] for update in pipeline.updates() if "via" not in update)
        letters = Counter((letter["partition"], letter["offset"]) for letter in pipeline.read("dead_letters"))

    sent = Counter(one["event_id"] for one, _ in load.sent)
    assert {name: n for name, n in inputs.items() if name[0] != "M"} == sent, "an input is not observed exactly once"
    acknowledged = {message.split(b"|")[9].decode() for message in hospital.acknowledged}
    assert acknowledged <= inputs.keys(), "a message that the gateway acknowledged is not in the observations"
    refused = [(one.partition, one.offset) for one in labs if b"furlongs" in one.value or b".." in one.value]
    assert letters == Counter(refused), "a refused input is not among the dead letters exactly once"
    for what, found in (("risks", risks), ("alerts", alerts)):
        folded = fold_topic(observations, serving(Registry()), alerts=found is alerts)
        assert_same(
            by_patient(found), by_patient(folded), f"the {what} differ from an offline fold of the observations"
        )
    arrived = {name: place for place, name in enumerate(hospital.receiver.ids)}
    assert len(arrived) == len(alerts), "the receiver got a message that was never committed"
    for own in by_patient(alerts).values():
        places = [arrived[alert["message_id"]] for alert in own]
        assert places == sorted(places), "a patient's alerts arrived out of order"
    pages = {alert["message_id"] for alert in alerts if alert["page"]}
    assert pages == {one.id for one in hospital.receiver.accepted if one.is_page} != set(), (
        "a page did not arrive as one"
    )

    with closing(Pipeline(cluster.bootstrap, folder)) as calm:
        calm.send([one.value for one in labs])
        calm.worker()
        assert_same(final(risks), final(calm.drain(900)), "the final risks differ from those of a calm run")
    print(
        f"{sent.total():,} events, {len(acknowledged):,} MLLP messages and {faults} faults gave {len(risks):,} risks, "
        f"{len(alerts):,} alerts with {len(pages):,} pages, and {len(letters):,} dead letters."
    )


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
