"""Small made-up models, so that the engine's tests do not depend on what is shipped."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from cdrisk.contracts.inputs import LabInput, ProfileInput
from cdrisk.contracts.manifest import GoldenRow, Manifest
from cdrisk.models.registry import Registry

WBC = LabInput(analyte="wbc", unit="10*9/L", pick="peak")
CREATININE = LabInput(analyte="creatinine", unit="mg/dL", pick="peak")
STOOL = ProfileInput(taxa=("Bacteroides", "Enterococcus"), methods=("16s",))


def linear_graph(weights, throws_from=None):
    """Scores `features @ weights`. From a first feature of `throws_from`, it indexes out of bounds."""
    node, double = helper.make_node, TensorProto.DOUBLE
    constants = {
        "weights": np.array([weights], float),
        "axis": np.array([1]),
        "first": np.array([0]),
        "limit": np.array(throws_from or 1e300, float),
        "zero": np.zeros(1),
    }
    nodes = [
        node("Mul", ["features", "weights"], ["contributions"]),
        node("ReduceSum", ["contributions", "axis"], ["sum"]),
        node("Gather", ["features", "first"], ["leading"], axis=1),
        node("GreaterOrEqual", ["leading", "limit"], ["over"]),
        node("Cast", ["over"], ["index"], to=TensorProto.INT64),
        node("Gather", ["zero", "index"], ["nothing"]),
        node("Add", ["sum", "nothing"], ["scores"]),
    ]
    features, scores, contributions = (
        helper.make_tensor_value_info(name, double, [None, width])
        for name, width in (("features", len(weights)), ("scores", 1), ("contributions", len(weights)))
    )
    tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "toy", [features], [scores, contributions], tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


def publish_toy(registry, name, inputs, weights, *, promote=True, throws_from=None, **fields):
    manifest = Manifest(
        **{
            "name": name,
            "description": "Made up for tests.",
            "evidence": "internal",
            "question": "toy",
            "rank": 1,
            "applies": "episode",
            "inputs": inputs,
            "labels": ["low", "high"],
            "threshold": 0.5,
            "alert_labels": ["high"],
            "golden": [GoldenRow(features=[1.0] * len(weights), scores=[sum(weights)])],
            **fields,
        }
    )
    published = registry.publish(manifest, linear_graph(weights, throws_from))
    if promote:
        registry.promote(name, published.version)
    return published


def toy_registry(folder):
    """The IDSA rule, and a question `toy` with three ranked models."""
    registry, shipped = Registry(folder), Registry()
    rule = shipped.files("idsa-severity", shipped.active("idsa-severity"))
    registry.publish(Manifest.model_validate_json(rule["manifest.json"]), rule["model.onnx"])
    registry.promote("idsa-severity", "1")
    rules = {"caveat_rules": ["provisional"], "adults_only": True, "calibrated": True}
    publish_toy(registry, "fused", [WBC, CREATININE, STOOL], [0.01, 0.05, 0, 0.4], rank=1, **rules)
    publish_toy(registry, "labs", [WBC, CREATININE], [0.02, 0.1], rank=2, **rules)
    publish_toy(registry, "stool", [STOOL], [0.1, 0.9], rank=3, **rules)
    return registry
