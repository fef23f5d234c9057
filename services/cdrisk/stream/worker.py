"""The process that runs one or both stages."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

from prometheus_client import Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from cdrisk.stream.batch import Batch
from cdrisk.stream.bus import Bus, Offsets
from cdrisk.stream.intake import Intake
from cdrisk.stream.ledger import read_ledgers
from cdrisk.stream.naming import check_naming
from cdrisk.stream.pace import Pace
from cdrisk.stream.restarts import CHECK_SECONDS, Restarting
from cdrisk.stream.score import Score
from cdrisk.stream.session import Session, Stage
from cdrisk.stream.topics import Layout, check_topics
from cdrisk.telemetry import metrics
from cdrisk.telemetry.audit import AuditTrail
from cdrisk.telemetry.logs import log
from cdrisk.wiring.live import LiveEngine

RESTARTS = Counter("cdrisk_session_restarts", "Times that the worker dropped its clients and replayed.")
LATENCY = Histogram(
    "cdrisk_end_to_end_seconds",
    "From a lab record's Kafka timestamp to the commit of its risks.",
    buckets=(0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600),
)


class Worker(Restarting, Collector):
    """Without an `engine` it does not score, and without `intake` it reads no lab topic."""

    def __init__(
        self,
        bus: Bus,
        engine: LiveEngine | None,
        *,
        intake: bool = True,
        layout_of: Callable[[Bus, list[str]], Layout] = check_topics,
    ) -> None:
        super().__init__(RESTARTS)
        self._bus, self._engine, self._layout_of = bus, engine, layout_of
        self._score = Score(bus, engine, self._note_turn) if engine else None
        self._stages: Sequence[Stage] = [
            *([Intake(bus.settings)] if intake else []),
            *([self._score] if self._score else []),
        ]
        self._audit = AuditTrail(bus.settings.audit_file)
        self._pace = Pace()
        self._session: Session | None = None
        self._lag: Offsets = {}
        self._last_event = time.time()
        for stage in self._stages:
            metrics.open_stage(stage.name)

    @property
    def is_ready(self) -> bool:
        """It holds its partitions, has replayed them, and has just heard from the broker."""
        session = self._session
        return bool(session and session.is_serving and self._hears_broker)

    def _end_session(self) -> None:
        self._session, self._lag = None, {}

    def _run_session(self, clients: ExitStack) -> None:
        layout = self._layout_of(self._bus, [topic for stage in self._stages for topic in stage.topics])
        check_naming(self._bus, read_ledgers(self._bus, states_only=True), may_rename=self._score is not None)
        session = self._session = Session(self._bus, layout, self._stages, self._audit, self._pace, clients)
        log.info("connected", stages=[stage.name for stage in self._stages], partitions=layout.partitions)
        checked = 0.0
        while not self.stopping.is_set():
            if batch := session.turn():
                self._report(batch)
            self._note_turn()
            if self._last_turn - checked > CHECK_SECONDS:
                self._lag = session.check()
                self._last_contact = checked = time.monotonic()
                if self._engine:
                    self._engine.refresh()

    def _report(self, batch: Batch) -> None:
        self._last_event = now = time.time()
        self._failures = []
        metrics.add(batch.counts)
        for sent_at in batch.sent_at:
            LATENCY.observe(max(0, now - sent_at))
        for letter in batch.letters:
            log.warning("dead letter", source=letter.source, reason=letter.reason)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        lag = GaugeMetricFamily("cdrisk_lag", "Offsets not yet committed.", labels=["topic", "partition"])
        for part, behind in self._lag.items():
            lag.add_metric([part.topic, str(part.partition)], behind)
        yield lag
        yield GaugeMetricFamily("cdrisk_worker_ready", "As /readyz.", self.is_ready)
        yield GaugeMetricFamily("cdrisk_last_event_timestamp_seconds", "Or the worker's start.", self._last_event)
        if self._score and self._engine:
            charts = sum(len(follower.patients) for follower in self._score.followers.values())
            yield GaugeMetricFamily("cdrisk_charts", "Patients' charts in memory.", charts)
            yield from self._engine.collect()
