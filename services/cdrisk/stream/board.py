"""Each patient's current risks, read from the risks topic."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from heapq import nsmallest
from typing import Literal, NamedTuple

from kafka.errors import KafkaError
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.observations import Identity
from cdrisk.contracts.risks import Risk, read_risk
from cdrisk.stream.bus import Bus
from cdrisk.stream.feed import risk_json, watch
from cdrisk.telemetry.logs import log

HISTORY = timedelta(days=45)
STALE_SECONDS = 5
SWEEP_SECONDS = 600


class _Entry(NamedTuple):
    order: tuple[bool, float]
    valid_until: datetime
    json: bytes


class Board(Collector):
    def __init__(self, bus: Bus, history: timedelta | None = HISTORY) -> None:
        self._bus, self._history = bus, history
        self._patients: dict[Identity, dict[tuple[str, str], _Entry]] = {}
        self._lock = threading.Lock()
        self._heard = self._caught_up = float("-inf")
        threading.Thread(target=self._follow, daemon=True).start()

    @property
    def state(self) -> Literal["live", "catching-up", "not-connected"]:
        """Unless it is live, an empty board says nothing."""
        recently = time.monotonic() - STALE_SECONDS
        return "live" if self._caught_up > recently else "catching-up" if self._heard > recently else "not-connected"

    @property
    def is_live(self) -> bool:
        return self.state == "live"

    def current(self, limit: int, containing: str = "") -> tuple[list[Risk], int]:
        """Gives the risks of patients whose id holds `containing`, and their count. Alerts come first."""
        now, containing = datetime.now(UTC), containing.casefold()
        with self._lock:
            found = [risks for patient, risks in self._patients.items() if containing in patient.patient_id.casefold()]
            valid = [entry for risks in found for entry in risks.values() if entry.valid_until >= now]
        return [read_risk(entry.json) for entry in nsmallest(limit, valid)], len(valid)

    def of_patient(self, patient: Identity) -> list[Risk]:
        now = datetime.now(UTC)
        with self._lock:
            entries = sorted(self._patients.get(patient, {}).values())
        return [read_risk(entry.json) for entry in entries if entry.valid_until >= now]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("cdrisk_board_live", "1 while the board is in step with the risks topic.", self.is_live)

    def _follow(self) -> None:
        swept = time.monotonic()
        while True:
            try:
                since = datetime.now(UTC) - self._history if self._history else None
                for records, caught_up in watch(self._bus, self._bus.settings.risks_topic, since):
                    for record in records:
                        with suppress(ValueError):
                            self._note(risk_json(record), record.timestamp)
                    self._heard = time.monotonic()
                    if caught_up:
                        self._caught_up = self._heard
                    if time.monotonic() - swept > SWEEP_SECONDS:
                        swept = time.monotonic()
                        self._sweep()
            except (KafkaError, CdriskError) as error:
                log.warning("the board is waiting for Kafka", why=str(error))
                time.sleep(2)

    def _note(self, json: bytes, emitted: float) -> None:
        risk = read_risk(json)
        entry = _Entry((not risk.alert, -emitted), risk.valid_until, json)
        with self._lock:
            risks = self._patients.setdefault(Identity(risk.patient_id, risk.authority), {})
            risks[risk.question, risk.episode_id] = entry

    def _sweep(self) -> None:
        now = datetime.now(UTC)
        with self._lock:
            self._patients = {
                patient: valid
                for patient, risks in self._patients.items()
                if (valid := {key: entry for key, entry in risks.items() if entry.valid_until >= now})
            }
