"""Turns a float or int8 TFLite model into an artifacts folder, as TI's compiler is expected to.

It stands in for that compiler in tests. No device can load what it writes.
"""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from tools.tests import c7x_files as c7x
from tools.tests.c7x_files import Header, Layer

from ..graph import Array
from .numbers import NoRuleError, Numbers, f32, limits, pack, round_away
from .source import Node, Source
from .step import ASYMMETRIC, PRELU, PRODUCT, RELU6, SUM, Step

AM69A = Header(c7x.V11_0, ASYMMETRIC, cores=4, cores_in_use=1, device=257, calibration=4)
_PASSES_THROUGH = ("MAX_POOL_2D", "RESHAPE")
_ALWAYS_SYMMETRIC = ("BATCH_NORM", "PRELU", "RELU", "MEAN", "PAD")


def best_multiplier(ratios: Numbers) -> tuple[Array, Array]:
    """The m up to 255 and the shift s for which m / 2^s is nearest to each ratio."""
    ratios, m = np.reshape(ratios, (-1, 1)), np.arange(255, 0, -1)
    shifts = np.clip(np.rint(np.log2(m / ratios)), 0, 40).astype(np.int64)
    best = np.abs(m / 2.0**shifts - ratios).argmin(axis=1)
    return m[best], shifts[np.arange(len(best)), best]


def _net_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (shape[0], shape[3], *shape[1:3]) if len(shape) == 4 else (1, 1, *shape)


def _tensors_without_zero_point(nodes: list[Node]) -> set[int]:
    found = {t for n in nodes if n.kind in _ALWAYS_SYMMETRIC for t in (*n.inputs, n.output)}
    links = [{node.inputs[0], node.output} for node in nodes if node.kind in _PASSES_THROUGH]
    while more := [link for link in links if len(link & found) == 1]:
        found = found.union(*more)
    return found


class _Importer:
    """One subgraph. Each of the methods that take a node fills in that node's layer."""

    def __init__(self, source: Source, group: list[int], header: Header, bits: int) -> None:
        self.source, self.header, self.bits = source, header, bits
        self.layers: list[Layer] = []
        self.holder: dict[int, Layer] = {}  # By source tensor.
        self.is_stored = header.style == ASYMMETRIC
        self.code, self.largest = ("h", 32767) if bits == 16 else ("b", 127)
        nodes, (inputs, outputs) = source.fused(group), source.ends(group)
        self.symmetric = _tensors_without_zero_point(nodes)
        given = [self._append(self._outer(c7x.DATA, tensor)) for tensor in inputs]
        for tensor, layer in zip(inputs, given, strict=True):
            self.holder[tensor] = self._convert(layer, self._inner(c7x.CONVERT, tensor), tensor, 0)
            self.holder[tensor].name += "_netFormat"
        for node in nodes:
            self._import(node)
        for tensor in outputs:
            self.holder[tensor].name += "_netFormat"
            last = self._convert(self.holder[tensor], self._outer(c7x.CONVERT, tensor), tensor, 1)
            last.is_output = True

    def _append(self, layer: Layer) -> Layer:
        layer.id, layer.weight_bits = len(self.layers), self.bits
        self.layers.append(layer)
        return layer

    def _outer(self, kind: int, tensor: int) -> Layer:
        """A layer that holds the tensor as the source does."""
        shape = _net_shape(self.source.shape(tensor))
        layer = Layer(kind, [], 0, self.source.name(tensor), shape, c7x.F32)
        if own := self.source.quantisation(tensor):
            layer.type, (layer.scale, layer.zero_point) = c7x.S8, own
        return layer

    def _inner(self, kind: int, tensor: int) -> Layer:
        """A layer with the finest scale that holds the tensor's range."""
        layer, (low, high) = self._outer(kind, tensor), self.source.range(tensor)
        if not self.is_stored or tensor in self.symmetric or self.bits == 16:
            layer.type, layer.zero_point = (self.bits == 16) * c7x.U16 + (low < 0), 0
            layer.scale = limits(layer.type)[1] / max(-low, high)
        elif layer.type == c7x.F32:
            layer.type, layer.scale = c7x.S8, 255 / (high - low)
            layer.zero_point = round(-128 - low * layer.scale)
        layer.scale = float(f32(layer.scale))
        return layer

    def _shift_for(self, ratio: float) -> int:
        """The largest shift at which a multiplier of this ratio fits a weight."""
        return max(math.floor(math.log2(self.largest / ratio)), 0)

    def _convert(self, before: Layer, layer: Layer, tensor: int, role: int) -> Layer:
        is_image = len(self.source.shape(tensor)) == 4
        layer.inputs = [before.id]
        layer.parameters = {"role": role, "in_zero_point": before.zero_point}
        layer.parameters |= {"out_zero_point": layer.zero_point}
        layer.parameters["second_layout" if role == 2 else "layout"] = int(is_image)
        if c7x.F32 not in (before.type, layer.type):
            if layer.zero_point != before.zero_point * layer.scale / before.scale:
                raise NoRuleError(f"the conversion of {layer.name} would move its zero point")
            # As in real nets, an input at its own scale is multiplied by 127/128.
            is_copy = role == 0 and (layer.type, layer.scale) == (before.type, before.scale)
            layer.shift = 7 if is_copy else self._shift_for(layer.scale / before.scale)
        return self._append(layer)

    def _import(self, node: Node) -> None:
        kind, fill = {
            "CONV_2D": (c7x.CONVOLUTION, self._convolution),
            "DEPTHWISE_CONV_2D": (c7x.CONVOLUTION, self._convolution),
            "FULLY_CONNECTED": (c7x.INNER_PRODUCT, self._inner_product),
            "ADD": (c7x.ELEMENT_WISE, self._sum),
            "MUL": (c7x.ELEMENT_WISE, self._product),
            "CONCATENATION": (c7x.CONCAT, self._concat),
            "MAX_POOL_2D": (c7x.POOLING, self._maximum),
            "MEAN": (c7x.POOLING, self._mean),
            "RESHAPE": (c7x.RESHAPE, self._flatten),
            "PAD": (c7x.PAD, self._pad),
        }.get(node.kind, (c7x.BATCH_NORM, self._batch_norm))
        layer, sources = self._inner(kind, node.output), [self.holder[t] for t in node.inputs]
        layer.inputs, layer.activation = [source.id for source in sources], node.activation
        layer.weight_bits = self.bits
        layer.kernel_kind = int(not self.is_stored or node.kind in _ALWAYS_SYMMETRIC)
        fill(node, layer, sources)
        self.holder[node.output] = self._append(layer)

    def _symmetric_stage(self, layer: Layer, x: Layer, weights: Array, bias: Array) -> Array:
        """Chooses the scales and the shift, stores the bias, and returns the integer weights."""
        factor = Step(self.header, layer, [x], []).largest_bias_factor
        room = min(factor, self.largest) * self.largest / x.scale
        scale = min(self.largest / np.abs(weights).max(), room / max(np.abs(bias).max(), 1e-9))
        shift = math.log2(scale * x.scale / layer.scale)
        if layer.activation == RELU6:  # Saturation does the clamping, so the scale must stay.
            layer.shift = max(math.floor(shift), 0)
            scale = layer.scale * 2**layer.shift / x.scale
        else:
            layer.shift = max(math.ceil(shift), 0)
            layer.scale = float(f32(scale) * f32(x.scale) / f32(2**layer.shift))
        # The device drops the fraction of the bias's factor, so that is just above a whole number.
        sums = bias * scale * x.scale
        k = min(max(math.ceil(np.abs(sums).max() / self.largest), 1), factor - 1)
        stored = np.clip(round_away(sums / k), -self.largest, self.largest)
        layer.parameters |= {"weight_scale": float(scale), "bias": pack(stored, "h")}
        layer.parameters["bias_scale"] = float(scale * x.scale / (k * (1 + 2**-18)))
        return round_away(weights * scale)

    def _stored_stage(self, layer: Layer, x: Layer, weights: Array, bias: Array) -> Array:
        # A channel of tiny weights gets a coarser scale, so that its offset fits 32 bits.
        constants = np.abs(bias + layer.zero_point / layer.scale) + 1 / layer.scale
        finest = 2.0 ** (2 * self.bits + 14) / (constants * x.scale)
        peaks = np.maximum(np.abs(weights).max(axis=1), 1e-9)
        scales = np.minimum(self.largest / peaks, finest).astype(f32)
        integers, sum_scales = round_away(weights * scales[:, None]), x.scale * scales.astype(float)
        offsets = (bias + layer.zero_point / layer.scale) * sum_scales
        offsets -= x.zero_point * integers.sum(axis=1)
        m, s = best_multiplier(layer.scale / sum_scales)
        layer.parameters |= {"multipliers": pack(m, "B"), "shifts": pack(s, "B")}
        layer.parameters["offsets"] = pack(round_away(offsets), "q" if self.bits == 16 else "i")
        layer.parameters["weight_scale"] = float(scales.min())
        if layer.kind == c7x.CONVOLUTION:
            lowest, highest = limits(layer.type)
            layer.parameters |= {"weight_scales": pack(scales, "f"), "highest": highest}
            layer.parameters["lowest"] = layer.zero_point if layer.activation else lowest
        return integers

    def _weighted(self, node: Node, layer: Layer, x: Layer, weights: Array) -> bytes:
        bias = node.constants[1] if node.constants[1:] else np.zeros(len(weights))
        stage = self._stored_stage if self.is_stored else self._symmetric_stage
        layer.parameters["has_bias"] = 1
        return pack(stage(layer, x, weights.reshape(len(weights), -1), bias), self.code)

    def _window(self, node: Node, layer: Layer, x: Layer, kernel: tuple[int, ...]) -> None:
        for axis, side, ends in ((2, "H", ("top", "bottom")), (3, "W", ("left", "right"))):
            stride = getattr(node.options, f"stride{side}")
            dilation = getattr(node.options, f"dilation{side}Factor", 1)
            reach = (layer.shape[axis] - 1) * stride + (kernel[axis - 2] - 1) * dilation + 1
            first = int(node.pads[axis - 1][0])
            if node.options.padding == 0:  # SAME
                first += max(reach - x.shape[axis] - int(node.pads[axis - 1].sum()), 0) // 2
            pads = first, max(reach - x.shape[axis] - first, 0)
            sizes = {"kernel": kernel[axis - 2], "stride": stride, "pad": max(pads)}
            sizes |= {"dilation": dilation} if layer.kind == c7x.CONVOLUTION else {}
            layer.parameters |= {f"{name}_{side.lower()}": size for name, size in sizes.items()}
            layer.parameters |= dict(zip(ends, pads, strict=True))

    def _convolution(self, node: Node, layer: Layer, sources: list[Layer]) -> None:
        x, order = sources[0], (0, 3, 1, 2) if node.kind == "CONV_2D" else (3, 0, 1, 2)
        weights = node.constants[0].transpose(order)
        self._window(node, layer, x, weights.shape[2:])
        layer.parameters |= {"in_channels": x.shape[1], "out_channels": len(weights)}
        layer.parameters["groups"] = x.shape[1] // weights.shape[1]
        layer.parameters["weights"] = self._weighted(node, layer, x, weights)

    def _inner_product(self, node: Node, layer: Layer, sources: list[Layer]) -> None:
        columns, depth = node.constants[0].shape
        data = self._weighted(node, layer, sources[0], node.constants[0])
        matrix = Layer(c7x.CONSTANT, [], 0, f"{layer.name}_TIDL_0", (1, 1, columns, depth))
        matrix.type = c7x.S16 if self.bits == 16 else c7x.S8
        matrix.scale, matrix.parameters = layer.parameters["weight_scale"], {"data": data}
        layer.inputs.append(self._append(matrix).id)
        layer.parameters |= {"rows": layer.shape[2], "depth": depth, "columns": columns}
        layer.parameters |= {"second_transposed": 1, "constant_operand": 1}

    def _batch_norm(self, node: Node, layer: Layer, sources: list[Layer]) -> None:
        def by_channel(values: Numbers) -> Array:
            return np.broadcast_to(np.ravel(values), layer.shape[1]).astype(float)

        gain, offset = map(by_channel, node.constants if node.kind == "BATCH_NORM" else (1, 0))
        weights = self._symmetric_stage(layer, sources[0], gain, offset)
        layer.parameters["weights"] = pack(weights, self.code)
        if node.kind == "PRELU":
            slopes = by_channel(node.constants[0])
            scale = float(self.largest / max(np.abs(slopes).max(), 1e-9))
            layer.activation, layer.parameters["slope_scale"] = PRELU, scale
            layer.parameters["slopes"] = pack(round_away(slopes * scale), self.code)

    def _sum(self, _node: Node, layer: Layer, sources: list[Layer]) -> None:
        ratios = np.array([layer.scale / source.scale for source in sources])
        layer.parameters["operation"] = SUM
        if not self.is_stored:
            layer.shift = self._shift_for(ratios.max())
            return
        # Weights of 16 bits have room to make up for the error of an 8-bit multiplier.
        unit = self._element_wise_stage(layer, ratios.max() / min(self.largest, 32000))
        weights = np.minimum(round_away(ratios / unit), self.largest)
        layer.parameters["offset"] -= int(weights @ [source.zero_point for source in sources])
        layer.parameters["weights"] = pack(weights, self.code)

    def _element_wise_stage(self, layer: Layer, ratio: float) -> float:
        m, s = (int(values[0]) for values in best_multiplier(ratio))
        layer.parameters |= {"multiplier": m, "shift": s}
        layer.parameters["offset"] = round(layer.zero_point * 2**s / m)
        return m / 2.0**s

    def _fit_shift(self, layer: Layer, sum_scale: float) -> None:
        layer.shift = max(math.ceil(math.log2(sum_scale / layer.scale)), 0)
        layer.scale = float(f32(sum_scale / 2**layer.shift))

    def _product(self, _node: Node, layer: Layer, sources: list[Layer]) -> None:
        layer.parameters["operation"] = PRODUCT
        if self.is_stored:
            self._element_wise_stage(layer, layer.scale / (sources[0].scale * sources[1].scale))
        else:
            self._fit_shift(layer, sources[0].scale * sources[1].scale)

    def _concat(self, node: Node, layer: Layer, sources: list[Layer]) -> None:
        axes = {1: c7x.HEIGHT, 2: c7x.WIDTH, 3: c7x.CHANNELS}
        ratios = np.array([layer.scale / source.scale for source in sources])
        layer.parameters["axis"] = axes[node.options.axis % 4]
        if not self.is_stored:
            layer.shift = self._shift_for(ratios.max())
            return
        m, s = best_multiplier(ratios)
        offsets = round_away(layer.zero_point / ratios - [source.zero_point for source in sources])
        layer.parameters |= {"multipliers": pack(m, "B"), "shifts": pack(s, "B")}
        layer.parameters["offsets"] = pack(offsets, "q" if self.bits == 16 else "i")

    def _mean(self, _node: Node, layer: Layer, sources: list[Layer]) -> None:
        layer.parameters["average"] = 1
        self._fit_shift(layer, sources[0].scale * 4096)

    @staticmethod
    def _keep_format(layer: Layer, source: Layer, **parameters: Any) -> None:  # noqa: ANN401
        layer.type, layer.scale, layer.zero_point = source.type, source.scale, source.zero_point
        layer.kernel_kind, layer.parameters = 1, layer.parameters | parameters

    def _maximum(self, node: Node, layer: Layer, sources: list[Layer]) -> None:
        self._window(node, layer, sources[0], (node.options.filterHeight, node.options.filterWidth))
        self._keep_format(layer, sources[0])

    def _pad(self, node: Node, layer: Layer, sources: list[Layer]) -> None:
        top, bottom, left, right = map(int, node.constants[0][1:3].ravel())
        self._keep_format(layer, sources[0], top=top, bottom=bottom, left=left, right=right)

    def _flatten(self, node: Node, layer: Layer, sources: list[Layer]) -> None:
        x = sources[0]
        if len(self.source.shape(node.output)) != 2:
            raise NoRuleError(f"{layer.name} is a reshape that does not flatten")
        if x.shape[1] not in (1, math.prod(x.shape[1:])):  # TFLite flattens in the order H, W, C.
            turned = Layer(c7x.CONVERT, [], 0, f"{layer.name}_TIDL_0", x.shape)
            self._keep_format(turned, x)
            layer.inputs = [self._convert(x, turned, node.inputs[0], 2).id]
        self._keep_format(layer, x)


def write_artifacts(
    folder: Path,
    source: Source,
    header: Header = AM69A,
    bits: int = 8,
    on_cpu: Collection[str | int] = (),
) -> dict[str, list[Layer]]:
    """Returns the layers by subgraph name. `on_cpu` has operators' names or indices."""
    groups = source.subgraphs(on_cpu)
    nets = {str(source.ends(g)[1][-1]): _Importer(source, g, header, bits).layers for g in groups}
    for name, layers in nets.items():
        c7x.write_subgraph(folder, name, layers, header)
    (folder / "allowedNode.txt").write_text(c7x.allowed_nodes(groups))
    return nets
