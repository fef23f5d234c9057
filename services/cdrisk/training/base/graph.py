"""This builds ONNX graphs from Python arithmetic. Numbers are float64 unless a node casts them."""

from itertools import count
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

ML = "ai.onnx.ml"
OPSETS = {"": 17, ML: 3}

Operand: TypeAlias = "Value | ArrayLike"


class Value:
    """A value is a tensor of a graph. Arithmetic with it adds nodes, and broadcasts as NumPy does."""

    __array_ufunc__ = None  # NumPy then leaves `array * value` to this class.

    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph, self.name = graph, name

    def op(self, kind: str, *others: Operand, **attributes: Any) -> "Value":
        """It applies any operator with this value as the first input, as in `x.op("Max", 0.0)`."""
        return self.graph.op(kind, self, *others, **attributes)

    def columns(self, columns: ArrayLike) -> "Value":
        return self.op("Gather", np.asarray(columns, np.int64), axis=1)

    def spread(self, columns: ArrayLike, width: int) -> "Value":
        """It undoes `columns`: these columns go to those places among `width`, and the rest are zero."""
        places = np.asarray(columns)
        source = np.full(width, len(places))
        source[places] = np.arange(len(places))
        return self.op("Pad", np.array([0, 0, 0, 1])).columns(source)

    def sum(self, axis: int = 1) -> "Value":
        """The summed axis is kept."""
        return self.op("ReduceSum", np.array([axis]))

    def reshape(self, *shape: int) -> "Value":
        return self.op("Reshape", np.array(shape))

    def single(self) -> "Value":
        return self.op("Cast", to=TensorProto.FLOAT)

    def double(self) -> "Value":
        return self.op("Cast", to=TensorProto.DOUBLE)

    def __add__(self, other: Operand) -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: Operand) -> "Value":
        return self.op("Sub", other)

    def __mul__(self, other: Operand) -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: Operand) -> "Value":
        return self.op("Div", other)

    def __matmul__(self, other: Operand) -> "Value":
        return self.op("MatMul", other)

    def __rsub__(self, other: Operand) -> "Value":
        return self.graph.op("Sub", other, self)

    def __rtruediv__(self, other: Operand) -> "Value":
        return self.graph.op("Div", other, self)

    def __neg__(self) -> "Value":
        return self.op("Neg")

    __radd__, __rmul__ = __add__, __mul__


class Graph:
    """A graph takes `features`, and gives `scores`, `contributions` and whatever is put in `outputs`."""

    def __init__(self, width: int) -> None:
        self.features = Value(self, "features")
        self.outputs: dict[str, Value] = {}
        self._width = width
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._names = (f"v{n}" for n in count())

    def constant(self, content: ArrayLike) -> Value:
        """A Python number becomes float64. An array keeps its type, so give indices as an array."""
        array = np.asarray(content, np.float64 if type(content) in (int, float) else None)
        self._constants.append(numpy_helper.from_array(array, name := next(self._names)))
        return Value(self, name)

    def op(self, kind: str, *inputs: Operand, domain: str = "", **attributes: Any) -> Value:
        return self.op_with_outputs(1, kind, *inputs, domain=domain, **attributes)[0]

    def op_with_outputs(self, outputs: int, kind: str, *inputs: Operand, **attributes: Any) -> list[Value]:
        taken = [(one if isinstance(one, Value) else self.constant(one)).name for one in inputs]
        given = [next(self._names) for _ in range(outputs)]
        self._nodes.append(helper.make_node(kind, taken, given, **attributes))
        return [Value(self, name) for name in given]

    def finish(self, scores: Value, contributions: Value) -> bytes:
        outputs = {"scores": scores, "contributions": contributions, **self.outputs}
        named = [helper.make_node("Identity", [value.name], [name]) for name, value in outputs.items()]
        graph = helper.make_graph(
            [*self._nodes, *named],
            "cdrisk",
            [helper.make_tensor_value_info("features", TensorProto.DOUBLE, [None, self._width])],
            [helper.make_tensor_value_info(name, TensorProto.DOUBLE, [None, None]) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())
