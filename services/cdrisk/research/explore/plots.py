from collections.abc import Mapping
from math import ceil
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cdrisk.contracts.arrays import Floats
from cdrisk.training.cards.page import Plot
from cdrisk.training.cards.plots import BLUE, ORANGE

STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "figure.constrained_layout.use": True,
    "font.size": 8,
    "legend.frameon": False,
    "text.parse_math": False,
}
_WIDTH, _MOST_IN_LEGEND = 9, 10


def _panels(count: int, across: int, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    across = min(count, across)
    figure = Figure(figsize=(min(_WIDTH, 5.5 * across), height * ceil(count / across)))
    grid = figure.subplots(ceil(count / across), across, squeeze=False, **shared).ravel()
    for spare in grid[count:]:
        spare.remove()
    return figure, list(grid[:count])


def boxes(values: pd.DataFrame, groups: pd.Series) -> Plot:
    names = sorted(groups[values.index].unique())
    figure, panels = _panels(values.shape[1], 4, 1 + 0.25 * len(names), sharey=True)
    for axes, (measure, column) in zip(panels, values.items(), strict=True):
        parts = [column[groups[values.index] == name].dropna() for name in names]
        dots = {"marker": ".", "markersize": 2}
        drawn = axes.boxplot(parts, orientation="horizontal", widths=0.6, patch_artist=True, flierprops=dots)
        for number, (box, median) in enumerate(zip(drawn["boxes"], drawn["medians"], strict=True)):
            box.set_facecolor((f"C{number}", 0.6))
            median.set_color("black")
        if column.min() > 0 and column.skew() > 1 and column.max() > 100 * column.min():
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
        axes.set_title(str(measure))
    panels[0].set_yticks(range(1, len(names) + 1), names)
    panels[0].invert_yaxis()
    return Plot(figure, f"Box plots by group of {', '.join(values.columns)}")


def ordination(axis: str, points: Floats, explained: Floats, colourings: pd.DataFrame) -> Plot:
    figure, panels = _panels(colourings.shape[1], 2, 4.2)
    for axes, (name, column) in zip(panels, colourings.items(), strict=True):
        parts = column.reset_index(drop=True).pipe(lambda one: one.groupby(one, observed=True).groups)
        # Thousands of points are drawn as an image, because shapes would make the page slow.
        dots = [
            axes.scatter(points[rows, 0], points[rows, 1], s=10, alpha=0.6, lw=0, rasterized=len(points) > 500)
            for rows in parts.values()
        ]
        if len(parts) <= _MOST_IN_LEGEND:
            axes.legend(
                dots, map(str, parts), ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.15), columnspacing=0.5
            )
        axes.set(title=f"By {name}", xlabel=f"{axis} 1 ({explained[0]:.0%})", ylabel=f"{axis} 2 ({explained[1]:.0%})")
    return Plot(figure, f"The samples on {axis} 1 and 2, coloured by {' and by '.join(colourings.columns)}")


def changes(found: pd.DataFrame, case: str, other: str) -> Plot:
    found = found.sort_values("log2 change")
    figure = Figure(figsize=(7, 0.8 + 0.2 * len(found)))
    axes = figure.subplots()
    axes.barh(found["taxon"], found["log2 change"], color=np.where(found["log2 change"] > 0, ORANGE, BLUE))
    axes.set(title=f"{case} against {other}", xlabel=f"log2 change beside the average taxon (above 0: more in {case})")
    axes.margins(y=0.01)
    return Plot(figure, f"Taxa that differ between {case} and {other}: {', '.join(found['taxon'])}")


def heat_map(rho: pd.DataFrame, significant: pd.DataFrame, group: str) -> Plot:
    figure = Figure(figsize=(4 + 0.25 * rho.shape[1], 1.8 + 0.22 * len(rho)))
    axes = figure.subplots()
    figure.colorbar(axes.pcolormesh(rho, cmap="RdBu_r", vmin=-1, vmax=1), label="Spearman's rho")
    rows, columns = np.nonzero(significant.to_numpy())
    axes.scatter(columns + 0.5, rows + 0.5, s=12, color="white", edgecolors="black")
    axes.set_xticks(np.arange(rho.shape[1]) + 0.5, rho.columns, rotation=90)
    axes.set_yticks(np.arange(len(rho)) + 0.5, rho.index)
    axes.set_title(f"{group} (a dot: q < 0.05)")
    return Plot(figure, f"Correlations of taxa with markers in {group}")


def graphs(networks: Mapping[str, nx.Graph]) -> Plot:
    figure, panels = _panels(len(networks), 2, 4.6)
    for axes, (group, graph) in zip(panels, networks.items(), strict=True):
        axes.set_title(group, y=0.96)
        axes.set_axis_off()
        # The taxa lie on a circle, ordered by community, so that no name covers another.
        ring = [taxon for part in nx.community.greedy_modularity_communities(graph) for taxon in sorted(part)]
        angles = dict(zip(ring, np.linspace(0, 360, len(ring), endpoint=False), strict=True))
        places = {taxon: (np.cos(np.radians(a)), np.sin(np.radians(a))) for taxon, a in angles.items()}
        colours = [ORANGE if r > 0 else BLUE for _, _, r in graph.edges(data="r")]
        nx.draw_networkx_edges(graph, places, ax=axes, edge_color=colours, width=0.6, alpha=0.6)
        sizes = [4 + degree for _, degree in graph.degree]
        nx.draw_networkx_nodes(graph, places, ax=axes, node_size=sizes, node_color="#1c2530")
        for taxon, (x, y) in places.items():
            turned: dict[str, Any] = {"rotation": angles[taxon] - 180 * (x < 0), "ha": "right" if x < 0 else "left"}
            axes.text(1.05 * x, 1.05 * y, taxon[:22], size=5, va="center", rotation_mode="anchor", **turned)
        axes.set(xlim=(-2, 2), ylim=(-2, 2), aspect="equal")
    return Plot(figure, f"The network of correlated taxa in {', '.join(networks)}")
