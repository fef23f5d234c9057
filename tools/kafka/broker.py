"""One Apache Kafka node on loopback, for `make kafka`, the tests and the benchmarks."""

import argparse
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")
CACHE = Path(__file__).parents[2] / ".cache"
CLUSTER_ID = "Y2RyaXNrLWxvY2FsLWthZg"
# The port opens before the node can answer. Size, API key 18, version 0, correlation id, no client id.
API_VERSIONS_REQUEST = struct.pack(">ihhih", 10, 18, 0, 1, -1)

_given_ports: set[int] = set()


def missing_tools() -> list[str]:
    return [tool for tool in ("java", "mvn") if not shutil.which(tool)]


def free_port() -> int:
    """Never the same twice, because a cluster chooses all its ports before it opens any."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = int(listener.getsockname()[1])
        if port not in _given_ports:
            _given_ports.add(port)
            return port


def jars(pom: Path = POM) -> Path:
    folder = CACHE / f"{pom.parent.name}-{sha256(pom.read_bytes()).hexdigest()[:8]}"
    if not (folder / "complete").exists():
        fetch = [
            "mvn",
            "-q",
            "-B",
            "-f",
            str(pom),
            "dependency:copy-dependencies",
            f"-DoutputDirectory={folder}",
        ]
        subprocess.run(fetch, check=True, stdout=sys.stderr)
        (folder / "complete").touch()
    return folder


class Broker:
    """`listeners` maps the names of further listeners to their protocols.

    In a cluster, `controllers` maps each node's id to its controller's address.
    """

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        listeners: Mapping[str, str] = {},
        properties: Mapping[str, object] = {},
        format_arguments: Sequence[str] = (),
        node: int = 1,
        controllers: Mapping[int, str] = {},
        java_options: Sequence[str] = ("-Xmx1g",),
    ) -> None:
        self.folder, self.port = folder, port or free_port()
        self.bootstrap = f"127.0.0.1:{self.port}"
        self.addresses = {"PLAINTEXT": self.bootstrap} | {name: f"127.0.0.1:{free_port()}" for name in listeners}
        self.process: subprocess.Popen[bytes] | None = None
        controllers = controllers or {node: f"127.0.0.1:{free_port()}"}
        advertised = ",".join(f"{name}://{address}" for name, address in self.addresses.items())
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **listeners}
        config = {
            "node.id": node,
            "process.roles": "broker,controller",
            "listeners": f"{advertised},CONTROLLER://{controllers[node]}",
            "advertised.listeners": advertised,
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in protocols.items()),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(f"{voter}@{address}" for voter, address in controllers.items()),
            "log.dirs": folder / "data",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            **properties,
        }
        folder.mkdir(parents=True, exist_ok=True)
        self._config, self._log = folder / "server.properties", folder / "kafka.log"
        self._config.write_text("".join(f"{key}={value}\n" for key, value in config.items()))
        self._java = [
            "java",
            *java_options,
            "-XX:+UseSerialGC",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-cp",
            f"{jars()}/*",
        ]
        storage = ["kafka.tools.StorageTool", "format", "-g", "-t", CLUSTER_ID, "-c", str(self._config)]
        subprocess.run([*self._java, *storage, *format_arguments], check=True, stdout=subprocess.DEVNULL)

    def start(self) -> None:
        self.launch()
        self.wait_until_it_answers()

    def launch(self) -> None:
        with self._log.open("ab") as output:
            self.process = subprocess.Popen(
                [*self._java, "kafka.Kafka", str(self._config)], stdout=output, stderr=output
            )

    def wait_until_it_answers(self) -> None:
        assert self.process
        deadline = time.monotonic() + 180
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=5) as connection:
                connection.sendall(API_VERSIONS_REQUEST)
                if connection.recv(1):
                    return
            time.sleep(0.2)
        self.stop(signal.SIGKILL)
        raise RuntimeError(f"Kafka did not start. Its log ends:\n{self._log.read_text()[-2000:]}")

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if self.process:
            self.process.send_signal(how)
            self.process.wait()

    def __enter__(self) -> "Broker":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    if missing := missing_tools():
        sys.exit(f"Apache Kafka needs Java 17 or later, and Maven. Not found: {', '.join(missing)}.")
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        sys.exit(f"Port {port} is taken. Choose another: make kafka PORT=9093")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Broker(CACHE / f"broker-{port}", port) as broker, suppress(KeyboardInterrupt):
        print(
            f"Apache Kafka is listening on {broker.bootstrap}. Ctrl-C stops it. Its data is in {broker.folder}.",
            flush=True,
        )
        try:
            assert broker.process
            broker.process.wait()
        finally:
            broker.stop()


if __name__ == "__main__":
    main()
