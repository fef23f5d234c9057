"""Model cards and site reports share these blocks."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.inputs import ContextInput, LabInput, ProfileInput
from cdrisk.contracts.manifest import Manifest
from cdrisk.contracts.risks import RESEARCH_USE
from cdrisk.inputs.description import FACTS, scale_of
from cdrisk.training.base.arrays import Bools
from cdrisk.training.base.card_table import CardTable
from cdrisk.training.cards.page import Block, Heading, Text
from cdrisk.training.cohorts.cohort import Cohort
from cdrisk.training.cohorts.table_file import spelt_alike
from cdrisk.training.evaluation.performance import RESAMPLES, Estimate, Performance

INTERVALS = (
    f"In brackets: the middle 95% of {RESAMPLES} resamples of the patients, or of the groups where there are any."
)
_SMALLEST_SUBGROUP, _MOST_SUBGROUPS = 10, 15
_EVIDENCE = {
    "guideline": "a clinical guideline's rule",
    "external": "validated on a cohort that it was not trained on",
    "internal": "cross-validated on one cohort, and on no other",
    "literature": "published markers, not validated by us",
    "synthetic": "trained on made-up patients. It shows the method, and says nothing about a real patient",
}
_TITLES = {
    "auroc": "AUROC",
    "auprc": "Area under precision and recall",
    "balanced_auprc": "The same, balanced (no skill is 0.5)",
    "ppv": "PPV",
    "npv": "NPV",
    "alerts_per_100": "Alerts per 100 patients",
    "number_needed_to_screen": "Number needed to screen (alerts for one true case)",
    "observed_to_expected": "Observed to expected events (1 is ideal)",
    "calibration_slope": "Calibration slope (1 is ideal)",
}


def opening(manifest: Manifest, use: str) -> Iterator[Block]:
    yield Text(f"Evidence: {manifest.evidence}, that is, {_EVIDENCE[manifest.evidence]}. {RESEARCH_USE}", warning=True)
    yield Heading("Intended use")
    yield Text(use)
    facts: list[list[str | float]] = [["Question", manifest.question], ["Labels", ", ".join(manifest.labels)]]
    if manifest.threshold is not None:
        facts.append(["Threshold", f"{manifest.labels[1]} from a score of {manifest.threshold:g}"])
    facts.append(["Score", "a probability" if manifest.calibrated else "higher is worse; it is not a probability"])
    facts.append(["Who", "adults" if manifest.adults_only else "age is not checked"])
    if manifest.monotone:
        facts.append(["Lab values", "a higher one never lowers the score"])
    if manifest.formula:
        first, *rest = re.split(" where |; ", manifest.formula)
        facts += [["Formula", first], *(["where", line] for line in rest)]
    yield CardTable("", ["Model", manifest.name], facts)
    rows: list[list[str | float]] = []
    for spec in manifest.inputs:
        window = f"{spec.hours_before:g} hours before to {spec.hours_after:g} after"
        if isinstance(spec, LabInput):
            bounds = "; a bound such as <5 is taken at its limit" * (spec.censored == "limit")
            what = "value" if spec.features == [spec.analyte] else spec.analyte
            rows.append([*spec.features, f"{spec.pick} {what} {scale_of(spec)}{bounds}", window])
        elif isinstance(spec, ContextInput):
            rows.append([spec.fact, FACTS[spec.fact], window * (spec.fact == "toxin_positive")])
        elif isinstance(spec, ProfileInput):
            needs = (
                f"shares of {len(spec.taxa)} taxa at {spec.level} level, by {' or '.join(spec.methods) or 'any method'}"
            )
            needs += f", fitted to reference {spec.reference}" if spec.reference else ""
            needs += f"; they must hold {spec.min_coverage:.0%} of it, and counts must reach {spec.min_reads} reads"
            rows.append(["stool profile", needs, window])
        else:
            rows.append([spec.kind, f"{len(spec.features)} features", ""])
    yield CardTable(
        "Inputs", ["Input", "Taken as", "Window"], rows, "Where they do not decide the answer, the model abstains."
    )


def figures(performance: Performance, manifest: Manifest, number_needed_to_treat: float | None = None) -> CardTable:
    found = performance.all_figures
    if manifest.calibrated and manifest.threshold is not None and 0 < manifest.threshold < 1:
        ppv, odds = found["ppv"].draws, manifest.threshold / (1 - manifest.threshold)
        found["Net benefit per 100 patients"] = Estimate(found["alerts_per_100"].draws * (ppv - (1 - ppv) * odds))
    if number_needed_to_treat and (to_screen := found.get("number_needed_to_screen")):
        title = f"Number needed to benefit, if {number_needed_to_treat:g} must be treated to help one"
        found[title] = Estimate(to_screen.draws * number_needed_to_treat)
    rows: list[list[str | float]] = [
        [_TITLES.get(name, name[0].upper() + name[1:].replace("_", " ")), str(one)] for name, one in found.items()
    ]
    return CardTable("", ["Figure", "Value"], rows, INTERVALS)


def subgroups(cohort: Cohort, performance: Performance) -> Iterator[CardTable]:
    rows: list[list[str | float]] = []
    for title, wanted in _subgroups(cohort):
        part = performance.among(wanted)
        if part.counts.sum() >= _SMALLEST_SUBGROUP:
            shown = ("auroc", "sensitivity", "specificity") if len(cohort.classes) == 2 else ("auroc", "accuracy")
            cells = [str(part.figures[name]).replace("undefined", "") for name in shown]
            rows.append([title, int(part.counts.sum()), int(part.counts[list(cohort.adverse)].sum()), *cells])
    if rows:
        header = ["Subgroup", "Samples", "Adverse", *(_TITLES.get(name, name.capitalize()) for name in shown)]
        yield CardTable("Subgroups", header, rows)


def _subgroups(cohort: Cohort) -> Iterator[tuple[str, Bools]]:
    tested, labels = cohort.testable, np.array(spelt_alike(cohort.labels))
    for y in range(2) if len(cohort.classes) == 2 else ():
        own = Counter(labels[tested[cohort.y[tested] == y]].tolist())
        for label, count in own.most_common(_MOST_SUBGROUPS) if len(own) > 1 else ():
            if count >= _SMALLEST_SUBGROUP:
                yield f"{label} against {cohort.classes[1 - y]}", (labels == label) | (cohort.y == 1 - y)
    for column in cohort.section.covariates:
        cells = np.array(spelt_alike(cohort.samples.column(column)))
        counts = Counter(filter(None, cells[tested].tolist()))
        values = _numbers(cohort, column)
        if len(counts) > _MOST_SUBGROUPS and np.isfinite(values[tested]).sum() == counts.total():
            median = np.nanmedian(values[tested])
            yield from (
                (f"{column} up to {median:g}", values <= median),
                (f"{column} over {median:g}", values > median),
            )
        else:
            yield from (
                (f"{column}: {value}", cells == value) for value in sorted(dict(counts.most_common(_MOST_SUBGROUPS)))
            )


def _numbers(cohort: Cohort, column: str) -> Floats:
    """A column whose numbers are ambiguous counts as text, so that it cannot stop a finished study."""
    try:
        return np.array(cohort.samples.amounts(column))
    except CdriskError:
        return np.full(len(cohort.y), np.nan)
