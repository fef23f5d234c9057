"""What both the worker and the server count. Labels come from manifests and fixed lists alone."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import product
from typing import get_args

from prometheus_client import REGISTRY, CollectorRegistry, Counter, disable_created_metrics, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from cdrisk.contracts.alerts import Alert, Change, Quiet
from cdrisk.contracts.errors import Reason, Refusal
from cdrisk.engine.answers import Answer
from cdrisk.engine.predictions import ModelFailed
from cdrisk.models.model import Model

disable_created_metrics()  # type: ignore[no-untyped-call]

OUTCOMES = ("used", "ignored", "refused")
STATUSES = ("scored", "abstained", "withdrawn")

INPUTS = Counter("cdrisk_inputs", "Records and requests, by how they ended.", ["stage", "outcome"])
REFUSALS = Counter("cdrisk_refusals", "Dead letters, or refusals over HTTP.", ["stage", "reason"])
PASSED_OVER = Counter("cdrisk_passed_over", "Results outside the catalogue, or not yet final.", ["stage"])
UNMAPPED = Counter(
    "cdrisk_unmapped_results", "Unmapped results that may be of C. difficile, WBC or creatinine.", ["stage"]
)
RISKS = Counter("cdrisk_risks", "Risks given.", ["question", "model", "status"])
ALERTS = Counter("cdrisk_alerts", "Risks with notify set.", ["question"])
ALERT_CHANGES = Counter("cdrisk_alert_changes", "Messages on the alerts topic.", ["kind", "change", "page"])
QUIET = Counter("cdrisk_quiet_alerts", "Alerts that were raised or escalated without a page.", ["kind", "reason"])
MODEL_ERRORS = Counter("cdrisk_model_errors", "Inputs on which a model threw or gave no number.", ["model"])
DRIFT = Counter("cdrisk_drift", "Scored values in each bin of the cohort's.", ["model", "version", "feature", "bin"])

Counts = defaultdict[Counter, int]


@cache
def series(counter: Counter, *labels: str) -> Counter:
    return counter.labels(*labels)


def open_stage(stage: str) -> None:
    """A series that starts at 1 shows no increase, so each starts at 0."""
    series(PASSED_OVER, stage)
    series(UNMAPPED, stage)
    for outcome in OUTCOMES:
        series(INPUTS, stage, outcome)
    for reason in Reason:
        series(REFUSALS, stage, reason)


def open_model(model: Model) -> None:
    series(ALERTS, model.manifest.question)
    series(MODEL_ERRORS, model.ref.name)
    for status in STATUSES:
        series(RISKS, model.manifest.question, model.ref.name, status)
    _drift_bins(model)


def open_alerts(kinds: Iterable[str]) -> None:
    for kind in kinds:
        for change, page in product(get_args(Change), ("true", "false")):
            series(ALERT_CHANGES, kind, change, page)
        for reason in get_args(Quiet):
            series(QUIET, kind, reason)


def model_gauges(serving: Iterable[Model], is_refused: Mapping[str, bool]) -> Iterator[GaugeMetricFamily]:
    active = GaugeMetricFamily(
        "cdrisk_model_active", "1 for each serving model.", labels=["model", "version", "question", "evidence"]
    )
    expected = GaugeMetricFamily(
        "cdrisk_drift_expected", "The cohort's share in each bin.", labels=["model", "version", "feature", "bin"]
    )
    refused = GaugeMetricFamily("cdrisk_model_refused", "1 while a model cannot serve.", labels=["model"])
    for model in serving:
        ref = model.ref
        active.add_metric([ref.name, ref.version, model.manifest.question, ref.evidence], 1)
        for spread in model.manifest.distributions:
            for n, share in enumerate(spread.shares):
                expected.add_metric([ref.name, ref.version, spread.feature, str(n)], share)
    for name, is_so in is_refused.items():
        refused.add_metric([name], is_so)
    yield from (active, expected, refused)


def count_answers(answers: Iterable[Answer], counts: Counts) -> None:
    for risk, model, query in answers:
        counts[series(RISKS, risk.question, model.ref.name, risk.status)] += 1
        if risk.notify:
            counts[series(ALERTS, risk.question)] += 1
        if query.declined:
            count_failures(query.declined, counts)
        if risk.label and (prediction := query.prediction) and not prediction.rows.unknown:
            for column, edges, bins in _drift_bins(model):
                counts[
                    bins[bisect_left(edges, prediction.score if column is None else prediction.row.item(column))]
                ] += 1


def count_alert(alert: Alert, counts: Counts) -> None:
    counts[series(ALERT_CHANGES, alert.kind, alert.change, "true" if alert.page else "false")] += 1
    if alert.quiet_because and alert.change in ("raised", "escalated"):
        counts[series(QUIET, alert.kind, alert.quiet_because)] += 1


def count_unmapped(stage: str, refusals: Iterable[Refusal], counts: Counts) -> None:
    counts[series(UNMAPPED, stage)] += sum(refusal.reason == Reason.UNMAPPED_CODE for refusal in refusals)


def count_failures(declined: Iterable[tuple[Model, Exception]], counts: Counts) -> None:
    for model, why in declined:
        if isinstance(why, ModelFailed):
            counts[series(MODEL_ERRORS, model.ref.name)] += 1


def add(counts: Counts) -> None:
    for counter, amount in counts.items():
        counter.inc(amount)


def exposition(*live: Collector) -> bytes:
    """Counts come from every HTTP process. The present state is this one's, so no dead process leaves its own."""
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(REGISTRY)
    for collector in live:
        registry.register(collector)
    return generate_latest(registry)


@lru_cache(maxsize=64)
def _drift_bins(model: Model) -> Sequence[tuple[int | None, list[float], list[Counter]]]:
    name, version = model.ref.name, model.ref.version
    return [
        (
            None if spread.feature == "score" else model.features.index(spread.feature),
            spread.edges,
            [series(DRIFT, name, version, spread.feature, str(n)) for n in range(len(spread.edges) + 1)],
        )
        for spread in model.manifest.distributions
    ]
