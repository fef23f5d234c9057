"""Feature selection: rank by permutation importance, then keep the fewest within one standard error of all."""

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.training.arrays import Ints
from cdrisk.training.evaluation.metrics import log_loss
from cdrisk.training.learner import Exhibit, Fitted, Learner
from cdrisk.training.modelling.calibration import Calibration
from cdrisk.training.modelling.fitting import INNER_FOLDS, Narrowed, fit
from cdrisk.training.table import Table

_SHUFFLES = 3
_CELLS_AT_ONCE = 4_000_000


def fit_selected(learner: Learner, count: int | None, table: Table, seed: int) -> Fitted:
    """The ranking has seen every training row, so the losses by size lean low. Outer splits test the whole."""
    folds = list(table.folds(INNER_FOLDS, seed))
    importance = _importance(learner, table, folds, seed)
    order, width = np.argsort(-importance, kind="stable"), len(importance)
    sizes = [min(count, width)] if count else _sizes(width)
    margins = {
        size: _held_out(_fits(learner, table.columns(order[:size]), folds, seed), table.columns(order[:size]), folds)
        for size in sizes
    }
    judged, losses = table.judged, {}
    for size, held_out in margins.items():
        each = log_loss(Calibration.fit(held_out[judged], table.y[judged]).scores(held_out), table.y)
        by_fold = [each[test][judged[test]].mean() for _, test in folds if judged[test].any()]
        losses[size] = float(np.mean(by_fold)), float(np.std(by_fold, ddof=1) / np.sqrt(len(by_fold)))
    limit = sum(min(losses.values()))
    size = next((size for size in sizes if losses[size][0] <= limit), sizes[-1])
    kept = np.sort(order[:size])
    exhibits = [
        Exhibit(
            "Selected features",
            ["Feature", "Rise in log loss when shuffled"],
            [[table.names[n], float(importance[n])] for n in order[:size]],
            f"{size} of {width}, "
            + ("as the recipe asks." if count else "the fewest within one standard error of the best."),
        )
    ]
    if not count:
        rows: list[list[str | float]] = [[size, *losses[size]] for size in sizes]
        exhibits.append(
            Exhibit(
                "Loss by number of features",
                ["Features", "Log loss", "Standard error"],
                rows,
                plot=("Features", "Log loss"),
            )
        )
    fitted = Narrowed(fit(learner, table.columns(kept), seed), kept, width, exhibits)
    fitted.held_out = margins[size]
    return fitted


def _sizes(width: int) -> list[int]:
    return [size for size in (1, 2, 3, 4, 6, 8, 12, 20, 40, 100) if size < width] + [width]


def _fits(learner: Learner, table: Table, folds: list[tuple[Ints, Ints]], seed: int) -> list[Fitted]:
    return [fit(learner, table.rows(train), seed) for train, _ in folds]


def _held_out(fits: list[Fitted], table: Table, folds: list[tuple[Ints, Ints]]) -> Floats:
    margins = np.empty((len(table.y), len(table.direction)))
    for fitted, (_, test) in zip(fits, folds, strict=True):
        margins[test] = fitted.margins(table.x[test])
    return margins


def _importance(learner: Learner, table: Table, folds: list[tuple[Ints, Ints]], seed: int) -> Floats:
    """How far the held-out log loss rises when a column is shuffled."""
    random, width = np.random.default_rng(seed), len(table.features)
    fits = _fits(learner, table, folds, seed)
    calibration = Calibration.fit(_held_out(fits, table, folds)[table.judged], table.y[table.judged])
    rise = np.zeros(width)
    for fitted, (_, test) in zip(fits, folds, strict=True):
        rows = np.tile(test[table.judged[test]], _SHUFFLES)
        if not len(rows):
            continue
        x, y = table.x[rows], table.y[rows]
        intact = log_loss(calibration.scores(fitted.margins(x)), y).sum()
        shuffled = random.permuted(x, axis=0)
        for columns in np.array_split(np.arange(width), min(width, 1 + width * x.size // _CELLS_AT_ONCE)):
            variants = np.where(columns[:, None, None] == np.arange(width), shuffled, x).reshape(-1, width)
            losses = log_loss(calibration.scores(fitted.margins(variants)), np.tile(y, len(columns)))
            rise[columns] += losses.reshape(len(columns), -1).sum(axis=1) - intact
    found: Floats = rise / (_SHUFFLES * table.judged.sum())
    return found
