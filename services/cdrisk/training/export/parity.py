"""No graph is published unless it gives the numbers that were validated."""

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.models.model import TOLERANCE, open_session
from cdrisk.training.base.graph import Graph
from cdrisk.training.learner import Fitted


def run_graph(graph: bytes, x: Floats) -> tuple[Floats, Floats]:
    session = open_session(graph)
    parts = [
        session.run(("scores", "contributions"), {"features": np.ascontiguousarray(x[start : start + 256])})
        for start in range(0, len(x), 256)
    ]
    scores, contributions = map(np.concatenate, zip(*parts, strict=True))
    return scores, contributions


def check_parity(graph: bytes, x: Floats, expected: Floats) -> float:
    """It returns the largest difference on any row."""
    scores, contributions = run_graph(graph, x)
    if scores.shape != expected.shape or contributions.shape != x.shape:
        raise CdriskError("The exported graph's outputs have the wrong shape, so nothing was published.")
    gap = float((np.abs(scores - expected) / np.maximum(1, np.abs(expected))).max())
    if not (gap <= TOLERANCE and np.isfinite(contributions).all()):
        raise CdriskError(
            f"The exported graph differs from the fitted model by {gap:.2g} or is not finite, "
            "so nothing was published. Try another learner, and report this."
        )
    return gap


def margins_graph(fitted: Fitted, width: int) -> bytes:
    """The graph has the learner alone, without calibration."""
    graph = Graph(width)
    return graph.finish(*fitted.emit(graph.features))
