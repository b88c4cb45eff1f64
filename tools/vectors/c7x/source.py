"""A TFLite model as the importer sees it: real constants, ranges, subgraphs and fused operators."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import litert
from ..graph import Array

_DTYPES = {0: "<f4", 2: "<i4", 9: "i1"}
OFFLOADED = {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "ADD", "MUL", "PRELU", "RELU"}
OFFLOADED |= {"PAD", "MAX_POOL_2D", "MEAN", "CONCATENATION", "RESHAPE"}


@dataclass
class Node:
    """One or several operators that become one layer. Tensors go by their indices."""

    kind: str
    inputs: list[int]  # Without the constants.
    output: int
    constants: list[Array]
    options: Any
    pads: Array = field(default_factory=lambda: np.zeros((4, 2), int))  # Of a PAD before it.

    @property
    def activation(self) -> int:
        """As TIDL numbers it, which for ReLU and ReLU6 is as TFLite does."""
        return int(getattr(self.options, "fusedActivationFunction", self.kind == "RELU"))


class Source:
    def __init__(self, content: bytes, frames: list[Array] | None = None) -> None:
        """A float model needs calibration `frames`, with an array for each input."""
        self._model = litert.unpack(content)
        self._graph = self._model.subgraphs[0]
        self._seen = litert.layer_values(content, frames) if frames else []
        names = litert.operator_names(self._model)
        self.nodes = [self._node(names[op.opcodeIndex], op) for op in self._graph.operators]

    def _node(self, kind: str, operator: Any) -> Node:  # noqa: ANN401
        operands = {int(k): self._constant(k) for k in operator.inputs if k >= 0}
        inputs = [int(k) for k in operator.inputs if k >= 0 and operands[k] is None]
        constants = [values for values in operands.values() if values is not None]
        return Node(kind, inputs, int(operator.outputs[0]), constants, operator.builtinOptions)

    def _constant(self, index: int) -> Array | None:
        tensor = self._graph.tensors[index]
        data, quant = self._model.buffers[tensor.buffer].data, tensor.quantization
        if data is None:
            return None
        values = np.frombuffer(bytes(data), _DTYPES[tensor.type]).reshape(self.shape(index))
        if quant is None or quant.scale is None:
            return values
        along = [-1 if k == quant.quantizedDimension else 1 for k in range(values.ndim)]
        return np.asarray((values - quant.zeroPoint.reshape(along)) * quant.scale.reshape(along))

    def name(self, index: int) -> str:
        return str(self._graph.tensors[index].name.decode())

    def shape(self, index: int) -> tuple[int, ...]:
        shape = self._graph.tensors[index].shape
        return () if shape is None else tuple(int(size) for size in shape)

    def quantisation(self, index: int) -> tuple[float, int] | None:
        """In TIDL's terms: integers per unit, and the zero point."""
        quant = self._graph.tensors[index].quantization
        if quant is None or quant.scale is None:
            return None
        return float(np.float32(1) / quant.scale[0]), int(quant.zeroPoint[0])

    def range(self, index: int) -> tuple[float, float]:
        if own := self.quantisation(index):
            return (-128 - own[1]) / own[0], (127 - own[1]) / own[0]
        values = np.stack([frame[index] for frame in self._seen])
        return min(float(values.min()), 0.0), max(float(values.max()), 1e-6)

    def subgraphs(self, on_cpu: Collection[str | int]) -> list[list[int]]:
        """The offloaded operators, grouped as TensorFlow Lite does for a delegate."""
        ready, left, groups = set(map(int, self._graph.inputs)), dict(enumerate(self.nodes)), []
        while left:
            group: list[int] = []
            wanted = None
            for k, node in list(left.items()):
                accepted = node.kind in OFFLOADED and not {k, node.kind} & set(on_cpu)
                if ready.issuperset(node.inputs) and wanted in (None, accepted):
                    wanted = accepted
                    ready.add(left.pop(k).output)
                    group.append(k)
            groups += [group] if wanted else []
        return groups

    def ends(self, group: list[int]) -> tuple[list[int], list[int]]:
        """A subgraph's inputs and outputs."""
        made = [self.nodes[k].output for k in group]
        used = dict.fromkeys(tensor for k in group for tensor in self.nodes[k].inputs)
        outside = {t for k, node in enumerate(self.nodes) if k not in group for t in node.inputs}
        outside |= set(self._graph.outputs)
        return [t for t in used if t not in made], [t for t in made if t in outside]

    def fused(self, group: list[int]) -> list[Node]:
        """PAD joins the convolution after it. MUL and ADD by constants become one batch norm."""
        readers = [tensor for node in self.nodes for tensor in node.inputs]
        readers += list(self._graph.outputs)
        nodes: dict[int, Node] = {}
        for k in group:
            node = Node(**vars(self.nodes[k]))
            before = nodes.get(node.inputs[0]) if readers.count(node.inputs[0]) == 1 else None
            if node.kind in ("MUL", "ADD") and node.constants:
                gain, offset = (
                    (node.constants[0], 0) if node.kind == "MUL" else (1, *node.constants)
                )
                if before and before.kind == "BATCH_NORM" and not before.activation:
                    gain, offset = before.constants[0] * gain, before.constants[1] * gain + offset
                    node.inputs = nodes.pop(before.output).inputs
                node.kind, node.constants = "BATCH_NORM", [np.asarray(gain), np.asarray(offset)]
            elif node.kind.endswith("CONV_2D") and before and before.kind == "PAD":
                node.inputs, node.pads = nodes.pop(before.output).inputs, before.constants[0]
            nodes[node.output] = node
        return list(nodes.values())
