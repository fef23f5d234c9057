"""The questions that a long-running process asks, as promotions come and go, and what it reports of them."""

from collections.abc import Iterator, Sequence

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.settings import Settings
from cdrisk.engine.questions import Question, arrange
from cdrisk.models.active import ActiveModels
from cdrisk.models.model import Model
from cdrisk.models.registry import POINTER, Registry
from cdrisk.telemetry import metrics
from cdrisk.telemetry.logs import log


class LiveEngine(Collector):
    """`guests` answer beside the active models: the demo's synthetic ones."""

    def __init__(self, settings: Settings, guests: Sequence[Model] = ()) -> None:
        self.registry = Registry(settings.registry)
        self.questions: list[Question] = []
        self._settings, self._ranks, self._guests = settings, settings.ranks, guests
        self._active = ActiveModels(self.registry)
        self._arranged: dict[str, Model] = {}
        self._failures: dict[str, str] = {}
        self.refresh()
        if self._failures:
            raise CdriskError(" ".join(self._failures.values()))
        if not self.questions:
            raise CdriskError(f"No model is active in {self.registry.root}. Run `cdrisk models promote NAME`.")
        self.registry.check_ranks(self._ranks)
        self._unpointed = [name for name in self.registry.names() if not self.registry.has_pointer(name)]
        # It may only never have been promoted, in a registry of 0.2.0, so it is reported but stops nothing.
        for name in self._unpointed:
            why = f"It has no {POINTER}. Promote it or, if it should not serve, run `cdrisk models rollback {name}`."
            log.error("model refused", model=name, why=why)

    @property
    def models(self) -> list[Model]:
        return [candidate.model for question in self.questions for candidate in question.candidates]

    def refresh(self) -> None:
        self._active.refresh()
        failures = dict(self._active.failures)
        if self._active.models is not self._arranged:
            try:
                self.questions = arrange([*self._active.models.values(), *self._guests], self._ranks, self._settings)
            except CdriskError as error:
                failures["registry"] = str(error)
            else:
                self._arranged = self._active.models
                for model in self.models:
                    metrics.open_model(model)
                log.info("models serving", models=[f"{m.ref.name}@{m.ref.version}" for m in self.models])
        if self._arranged:
            for name, why in failures.items() - self._failures.items():
                log.error("model refused", model=name, why=why)
        self._failures = failures

    def collect(self) -> Iterator[GaugeMetricFamily]:
        active = GaugeMetricFamily(
            "cdrisk_model_active",
            "1 for each serving model.",
            labels=["model", "version", "question", "evidence"],
        )
        expected = GaugeMetricFamily(
            "cdrisk_drift_expected",
            "The cohort's share in each bin.",
            labels=["model", "version", "feature", "bin"],
        )
        refused = GaugeMetricFamily("cdrisk_model_refused", "1 while a model cannot serve.", labels=["model"])
        for model in self.models:
            ref = model.ref
            active.add_metric([ref.name, ref.version, model.manifest.question, ref.evidence], 1)
            for spread in model.manifest.distributions:
                for n, share in enumerate(spread.shares):
                    expected.add_metric([ref.name, ref.version, spread.feature, str(n)], share)
        failed = {*self._failures, *(name for name in self._unpointed if not self.registry.has_pointer(name))}
        for name in {*self._arranged, *failed}:
            refused.add_metric([name], name in failed)
        yield from (active, expected, refused)
