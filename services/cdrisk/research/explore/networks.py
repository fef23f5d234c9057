"""This builds networks of correlated taxa, and compares them by NetShift (Kuntal et al., ISME J 2019)."""

import networkx as nx
import numpy as np
import pandas as pd

from cdrisk.research.explore.statistics import LEVEL

MIN_CORRELATION = 0.3


def network(correlations: pd.DataFrame) -> nx.Graph:
    edges = correlations[(correlations["q"] < LEVEL) & (correlations["r"].abs() >= MIN_CORRELATION)]
    return nx.from_pandas_edgelist(edges, "taxon", "with", "r")


def summary(graph: nx.Graph) -> dict[str, float]:
    size = {"nodes": len(graph), "edges": graph.number_of_edges()}
    if not graph:
        return size
    return size | {
        "average degree": 2 * size["edges"] / size["nodes"],
        "density": nx.density(graph),
        "clustering": nx.average_clustering(graph),
        "modularity": nx.community.modularity(graph, nx.community.greedy_modularity_communities(graph)),
    }


def netshift(control: nx.Graph, case: nx.Graph) -> pd.DataFrame:
    """Among the taxa in both networks, a driver has new neighbours in the case and has become more central."""
    common = sorted(set(control) & set(case))
    control, case = control.subgraph(common), case.subgraph(common)
    before, after = _scaled_betweenness(control), _scaled_betweenness(case)
    top_degree = max([1, *(degree for _, degree in case.degree)])
    rows = []
    for taxon in common:
        old, new = set(control[taxon]), set(case[taxon])
        if either := len(old | new):
            jaccard, gained = len(old & new) / either, len(new - old)
            nesh, shift = 1 - jaccard + gained / top_degree + gained / either, after[taxon] - before[taxon]
            rows.append((taxon, len(old), len(new), gained, jaccard, nesh, shift, gained > 0 and shift > 1e-9))
    header = ["taxon", "degree before", "degree after", "new neighbours", "Jaccard", "NESH", "betweenness change"]
    return pd.DataFrame(rows, columns=[*header, "driver"]).sort_values(["driver", "NESH"], ascending=False)


def _scaled_betweenness(graph: nx.Graph) -> dict[str, float]:
    found = nx.betweenness_centrality(graph)
    values = list(found.values()) or [0.0]
    return {taxon: (value - min(values)) / (np.ptp(values) or 1) for taxon, value in found.items()}
