"""The process that delivers to one receiver."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from cdrisk.delivery import metrics
from cdrisk.delivery.offsets import begin
from cdrisk.delivery.sender import Sender
from cdrisk.delivery.session import Session
from cdrisk.delivery.store import Store
from cdrisk.stream.bus import Offsets
from cdrisk.stream.restarts import CHECK_SECONDS, Restarting
from cdrisk.telemetry.logs import log


class Deliverer(Restarting, Collector):
    def __init__(self, store: Store, sender: Sender) -> None:
        super().__init__(metrics.RESTARTS)
        self._store, self._sender = store, sender
        # The time is taken now, as Kafka may be down for long before the first session.
        self._since = datetime.now(UTC) - timedelta(seconds=store.bus.settings.deliver_lookback_seconds)
        self._session: Session | None = None
        self._lag: Offsets = {}
        self._oldest: float | None = None

    @property
    def is_ready(self) -> bool:
        """It holds its partitions and has just heard from the broker, and the receiver is not in an outage."""
        session = self._session
        return bool(session and session.is_serving and self._hears_broker and not session.backlog.outages)

    def _end_session(self) -> None:
        self._session = None

    def _run_session(self, clients: ExitStack) -> None:
        begin(self._store, self._sender.address, self._since)
        session = self._session = Session(self._store, self._sender, self._note_turn, clients)
        log.info("connected", group=self._store.group)
        checked = 0.0
        while not self.stopping.is_set():
            session.read()
            self._note_oldest(session)
            session.send()
            self._note_oldest(session)
            self._note_turn()
            if self._last_turn - checked > CHECK_SECONDS:
                self._lag = session.check()
                self._last_contact = checked = time.monotonic()
                self._failures = []

    def _note_oldest(self, session: Session) -> None:
        """While it has no partitions, the age that was last known goes on growing."""
        if session.is_serving:
            self._oldest = min((one.written_at for one in session.backlog.firsts), default=None)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        oldest = self._oldest
        age = 0 if oldest is None else max(0, time.time() - oldest)
        yield GaugeMetricFamily("cdrisk_delivery_lag", "Offsets not yet committed.", sum(self._lag.values()))
        yield GaugeMetricFamily("cdrisk_delivery_oldest_seconds", "The age of the oldest undelivered message.", age)
        yield GaugeMetricFamily("cdrisk_delivery_ready", "As /readyz.", self.is_ready)
