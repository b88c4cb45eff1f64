"""What ONNX Runtime leaves in float, so that a warning of bittrue's cannot excuse everything."""

from collections import Counter
from typing import Any

import onnx

from ..graph import Array
from . import runtime
from .cases import Case

_COUNTED = ("Conv", "Gemm", "MatMul", "Add", "Mul", "AveragePool")
# These merge nodes with float results, which bittrue may keep as layers of their own.
_FLOAT_FUSIONS = (
    "ConvAddFusion", "ConvMulFusion", "MatMulAddFusion", "MatMulScaleFusion", "QuickGeluFusion",
    "NoopElimination", "CommonSubexpressionElimination", "SkipLayerNormFusion",
    "DynamicQuantizeMatMulFusion", "MatMulIntegerToFloatFusion",
)  # fmt: skip
# These do not round, or have one rule.
_EXACT = {
    "QuantizeLinear", "DequantizeLinear", "QGemm", "Constant", "Identity", "Relu", "Clip",
    "MaxPool", "GlobalMaxPool", "Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze", "Slice",
    "Split", "Gather", "Concat", "Pad", "DepthToSpace",
}  # fmt: skip


def _family(op: str) -> str:
    # The runtime makes a HardSigmoid and a Mul of a HardSwish.
    kind = op.removeprefix("Fused").removeprefix("Global").removesuffix("NBits")
    return kind.replace("HardSwish", "Mul")


class Graph:
    """A model as the runtime runs it, with the values of its tensors."""

    def __init__(self, case: Case, arithmetic: str, without: tuple[str, ...] = ()) -> None:
        optimises = arithmetic == runtime.OPTIMISED
        self.model = runtime.optimised(case.model, without) if optimises else case.model
        self.tensors: dict[str, Array] = runtime.tensors(self.model, case.inputs)

    def _is_float(self, node: onnx.NodeProto) -> bool:
        return bool(self.tensors[node.output[0]].dtype.kind == "f")

    def float_nodes(self) -> Counter[str]:
        kinds = (_family(node.op_type) for node in self.model.graph.node if self._is_float(node))
        return Counter(kind for kind in kinds if kind in _COUNTED)

    def inexact_tensors(self) -> set[str]:
        """Those that come from float arithmetic, however far back."""
        found: set[str] = set()
        for node in self.model.graph.node:  # They are in topological order.
            if found & set(node.input) or (self._is_float(node) and node.op_type not in _EXACT):
                found.update(name for name in node.output if name)
        return found


def _float_layers(report: dict[str, Any]) -> Counter[str]:
    layers = {row["index"]: row["parts"] for row in report["layers"]}.values()
    parts = (part for layer in layers for part in layer)
    return Counter(kind for part in parts if (kind := _family(part)) in _COUNTED)


def difference(case: Case, arithmetic: str, graph: Graph, report: dict[str, Any]) -> str | None:
    """`report` is that of `bittrue inspect`."""
    ours, theirs = _float_layers(report), graph.float_nodes()
    if ours.total() == theirs.total():
        return None
    if ours.total() == Graph(case, arithmetic, _FLOAT_FUSIONS).float_nodes().total():
        return None
    return f"the runtime leaves {dict(theirs)} in float, and bittrue {dict(ours)}"
