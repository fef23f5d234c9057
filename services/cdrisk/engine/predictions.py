"""Runs one model on a batch of cases, and reads its numbers as labels."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Abstention
from cdrisk.contracts.manifest import Manifest
from cdrisk.contracts.risks import Contribution
from cdrisk.inputs.kind import Rows
from cdrisk.inputs.missing import MissingInputs
from cdrisk.models.model import Model

TOP_CONTRIBUTIONS = 5
# A graph's last bits depend on a row's place in its batch, and an answer must not.
DECIMALS = 6
UNRESOLVED = (
    "the stool profile does not tell C. difficile from the rest of its family, Peptostreptococcaceae, and the answer "
    "depends on it: have the reads named with a newer database"
)


class ModelFailed(Abstention):
    def __init__(self) -> None:
        super().__init__("the model failed on this input")


class Prediction(Struct, gc=False):
    label: str
    score: float
    class_scores: dict[str, float] | None
    contributions: list[Contribution]
    row: Floats
    rows: Rows


def predict(model: Model, features: Floats, batch: Sequence[Rows]) -> list[Prediction | Abstention]:
    """`features` has the rows of each case in turn."""
    scores, effects = model.run(features)
    manifest = model.manifest
    # Labels come before rounding, as they do in validation.
    chosen = choose_labels(scores, manifest.threshold, manifest.label_costs or None)
    labels = [manifest.labels[index] for index in chosen.tolist()]
    # Adding zero turns -0.0 into 0.0.
    scores, effects = scores.round(DECIMALS) + 0.0, effects.round(DECIMALS) + 0.0
    finite = np.isfinite(scores.sum(axis=1) + effects.sum(axis=1)).tolist()
    starts = [0, *accumulate([rows.count for rows in batch])]
    if len(features) > len(batch):
        for rows, (start, end) in zip(batch, pairwise(starts), strict=True):
            if rows.count > 1 and rows.are_replicates and not rows.unknown:
                for table in (features, scores, effects):
                    table[start] = table[start:end].mean(axis=0)
    numbers, explained = scores.tolist(), _largest(model.features, features, effects)

    found: list[Prediction | Abstention] = []
    for rows, (start, end) in zip(batch, pairwise(starts), strict=True):
        label = labels[start]
        class_scores = dict(zip(manifest.labels, numbers[start], strict=True)) if manifest.threshold is None else None
        if False in finite[start:end]:
            found.append(ModelFailed())
            continue
        if abstention := _abstention(manifest, labels[start:end], class_scores, rows):
            found.append(abstention)
            continue
        score = numbers[start][0]
        if class_scores:
            score = round(sum(class_scores[adverse] for adverse in manifest.adverse_labels), DECIMALS)
        contributions = explained[start]
        if rows.unknown:
            unknown = {one.input.feature for one in rows.unknown}
            contributions = [one for one in contributions if one.feature not in unknown]
        found.append(Prediction(label, score, class_scores, contributions, features[start], rows))
    return found


def _largest(names: Sequence[str], features: Floats, effects: Floats) -> list[list[Contribution]]:
    """Gives each row's largest effects. A model of few features shows even those that had none."""
    # Of equal effects the earlier feature comes first, by a margin below the rounding. A stable sort is slower.
    margins = np.arange(len(names)) * (0.1 ** (DECIMALS + 3) / len(names))
    top = (margins - np.abs(effects)).argsort(axis=1)[:, :TOP_CONTRIBUTIONS]
    each, width = np.arange(len(top))[:, None], top.shape[1]
    chosen = effects[each, top]
    named = map(names.__getitem__, top.ravel().tolist())
    flat = list(map(Contribution, named, features[each, top].ravel().tolist(), chosen.ravel().tolist()))
    counts = (chosen != 0).sum(axis=1).tolist() if len(names) > width else [width] * len(top)
    return [flat[row * width : row * width + count] for row, count in enumerate(counts)]


def choose_labels(
    scores: Floats, threshold: float | None, costs: Floats | list[list[float]] | None
) -> NDArray[np.intp]:
    """Gives each row's place among the labels. Training judges a model by this same rule."""
    if threshold is not None:
        return (scores[:, 0] >= threshold).astype(np.intp)
    chosen: NDArray[np.intp] = np.argmax(scores, axis=1) if costs is None else np.argmin(scores @ costs, axis=1)
    return chosen


def _abstention(
    manifest: Manifest, labels: list[str], class_scores: dict[str, float] | None, rows: Rows
) -> Abstention | None:
    """Says why a case's rows give no label. It is never raised, as a traceback would tie the batch into a cycle."""
    label = labels[0]
    if labels.count(label) < len(labels):
        if len(set(labels[: rows.ends])) > 1:
            return MissingInputs(rows.unknown)
        if rows.are_replicates:
            return Abstention(f"the replicates disagree: {', '.join(sorted(set(labels)))}")
        return MissingInputs(rows.unknown, [UNRESOLVED])
    if not (rows.may_reassure or label in manifest.alert_labels):
        return MissingInputs(rows.unknown)
    if label in manifest.no_calls:
        return Abstention(manifest.no_calls[label])
    if class_scores and class_scores[label] < manifest.min_confidence:
        return Abstention("no class is likely enough to be called")
    return None
