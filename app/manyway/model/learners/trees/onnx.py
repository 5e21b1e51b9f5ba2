"""Trees in ONNX."""

from typing import TYPE_CHECKING

from manyway.engine.trees.machines import TreeMachines
from manyway.errors import not_exportable

if TYPE_CHECKING:
    from manyway.onnx_graph import Tensor


def onnx_margins(trees: TreeMachines, rows: "Tensor") -> "Tensor":
    raise not_exportable("The model has trees, which ONNX export does not cover", "train another strategy")
