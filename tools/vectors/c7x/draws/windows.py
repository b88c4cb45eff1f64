"""Draws convolutions, inner products and pooling."""

import math

import numpy as np

from tools.tests import c7x_files as c7x
from tools.tests.c7x_files import Layer

from .. import products
from ..numbers import NoRuleError, f32, is_16_bit, limits, pack
from ..sketch import Sketch
from ..step import PRODUCT, RELU, RELU6, SUM
from .moves import ENDS, swapped
from .values import batch_norm, combined


def _window(s: Sketch, x: Layer, is_pooling: bool) -> tuple[dict[str, int], list[int]]:
    """The parameters, and the output's height and width."""
    found, sizes, is_square = {}, [], s.flag("square")
    if not s.since(c7x.V9) and not is_pooling:
        found["alignment"] = s.pick("alignment", (0, 1))
    for side, size in zip("hw", x.shape[-2:], strict=True):
        if side == "h" or not is_square:
            kernel = s.pick("kernel", (1, 2, 3, 3, 5))
            stride = s.pick("stride", (1, 1, 2, 2, 3))
            dilation = 1 if is_pooling else s.pick("dilation", (1, 1, 2))
        span = (kernel - 1) * dilation + 1
        first = s.size(0, span - 1)
        last = s.size(0, span - 1) if s.since(c7x.V9) else first
        if size + first + last < span:
            first = last = span // 2
        sizes.append((size + first + last - span) // stride + 1)
        found |= {f"kernel_{side}": kernel, f"stride_{side}": stride}
        found[f"pad_{side}"] = first if is_pooling else max(first, last)
        found |= {} if is_pooling else {f"dilation_{side}": dilation}
        found |= dict(zip(ENDS[side], (first, last), strict=True)) if s.since(c7x.V9) else {}
        if found.get("alignment") and stride > 1:
            sizes[-1] = -(-size // stride)
    return found, sizes


def _filtering(s: Sketch, x: Layer, kind: int, window: dict[str, int], sizes: list[int]) -> Layer:
    inputs, form = x.shape[1], s.pick("groups", ("one", "one", "some", "depthwise", "doubled"))
    groups = {"one": 1, "some": math.gcd(inputs, 4)}.get(form, inputs)
    outputs = groups * {"one": s.size(1, 19), "some": s.size(1, 3), "doubled": 2}.get(form, 1)
    layer = s.computing(kind, [x], (x.shape[0], outputs, *sizes), kind == c7x.CONVOLUTION)
    count = outputs * inputs // groups * window["kernel_h"] * window["kernel_w"]
    layer.parameters = window | {"in_channels": inputs, "out_channels": outputs, "groups": groups}
    layer.parameters |= {"weights": s.weights(layer, count), "has_bias": 1}
    return layer


def _prequantized_stage(s: Sketch, layer: Layer, count: int, size: float) -> float:
    """Draws the bias, and returns a weight scale at which sums of that size fill the output."""
    layer.parameters["bias"] = pack(s.offsets(size, count), "i")
    return float(f32(s.real(90, 200) / (size + 1) * layer.scale / s.layers[layer.inputs[0]].scale))


def convolution(s: Sketch, x: Layer) -> Layer:
    layer = _filtering(s, x, c7x.CONVOLUTION, *_window(s, x, is_pooling=False))
    step, count = s.step(layer), layer.shape[1]
    size, (lowest, highest) = np.abs(products.convolution_sums(step)).max(), limits(layer.type)
    if s.is_prequantized:
        scales = _prequantized_stage(s, layer, count, size) * s.random.uniform(0.4, 1, count)
        layer.activation = s.pick("activation", (0, RELU, RELU6))
        clip = {0: (-1000.0, 1000.0), RELU: (0.0, 1000.0), RELU6: (0.0, 6.0)}[layer.activation]
        layer.parameters |= {"weight_scales": pack(scales, "f"), "clip": clip}
        return s.add(layer)
    if step.is_stored:
        if s.flag("clamped"):
            lowest, highest = lowest + s.size(0, highest // 4), highest - s.size(0, highest // 4)
        set_shift = s.stored_stage(layer, count, s.offsets(size, count))
        layer.parameters |= dict(zip(("lowest", "highest"), limits(layer.type), strict=True))
        s.settle(layer, set_shift)
        layer.parameters |= {"lowest": lowest, "highest": highest}
        return s.add(s.layers.pop())
    set_shift = s.symmetric_stage(layer, count, size)
    if s.flag("no bias"):
        layer.parameters["has_bias"] = 0
    if not products.is_per_channel(step):
        return s.settle(layer, set_shift)
    s.choices.append(("scale by channel", layer.weight_bits))
    spread = 2.0 ** s.random.integers(0, 2, count)

    def set_shifts(shift: int) -> None:
        set_shift(shift)
        scales = f32(layer.parameters["weight_scale"]) * spread * (1 + 2.0**-21)
        layer.parameters["depthwise_scales"] = pack(scales, "f")

    return s.settle(layer, set_shifts)


def deconvolution(s: Sketch, x: Layer) -> Layer:
    window, sizes = dict[str, int](), []
    for side, size in zip("hw", x.shape[-2:], strict=True):
        kernel, stride = s.pick("kernel", (2, 3, 4)), s.pick("stride", (1, 2, 2, 3))
        dilation, pad = s.pick("dilation", (1, 1, 2)), s.size(0, (kernel - 1) // 2)
        window |= {f"kernel_{side}": kernel, f"stride_{side}": stride, f"pad_{side}": pad}
        window |= {f"dilation_{side}": dilation} | dict.fromkeys(ENDS[side], pad)
        sizes.append((size - 1) * stride + (kernel - 1) * dilation + 1 - 2 * pad)
    layer = _filtering(s, x, c7x.DECONVOLUTION, window, sizes)
    size = np.abs(products.deconvolution_sums(s.step(layer))).max()
    return s.settle(layer, s.symmetric_stage(layer, layer.shape[1], size))


def inner_product(s: Sketch, x: Layer) -> Layer:
    if s.header.version == c7x.V9:
        raise NoRuleError("the record of an inner product in release 9.0")
    is_plain = not s.since(c7x.V9_2) or s.is_prequantized
    form = s.pick("form", ("block", "constant", "first constant", "variable")[: 4 - 3 * is_plain])
    if is_plain or s.flag("flat", form in ("block", "constant")):
        x = s.moving(c7x.RESHAPE, x, (x.shape[0], 1, 1, math.prod(x.shape[1:])))
    is_transposed = not s.since(c7x.V9_2) or s.flag("transposed")
    rows, depth, columns = *x.shape[-2:], s.size(1, 19)
    sources, weight_type = [x], c7x.S16 if is_16_bit(x.type) else c7x.S8
    if form == "constant":
        channels = x.shape[1] if s.flag("matrix by channel") else 1
        sides = (columns, depth) if is_transposed else (depth, columns)
        sources.append(s.constant((1, channels, *sides), weight_type))
    elif form != "block":
        columns, depth = x.shape[-2:] if is_transposed else x.shape[:-3:-1]
        if form == "first constant":
            rows = s.size(1, 5)
            sources.insert(0, s.constant((1, 1, rows, depth), weight_type))
        else:
            rows, first = columns, x if is_transposed else swapped(s, x)
            sources.insert(0, batch_norm(s, first))
    layer = s.computing(c7x.INNER_PRODUCT, sources, (*x.shape[:2], rows, columns))
    layer.parameters = {"depth": depth, "columns": columns}
    if s.since(c7x.V9_2):
        operand = {"first constant": 0, "variable": -1}.get(form, 1)
        layer.parameters |= {"rows": rows, "second_transposed": int(is_transposed)}
        layer.parameters |= {"constant_operand": operand, "has_bias": int(s.flag("has bias"))}
    if form == "block":
        layer.parameters["weights"] = s.weights(layer, depth * columns)
    step = s.step(layer)
    size = np.abs(products.inner_product_sums(step)).max()
    count = math.prod(products.inner_product_bias_shape(step))
    s.choices.append(("form and stage", (form, layer.kernel_kind, step["has_bias"])))
    if s.is_prequantized:
        layer.parameters["weight_scale"] = _prequantized_stage(s, layer, count, size)
        layer.parameters["has_bias"] = 1
        return s.add(layer)
    if step.is_stored:
        channels = sources[-1].shape[1] if sources[1:] else 1
        offsets = s.offsets(size, channels * count)
        return s.settle(layer, s.stored_stage(layer, channels * columns, offsets))
    set_shift = s.symmetric_stage(layer, count, size)
    if not s.flag("no weight scale", form != "block"):
        return s.settle(layer, set_shift)

    def set_scales(shift: int) -> None:
        set_shift(shift)
        ratio = sources[1].scale / layer.parameters["weight_scale"]
        layer.scale = float(f32(sources[0].scale * sources[1].scale / 2**shift))
        layer.parameters["bias_scale"] = float(f32(layer.parameters["bias_scale"] * ratio))
        layer.parameters["weight_scale"] = 0.0

    return s.settle(layer, set_scales)


def pooling(s: Sketch, x: Layer) -> Layer:
    is_average, is_global = s.flag("average"), s.flag("global")
    window, sizes = ({}, [1, 1]) if is_global else _window(s, x, is_pooling=True)
    shape = (*x.shape[:2], *sizes)
    if s.flag("flat", is_global):
        shape = (x.shape[0], 1, 1, x.shape[1])
    s.choices.append(("form", (is_average, is_global, x.type)))
    if not is_average:
        return s.moving(c7x.POOLING, x, shape, **window)
    s.require_symmetric(x)
    layer = s.tensor(c7x.POOLING, [x], shape, x.type)
    layer.parameters, layer.weight_bits = window | {"average": 1}, 16 if is_16_bit(x.type) else 8
    if s.is_prequantized:
        layer.scale = float(f32(x.scale * s.real(0.4, 1)))
        return s.add(layer)
    kernel = [window.get(f"{name}_{side}") for name in ("kernel", "stride") for side in "hw"]
    bits = 8 if kernel in ([2] * 4, [3, 3, 2, 2]) and layer.weight_bits == 8 else 12
    s.choices.append(("weight's bits", (bits, bits == 8 and kernel[0])))
    layer.shift = bits - s.size(0, 1)
    layer.scale = x.scale * 2 ** (bits - layer.shift)
    return s.add(layer)


def six_dimensions(s: Sketch, x: Layer) -> Layer:
    """A layer on a tensor that also has the two dimensions between batch and channels."""
    shape = [1] * 6
    for factor in (2, 2, 3, 3, 2, 5, 7):
        if s.values[x.id].size // math.prod(shape) % factor == 0:
            shape[s.size(1, 4)] *= factor
    shape[5] = s.values[x.id].size // math.prod(shape)
    x, form = s.moving(c7x.RESHAPE, x, shape), s.pick("form", ("turn", "combine", "multiply"))
    spread = [size if s.size(0, 1) else 1 for size in shape]
    if form == "turn":
        axes = tuple(map(int, s.random.permutation(6)))
        return s.moving(c7x.TRANSPOSE, x, [shape[k] for k in axes], axes=axes)
    if form == "combine":
        return combined(s, [x, s.constant(spread, x.type)], s.pick("operation", (SUM, PRODUCT)))
    columns = s.size(1, 5)
    matrix = s.constant((*spread[:4], shape[5], columns), x.type | 1)
    layer = s.computing(c7x.INNER_PRODUCT, [x, matrix], (*shape[:5], columns), may_be_stored=False)
    layer.parameters = {"rows": shape[4], "depth": shape[5], "columns": columns}
    layer.parameters |= {"constant_operand": 1, "has_bias": 1}
    size = np.abs(products.inner_product_sums(s.step(layer))).max()
    return s.settle(layer, s.symmetric_stage(layer, columns, size))
