"""Spoils one field of a valid model, as a faulty converter or an editor might."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from . import litert
from .writer import AlignedBuffer

T = TypeVar("T")
Table = Any  # The schema's object form of a tensor, an operator or their like.

TYPES = {
    getattr(schema.TensorType, name.upper()): name
    for name in ("float32", "int8", "uint8", "int16", "int32", "int64", "bool")
}
_MOST_INDICES = 16  # A longer constant is no list of axes or sizes.
_LAST_ONE_BYTE_CODE = 127
_FAMILIES = [
    family.split()
    for family in (
        "ABS COS ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC LOG_SOFTMAX NEG RELU RELU6 "
        "RSQRT SOFTMAX SQRT TANH L2_NORMALIZATION QUANTIZE DEQUANTIZE CAST",
        "ADD SUB MUL DIV MAXIMUM MINIMUM POW PRELU SQUARED_DIFFERENCE FLOOR_DIV LESS EQUAL ADD_N",
        "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ANY",
        "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
        "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED",
        "PAD PADV2 MIRROR_PAD",
    )
]


class NotApplicableError(Exception):
    """The operator has no such field."""


class Spoiler:
    """Each method in SPOILS changes one field of one operator or its tensors, and says how."""

    def __init__(self, content: bytes, rng: np.random.Generator) -> None:
        self.rng = rng
        self.model = litert.unpack(content)
        self.graph = self.pick([self.model.subgraphs[0], *self.model.subgraphs])
        self.op = self.pick(self.graph.operators)
        self.op.inputs, self.op.outputs = _listed(self.op.inputs), _listed(self.op.outputs)
        self.name = litert.operator_names(self.model)[self.op.opcodeIndex]
        self.place = ""

    def pick(self, options: Sequence[T]) -> T:
        if not len(options):
            raise NotApplicableError
        return options[self.rng.integers(len(options))]

    def tensor(self, suits: Callable[[Table], bool] = lambda _: True) -> Table:
        places = [
            (f"{role} {k}", self.graph.tensors[index])
            for role, indices in (("input", self.op.inputs), ("output", self.op.outputs))
            for k, index in enumerate(indices)
            if index >= 0 and suits(self.graph.tensors[index])
        ]
        self.place, tensor = self.pick(places)
        return tensor

    def data(self, tensor: Table) -> bytes:
        return bytes(bytearray(_listed(self.model.buffers[tensor.buffer].data)))

    def set_data(self, tensor: Table, data: bytes) -> None:
        tensor.buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(data, "uint8")

    def quantization(self) -> Table:
        found = self.tensor(lambda t: bool(t.quantization and _listed(t.quantization.scale)))
        table = found.quantization
        table.scale, table.zeroPoint = _listed(table.scale), _listed(table.zeroPoint)
        return table

    def scale(self) -> object:
        scales = self.quantization().scale
        factor = self.pick([0, -1, math.nan, 1e-9, 1e-3, 0.25, 0.5, 1.01, 2, 3, 1e3, 1e9])
        scales[self.rng.integers(len(scales))] *= factor
        return f"times {factor}"

    def zero_point(self) -> object:
        points = self.quantization().zeroPoint
        k = self.pick(range(len(points)))
        points[k] = self.pick([points[k] + 1, points[k] - 1, 0, 5, -128, 127, -200, 300, 70000])
        return points[k]

    def scale_count(self) -> object:
        table = self.quantization()
        table.scale = self.pick([[], table.scale[:1], table.scale[:-1], table.scale * 2])
        return len(table.scale)

    def zero_point_count(self) -> object:
        table = self.quantization()
        points = table.zeroPoint
        table.zeroPoint = self.pick([[], points[:1], points[:-1], points * 2])
        return len(table.zeroPoint)

    def channel_count(self) -> object:
        table = self.quantization()
        count = self.pick([1, 2, 3, len(table.scale) + 1])
        table.scale, table.zeroPoint = table.scale[:1] * count, table.zeroPoint[:1] * count
        return count

    def no_quantization(self) -> object:
        self.tensor(lambda t: bool(t.quantization)).quantization = None
        return ""

    def quantized_dimension(self) -> object:
        table = self.quantization()
        table.quantizedDimension = self.pick([-1, 0, 1, 2, 3, 4, 7])
        return table.quantizedDimension

    def element_type(self) -> object:
        tensor = self.tensor(lambda t: t.type in TYPES)
        tensor.type = self.pick(list(TYPES))
        return TYPES[tensor.type]

    def shape(self) -> object:
        tensor = self.tensor(lambda t: bool(_listed(t.shape)))
        tensor.shape = sizes = _listed(tensor.shape)
        k = self.rng.integers(len(sizes))
        sizes[k] = self.pick([1, sizes[k] + 1, max(sizes[k] - 1, 1), sizes[k] * 2])
        return sizes

    def rank(self) -> object:
        tensor = self.tensor()
        sizes = _listed(tensor.shape)
        merged = [math.prod(sizes[:2]), *sizes[2:]]
        tensor.shape = self.pick([[1, *sizes], [*sizes, 1], merged, sizes[1:], [math.prod(sizes)]])
        return tensor.shape

    def buffer(self) -> object:
        tensor = self.tensor()
        data = self.data(tensor)
        if not data and tensor.type in TYPES and self.rng.random() < 0.3:
            self.set_data(tensor, np.ones(_listed(tensor.shape), TYPES[tensor.type]).tobytes())
            return "given data"
        if not data:
            raise NotApplicableError
        how = self.pick(["none", "shorter", "longer", "out of range"])
        if how in ("none", "out of range"):
            tensor.buffer = 0 if how == "none" else len(self.model.buffers) + 3
        else:
            self.set_data(tensor, data[: len(data) // 2] if how == "shorter" else data + bytes(16))
        return how

    def variable(self) -> object:
        tensor = self.tensor()
        tensor.isVariable = not tensor.isVariable
        return tensor.isVariable

    def index_value(self) -> object:
        """An axis, a size, a margin, a stride or the like."""
        tensor = self.tensor(
            lambda t: (
                TYPES.get(t.type) in ("int32", "int64")
                and not t.quantization
                and 0 < len(self.data(t)) <= 8 * _MOST_INDICES
            )
        )
        values = np.frombuffer(self.data(tensor), TYPES[tensor.type]).copy()
        k = self.rng.integers(len(values))
        values[k] = self.pick([0, 1, -1, -9, 9, 100, int(values[k]) % 1000 + 1])
        self.set_data(tensor, values.tobytes())
        return values.tolist()

    def option(self) -> object:
        table = self.op.builtinOptions
        fields = vars(table) if table else {}
        name = self.pick([k for k, v in fields.items() if isinstance(v, int | float)])
        value = fields[name]
        if isinstance(value, bool):
            value = not value
        elif isinstance(value, float):
            value = self.pick([0.0, -1.0, value * 2, 1e-9, 1e9])
        else:
            value = self.pick([0, 1, 2, -1, 7, -7, value + 1])
        setattr(table, name, value)
        return f"{name} {value}"

    def activation(self) -> object:
        if not hasattr(self.op.builtinOptions, "fusedActivationFunction"):
            raise NotApplicableError
        self.op.builtinOptions.fusedActivationFunction = self.pick(range(7))
        return self.op.builtinOptions.fusedActivationFunction

    def no_options(self) -> object:
        self.op.builtinOptions, self.op.builtinOptionsType = None, 0
        return ""

    def missing_input(self) -> object:
        return f"of {len(self.op.inputs)}, tensor {self.op.inputs.pop()}" if self.op.inputs else ""

    def extra_input(self) -> object:
        self.op.inputs.append(self.pick([*self.op.inputs, -1]))
        return self.op.inputs

    def absent_input(self) -> object:
        k = self.pick(range(len(self.op.inputs)))
        self.op.inputs[k] = -1
        return k

    def outputs(self) -> object:
        first = self.pick(self.op.outputs)
        if self.rng.random() < 0.5:
            self.op.outputs.pop()
        else:
            self.op.outputs.append(len(self.graph.tensors))
            self.graph.tensors.append(copy.deepcopy(self.graph.tensors[first]))
        return len(self.op.outputs)

    def rewired_input(self) -> object:
        k = self.pick(range(len(self.op.inputs)))
        others = [index for index in range(len(self.graph.tensors)) if index not in self.op.outputs]
        self.op.inputs[k] = self.pick(others)
        return self.op.inputs

    def operator_code(self) -> object:
        name = self.pick(self.pick([family for family in _FAMILIES if self.name in family]))
        code = self.model.operatorCodes[self.op.opcodeIndex]
        code.builtinCode = getattr(schema.BuiltinOperator, name)
        code.deprecatedBuiltinCode = min(code.builtinCode, _LAST_ONE_BYTE_CODE)
        return name

    def version(self) -> object:
        code = self.model.operatorCodes[self.op.opcodeIndex]
        code.version = self.pick([0, 2, 3, 4, 5, 6, 8, 12, 99])
        return code.version

    def content(self) -> bytes:
        return aligned(self.model)


def aligned(model: Table) -> bytes:
    """Packs it with its buffers aligned, which the runtimes rely on."""
    model = copy.copy(model)
    model.buffers = [
        buffer if buffer.data is None else AlignedBuffer(bytes(bytearray(buffer.data)))
        for buffer in model.buffers
    ]
    return litert.pack(model)


def _listed(values: object) -> list[Any]:
    return [] if values is None else list(np.asarray(values).tolist())


# The fields that have the most rules stand here more than once.
SPOILS: list[Callable[[Spoiler], object]] = [
    *[Spoiler.scale, Spoiler.option] * 3,
    *[Spoiler.zero_point, Spoiler.element_type, Spoiler.shape, Spoiler.index_value] * 2,
    *[Spoiler.activation, Spoiler.buffer] * 2,
    Spoiler.scale_count,
    Spoiler.zero_point_count,
    Spoiler.channel_count,
    Spoiler.no_quantization,
    Spoiler.quantized_dimension,
    Spoiler.rank,
    Spoiler.variable,
    Spoiler.no_options,
    Spoiler.missing_input,
    Spoiler.extra_input,
    Spoiler.absent_input,
    Spoiler.rewired_input,
    Spoiler.outputs,
    Spoiler.operator_code,
    Spoiler.version,
]


def spoil(content: bytes, rng: np.random.Generator) -> tuple[bytes, str]:
    """The spoiled model, and what was done to it."""
    sound = Spoiler(content, rng).content()
    while True:
        try:
            spoiler = Spoiler(content, rng)
            change = spoiler.pick(SPOILS)
            how = change(spoiler)
        except NotApplicableError:
            continue
        if (spoiled := spoiler.content()) != sound:
            return spoiled, " ".join(
                f"{spoiler.name} {change.__name__} {spoiler.place} {how}".split()
            )
