"""The rules of batch norm, of the activations that it carries, and of softmax."""

import numpy as np

from tools.tests import c7x_files as c7x

from ..graph import Array
from .numbers import NoRuleError, f32, limits, per_channel, round_away, truncate
from .step import CLIP, HARD_SIGMOID, HARD_SWISH, PRELU, TANH, Step

_LN2 = f32(0.693147180559945)


def batch_norm_sums(step: Step) -> Array:
    count = step.layer.dims[-3]
    if step["common_bias"] and not step.is_wide:
        bias = step["common_bias"]
    else:
        bias = step.bias(count, f32(step["weight_scale"]) * step.in_scale)
    sums = step.x * per_channel(step.weights("weights", count)) + per_channel(bias)
    if step.layer.activation != PRELU:
        return np.asarray(sums)
    slopes = step.weights("slopes", count).astype(f32) * f32(256) / f32(step["slope_scale"])
    factors, bits = (slopes * f32(256), 16) if step.is_wide else (slopes, 8)
    return np.where(sums < 0, sums * per_channel(truncate(factors)) >> bits, sums)


def _scale(values: Array, exponent: int, lowest: int, highest: int) -> Array:
    exponent = min(max(exponent, lowest), highest)
    return values << exponent if exponent >= 0 else values >> -exponent


def _look_up(step: Step) -> Array:
    lowest, highest = limits(step.sources[0].type)
    index, code = step.x - lowest, c7x.CODES[step.layer.type]
    if step["method"] != 6:
        return np.asarray(step.block("table", code, highest - lowest + 1)[index])
    slopes, values = step.block("table", "h", 512)[0::2], step.block("table", code, 512)[1::2]
    rise = _scale(slopes[index >> 8] * (index & 255), step["slope_exponent"], -24, 8)
    return step.saturate(_scale(rise + values[index >> 8], step["result_exponent"], -17, 15))


def _exponential(t: Array, log2_e: np.float32, sixth: np.float32, last: np.float32) -> Array:
    """A polynomial of degree 4, times a power of two."""
    g = t * log2_e
    k = np.trunc(g)
    r = (g - k) * _LN2
    r2 = r * r
    series = (((f32(1) + r) + r2 * f32(0.5)) + (r2 * r) * sixth) + (r2 * r2) * last
    return np.where(k < -16, f32(0), np.ldexp(series, np.maximum(k, -17).astype(np.int32)))


def batch_norm(step: Step) -> Array:
    activation = step.layer.activation
    if activation <= CLIP:
        return step.finish(batch_norm_sums(step))
    if step["method"] >= 2:
        return _look_up(step)
    t = (step.x - step.sources[0].zero_point).astype(f32) * (f32(1) / step.in_scale)
    if activation == HARD_SIGMOID:
        gain, intercept = (f32(step[name]) / f32(1 << 24) for name in ("gain", "intercept"))
        real = np.clip(gain * t + intercept, 0, 1).astype(float)
        return step.saturate(round_away(real * float(step.out_scale) + step.layer.zero_point))
    if activation == HARD_SWISH:
        real = t * np.clip(t * f32(0.166666666) + f32(0.5), 0, 1)
    elif activation == TANH:  # The device only approximates this division.
        doubled = np.clip(f32(2) * t, -6, 6)
        e = _exponential(doubled, f32(1.44269504090), f32(0.1666667), f32(0.0416667))
        real = (e - f32(1)) / (e + f32(1))
    else:
        raise NoRuleError(f"activation {activation} without a table")
    return step.saturate(np.rint(real * step.out_scale + f32(step.layer.zero_point)))


def softmax(step: Step) -> Array:
    if step.layer.type != c7x.F32:
        raise NoRuleError("a softmax with an integer output")
    lanes, width = 8 if step.header.device & 0xFF == 4 else 16, step.x.shape[-1]
    rows, spare = step.x.reshape(-1, width), -width % lanes
    # The last vector is filled with the lowest value, unless it is the only one.
    filled = np.pad(rows, ((0, 0), (0, spare)), constant_values=limits(step.sources[0].type)[0])
    t = (filled - rows.max(axis=1, keepdims=True)).astype(f32) * (f32(1) / step.in_scale)
    e = _exponential(t, f32(1) / _LN2, f32(1) / f32(6), f32(1) / f32(6) / f32(4))
    if width < lanes:
        e[:, width:] = 0
    # Unlike sum, accumulate adds in order.
    by_lane = np.add.accumulate(e.reshape(len(rows), -1, lanes), axis=1)[:, -1]
    return np.asarray(e[:, :width] * (f32(1) / np.add.accumulate(by_lane, axis=1)[:, -1:]))
