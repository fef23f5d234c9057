"""A study's graph and manifest are checked against each other and against the fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationError

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.manifest import AnyInput, Distribution, GoldenRow, Manifest
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.base.graph import Graph
from cdrisk.training.cohorts.cohort import Cohort
from cdrisk.training.evaluation.results import Study
from cdrisk.training.export.guarantees import check_guarantees, is_monotone, with_ranges
from cdrisk.training.export.parity import check_parity, run_graph
from cdrisk.training.export.questions import question_fields
from cdrisk.training.fitting.trained import Specs, dataset_of
from cdrisk.training.recipes.recipe import Recipe, explain

_GOLDEN_ROWS, _TAXA_WATCHED = 3, 3
# A recipe may set only these fields. The study measures or fits the rest.
_SETTABLE = {
    "applies", "adults_only", "valid_days", "min_confidence", "no_calls", "alert_labels", "caveats", "caveat_rules",
    "basis_features",
}  # fmt: skip


@dataclass(frozen=True)
class Export:
    manifest: Manifest
    graph: bytes
    dataset: Dataset
    """It has the tested rows, with the manifest's features."""
    contributions: Floats
    parity: float


def export(study: Study) -> Export:
    recipe, cohort, trained = study.recipe, study.cohort, study.trained
    whole = dataset_of(cohort, trained.specs)
    inputs, columns = _needed(trained.specs, trained.fitted.used)
    graph, width = Graph(len(columns)), len(whole.features)
    is_whole = len(columns) == width
    scores, effects = trained.fitted.emit(graph.features if is_whole else graph.features.spread(columns, width))
    if trained.calibration:
        scores, effects = trained.calibration.emit(scores, effects)
    written = graph.finish(scores, effects if is_whole else effects.columns(columns))

    every = whole.rows(whole.columns(columns).complete)
    parity = check_parity(written, every.x[:, columns], trained.scores(every))
    dataset = whole.rows(cohort.labelled[whole.judged[cohort.labelled]]).columns(columns)
    contributions = run_graph(written, dataset.x)[1]
    calibration, rule = trained.calibration, trained.rule
    manifest = _manifest(
        recipe,
        cohort,
        with_ranges(inputs, trained.fitted, whole),
        monotone=is_monotone(inputs, trained.fitted, whole),
        evidence=study.evidence,
        threshold=rule.threshold,
        label_costs=None if rule.costs is None else rule.costs.round(6).tolist(),
        calibrated=bool(calibration)
        and cohort.section.consecutive
        and cohort.judged.all()
        and study.evidence != "synthetic",
        formula=trained.fitted.formula(calibration.slope, calibration.intercepts) if calibration else None,
        metrics=study.metrics(),
        provenance={
            "cohort": cohort.title,
            "samples": dict(zip(cohort.classes, np.bincount(dataset.y).tolist(), strict=True)),
            "credit": " ".join(
                dict.fromkeys(one.cohort.section.credit for one in study.internal + study.external)
            ).strip(),
            "learner": recipe.learner.heading,
        },
        data_sha256=cohort.sha256,
        seed=recipe.seed,
        distributions=_distributions(study, dataset, contributions),
        golden=golden_rows(written, _made_up_rows(dataset)),
    )
    check_guarantees(manifest, written, dataset.x)
    return Export(manifest, written, dataset, contributions, parity)


def check_manifest_fields(recipe: Recipe, cohort: Cohort, specs: Specs) -> None:
    if unknown := sorted(set(recipe.manifest) - _SETTABLE):
        raise CdriskError(f"[manifest] cannot set {', '.join(unknown)}. It takes: {', '.join(sorted(_SETTABLE))}.")
    threshold, golden = 0.5 if len(cohort.classes) == 2 else None, [GoldenRow(features=[], scores=[])]
    _manifest(recipe, cohort, _needed(specs, None)[0], evidence="internal", threshold=threshold, golden=golden)


def _manifest(recipe: Recipe, cohort: Cohort, inputs: list[AnyInput], **fitted: Any) -> Manifest:
    adverse = [cohort.classes[n] for n in cohort.adverse]
    features = [feature for spec in inputs for feature in spec.features]
    declared = {section.kind for section in recipe.inputs.values()}
    fields = question_fields(recipe.question, declared, features, adverse)
    for section in recipe.inputs.values():
        fields |= section.manifest_fields()
    fields |= recipe.model_dump(include={"name", "question", "rank"}) | recipe.manifest | fitted
    description = recipe.description or f"{cohort.section.label}, learnt from {cohort.title}."
    fields |= {"description": description, "inputs": inputs, "labels": cohort.classes}
    try:
        return Manifest(**fields, adverse_labels=adverse if len(cohort.classes) > 2 else [])
    except ValidationError as error:
        raise CdriskError(f"[manifest] is not valid. {explain(error)}.") from None


def _needed(specs: Specs, used: Ints | None) -> tuple[list[AnyInput], Ints]:
    """It gives the inputs that have a feature in use, and their columns. A patient is not asked for the rest."""
    inputs, start = [], 0
    columns: list[int] = []
    for spec in (spec for some in specs.values() for spec in some):
        own = range(start, start := start + len(spec.features))
        if used is None or np.isin(own, used).any():
            inputs.append(spec)
            columns += own
    return inputs, np.array(columns)


def golden_rows(graph: bytes, x: Floats) -> list[GoldenRow]:
    return [
        GoldenRow(features=row.tolist(), scores=scores.round(8).tolist())
        for row, scores in zip(x, run_graph(graph, x)[0], strict=True)
    ]


def _made_up_rows(dataset: Dataset) -> Floats:
    """Each column is drawn independently, so that no row is a real patient's."""
    random = np.random.default_rng(0)
    drawn = [np.quantile(column, random.uniform(0.1, 0.9, _GOLDEN_ROWS)) for column in dataset.x.T]
    return _significant(np.array(drawn).T * random.uniform(0.8, 1, (_GOLDEN_ROWS, len(drawn))))


def _significant(values: Floats) -> Floats:
    return np.array([float(f"{value:.3g}") for value in values.flat]).reshape(values.shape)


def _distributions(study: Study, dataset: Dataset, contributions: Floats) -> list[Distribution]:
    scores = study.internal[0].own.pooled.scores
    by_effect = np.argsort(-np.abs(contributions).mean(axis=0), kind="stable").tolist()
    always = [n for n, feature in enumerate(dataset.features) if feature.input in ("markers", "context")]
    watched = always + [n for n in by_effect if n not in always][:_TAXA_WATCHED]
    return [
        deciles("score", scores[:, 0] if dataset.is_binary else scores[:, dataset.adverse].sum(axis=1)),
        *(deciles(dataset.names[n], dataset.x[:, n]) for n in watched),
    ]


def deciles(feature: str, values: Floats) -> Distribution:
    edges = np.unique(_significant(np.quantile(values, np.arange(1, 10) / 10)))
    shares = np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1) / len(values)
    return Distribution(feature=feature, edges=edges.tolist(), shares=shares.round(4).tolist())
