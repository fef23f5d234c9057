"""Runs sessions one after another until it is told to stop, or finds that it must."""

import threading
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress

from kafka.errors import KafkaError
from prometheus_client import Counter

from cdrisk.contracts.errors import CdriskError
from cdrisk.stream.failures import REPEATS, incurable
from cdrisk.stream.login import Unreachable
from cdrisk.telemetry.logs import log, trace_of

CHECK_SECONDS = 1
SILENT_SECONDS = 5
STUCK_SECONDS = 120


class Restarting(ABC):
    """A session is one life of a process's Kafka clients. After an error it is thrown away whole."""

    def __init__(self, restarts: Counter) -> None:
        self.stopping = threading.Event()
        self._restarts = restarts
        self._failures: list[type[Exception]] = []
        """These errors ended the sessions since the last progress."""
        self._last_contact = self._last_turn = time.monotonic()

    @property
    def is_alive(self) -> bool:
        """An outage is no reason to be restarted, but a loop that no longer turns is."""
        return time.monotonic() - self._last_turn < STUCK_SECONDS

    @property
    def _hears_broker(self) -> bool:
        return time.monotonic() - self._last_contact < SILENT_SECONDS

    def run(self) -> None:
        """Raises CdriskError where going on would lose or repeat anything."""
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
                self._restarts.inc()
                log.warning("starting afresh", **trace_of(error))
            finally:
                self._end_session()
                with suppress(KafkaError):
                    clients.close()
            self.stopping.wait(0.5)

    def _note_turn(self) -> None:
        self._last_turn = time.monotonic()

    @abstractmethod
    def _run_session(self, clients: ExitStack) -> None: ...

    @abstractmethod
    def _end_session(self) -> None: ...
