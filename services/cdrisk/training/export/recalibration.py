"""Recalibration makes a version whose scores are probabilities for one site's patients. No label changes."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.manifest import Manifest
from cdrisk.training.base.metrics import log_odds
from cdrisk.training.evaluation.site.evaluation import Evaluation
from cdrisk.training.export.export import deciles, golden_rows
from cdrisk.training.export.parity import check_parity, run_graph
from cdrisk.training.fitting.calibration import Calibration
from cdrisk.training.learners.symbolic.formula import recalibrated as recalibrated_formula

FEWEST_EVENTS, EVENTS_FOR_A_SLOPE = 10, 100


def is_index(graph: bytes) -> bool:
    """A graph gives an index unless it ends in a sigmoid or a softmax."""
    return _link(onnx.load_from_string(graph)) is None


def recalibrate(evaluation: Evaluation, graph: bytes) -> tuple[Manifest, bytes]:
    old, performance = evaluation.manifest, evaluation.performance
    events, is_binary = int(performance.counts.min()), len(old.labels) == 2
    if performance.is_index or old.evidence == "synthetic":
        raise CdriskError(f"{old.name} is a rule, an index or synthetic, so it cannot be recalibrated.")
    if evaluation.is_synthetic:
        raise CdriskError("The patients are made up, so they cannot show how common the outcome is.")
    if not evaluation.is_consecutive:
        raise CdriskError(
            "Only consecutive patients show how common the outcome is. If these are, say so: "
            "consecutive = true in the recipe's [cohort], or --consecutive with --risks."
        )
    if events < FEWEST_EVENTS:
        raise CdriskError(f"Recalibrating needs {FEWEST_EVENTS} patients of each class, and one has {events}.")
    rows, scores, _ = performance.pooled
    keep_slope = events < EVENTS_FOR_A_SLOPE or not is_binary
    change = Calibration.fit(_margins(scores), performance.y[rows], keep_slope=keep_slope)

    written, x = _with_calibration(graph, change), np.array([row.features for row in old.golden])
    check_parity(written, x, change.scores(_margins(run_graph(graph, x)[0])))
    adverse = [old.labels.index(label) for label in old.adverse_labels] or [0]
    spread = deciles("score", change.scores(_margins(scores))[:, adverse].sum(axis=1))
    how = "intercept" if keep_slope else "intercept and slope"
    fields = {
        "calibrated": True,
        "golden": golden_rows(written, x),
        "formula": old.formula and recalibrated_formula(old.formula, change.slope, change.intercepts),
        "distributions": [spread, *(one for one in old.distributions if one.feature != "score")],
        "metrics": {"summary": evaluation.summary, "auroc": round(performance.figures["auroc"].value, 3)},
        "provenance": old.provenance | {"recalibrated": f"The {how} of version {old.version}, to {evaluation.title}"},
    }
    if old.threshold is not None:
        fields["threshold"] = float(change.scores(_margins(np.array([[old.threshold]])))[0, 0])
    else:
        costs = np.array(old.label_costs or 1 - np.eye(len(old.labels)))
        fields["label_costs"] = (costs / np.exp(change.intercepts)[:, None]).tolist()
    return old.model_copy(update=fields), written


def _margins(scores: Floats) -> Floats:
    return log_odds(scores) if scores.shape[1] == 1 else np.log(np.maximum(scores, 1e-300))


def _link(model: onnx.ModelProto) -> onnx.NodeProto | None:
    makers = {name: node for node in model.graph.node for name in node.output}
    node = makers["scores"]
    node = makers.get(node.input[0], node) if node.op_type == "Identity" else node
    return node if node.op_type in ("Sigmoid", "Softmax") else None


def _with_calibration(graph: bytes, change: Calibration) -> bytes:
    model = onnx.load_from_string(graph)
    link, nodes = _link(model), list(model.graph.node)
    assert link is not None
    slope, intercepts, scaled, moved, effects = (f"site{len(nodes)}-{n}" for n in range(5))
    model.graph.initializer.append(numpy_helper.from_array(np.array(change.slope), slope))
    model.graph.initializer.append(numpy_helper.from_array(change.intercepts, intercepts))
    before_link = [
        helper.make_node("Mul", [link.input[0], slope], [scaled]),
        helper.make_node("Add", [scaled, intercepts], [moved]),
    ]
    link.input[0] = moved
    next(node for node in nodes if "contributions" in node.output).output[0] = effects
    at = next(n for n, node in enumerate(nodes) if node.output == link.output)
    nodes = [*nodes[:at], *before_link, *nodes[at:], helper.make_node("Mul", [effects, slope], ["contributions"])]
    edited = helper.make_graph(nodes, model.graph.name, model.graph.input, model.graph.output, model.graph.initializer)
    model.graph.CopyFrom(edited)
    return bytes(model.SerializeToString())
