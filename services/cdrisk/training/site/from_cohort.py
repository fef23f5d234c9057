"""Runs a published model on a cohort, as serving would."""

from collections import Counter, defaultdict

import numpy as np

from cdrisk.contracts.errors import Abstention, CdriskError
from cdrisk.contracts.manifest import Manifest
from cdrisk.engine.predictions import predict
from cdrisk.inputs.kind import Rows
from cdrisk.models.model import Model
from cdrisk.training.arrays import Ints
from cdrisk.training.cohort import Cohort
from cdrisk.training.recipe import Recipe
from cdrisk.training.site.evaluation import Evaluation, Said, performance_of


def evaluate_on_cohort(model: Model, is_index: bool, recipe: Recipe, cohort: Cohort) -> Evaluation:
    manifest = model.manifest
    if cohort.sha256 == manifest.data_sha256:
        raise CdriskError(f"{manifest.name} was trained on this cohort. Its card has the held-out figures.")
    by_kind = {section.kind: cohort.inputs[name] for name, section in recipe.inputs.items()}
    if absent := sorted({spec.kind for spec in manifest.inputs} - set(by_kind)):
        raise CdriskError(f"{manifest.name} needs a {absent[0]} input, which the recipe's [inputs] lack.")
    x = np.hstack([by_kind[spec.kind].matrix([spec]) for spec in manifest.inputs])
    wanted = [row for row in cohort.labelled.tolist() if cohort.judged[row]]
    units = defaultdict(list)
    for row in wanted:
        if np.isfinite(x[row]).all():
            units[cohort.units[row]].append(row)
    left_out = Counter({"no label": len(cohort.y) - len(cohort.labelled)})
    left_out["an input that is missing or unfit for the model"] = len(set(cohort.units[wanted])) - len(units)
    features, said = x[[row for rows in units.values() for row in rows]], []
    found = predict(model, features, [Rows(len(rows)) for rows in units.values()]) if units else []
    for rows, verdict in zip(units.values(), found, strict=True):
        if isinstance(verdict, Abstention):
            left_out["no call"] += 1
        else:
            said.append(Said(rows[0], verdict.label, verdict.score, verdict.class_scores))
    performance = performance_of(manifest, said, _in_labels(manifest, cohort), cohort.groups, is_index, +left_out)
    is_consecutive = cohort.part.consecutive and not cohort.part.is_synthetic and bool(cohort.judged.all())
    return Evaluation(manifest, cohort.title, performance, +left_out, is_consecutive, cohort)


def _in_labels(manifest: Manifest, cohort: Cohort) -> Ints:
    """Classes are matched by name. Two with names of their own are matched by which is adverse."""
    if set(cohort.classes) <= set(manifest.labels):
        return np.array([manifest.labels.index(name) for name in cohort.classes])[cohort.y]
    if len(cohort.classes) == len(manifest.labels) == 2:
        return cohort.y
    raise CdriskError(f"Name the cohort.classes as the model does: {', '.join(manifest.labels)}.")
