"""Building an ONNX graph with the notation of arrays."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper
from scipy import sparse

from manyway import __version__
from manyway.errors import not_exportable

# Older than the library's defaults, which runtimes are slow to accept.
OPSETS = {"": 17, "ai.onnx.ml": 3}
IR_VERSION = 8
MOST_BYTES = 2_000_000_000  # protobuf stops at 2 GiB; the difference is left for the nodes
_ITEMS_AT_ONCE = 1 << 16  # of an attribute, held as Python objects


class Graph:
    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = list(columns)
        self._prefix = "_"
        while any(name.startswith(self._prefix) for name in columns):
            self._prefix += "_"
        self._inputs: dict[str, onnx.ValueInfoProto] = {}
        self._n_bytes = 0
        # Filled in place, so that large weights are not copied again at the end.
        self._model = helper.make_model(
            helper.make_graph([], "manyway", [], []),
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
            ir_version=IR_VERSION,
            producer_name="manyway",
            producer_version=__version__,
        )
        self._graph = self._model.graph

    def input(self, name: str, dtype: DTypeLike, *widths: int) -> "Tensor":
        """Declaring an input again gives the same one."""
        self._inputs[name] = _declared(name, dtype, widths)
        return Tensor(self, name)

    def output(self, name: str, tensor: "Tensor", dtype: DTypeLike, *widths: int) -> None:
        """The name gains underscores until no column has it."""
        while name in self._columns:
            name += "_"
        self._graph.node.append(helper.make_node("Identity", [tensor.name], [name]))
        self._graph.output.append(_declared(name, dtype, widths))

    def reserve(self, n_bytes: int, part: str) -> None:
        """Count a part towards the file's size, before it is built."""
        self._n_bytes += n_bytes
        if self._n_bytes > MOST_BYTES:
            raise not_exportable(
                f"The model's {part} would take the ONNX file past its limit of 2 GB",
                "train with fewer features or machines, or with a linear learner",
            )

    def constant(self, values: Any, part: str = "weights") -> "Tensor":
        """Python numbers become doubles. Sparse matrices are measured before they are made dense."""
        if isinstance(values, int | float):
            values = np.array(values, np.float64)
        self.reserve(math.prod(values.shape) * values.dtype.itemsize, part)
        name = f"{self._prefix}constant{len(self._graph.initializer)}"
        array = values.toarray() if sparse.issparse(values) else np.asarray(values)
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return Tensor(self, name)

    def node(self, operator: str, *inputs: Any, n_outputs: int = 1, **attributes: Any) -> "Tensor":
        """The operator's first output. Inputs other than tensors become constants."""
        names = [(value if isinstance(value, Tensor) else self.constant(value)).name for value in inputs]
        outputs = [f"{self._prefix}{operator}{len(self._graph.node)}_{n}" for n in range(n_outputs)]
        arrays = {key: value for key, value in attributes.items() if _is_numeric_or_bytes(value)}
        others = {key: value for key, value in attributes.items() if key not in arrays}
        self._graph.node.append(helper.make_node(operator, names, outputs, **others))
        for key, array in arrays.items():
            _fill(self._graph.node[-1].attribute.add(name=key), array)
        return Tensor(self, outputs[0])

    def look_up(self, texts: "Tensor", numbers: dict[str, int], default: int) -> "Tensor":
        keys, values = list(numbers), list(numbers.values())
        return texts.apply(
            "LabelEncoder",
            domain="ai.onnx.ml",
            keys_strings=keys,
            values_int64s=values,
            default_int64=default,
        )

    def join(self, blocks: Sequence["Tensor"], axis: int = 1) -> "Tensor":
        return blocks[0] if len(blocks) == 1 else self.node("Concat", *blocks, axis=axis)

    def serialize(self, **metadata: Any) -> bytes:
        self._graph.input.extend(
            self._inputs[name] for name in dict.fromkeys([*self._columns, *self._inputs])
        )
        helper.set_model_props(self._model, {key: json.dumps(value) for key, value in metadata.items()})
        return self._model.SerializeToString()


@dataclass(frozen=True)
class Tensor:
    """A value in a graph. Each operation on it adds a node."""

    graph: Graph
    name: str

    def apply(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.node(operator, self, *others, **attributes)

    def __add__(self, other: Any) -> "Tensor":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.apply("Sub", other)

    def __rsub__(self, other: float) -> "Tensor":
        return self.graph.node("Sub", other, self)

    def __mul__(self, other: Any) -> "Tensor":
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.apply("Div", other)

    def __matmul__(self, other: Any) -> "Tensor":
        return self.apply("MatMul", other)

    def __neg__(self) -> "Tensor":
        return self.apply("Neg")

    def where(self, if_true: Any, if_false: Any) -> "Tensor":
        return self.apply("Where", if_true, if_false)

    def cast(self, dtype: DTypeLike = np.float64) -> "Tensor":
        return self.apply("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def clip(self, low: Any, high: Any) -> "Tensor":
        return self.apply("Max", low).apply("Min", high)

    def take(self, positions: Any, axis: int = 0) -> "Tensor":
        return self.apply("Gather", positions, axis=axis)

    def at(self, position: int, axis: int = 1) -> "Tensor":
        """The axis stays, with length 1."""
        return self.take(np.array([position], np.int64), axis)

    def unsqueeze(self, axis: int = 1) -> "Tensor":
        return self.apply("Unsqueeze", np.array([axis], np.int64))

    def sum(self, axis: int = 1, keepdims: bool = True) -> "Tensor":
        return self.apply("ReduceSum", np.array([axis], np.int64), keepdims=int(keepdims))

    def argmax(self) -> "Tensor":
        """Of each row; the first on a tie."""
        return self.apply("ArgMax", axis=1, keepdims=0)

    def top_two(self) -> tuple["Tensor", "Tensor"]:
        """Of each row, as columns."""
        ranked = self.apply("TopK", np.array([2], np.int64), axis=1, n_outputs=2)
        return ranked.at(0), ranked.at(1)

    def expit(self) -> "Tensor":
        return ((-self).apply("Exp") + 1).apply("Reciprocal")

    def log_expit(self) -> "Tensor":
        return self.apply("Min", 0) - ((-self.apply("Abs")).apply("Exp") + 1).apply("Log")


def _is_numeric_or_bytes(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "iufS"


def _fill(attribute: onnx.AttributeProto, array: np.ndarray) -> None:
    """The library's helper looks at the type of every item, which is too slow for millions."""
    if attribute.name.endswith("_as_tensor"):
        attribute.type = attribute.TENSOR
        attribute.t.CopyFrom(numpy_helper.from_array(array))
        return
    lists: dict[str, Any] = {
        "f": (attribute.FLOATS, attribute.floats),
        "S": (attribute.STRINGS, attribute.strings),
    }
    attribute.type, items = lists.get(array.dtype.kind, (attribute.INTS, attribute.ints))
    for start in range(0, len(array), _ITEMS_AT_ONCE):
        items.extend(array[start : start + _ITEMS_AT_ONCE].tolist())


def _declared(name: str, dtype: DTypeLike, widths: Sequence[int]) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, ["rows", *widths])
