"""Accepts senders until it is told to stop."""

import asyncio
import socket
import threading
import time
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from cdrisk.gateway import metrics
from cdrisk.gateway.access import is_allowed, listen, tls_context
from cdrisk.gateway.connection import Connection, Shared
from cdrisk.gateway.frames import LARGE_FRAMES
from cdrisk.gateway.lab_topic import LabTopic
from cdrisk.stream.bus import Bus
from cdrisk.telemetry.logs import log

TURN_SECONDS = 0.1
STUCK_SECONDS = 60
# `run_process` ends the process a little later than this.
SHARE_OF_GRACE = 0.75


class Gateway(Collector):
    def __init__(self, bus: Bus) -> None:
        self.stopping = threading.Event()
        self._settings, self._topic = bus.settings, LabTopic(bus)
        tls = tls_context(bus.settings)
        self._shared = Shared(bus.settings, self._topic, tls, asyncio.Semaphore(LARGE_FRAMES), self.stopping)
        self._listener = listen(bus.settings)
        self._connections: dict[asyncio.Task[None], Connection] = {}
        self._last_turn = time.monotonic()
        metrics.CONNECTIONS.set_function(lambda: len(self._connections))

    @property
    def is_ready(self) -> bool:
        return self._topic.is_ready and not self.stopping.is_set()

    @property
    def is_alive(self) -> bool:
        return time.monotonic() - self._last_turn < STUCK_SECONDS

    def run(self) -> None:
        threading.Thread(target=self._topic.stay_connected, daemon=True).start()
        host, port = self._listener.getsockname()[:2]
        log.info("listening for MLLP", host=host, port=port, tls=self._shared.tls is not None)
        asyncio.run(self._serve())

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("cdrisk_mllp_ready", "As /readyz.", self.is_ready)

    async def _serve(self) -> None:
        with self._listener:
            accepting = asyncio.create_task(self._accept())
            while not (self.stopping.is_set() or self._topic.fault):
                self._last_turn = time.monotonic()
                await asyncio.sleep(TURN_SECONDS)
            accepting.cancel()
            await asyncio.wait([accepting])
        if self._topic.fault:
            raise self._topic.fault
        await self._finish_messages()

    async def _accept(self) -> None:
        while True:
            try:
                accepted, peer = await asyncio.get_running_loop().sock_accept(self._listener)
            except OSError as error:
                log.warning("cannot accept a connection", why=error.strerror)
                await asyncio.sleep(TURN_SECONDS)
            else:
                self._admit(accepted, peer[0])
                # A queue of connections must not keep the open ones waiting.
                await asyncio.sleep(0)

    def _admit(self, accepted: socket.socket, address: str) -> None:
        is_full = len(self._connections) >= self._settings.mllp_max_connections
        if reason := "not_allowed" if not is_allowed(address, self._settings) else "too_many" if is_full else None:
            metrics.REFUSED[reason].inc()
            log.warning("refused a connection", sender=address, reason=reason)
            accepted.close()
            return
        connection = Connection(self._shared, address)
        task = asyncio.create_task(connection.serve(accepted))
        self._connections[task] = connection
        task.add_done_callback(self._connections.pop)

    async def _finish_messages(self) -> None:
        deadline = time.monotonic() + SHARE_OF_GRACE * self._settings.grace_seconds
        while self._connections and time.monotonic() < deadline:
            for task, connection in self._connections.items():
                if connection.reader.is_idle:
                    task.cancel()
            await asyncio.sleep(TURN_SECONDS)
