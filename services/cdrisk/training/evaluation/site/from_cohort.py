"""This runs a published model on a cohort, with the engine's own `predict`."""

from collections import Counter, defaultdict

import numpy as np

from cdrisk.contracts.errors import Abstention, CdriskError
from cdrisk.contracts.manifest import Manifest
from cdrisk.engine.predictions import predict
from cdrisk.inputs.kind import Rows
from cdrisk.models.model import Model
from cdrisk.training.base.arrays import Ints
from cdrisk.training.cohorts.cohort import Cohort
from cdrisk.training.evaluation.site.evaluation import Answer, Evaluation, performance_of
from cdrisk.training.recipes.recipe import Recipe


def evaluate_on_cohort(model: Model, is_index: bool, recipe: Recipe, cohort: Cohort) -> Evaluation:
    manifest = model.manifest
    if cohort.sha256 == manifest.data_sha256:
        raise CdriskError(f"{manifest.name} was trained on this cohort. Its card has the held-out figures.")
    by_kind = {section.kind: cohort.inputs[name] for name, section in recipe.inputs.items()}
    if absent := sorted({spec.kind for spec in manifest.inputs} - set(by_kind)):
        raise CdriskError(f"{manifest.name} needs a {absent[0]} input, which the recipe's [inputs] lack.")
    x = np.hstack([by_kind[spec.kind].matrix([spec]) for spec in manifest.inputs])
    wanted = [row for row in cohort.labelled.tolist() if cohort.judged[row]]
    replicate_sets = defaultdict(list)
    for row in wanted:
        if np.isfinite(x[row]).all():
            replicate_sets[cohort.replicate_sets[row]].append(row)
    left_out = Counter({"no label": len(cohort.y) - len(cohort.labelled)})
    asked = len(set(cohort.replicate_sets[wanted]))
    left_out["an input that is missing or unfit for the model"] = asked - len(replicate_sets)
    features, answers = x[[row for rows in replicate_sets.values() for row in rows]], []
    batch = [Rows(readings=len(rows), are_replicates=True) for rows in replicate_sets.values()]
    found = predict(model, features, batch) if batch else []
    for rows, prediction in zip(replicate_sets.values(), found, strict=True):
        if isinstance(prediction, Abstention):
            left_out["no call"] += 1
        else:
            answers.append(Answer(rows[0], prediction.label, prediction.score, prediction.class_scores))
    performance = performance_of(manifest, answers, _in_labels(manifest, cohort), cohort.groups, is_index, +left_out)
    is_consecutive = cohort.section.consecutive and not cohort.section.is_synthetic and bool(cohort.judged.all())
    return Evaluation(manifest, cohort.title, performance, +left_out, is_consecutive, cohort)


def _in_labels(manifest: Manifest, cohort: Cohort) -> Ints:
    """Classes are matched by name. If there are two with other names, they are matched by which is adverse."""
    if set(cohort.classes) <= set(manifest.labels):
        return np.array([manifest.labels.index(name) for name in cohort.classes])[cohort.y]
    if len(cohort.classes) == len(manifest.labels) == 2:
        return cohort.y
    raise CdriskError(f"Name the cohort.classes as the model does: {', '.join(manifest.labels)}.")
