"""Draws layers that compute each value from few others."""

import math

import numpy as np

from tools.tests import c7x_files as c7x
from tools.tests.c7x_files import CHANNELS, HEIGHT, WIDTH, Layer

from ..numbers import f32, is_16_bit, limits, pack
from ..sketch import Sketch
from ..step import (
    CLIP,
    HARD_SIGMOID,
    HARD_SWISH,
    MAXIMUM,
    MINIMUM,
    PRELU,
    PRODUCT,
    RELU,
    RELU6,
    SUM,
)
from .moves import resized, sliced


def batch_norm(s: Sketch, x: Layer) -> Layer:
    layer, count = s.computing(c7x.BATCH_NORM, [x], x.shape, may_be_stored=False), x.shape[1]
    layer.activation = s.pick("activation", (0, RELU, PRELU, PRELU, RELU6, CLIP))
    layer.parameters["weights"] = s.weights(layer, count)
    size = np.abs(s.values[x.id]).max() << layer.weight_bits - 1
    if layer.activation == PRELU:
        s.choices.append(("PReLU", (layer.weight_bits, is_16_bit(layer.type))))
        layer.parameters["slopes"] = s.weights(layer, count)
        layer.parameters["slope_scale"] = s.real(0.8, 4) * 2 ** (layer.weight_bits - 1)
    elif layer.activation:
        layer.type &= ~1  # Unsigned, as saturation does the clamping.
        layer.parameters["clip"] = (0.0, float(limits(layer.type)[1] / layer.scale))
    if s.flag("common bias", s.since(c7x.V11_0)):
        layer.parameters["common_bias"] = s.size(-9000, 9000)
    return s.settle(layer, s.symmetric_stage(layer, count, size))


def activation(s: Sketch, x: Layer) -> Layer:
    layer = s.tensor(c7x.BATCH_NORM, [x], x.shape, s.pick_type("output"))
    layer.weight_bits, code = 16 if is_16_bit(x.type) else 8, c7x.CODES[layer.type]
    layer.zero_point = x.zero_point and s.size(0, 40)
    methods = (0, 0, 2, 3, 4, 5, *[6, 6] * (is_16_bit(x.type) and is_16_bit(layer.type)))
    method = s.pick("method", methods) if s.header.record.table and s.since(c7x.V11_0) else 0
    if method == 0:
        layer.activation = s.pick("function", (HARD_SIGMOID, HARD_SWISH))
        if layer.activation == HARD_SIGMOID:
            layer.scale = limits(layer.type)[1] * s.real(0.7, 1.1)
            layer.parameters = {"gain": s.size(1 << 21, 1 << 23), "intercept": s.size(0, 1 << 24)}
        layer.scale = float(f32(layer.scale))
        return s.add(layer)
    if method == 6:
        table = np.stack([s.integers(c7x.S16, 256), s.integers(layer.type, 256)], axis=1)
        layer.parameters["slope_exponent"] = s.pick("slope exponent", (-30, -12, -9, -7, 0, 12))
        layer.parameters["result_exponent"] = s.pick("result exponent", (-20, -8, -1, 0, 0, 1))
    else:  # A prime period, so that a table of 16 bits compresses well.
        table = np.resize(s.integers(layer.type, 509), 1 << layer.weight_bits)
        s.choices.append(("table", x.type))
    layer.activation, data = s.pick("function of the table", (5, 6, 9, 10, 32)), pack(table, code)
    layer.parameters |= {"method": method, "table": data, "table_size": len(data)}
    return s.add(layer)


def _join_scales(s: Sketch, layer: Layer, terms: int) -> Layer:
    """Gives a symmetric sum or concatenation a scale that its result fills, and a shift."""
    step = s.step(layer)
    largest = max(np.abs(x).max() / f.scale for x, f in zip(step.values, step.sources, strict=True))
    layer.scale = float(f32(limits(layer.type)[1] * s.real(1, 1.5) / (terms * largest + 0.01)))
    ratio = layer.scale / min(source.scale for source in step.sources)
    shift = math.floor(math.log2((32767 if step.is_wide else 255) / ratio))
    layer.shift = min(max(shift, 8 * step.narrows), 30)
    return s.add(layer)


def _sibling(s: Sketch, x: Layer) -> Layer:
    """Other values in the same shape, with another format."""
    if not s.is_prequantized and s.since(c7x.V9) and s.random.random() < 0.5:
        return batch_norm(s, x)
    return combined(s, [x, x], SUM)


def combined(s: Sketch, sources: list[Layer], operation: int) -> Layer:
    shape = np.broadcast_shapes(*(source.shape for source in sources))
    may_be_stored = operation in (SUM, PRODUCT) and len(sources) == 2
    layer = s.computing(c7x.ELEMENT_WISE, sources, shape, may_be_stored)
    layer.parameters["operation"], step = operation, s.step(layer)
    s.choices.append(("operation and stage", (operation, layer.kernel_kind, layer.weight_bits)))
    if s.is_prequantized:
        one, other = (source.scale for source in sources)
        scale = (one + other) * 0.8 if operation == SUM else one * other * 90
        layer.scale = float(f32(scale * s.real(0.7, 1.3)))
        return s.add(layer)
    if step.is_stored:
        type_ = c7x.S16 if is_16_bit(layer.type) else c7x.S8
        layer.parameters["weights"] = pack(s.integers(type_, 2), c7x.CODES[type_])
        layer.parameters |= {"multiplier": s.size(1, 255), "offset": s.size(-5000, 5000)}
        return s.settle(layer, lambda shift: layer.parameters.update(shift=shift))
    if operation != PRODUCT:
        return _join_scales(s, layer, len(sources) if operation == SUM else 1)

    def set_shift(shift: int) -> None:
        layer.shift, layer.scale = shift, float(f32(sources[0].scale * sources[1].scale / 2**shift))

    return s.settle(layer, set_shift)


def element_wise(s: Sketch, x: Layer) -> Layer:
    operations = (SUM, PRODUCT, MAXIMUM, MINIMUM)[: 2 if s.is_prequantized else 4]
    operation = s.pick("operation", operations) if s.since(c7x.V9) else SUM
    spreads = ((), (), (HEIGHT, WIDTH), (CHANNELS,), (CHANNELS, HEIGHT), (CHANNELS, HEIGHT, WIDTH))
    spread = s.pick("broadcast", spreads) if s.since(c7x.V9) else ()
    if s.flag("constant", s.since(c7x.V9)):
        shape = [1 if k == 0 or k - 4 in spread else size for k, size in enumerate(x.shape)]
        other = s.constant(shape, s.pick_type("constant's type"))
    else:
        other = _sibling(s, x)
        for axis in spread:
            other = sliced(s, other, axis, 1)
    sources = [other, x] if s.flag("exchanged") else [x, other]
    if s.flag("three inputs", operation != PRODUCT and not s.is_prequantized):
        sources.append(_sibling(s, x))
    return combined(s, sources, operation)


def concat(s: Sketch, x: Layer) -> Layer:
    axis = s.pick("axis", (CHANNELS, HEIGHT, WIDTH))
    sources = [x, *(_sibling(s, x) for _ in range(s.pick("more inputs", (1, 2))))]
    if s.since(c7x.V9):
        sources[-1] = sliced(s, sources[-1], axis, s.size(1, x.shape[axis]))
    shape = resized(x.shape, axis, sum(source.shape[axis] for source in sources))
    layer = s.computing(c7x.CONCAT, sources, shape, s.since(c7x.V11_0))
    layer.parameters["axis"] = axis
    s.choices.append(("axis and stage", (axis, layer.kernel_kind)))
    if layer.kernel_kind:
        return _join_scales(s, layer, 1)
    return s.settle(layer, s.stored_stage(layer, len(sources), s.offsets(300, len(sources))))


def softmax(s: Sketch, x: Layer) -> Layer:
    s.choices.append(("input", x.type))
    s.choices.append(("device", s.header.device))
    x = s.moving(c7x.RESHAPE, x, (x.shape[0], 1, 1, math.prod(x.shape[1:])))
    return s.add(s.tensor(c7x.SOFTMAX, [x], x.shape, c7x.F32))


def convert(s: Sketch, x: Layer) -> Layer:
    def converted(before: Layer, type_: int) -> Layer:
        layer, role = s.tensor(c7x.CONVERT, [before], x.shape, type_), s.pick("role", (0, 1, 2, 3))
        layouts = s.pick("layouts", ((0, 0), (0, 1), (1, 0), (1, 1)))
        s.choices += [("role and layouts", (role, layouts)), ("types", (before.type, type_))]
        layer.parameters = {"role": role, "layout": layouts[0], "second_layout": layouts[1]}
        if c7x.F32 not in (before.type, type_):
            layer.shift = s.size(5, 8) + 7 * (is_16_bit(before.type) > is_16_bit(type_))
            if s.flag("equal scales", before.type == type_) or before.zero_point:
                layer.scale, layer.zero_point = before.scale, before.zero_point
                layer.type, layer.shift = before.type, 15 if is_16_bit(before.type) else 7
        elif type_ != c7x.F32 and s.flag("zero point", s.since(c7x.V9)):
            layer.zero_point = s.size(1, 100)
        layer.parameters |= {"in_zero_point": before.zero_point, "out_zero_point": layer.zero_point}
        return s.add(layer)

    return converted(converted(x, c7x.F32) if s.flag("by float") else x, s.pick_type("output"))
