"""The card's curves are drawn on a fixed grid, so that they show no patient's own score."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base import metrics
from cdrisk.training.base.card_table import CardTable
from cdrisk.training.cards.page import Plot
from cdrisk.training.evaluation.performance import Performance

BLUE, ORANGE, _GREY = "#1f6f8b", "#c8651b", "#8a96a3"
_GRID = np.linspace(0, 1, 101)
_MOST_CLASSES = 8


def curves(performance: Performance, *, is_consecutive: bool) -> Plot:
    rows, scores, _ = performance.pooled
    y, is_binary = performance.y[rows], scores.shape[1] == 1
    panels = [_roc, _precision] + [_reliability] * (not performance.is_index)
    panels += [_benefit] * (is_binary and is_consecutive and not performance.is_index)
    figure = Figure(figsize=(9, 2.7 if len(panels) == 4 else 3.1), layout="constrained")
    for panel, axes in zip(panels, figure.subplots(1, len(panels)), strict=True):
        for column, name in enumerate(performance.classes[is_binary:]):
            is_case = y == column + is_binary
            if is_case.any() and not is_case.all():
                panel(axes, scores[:, column], is_case, label=_plain(name), color=BLUE if is_binary else None)
        _tidy(axes)
    if 2 < len(performance.classes) <= _MOST_CLASSES:
        figure.axes[0].legend(fontsize=8, frameon=False)
    return Plot(figure, "ROC, precision-recall and calibration of the held-out scores")


def _rates(score: Floats, is_case: np.ndarray) -> tuple[Floats, Floats]:
    found, false = (one[0].cumsum() for one in metrics.counts_by_cut(score, is_case, np.ones((1, len(score)))))
    return found, false


def _roc(axes: Axes, score: Floats, is_case: np.ndarray, label: str, color: str | None) -> None:
    found, false = _rates(score, is_case)
    axes.plot([0, 1], [0, 1], ":", color=_GREY)
    recall = np.interp(_GRID, np.r_[0, false / false[-1]], np.r_[0, found / found[-1]])
    axes.plot(np.r_[0, _GRID], np.r_[0, recall], label=label, color=color)
    axes.set(title="ROC", xlabel="1 − specificity", ylabel="Sensitivity")


def _precision(axes: Axes, score: Floats, is_case: np.ndarray, label: str, color: str | None) -> None:
    found, false = _rates(score, is_case)
    reached = np.searchsorted(found / found[-1], _GRID[2:])
    [line] = axes.plot(_GRID[2:], (found / (found + false))[reached], label=label, color=color)
    axes.axhline(is_case.mean(), linestyle=":", color=line.get_color())
    axes.set(title="Precision and recall", xlabel="Sensitivity", ylabel="PPV", ylim=(-0.03, 1.03))


def _reliability(axes: Axes, score: Floats, is_case: np.ndarray, label: str, color: str | None) -> None:
    bins = np.array_split(np.argsort(score, kind="stable"), min(8, len(score)))
    predicted, observed = ([values[rows].mean() for rows in bins] for values in (score, is_case))
    axes.plot([0, top := max(*predicted, *observed)], [0, top], ":", color=_GREY)
    axes.plot(predicted, observed, "o-", markersize=3, label=label, color=color)
    axes.set(title="Calibration", xlabel="Score", ylabel="Observed share")


def _benefit(axes: Axes, score: Floats, is_case: np.ndarray, label: str, color: str | None) -> None:
    prevalence = is_case.mean()
    cut_offs = np.linspace(0.01, min(0.9, 5 * prevalence), 60)
    axes.axhline(0, linestyle=":", color=_GREY)
    axes.plot(cut_offs, metrics.net_benefit(np.ones(len(score)), is_case, cut_offs), color=ORANGE, label="alert on all")
    axes.plot(cut_offs, metrics.net_benefit(score, is_case, cut_offs), color=color, label="model")
    axes.set(title="Net benefit", xlabel="Risk worth acting on", ylim=(-prevalence / 4, prevalence * 1.1))
    axes.legend(fontsize=8, frameon=False)


def importance(names: list[str], sizes: Floats, rises: np.ndarray) -> Plot:
    figure = Figure(figsize=(7, 0.9 + 0.24 * len(names)), layout="constrained")
    axes = figure.subplots()
    for wanted, color, label in ((rises, ORANGE, "more is worse"), (~rises, BLUE, "more is better")):
        if wanted.any():
            axes.barh(np.flatnonzero(wanted), sizes[wanted], color=color, label=label)
    axes.set_yticks(range(len(names)), list(map(_plain, names)))
    axes.set(xlabel="Mean size of its contribution", ylim=(len(names) - 0.4, -0.6))
    figure.legend(fontsize=8, frameon=False, loc="outside upper right", ncols=2)
    _tidy(axes)
    return Plot(figure, f"The features that move the score most: {', '.join(names)}")


def of_card_table(card_table: CardTable, x: str, y: str) -> Plot:
    figure = Figure(figsize=(4.5, 2.6), layout="constrained")
    axes = figure.subplots()
    axes.plot(*([row[card_table.header.index(name)] for row in card_table.rows] for name in (x, y)), "o-", color=BLUE)
    axes.set(xlabel=x, ylabel=y)
    _tidy(axes)
    return Plot(figure, card_table.title)


def _plain(text: str) -> str:
    """Matplotlib reads mathematics between dollar signs."""
    return text.replace("$", r"\$")


def _tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    for text in (axes.title, axes.xaxis.label, axes.yaxis.label):
        text.set_fontsize(9)
