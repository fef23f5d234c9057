"""Selection ranks features by permutation importance, and keeps the fewest within one standard error of the best."""

from collections.abc import Callable

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.card_table import CardTable
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.base.metrics import log_loss
from cdrisk.training.base.splits import INNER_FOLDS
from cdrisk.training.fitting.calibration import Calibration
from cdrisk.training.fitting.narrowed import Narrowed
from cdrisk.training.learner import Fitted

Fit = Callable[[Dataset], Fitted]

_SHUFFLES = 3
_CELLS_AT_ONCE = 4_000_000


def fit_selected(fit: Fit, count: int | None, dataset: Dataset, seed: int) -> Fitted:
    """The ranking has seen every training row, so the losses by size are optimistic. Outer splits test the result."""
    folds = list(dataset.folds(INNER_FOLDS, seed))
    importance = _importance(fit, dataset, folds, seed)
    order, width = np.argsort(-importance, kind="stable"), len(importance)
    sizes = [min(count, width)] if count else _sizes(width)
    margins = {
        size: _held_out(_fits(fit, dataset.columns(order[:size]), folds), dataset.columns(order[:size]), folds)
        for size in sizes
    }
    judged, losses = dataset.judged, {}
    for size, held_out in margins.items():
        each = log_loss(Calibration.fit(held_out[judged], dataset.y[judged]).scores(held_out), dataset.y)
        by_fold = [each[test][judged[test]].mean() for _, test in folds if judged[test].any()]
        losses[size] = float(np.mean(by_fold)), float(np.std(by_fold, ddof=1) / np.sqrt(len(by_fold)))
    limit = sum(min(losses.values()))
    size = next((size for size in sizes if losses[size][0] <= limit), sizes[-1])
    kept = np.sort(order[:size])
    card_tables = [
        CardTable(
            "Selected features",
            ["Feature", "Rise in log loss when shuffled"],
            [[dataset.names[n], float(importance[n])] for n in order[:size]],
            f"{size} of {width}, "
            + ("as the recipe asks." if count else "the fewest within one standard error of the best."),
        )
    ]
    if not count:
        rows: list[list[str | float]] = [[size, *losses[size]] for size in sizes]
        card_tables.append(
            CardTable(
                "Loss by number of features",
                ["Features", "Log loss", "Standard error"],
                rows,
                plot=("Features", "Log loss"),
            )
        )
    fitted = Narrowed(fit(dataset.columns(kept)), kept, width, card_tables)
    fitted.held_out = margins[size]
    return fitted


def _sizes(width: int) -> list[int]:
    return [size for size in (1, 2, 3, 4, 6, 8, 12, 20, 40, 100) if size < width] + [width]


def _fits(fit: Fit, dataset: Dataset, folds: list[tuple[Ints, Ints]]) -> list[Fitted]:
    return [fit(dataset.rows(train)) for train, _ in folds]


def _held_out(fits: list[Fitted], dataset: Dataset, folds: list[tuple[Ints, Ints]]) -> Floats:
    margins = np.empty((len(dataset.y), len(dataset.direction)))
    for fitted, (_, test) in zip(fits, folds, strict=True):
        margins[test] = fitted.margins(dataset.x[test])
    return margins


def _importance(fit: Fit, dataset: Dataset, folds: list[tuple[Ints, Ints]], seed: int) -> Floats:
    """A column's importance is the rise in held-out log loss when it is shuffled."""
    random, width = np.random.default_rng(seed), len(dataset.features)
    fits = _fits(fit, dataset, folds)
    calibration = Calibration.fit(_held_out(fits, dataset, folds)[dataset.judged], dataset.y[dataset.judged])
    rise = np.zeros(width)
    for fitted, (_, test) in zip(fits, folds, strict=True):
        rows = np.tile(test[dataset.judged[test]], _SHUFFLES)
        if not len(rows):
            continue
        x, y = dataset.x[rows], dataset.y[rows]
        intact = log_loss(calibration.scores(fitted.margins(x)), y).sum()
        shuffled = random.permuted(x, axis=0)
        for columns in np.array_split(np.arange(width), min(width, 1 + width * x.size // _CELLS_AT_ONCE)):
            variants = np.where(columns[:, None, None] == np.arange(width), shuffled, x).reshape(-1, width)
            losses = log_loss(calibration.scores(fitted.margins(variants)), np.tile(y, len(columns)))
            rise[columns] += losses.reshape(len(columns), -1).sum(axis=1) - intact
    found: Floats = rise / (_SHUFFLES * dataset.judged.sum())
    return found
