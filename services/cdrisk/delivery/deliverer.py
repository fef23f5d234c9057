"""Runs sessions one after another until it is told to stop, or finds that it must."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta

from kafka.errors import KafkaError
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from cdrisk.contracts.errors import CdriskError
from cdrisk.delivery import metrics
from cdrisk.delivery.offsets import begin
from cdrisk.delivery.sender import Sender
from cdrisk.delivery.session import Session
from cdrisk.delivery.store import Store
from cdrisk.stream.bus import Offsets
from cdrisk.stream.failures import REPEATS, incurable
from cdrisk.stream.login import Unreachable
from cdrisk.telemetry.logs import log, trace_of

CHECK_SECONDS = 1
SILENT_SECONDS = 5
STUCK_SECONDS = 180


class Deliverer(Collector):
    def __init__(self, store: Store, sender: Sender) -> None:
        self._store, self._sender = store, sender
        # The time is taken now, as Kafka may be down for long before the first session.
        self._since = datetime.now(UTC) - timedelta(seconds=store.bus.settings.deliver_lookback_seconds)
        self.stopping = threading.Event()
        self._session: Session | None = None
        self._failures: list[type[Exception]] = []
        self._lag: Offsets = {}
        self._oldest: float | None = None
        self._last_contact = self._last_turn = time.monotonic()

    @property
    def is_ready(self) -> bool:
        """It holds its partitions and has just heard from the broker, and the receiver is not in an outage."""
        session, has_contact = self._session, time.monotonic() - self._last_contact < SILENT_SECONDS
        return bool(session and session.is_serving and has_contact and not session.backlog.outages)

    @property
    def is_alive(self) -> bool:
        return time.monotonic() - self._last_turn < STUCK_SECONDS

    def run(self) -> None:
        """Raises CdriskError where going on would lose or repeat messages."""
        while not self.stopping.is_set():
            self._note_turn()
            clients = ExitStack()
            try:
                self._run_session(clients)
            except Unreachable as error:
                log.warning("waiting for Kafka", why=str(error))
            except CdriskError:
                raise
            except Exception as error:
                self._failures = [*self._failures[1 - REPEATS :], type(error)]
                if fatal := incurable(error, self._failures.count(type(error))):
                    raise fatal from None
                metrics.RESTARTS.inc()
                log.warning("starting afresh", **trace_of(error))
            finally:
                self._session = None
                with suppress(KafkaError):
                    clients.close()
            self.stopping.wait(0.5)

    def _note_turn(self) -> None:
        self._last_turn = time.monotonic()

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
