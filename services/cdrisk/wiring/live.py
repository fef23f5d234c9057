"""The engine of a long-running process, which follows promotions and rollbacks."""

from collections.abc import Iterator, Sequence

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.settings import Settings
from cdrisk.engine.engine import Engine
from cdrisk.models.active import ActiveModels
from cdrisk.models.model import Model
from cdrisk.models.registry import POINTER, Registry
from cdrisk.telemetry import metrics
from cdrisk.telemetry.logs import log
from cdrisk.wiring import engine_of


class LiveEngine(Collector):
    """`extra_models` answer beside the active ones, as the demo's do. `shadow` is `NAME@VERSION`."""

    def __init__(self, settings: Settings, extra_models: Sequence[Model] = (), shadow: str | None = None) -> None:
        self.registry = Registry(settings.registry)
        self.current = Engine([])
        self.shadow = self.registry.load(*self.registry.resolve(shadow)) if shadow else None
        if self.shadow:
            self.shadow.verify()
        self._settings, self._extra_models = settings, extra_models
        self._active = ActiveModels(self.registry)
        self._serving: dict[str, Model] = {}
        self._failures: dict[str, str] = {}
        self.refresh()
        if self._failures:
            raise CdriskError(" ".join(self._failures.values()))
        if not self.current.models:
            raise CdriskError(f"No model is active in {self.registry.root}. Run `cdrisk models promote NAME`.")
        self.registry.check_ranks(settings.ranks)
        self.registry.check_questions(settings.quiet_questions)
        self._unpointed = [name for name in self.registry.names() if not self.registry.has_pointer(name)]
        # In a registry of 0.2.0 such a model may never have been promoted, so it is reported but stops nothing.
        for name in self._unpointed:
            why = f"It has no {POINTER}. Promote it or, if it should not serve, run `cdrisk models rollback {name}`."
            log.error("model refused", model=name, why=why)

    def refresh(self) -> None:
        self._active.refresh()
        failures = dict(self._active.failures)
        if self._active.models is not self._serving:
            try:
                models = [*self._active.models.values(), *self._extra_models]
                self.current = engine_of(models, self._settings, self.shadow)
            except CdriskError as error:
                failures["registry"] = str(error)
            else:
                self._serving = self._active.models
                for model in models:
                    metrics.open_model(model)
                log.info("models serving", models=[f"{m.ref.name}@{m.ref.version}" for m in self.current.models])
        if self._serving:
            for name, why in failures.items() - self._failures.items():
                log.error("model refused", model=name, why=why)
        self._failures = failures

    def collect(self) -> Iterator[GaugeMetricFamily]:
        failed = {*self._failures, *(name for name in self._unpointed if not self.registry.has_pointer(name))}
        return metrics.model_gauges(self.current.models, {name: name in failed for name in {*self._serving, *failed}})
