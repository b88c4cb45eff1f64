"""A NumPy model of TIDL's layers on C7x. It was written from the same rules as the simulator, and
without sight of its code, so agreement shows one reading of those rules and nothing about a device.
"""

import hashlib
from collections.abc import Callable
from functools import reduce
from math import prod

import numpy as np

from tools.tests import c7x_files as c7x
from tools.tests.c7x_files import Header, Layer

from ..graph import Array
from . import functions, products
from .numbers import (
    NoRuleError,
    dtype_of,
    f32,
    is_16_bit,
    per_channel,
    prequantized_multiplier,
    round_away,
    shift_round,
    truncate,
)
from .step import MAXIMUM, MINIMUM, PRODUCT, SUM, Step


def _convert(step: Step) -> Array:
    x, role, layouts = step.x, step["role"], (step["layout"], step["second_layout"])
    if layouts[0] == 1 if role == 0 else role >= 2 and layouts == (1, 0):
        channels, height, width = step.layer.dims[-3:]
        x = np.moveaxis(x.reshape(-1, height, width, channels), -1, -3)
    elif layouts[0] == 1 if role == 1 else role >= 2 and layouts == (0, 1):
        x = np.moveaxis(x, -3, -1)
    source, target = step.sources[0].type, step.layer.type
    ratio = step.out_scale / (f32(1) if source == c7x.F32 else step.in_scale)
    before = 0 if source == c7x.F32 else step["in_zero_point"]
    after = step.layer.zero_point if role == 0 else step["out_zero_point"]
    offset = f32(after) - f32(before) * ratio
    if c7x.F32 in (source, target):
        real = x.astype(f32) * ratio + offset
        if target == c7x.F32:
            return np.asarray(real)
        return step.saturate(np.trunc(real + np.where(real > 0, f32(0.5), f32(-0.5))))
    if offset != 0:
        raise NoRuleError("a conversion between integers that moves the zero point")
    largest = 32767 if is_16_bit(source) or is_16_bit(target) else 127
    return step.shift(x * min(max(step.multiplier(step.sources[0]), 1), largest))


def _centred_product(step: Step) -> Array:
    one, other = (x - s.zero_point for x, s in zip(step.values, step.sources, strict=True))
    return np.asarray(one * other)


def _prequantized_element_wise(step: Step) -> Array:
    (s1, z1), (s2, z2) = ((f32(s.scale), f32(s.zero_point)) for s in step.sources)
    sy, zy = step.out_scale, f32(step.layer.zero_point)
    if step["operation"] == PRODUCT:
        m, s = prequantized_multiplier(s1 * s2 / sy)
        sums = _centred_product(step) + round_away(zy * sy / (s1 * s2))
    elif step["operation"] == SUM:
        r1, r2 = s1 / sy, s2 / sy
        m, s = prequantized_multiplier(max(r1, r2) / f32(127))
        unit = f32(m / 2.0**s)
        w1, w2 = (127, int(r2 / unit)) if r1 > r2 else (int(r1 / unit), 127)
        offset = round_away((zy - (s1 * z1 + s2 * z2) / sy) / unit)
        sums = step.values[0] * w1 + step.values[1] * w2 + offset
    else:
        raise NoRuleError("a pre-quantised maximum or minimum")
    return step.saturate(shift_round(sums * m, s))


def _element_wise(step: Step) -> Array:
    operation = step["operation"]
    if step.is_prequantized:
        return _prequantized_element_wise(step)
    if not step.is_stored:
        if operation == PRODUCT:
            return step.finish(step.values[0] * step.values[1])
        join = {SUM: np.add, MAXIMUM: np.maximum, MINIMUM: np.minimum}[operation]
        scaled = [x * step.multiplier(s) for x, s in zip(step.values, step.sources, strict=True)]
        return step.finish(reduce(join, scaled))
    if operation == PRODUCT:
        sums = _centred_product(step)
    elif operation == SUM:
        w1, w2 = step.block("weights", "h" if is_16_bit(step.layer.type) else "b", 2)
        sums = step.values[0] * w1 + step.values[1] * w2
    else:
        raise NoRuleError("a maximum or minimum with a stored stage")
    return step.saturate(shift_round((sums + step["offset"]) * step["multiplier"], step["shift"]))


def _concat(step: Step) -> Array:
    count = len(step.values)
    if step.is_stored:
        offsets = step.block("offsets", "q" if is_16_bit(step.layer.type) else "i", count)
        m, s = step.block("multipliers", "B", count), step.block("shifts", "B", count)
        parts = [shift_round((x + offsets[k]) * m[k], s[k]) for k, x in enumerate(step.values)]
        return step.saturate(np.concatenate(parts, step["axis"]))
    parts = [x * step.multiplier(s) for x, s in zip(step.values, step.sources, strict=True)]
    return step.shift(np.concatenate(parts, step["axis"]))


def _global_average(step: Step) -> Array:
    sums, (height, width) = step.x.sum(axis=(-2, -1)), step.x.shape[-2:]
    if not step.is_prequantized:
        return step.shift(sums * int(4096 / (height * width) + 0.5))
    ratio = step.in_scale / (step.out_scale * f32(width) * f32(height))
    m, s = prequantized_multiplier(ratio)
    moved = f32(step.sources[0].zero_point * width * height)
    offset = round_away(f32(step.layer.zero_point) / ratio - moved)
    return step.saturate(shift_round((sums + offset) * m, s))


def _pooling(step: Step) -> Array:
    kernel, stride = ((step[f"{name}_h"], step[f"{name}_w"]) for name in ("kernel", "stride"))
    if kernel == (0, 0):
        return _global_average(step) if step["average"] else step.x.max(axis=(-2, -1))

    def cells(x: Array, before: int, after: int) -> Array:
        return np.stack([seen for _, _, seen in products.windows(step, x, before, after)])

    if not step["average"]:
        return np.asarray(cells(step.x, -(1 << 20), -(1 << 20)).max(axis=0))
    if step.narrows or step.is_prequantized:
        raise NoRuleError("this form of average")
    is_coarse = not step.is_wide and stride == (2, 2) and kernel in ((2, 2), (3, 3))
    area = cells(np.ones_like(step.x), 1, 0).sum(axis=0)
    return step.shift(cells(step.x, 0, 0).sum(axis=0) * ((1 << (8 if is_coarse else 12)) // area))


def _resize(step: Step) -> Array:
    x, ratios = step.x, step["ratios"][-2:]
    if step["mode"] == 2:
        result, first = np.zeros(step.layer.dims, np.int64), step["insertion"]
        result[..., first :: int(ratios[0]), first :: int(ratios[1])] = x
        return result
    if step["mode"] == 1 and ratios not in ((2, 2), (4, 4)):
        raise NoRuleError("a bilinear resize by this ratio")
    for axis, ratio in zip((-2, -1), ratios, strict=True):
        index = np.arange(step.layer.dims[axis])
        if step["mode"] == 0:
            x = x.take(truncate((index.astype(f32) + f32(0.5)) / f32(ratio)), axis, mode="clip")
            continue
        whole, part = np.divmod(2 * index + 1 - int(ratio), 2 * int(ratio))
        part = part[:, None] if axis == -2 else part
        near, far = (x.take(whole + k, axis, mode="clip") for k in (0, 1))
        x = near * (2 * int(ratio) - part) + far * part
    return np.asarray(x if step["mode"] == 0 else x // int(4 * ratios[0] * ratios[1]))


def _slice(step: Step) -> Array:
    cells = step["start"] + np.arange(step.layer.dims[step["axis"]])
    return np.asarray(step.x.take(cells, step["axis"]))


def _crop(step: Step) -> Array:
    height, width = step.layer.dims[-2:]
    return step.x[..., step["top"] :, step["left"] :][..., :height, :width]


def _pad(step: Step) -> Array:
    result, (channels, height, width) = np.zeros(step.layer.dims, np.int64), step.x.shape[-3:]
    if step["mode"] == 2:
        result += per_channel(truncate(step.block("values", "f", channels) * step.in_scale))
    result[..., step["top"] :, step["left"] :][..., :height, :width] = step.x
    return result


def _depth_to_space(step: Step) -> Array:
    cells = step.x.reshape(-1, step["block"], step["block"], *step.x.shape[-2:])
    return cells.transpose(0, 3, 1, 4, 2)


def _argmax(step: Step) -> Array:
    x = step.x if step.layer.parameters.get("maximum", 1) else -step.x
    if step["last_of_equals"]:
        return np.asarray(x.shape[-3] - 1 - np.flip(x, -3).argmax(axis=-3))
    return np.asarray(x.argmax(axis=-3))


_RULES: dict[int, Callable[[Step], Array]] = {
    c7x.CONVERT: _convert,
    c7x.CONVOLUTION: products.convolution,
    c7x.DECONVOLUTION: products.deconvolution,
    c7x.INNER_PRODUCT: products.inner_product,
    c7x.ELEMENT_WISE: _element_wise,
    c7x.CONCAT: _concat,
    c7x.BATCH_NORM: functions.batch_norm,
    c7x.SOFTMAX: functions.softmax,
    c7x.POOLING: _pooling,
    c7x.RESIZE: _resize,
    c7x.SLICE: _slice,
    c7x.CROP: _crop,
    c7x.PAD: _pad,
    c7x.DEPTH_TO_SPACE: _depth_to_space,
    c7x.ARGMAX: _argmax,
    c7x.TRANSPOSE: lambda step: step.x.transpose(step["axes"]),
    c7x.CONSTANT: lambda s: s.block("data", c7x.CODES[s.layer.type], prod(s.layer.dims)),
    **dict.fromkeys((c7x.FLATTEN, c7x.SQUEEZE, c7x.RESHAPE), lambda step: step.x),
}


def compute(step: Step) -> Array:
    if step.layer.kind not in _RULES:
        raise NoRuleError(f"a layer of type {step.layer.kind}")
    return _RULES[step.layer.kind](step).reshape(step.layer.dims)


def run(
    layers: list[Layer],
    header: Header,
    inputs: list[bytes],
    rule: Callable[[Step], Array] = compute,
) -> dict[int, Array]:
    """Every layer's values by data id, in the order of its trace."""
    by_id, waiting = {layer.id: layer for layer in layers}, iter(inputs)
    values: dict[int, Array] = {}
    for layer in layers:
        if layer.kind == c7x.DATA:
            given = np.frombuffer(next(waiting), dtype_of(layer.type)).reshape(layer.dims)
            values[layer.id] = given if layer.type == c7x.F32 else given.astype(np.int64)
        else:
            sources = [by_id[k] for k in layer.inputs]
            values[layer.id] = rule(Step(header, layer, sources, [values[k.id] for k in sources]))
    return values


def trace_bytes(layer: Layer, values: Array) -> bytes:
    return values.astype(dtype_of(layer.type)).tobytes()


def digest(layer: Layer, values: Array) -> str:
    return hashlib.sha256(trace_bytes(layer, values)).hexdigest()
