"""A TOSA 1.0 graph as plain objects, and its file as Arm's serialiser writes it."""

from dataclasses import dataclass

import tosa_serializer as ts

from ..graph import Array, Shape

BITS = {"BOOL": 1, "INT4": 4, "INT8": 8, "INT16": 16, "INT32": 32, "INT48": 48}
STORAGE = {
    "BOOL": "bool",
    "INT4": "int8",
    "INT8": "int8",
    "INT16": "int16",
    "INT32": "int32",
    "INT48": "int64",
    "SHAPE": "int64",
}
PROPAGATE = ts.NanPropagationMode.PROPAGATE  # Required of integer operators too.


@dataclass(eq=False)
class Tensor:
    name: str
    dtype: str
    frames: list[Array]
    constant: bool = False
    unsigned: bool = False  # A RESCALE wrote it so. The file does not say that of a tensor.

    @property
    def shape(self) -> Shape:
        return tuple(self.frames[0].shape)


@dataclass
class Operator:
    kind: str
    inputs: list[Tensor]
    output: Tensor
    attributes: tuple[object, ...]  # In the specification's order.


def limits(dtype: str) -> tuple[int, int]:
    half = 1 << (BITS[dtype] - 1)
    return {"BOOL": (0, 1), "INT4": (-7, 7)}.get(dtype, (-half, half - 1))


def inputs_of(operators: list[Operator]) -> list[Tensor]:
    made = {operator.output for operator in operators}
    read = dict.fromkeys(tensor for operator in operators for tensor in operator.inputs)
    return [tensor for tensor in read if not tensor.constant and tensor not in made]


def serialise(operators: list[Operator], outputs: list[Tensor]) -> bytes:
    graph = ts.TosaSerializer("", targetMajor=1, targetMinor=0, targetPatch=0, targetDraft=False)
    block = graph.currRegion.currBasicBlock
    declared = set()
    for operator in operators:
        for tensor in (*operator.inputs, operator.output):
            if tensor in declared:
                continue
            declared.add(tensor)
            shape, dtype = list(tensor.shape), getattr(ts.DType, tensor.dtype)
            if tensor.constant:
                graph.addConst(shape, dtype, tensor.frames[0].reshape(-1), tensor.name)
            else:
                block.addTensor(tensor.name, shape, dtype)
        kind, attribute = getattr(ts.Op, operator.kind), ts.TosaSerializerAttribute()
        attribute.setAttribute(kind, *operator.attributes)
        names = [tensor.name for tensor in operator.inputs]
        graph.addOperator(kind, names, [operator.output.name], attribute)
    for tensor in inputs_of(operators):
        block.addInput(tensor.name)
    for tensor in outputs:
        block.addOutput(tensor.name)
    return bytes(graph.serialize())
