"""Three Apache Kafka nodes on loopback, with replication, an authorizer and SASL users."""

import signal
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.kafka.broker import Broker, free_port, jars

NODES = (1, 2, 3)
# The optimising compiler would take most of a small machine's time at each start.
JAVA_OPTIONS = ("-Xmx384m", "-XX:TieredStopAtLevel=1")
PROPERTIES = {
    "offsets.topic.replication.factor": 3,
    "transaction.state.log.num.partitions": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    "min.insync.replicas": 2,
    # A dead node's partitions get new leaders after 4 seconds instead of 9.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
    # The default would take a third of the heap.
    "log.cleaner.dedupe.buffer.size": 8 * 2**20,
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS",
    "sasl.enabled.mechanisms": "PLAIN",
}


class Cluster:
    """`users` maps names to passwords. They log in at `login_bootstrap`, and may do only what ACLs allow.

    `bootstrap` needs no login and allows everything. It is for the nodes themselves, and for setting up a test.
    """

    def __init__(self, folder: Path, users: Mapping[str, str]) -> None:
        accounts = " ".join(f'user_{name}="{password}"' for name, password in users.items())
        login = f"org.apache.kafka.common.security.plain.PlainLoginModule required {accounts};"
        controllers = {node: f"127.0.0.1:{free_port()}" for node in NODES}

        def formatted(node: int) -> Broker:
            return Broker(
                folder / str(node),
                listeners={"LOGIN": "SASL_PLAINTEXT"},
                properties=PROPERTIES | {"listener.name.login.plain.sasl.jaas.config": login},
                node=node,
                controllers=controllers,
                java_options=JAVA_OPTIONS,
            )

        jars()  # Or each thread would fetch them.
        with ThreadPoolExecutor() as pool:
            self.nodes = dict(zip(NODES, pool.map(formatted, NODES), strict=True))
        self.bootstrap = ",".join(broker.bootstrap for broker in self.nodes.values())
        self.login_bootstrap = ",".join(broker.addresses["LOGIN"] for broker in self.nodes.values())

    def start(self) -> None:
        """Starts the nodes that are down, together: none answers until a majority is up."""
        down = [broker for broker in self.nodes.values() if not broker.process or broker.process.poll() is not None]
        for broker in down:
            broker.launch()
        for broker in down:
            broker.wait_until_it_answers()

    def kill(self) -> None:
        for broker in self.nodes.values():
            broker.stop(signal.SIGKILL)

    def __enter__(self) -> "Cluster":
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
