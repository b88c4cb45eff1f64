"""Writes QuantizeLinear and DequantizeLinear around a sketch's nodes, as training tools do.

A result's scale is a small multiple of the step of the exact result, so ties are common.
"""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper

from ..graph import Array
from . import runtime, writer
from .cases import Case
from .sketch import Sketch, Tensor

_WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_ELEMENTWISE = ("Add", "Sub", "Mul", "Concat")
_MOVES = (
    "MaxPool", "Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze", "Slice", "Split",
    "Gather", "Resize", "Pad", "DepthToSpace",
)  # fmt: skip


@dataclass
class Style:
    activations: str
    weights: str
    per_channel: bool
    integer_ends: bool
    symmetric: bool = False
    odd: float = 0.0  # The chance of each form that the runtime's quantiser would not write.


def any_style(s: Sketch) -> Style:
    activations = s.pick(["uint8", "int8"])
    if s.opset >= 21 and s.chance(0.3):
        activations = s.pick(["uint16", "int16"])
    weights = "uint8" if s.chance(0.25 if activations == "uint8" else 0.05) else "int8"
    per_channel = s.opset >= 13 and s.chance(0.5)
    odd = s.pick([0, 0.1, 0.1, 0.3])
    return Style(activations, weights, per_channel, s.chance(0.25), s.chance(0.2), odd)


@dataclass
class _Grid:
    """A scale and a zero point, and the constants that hold them."""

    scale: Array
    zero: Array
    names: list[str]
    axis: int | None = None

    def quantise(self, values: Array) -> Array:
        shape = [-1 if k == self.axis else 1 for k in range(values.ndim)]
        limits = np.iinfo(self.zero.dtype)
        steps = np.rint(values.astype(float) / self.scale.reshape(shape)) + self.zero.reshape(shape)
        return np.asarray(np.clip(steps, limits.min, limits.max), self.zero.dtype)


class _Annotator:
    def __init__(self, sketch: Sketch, style: Style) -> None:
        self.s, self.style = sketch, style
        self.floats = dict(sketch.constants)
        self.values = {each.name: each.frames for each in sketch.tensors}
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, Array] = {}
        self.stored: dict[str, tuple[str, _Grid]] = {}  # The integer form of a float tensor.
        self.restored: dict[str, str] = {}
        self.steps: dict[str, float] = {}  # Of each float tensor's exact values.
        self.dedicated = self._odd()

    def _odd(self) -> bool:
        return self.s.chance(self.style.odd)

    def _constant(self, values: Array) -> str:
        name = f"c{len(self.constants)}"
        self.constants[name] = values
        return name

    def _grid(self, scale: object, zero: object, dtype: str, axis: int | None = None) -> _Grid:
        scales = np.asarray(scale, np.float32)
        zeros = np.full(scales.shape, zero, dtype)
        return _Grid(scales, zeros, [self._constant(scales), self._constant(zeros)], axis)

    def _convert(self, kind: str, source: str, grid: _Grid) -> str:
        name = f"{source}_{'q' if kind == 'QuantizeLinear' else 'd'}{len(self.nodes)}"
        implied = not grid.zero.any() and (kind != "QuantizeLinear" or grid.zero.dtype == "uint8")
        names = grid.names[:1] if implied and self._odd() else grid.names
        self.nodes.append(helper.make_node(kind, [source, *names], [name], axis=grid.axis))
        return name

    def _fit(self, values: Array, step: float) -> _Grid:
        s, limits = self.s, np.iinfo(self.style.activations)
        low, high = min(float(values.min()), 0), max(float(values.max()), 0)
        if self.style.symmetric and (low < 0 or limits.min < 0):
            low, high = -max(-low, high), max(-low, high)
        scale = max(high - low, 1e-3) / (limits.max - limits.min) * s.random.uniform(0.75, 1.3)
        if step:
            unit = step * s.pick([1, 1, 3, 5])
            scale = unit * 2.0 ** round(math.log2(scale / unit) + 0.25)
        zero = limits.min + round((limits.max - limits.min) * -low / max(high - low, 1e-3))
        return self._grid(scale, zero, self.style.activations)

    def _store(self, name: str, grid: _Grid) -> None:
        stored = self._convert("QuantizeLinear", name, grid)
        if self._odd() and self.s.chance(0.5):  # A second pair.
            restored = self._convert("DequantizeLinear", stored, grid)
            grid = grid if self.s.chance(0.4) else self._fit(self.values[name], float(grid.scale))
            stored = self._convert("QuantizeLinear", restored, grid)
        self.stored[name], self.steps[name] = (stored, grid), float(grid.scale)

    def _read(self, name: str) -> str:
        if name in self.floats:
            return self._constant(self.floats[name])
        if name in self.stored and (self.dedicated or name not in self.restored):
            self.restored[name] = self._convert("DequantizeLinear", *self.stored[name])
        return self.restored.get(name, name)

    def _quantised_constant(self, name: str, grid: _Grid) -> str:
        values = self.floats[name]
        if grid.zero.dtype != "int32" and self._odd():
            stored = self._convert("QuantizeLinear", self._constant(values), grid)
        else:
            stored = self._constant(grid.quantise(values))
        self.steps[name] = float(grid.scale.min())
        return self._convert("DequantizeLinear", stored, grid)

    def _weight_grid(self, node: onnx.NodeProto) -> _Grid:
        s, values = self.s, self.floats[node.input[1]]
        transposed = any(each.name == "transB" and each.i for each in node.attribute)
        axis = 0 if node.op_type == "Conv" or transposed else 1
        # Few levels leave the sum few bits to drop.
        scale = float(np.abs(values).max()) / s.pick([2, 3, 3, 7, 127])
        scale = 2.0 ** math.ceil(math.log2(scale)) if s.chance(0.3) else scale
        zero = 0 if self.style.weights == "int8" else 128
        zero += s.integer(-9, 9) if s.chance(0.5 if zero else self.style.odd / 2) else 0
        if not self.style.per_channel or (node.op_type == "MatMul" and values.ndim != 2):
            return self._grid(scale, zero, self.style.weights)
        factors = s.random.choice([1, 1, 2, 1.5, 1.1], values.shape[axis])
        return self._grid(scale * factors, zero, self.style.weights, axis)

    def _weighted_operands(self, node: onnx.NodeProto) -> list[str]:
        grid = self._weight_grid(node)
        names = [self._read(node.input[0]), self._quantised_constant(node.input[1], grid)]
        for bias in node.input[2:]:
            fits = grid.axis is None or self.floats[bias].shape == grid.scale.shape
            if fits and node.input[0] in self.stored and not (self._odd() or self._odd()):
                scale = self.stored[node.input[0]][1].scale * grid.scale
                axis = None if grid.axis is None else 0
                names.append(self._quantised_constant(bias, self._grid(scale, 0, "int32", axis)))
            else:
                names.append(self._read(bias))
        return names

    def _operands(self, node: onnx.NodeProto) -> list[str]:
        if node.op_type in _WEIGHTED and node.input[1] in self.floats:
            return self._weighted_operands(node)
        step = max(self.steps.get(name, 0) for name in node.input)
        return [
            self._quantised_constant(name, self._fit(self.floats[name], step))
            if name in self.floats and node.op_type in (*_ELEMENTWISE, "MatMul") and not self._odd()
            else self._read(name)
            for name in node.input
        ]

    def _result_grid(self, node: onnx.NodeProto, name: str) -> _Grid:
        if node.op_type in _MOVES and node.input[0] in self.stored and not self._odd():
            return self.stored[node.input[0]][1]
        if node.op_type in ("Softmax", "Sigmoid") and not self._odd():
            limits = np.iinfo(self.style.activations)
            levels = limits.max - limits.min + self.s.integer(0, 1)
            return self._grid(1 / levels, limits.min, self.style.activations)
        return self._fit(self.values[name], self.steps[name])

    def _add(self, node: onnx.NodeProto, before_activation: set[str]) -> None:
        operands = self._operands(node)
        self.nodes.append(helper.make_node(node.op_type, operands, node.output, node.name))
        self.nodes[-1].attribute.extend(node.attribute)
        factors = node.input[: 2 if node.op_type in (*_WEIGHTED, "Mul") else 1]
        for name in node.output:
            self.steps[name] = math.prod(self.steps.get(each, 0) for each in factors)
            fused = name in before_activation and self.s.chance(0.8)
            if not fused and not (self._odd() and self.s.chance(0.3)):
                self._store(name, self._result_grid(node, name))

    def _input(self, tensor: Tensor, step: float) -> tuple[str, Array]:
        name, grid = tensor.name, self._fit(tensor.frames, step)
        if self.style.integer_ends:
            self.stored[name], self.steps[name] = (name, grid), float(grid.scale)
            return name, grid.quantise(tensor.frames)
        self._store(name, grid)
        halves = np.rint(tensor.frames / grid.scale * 2) / 2 * grid.scale
        return name, np.where(self.s.random.random(halves.shape) < 0.5, halves, tensor.frames)

    def _output(self, name: str) -> str:
        if self.style.integer_ends and name in self.stored:
            return self.stored[name][0]
        return self._read(name)

    def case(self, outputs: list[Tensor]) -> Case:
        s = self.s
        step = s.pick([1, s.random.uniform(1, 2), s.random.uniform(1, 2)])
        inputs = dict(self._input(each, step) for each in s.inputs)
        readers = Counter(name for node in s.nodes for name in node.input)
        clamped = (node.input[0] for node in s.nodes if node.op_type in ("Relu", "Clip"))
        before_activation = {name for name in clamped if readers[name] == 1}
        for node in s.nodes:
            self._add(node, before_activation)
        names = [self._output(each.name) for each in outputs]
        read = {name for node in self.nodes for name in node.input}
        constants = {name: values for name, values in self.constants.items() if name in read}
        frames = list(inputs.values())
        results = runtime.tensors(writer.model(self.nodes, constants, inputs, {}, s.opset), frames)
        ends = {name: results[name] for name in names}
        model = writer.model(self.nodes, constants, inputs, ends, s.opset)
        return Case(model, frames, f"QDQ, written directly: {self.style}")


def annotated(sketch: Sketch, style: Style, exposed: float = 0.08) -> Case:
    return _Annotator(sketch, style).case(sketch.outputs(exposed))


def fused(case: Case) -> Case:
    """The QOperator form, which the runtime makes of it."""
    model = runtime.optimised(case.model, keep_int8=True)
    writer.drop_unused(model)
    return Case(model, case.inputs, f"QOperator, fused from {case.note}")
