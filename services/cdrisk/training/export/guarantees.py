"""A manifest may guarantee `held_within` and `monotone`. The learner declares them, and the graph is checked."""

import numpy as np

from cdrisk.clinical.picks import UNKNOWN
from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.inputs import LabInput
from cdrisk.contracts.manifest import AnyInput, Manifest
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.export.parity import run_graph
from cdrisk.training.learner import Fitted

_STEPS = 40
_ROUNDING = 1e-9


def with_ranges(inputs: list[AnyInput], fitted: Fitted, dataset: Dataset) -> list[AnyInput]:
    """`dataset` is the one that the learner was fitted to."""
    limits, _ = fitted.limits_and_rising(len(dataset.features))
    ranges = {
        feature.name: tuple(ends.tolist())
        for feature, ends in zip(dataset.features, limits.T, strict=True)
        if feature.input == "markers" and np.isfinite(ends).all()
    }
    return [
        spec.model_copy(update={"held_within": ranges.get(spec.features[0])}) if isinstance(spec, LabInput) else spec
        for spec in inputs
    ]


def is_monotone(inputs: list[AnyInput], fitted: Fitted, dataset: Dataset) -> bool:
    """With more classes than two, a score that rises says nothing of the label."""
    _, rising = fitted.limits_and_rising(len(dataset.features))
    labs = [dataset.names.index(spec.features[0]) for spec in inputs if isinstance(spec, LabInput)]
    return dataset.is_binary and bool(labs) and bool(rising[labs].all())


def check_floors(fitted: Fitted, dataset: Dataset) -> None:
    (lows, _), _ = fitted.limits_and_rising(len(dataset.features))
    for feature, low in zip(dataset.features, lows, strict=True):
        if low < feature.floor:
            raise CdriskError(f"This learner cannot hold {feature.name} at a floor. Take another, or remove the floor.")


def check_guarantees(manifest: Manifest, graph: bytes, x: Floats) -> None:
    """It sweeps each lab from one extreme to the other, for a typical patient of `x` and for extreme ones."""
    labs = {manifest.features.index(spec.features[0]): spec for spec in manifest.inputs if isinstance(spec, LabInput)}
    patients = np.tile(np.quantile(x, [0, 0.5, 1], axis=0), (1 + len(UNKNOWN), 1))
    patients[3:, list(labs)] = np.repeat(UNKNOWN, 3)[:, None]
    for column, spec in labs.items():
        if not (manifest.monotone or spec.held_within):
            continue
        low, high = spec.held_within or (-np.inf, np.inf)
        seen = np.quantile(x[:, column], np.linspace(0, 1, _STEPS))
        values = np.unique([*UNKNOWN, *seen, *(spec.held_within or ())])
        rows = np.repeat(patients, len(values), axis=0)
        rows[:, column] = np.tile(values, len(patients))
        scores, contributions = run_graph(graph, rows)
        steps = np.diff(scores.reshape(len(patients), len(values), -1), axis=1)
        is_beyond = (values[1:] <= low) | (values[:-1] >= high)
        errors = {
            "is not finite for every": not (np.isfinite(scores).all() and np.isfinite(contributions).all()),
            "falls with a rise in": manifest.monotone and (steps < -_ROUNDING).any(),
            "changes beyond the range of": (np.abs(steps[:, is_beyond]) > _ROUNDING).any(),
        }
        for error, found in errors.items():
            if found:
                raise CdriskError(
                    f"The exported graph's score {error} {spec.features[0]}, so nothing was published. "
                    "Try another learner, and report this."
                )
