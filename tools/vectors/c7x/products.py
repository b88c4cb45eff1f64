"""The rules of the layers that sum products: convolutions and the inner product."""

from collections.abc import Iterator
from math import prod

import numpy as np

from tools.tests import c7x_files as c7x

from ..graph import Array
from .numbers import (
    NoRuleError,
    f32,
    per_channel,
    prequantized_multiplier,
    round_away,
    saturate,
    shift_round,
    truncate,
)
from .step import PER_CHANNEL_DEPTHWISE, Step


def _leading_pad(step: Step, side: str, axis: int) -> int:
    if step.header.version != c7x.V8:
        return int(step["top" if side == "h" else "left"])
    stride = step[f"stride_{side}"]
    if step.layer.kind == c7x.POOLING or not step["alignment"] or stride == 1:
        return int(step[f"pad_{side}"])
    reach = (step.layer.dims[axis] - 1) * stride + _span(step, side)
    return max(int(reach) - int(step.x.shape[axis]), 0) // 2


def _span(step: Step, side: str) -> int:
    return int((step[f"kernel_{side}"] - 1) * (step[f"dilation_{side}"] or 1) + 1)


def _taps(step: Step, height: int, width: int) -> Iterator[tuple[int, int, slice, slice]]:
    """Each place in the kernel, with the rows and columns that it meets on a grid of that size."""

    def cells(side: str, tap: int, count: int) -> slice:
        first, stride = tap * (step[f"dilation_{side}"] or 1), step[f"stride_{side}"]
        return slice(first, first + count * stride, stride)

    for u, v in np.ndindex(step["kernel_h"], step["kernel_w"]):
        yield u, v, cells("h", u, height), cells("w", v, width)


def windows(step: Step, x: Array, before: int, after: int) -> Iterator[tuple[int, int, Array]]:
    """What each tap sees of `x`, padded with one value at the top and left, and another beyond."""
    lead, trail = [(0, 0)] * 4, [(0, 0)] * 4
    for side, axis in (("h", -2), ("w", -1)):
        first = _leading_pad(step, side, axis)
        reach = (step.layer.dims[axis] - 1) * step[f"stride_{side}"] + _span(step, side)
        lead.append((first, 0))
        trail.append((0, max(reach - first - x.shape[axis], 0)))
    padded = np.pad(np.pad(x, lead, constant_values=before), trail, constant_values=after)
    for u, v, rows, columns in _taps(step, *step.layer.dims[-2:]):
        yield u, v, padded[..., rows, columns]


def _filters(step: Step) -> Array:
    """By group, output, input, row and column. Float64 holds every sum exactly, and is fast."""
    groups = step["groups"]
    shape = (groups, step["out_channels"] // groups, step["in_channels"] // groups)
    kernel = (step["kernel_h"], step["kernel_w"])
    return step.weights("weights", prod(shape + kernel)).reshape(shape + kernel).astype(float)


def _mix(filters: Array, x: Array) -> Array:
    mixed = filters @ x.reshape(-1, filters.shape[0], filters.shape[2], prod(x.shape[-2:]))
    return np.reshape(mixed, (*x.shape[:3], -1, *x.shape[-2:]))


def convolution_sums(step: Step) -> Array:
    padding = step.sources[0].zero_point if step.is_stored or step.is_prequantized else 0
    filters, sums = _filters(step), np.zeros(step.layer.dims)
    for u, v, cells in windows(step, step.x.astype(float), padding, padding):
        sums += _mix(np.ascontiguousarray(filters[..., u, v]), cells)
    return sums.astype(np.int64)


def deconvolution_sums(step: Step) -> Array:
    filters, (height, width) = _filters(step), step.layer.dims[-2:]
    top, left = step["pad_h"], step["pad_w"]
    room = (
        max(step.x.shape[-2] * step["stride_h"] + _span(step, "h"), top + height),
        max(step.x.shape[-1] * step["stride_w"] + _span(step, "w"), left + width),
    )
    sums = np.zeros(step.layer.dims[:4] + room)
    for u, v, rows, columns in _taps(step, *step.x.shape[-2:]):
        sums[..., rows, columns] += _mix(filters[..., u, v], step.x.astype(float))
    return sums[..., top : top + height, left : left + width].astype(np.int64)


def _channel_bias(step: Step, weight_scale: Array | np.float32) -> Array:
    if not step["has_bias"]:
        return per_channel(0)
    return per_channel(step.bias(step["out_channels"], weight_scale * step.in_scale))


def is_per_channel(step: Step) -> bool:
    is_depthwise = step["groups"] == step["in_channels"] == step["out_channels"]
    return bool(is_depthwise and step.header.calibration & PER_CHANNEL_DEPTHWISE)


def convolution(step: Step) -> Array:
    sums, count = convolution_sums(step), step["out_channels"]
    if step.is_prequantized:
        ratios = step.in_scale * step.block("weight_scales", "f", count) / step.out_scale
        offsets, (m, s) = step.block("bias", "i", count), prequantized_multiplier(ratios)
        ends = round_away(np.array(step["clip"], f32) / step.out_scale) + step.layer.zero_point
        lowest, highest = saturate(ends, c7x.S8)
    elif step.is_stored:
        offsets = step.block("offsets", "q" if step.is_wide else "i", count)
        m, s = step.block("multipliers", "B", count), step.block("shifts", "B", count)
        lowest, highest = step["lowest"], step["highest"]
    elif is_per_channel(step):
        if step.narrows or step.header.version == c7x.V8:
            raise NoRuleError("a depthwise convolution with a scale for each channel")
        scales = step.block("depthwise_scales", "f", count)
        s = truncate(np.log2((scales * step.in_scale).astype(float) / step.layer.scale).astype(f32))
        return step.saturate(shift_round(sums + _channel_bias(step, scales), per_channel(s)))
    else:
        return step.finish(sums + _channel_bias(step, f32(step["weight_scale"])))
    scaled = shift_round((sums + per_channel(offsets)) * per_channel(m), per_channel(s))
    return np.asarray(np.clip(scaled, lowest, highest))


def deconvolution(step: Step) -> Array:
    return step.shift(deconvolution_sums(step) + _channel_bias(step, f32(step["weight_scale"])))


def inner_product_sums(step: Step) -> Array:
    if step["first_transposed"]:
        raise NoRuleError("an inner product with a transposed first operand")
    if step.sources[1:] and step.sources[1].type == c7x.U16:
        raise NoRuleError("an inner product whose matrix does not fit the type of wide weights")
    depth, columns = step["depth"], step["columns"]
    is_transposed = step["second_transposed"] or step.header.version == c7x.V8
    if step.values[1:]:
        matrix = step.values[1]
    else:
        shape = (columns, depth) if is_transposed else (depth, columns)
        matrix = step.weights("weights", depth * columns).reshape(shape)
    return np.asarray(step.x @ (np.swapaxes(matrix, -1, -2) if is_transposed else matrix))


def inner_product_bias_shape(step: Step) -> tuple[int, int]:
    rows, columns = step.x.shape[-2], step["columns"]
    by_operand = {1: (1, columns), 0: (rows, 1), -1: (rows, columns)}
    return by_operand[step["constant_operand"] if rows > 1 else 1]


def inner_product(step: Step) -> Array:
    sums, columns = inner_product_sums(step), step["columns"]
    has_bias, shape = (
        step["has_bias"] or step.header.version == c7x.V8,
        inner_product_bias_shape(step),
    )
    if step.is_prequantized:
        m, s = prequantized_multiplier(step.in_scale * f32(step["weight_scale"]) / step.out_scale)
        offsets = step.block("bias", "i", prod(shape)).reshape(shape) if has_bias else 0
    elif step.is_stored:
        channels = step.values[1].shape[-3] if step.values[1:] else 1
        m, s = (
            step.block(name, "B", channels * columns).reshape(channels, 1, columns)
            for name in ("multipliers", "shifts")
        )
        offsets = 0
        if has_bias:
            if channels > 1 and shape != (1, columns):
                raise NoRuleError("a bias by row in an inner product of several channels")
            stored = step.block("offsets", "q" if step.is_wide else "i", channels * prod(shape))
            offsets = stored.reshape(channels, *shape)
    else:
        scale = f32(step["weight_scale"] or step.sources[-1].scale) * step.in_scale
        return step.shift(sums + (step.bias(prod(shape), scale).reshape(shape) if has_bias else 0))
    return step.saturate(shift_round((sums + offsets) * m, s))
