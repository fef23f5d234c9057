"""An evaluation compares what a model said of a site's patients with their outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.manifest import Manifest
from cdrisk.training.base.arrays import Ints
from cdrisk.training.cohorts.cohort import Cohort
from cdrisk.training.evaluation.performance import Performance, Predictions


class Answer(NamedTuple):
    row: int
    label: str
    score: float
    class_scores: dict[str, float] | None


@dataclass(frozen=True)
class Evaluation:
    manifest: Manifest
    title: str
    performance: Performance
    left_out: dict[str, int]
    is_consecutive: bool
    cohort: Cohort | None = None

    @property
    def is_synthetic(self) -> bool:
        return bool(self.cohort and self.cohort.section.is_synthetic)

    @property
    def summary(self) -> str:
        samples = f"{self.performance.counts.sum()} {'made-up ' if self.is_synthetic else ''}samples"
        return f"AUROC {self.performance.figures['auroc']} on {samples} of {self.title}"


def performance_of(
    manifest: Manifest, answers: Sequence[Answer], y: Ints, groups: Ints, is_index: bool, left_out: dict[str, int]
) -> Performance:
    """`y` holds places in the manifest's labels."""
    labels, rows = manifest.labels, np.array([one.row for one in answers], np.intp)
    if len(np.unique(y[rows])) < 2:
        why = "".join(f" Left out: {count} with {reason}." for reason, count in left_out.items())
        raise CdriskError(
            f"{len(answers)} patients have both an answer and an outcome, and two outcomes are needed.{why}"
        )
    scores = [[one.class_scores[label] for label in labels] if one.class_scores else [one.score] for one in answers]
    calls = np.array([labels.index(one.label) for one in answers])
    return Performance([Predictions(rows, np.array(scores), calls)], y, groups, tuple(labels), is_index)
