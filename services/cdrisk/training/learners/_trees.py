"""Trees become one TreeEnsembleRegressor, whose leaves give the prediction and its explanation together.

Walking from root to leaf, each split changes the expected value. That change is the contribution of the
split's feature, so a leaf's contributions are known beforehand and cost one lookup when serving.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.graph import ML, Value

NODE_ATTRIBUTES = ("treeids", "nodeids", "featureids", "modes", "values", "truenodeids", "falsenodeids")


class Tree(NamedTuple):
    """Each array has an entry for each node. A leaf's `left` is negative."""

    left: Ints
    right: Ints
    feature: Ints
    outputs: Floats
    """These are [nodes, outputs], and are summed over the trees."""
    explained: Floats
    """This is the expected value of the number that contributions add up to."""


def emit_trees(x: Value, nodes: dict[str, Any], trees: Sequence[Tree], width: int) -> tuple[Value, Value]:
    """It gives outputs and contributions. `x` is float32, and `nodes` has the operator's `nodes_*` attributes."""
    outputs = trees[0].outputs.shape[1]
    entries = [(number, *entry) for number, tree in enumerate(trees) for entry in _leaf_entries(tree)]
    tree_ids, node_ids, targets, weights = map(list, zip(*entries or [(0, 0, 0, 0.0)], strict=True))
    summed = x.op(
        "TreeEnsembleRegressor",
        domain=ML,
        n_targets=outputs + width,
        target_treeids=tree_ids,
        target_nodeids=node_ids,
        target_ids=targets,
        target_weights=weights,
        **nodes,
    ).double()
    found, contributions = x.graph.op_with_outputs(2, "Split", summed, np.array([outputs, width]), axis=1)
    return found, contributions


def _leaf_entries(tree: Tree) -> Iterator[tuple[int, int, float]]:
    outputs, explained = tree.outputs.shape[1], tree.explained.tolist()
    pending: list[tuple[int, dict[int, float]]] = [(0, {})]
    while pending:
        node, path = pending.pop()
        if tree.left[node] < 0:
            weights = [*enumerate(tree.outputs[node].tolist()), *path.items()]
            yield from ((node, target, weight) for target, weight in weights if weight)
            continue
        target = outputs + int(tree.feature[node])
        for child in (int(tree.left[node]), int(tree.right[node])):
            pending.append((child, path | {target: path.get(target, 0) + explained[child] - explained[node]}))
