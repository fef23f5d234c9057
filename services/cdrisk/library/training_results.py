"""`cdrisk.train` and `cdrisk.evaluate` return these results, which import the training libraries only when used."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.manifest import Manifest
from cdrisk.models.registry import CARD, Registry

if TYPE_CHECKING:
    import pandas as pd

    from cdrisk.training.evaluation.performance import Performance
    from cdrisk.training.evaluation.results import ValidationResult
    from cdrisk.training.evaluation.site.evaluation import Evaluation

_COLUMNS = ["figure", "value", "low", "high"]


@dataclass(frozen=True, repr=False)
class PublishedModel:
    """This is a new version of a model in a registry."""

    manifest: Manifest
    registry: Path
    validations: tuple[ValidationResult, ...] = ()
    """The recipe's validations come first, then its external cohorts. A rule or a recalibrated version has none."""

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def version(self) -> str:
        return self.manifest.version

    @property
    def metrics(self) -> dict[str, Any]:
        return self.manifest.metrics

    @property
    def card(self) -> Path:
        return self.registry / self.name / self.version / CARD

    def to_pandas(self) -> pd.DataFrame:
        """Give one row for each validation, learner and figure. `low` and `high` bound the 95% interval."""
        import pandas as pd

        rows = [
            (validation.title, learner, *row)
            for validation in self.validations
            for learner, performance in validation.performances.items()
            for row in _figure_rows(performance)
        ]
        return pd.DataFrame(rows, columns=["validation", "learner", *_COLUMNS])

    def promote(self) -> None:
        """Make this version the one that serves."""
        try:
            Registry(self.registry).promote(self.name, self.version)
        except CdriskError as error:
            raise CdriskError(f"{self.name} version {self.version} is published, but not promoted. {error}") from None

    def __repr__(self) -> str:
        return f"<PublishedModel {self.name}@{self.version}: {self.metrics.get('summary')}>"


class EvaluatedModel:
    """This says how a published model did on a site's patients."""

    def __init__(self, evaluation: Evaluation, graph: bytes, registry: Registry) -> None:
        from cdrisk.training.evaluation.results import rounded

        self._evaluation, self._graph, self._registry = evaluation, graph, registry
        performance = evaluation.performance
        self.name: str = evaluation.manifest.name
        self.version: str = evaluation.manifest.version
        self.metrics: dict[str, Any] = {"summary": evaluation.summary} | rounded(performance)
        self.counts: dict[str, int] = dict(zip(performance.classes, performance.counts.tolist(), strict=True))
        """It counts the tested patients of each class."""
        self.left_out: dict[str, int] = dict(evaluation.left_out)
        """It counts the other patients by the reason why they were not tested."""
        self.is_synthetic: bool = evaluation.is_synthetic

    def to_pandas(self) -> pd.DataFrame:
        """Give one row for each figure. `low` and `high` bound the 95% interval."""
        import pandas as pd

        return pd.DataFrame(_figure_rows(self._evaluation.performance), columns=_COLUMNS)

    def figures_as_text(self) -> list[list[str]]:
        """Give the title and the value of each figure, as the report prints them."""
        from cdrisk.training.cards.blocks import figures

        return [list(map(str, row)) for row in figures(self._evaluation.performance, self._evaluation.manifest).rows]

    def write_report(self, path: str | Path) -> None:
        """Write the figures and their plots as one HTML file."""
        from cdrisk.training.cards.site_report import site_report

        Path(path).write_bytes(site_report(self._evaluation))

    def recalibrate(self, *, promote: bool = False) -> PublishedModel:
        """Publish a version whose scores are probabilities for these patients. No patient's label changes."""
        from cdrisk.training.cards.site_report import site_report
        from cdrisk.training.export.recalibration import recalibrate

        manifest, graph = recalibrate(self._evaluation, self._graph)
        manifest = self._registry.publish(manifest, graph, {CARD: site_report(self._evaluation, manifest)})
        published = PublishedModel(manifest, self._registry.root)
        if promote:
            published.promote()
        return published

    def __repr__(self) -> str:
        return f"<EvaluatedModel {self.name}@{self.version}: {self.metrics['summary']}>"


def _figure_rows(performance: Performance) -> list[tuple[str, float, float | None, float | None]]:
    rows = []
    for name, estimate in performance.all_figures.items():
        low, high = estimate.interval or (None, None)
        rows.append((name, estimate.value, low, high))
    return rows
