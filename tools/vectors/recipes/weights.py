"""Weights, bias and output quantisation for the multiply-accumulate operators."""

import math
from typing import NamedTuple

import numpy as np

from ..graph import Array, ChannelQuant, Quant, Shape, Tensor
from ..model_builder import QUANTISED, ModelBuilder, constant, half_range, limits

_DEVIATIONS_IN_RANGE = 2.5  # Leaves a few saturated outputs, and only a few.


class Parameters(NamedTuple):
    weights: Tensor
    bias: Tensor
    output_quant: Quant | None


def _rms(values: Array) -> float:
    return max(float(np.sqrt(np.mean(np.square(values.astype(float))))), 0.1)


def spread(tensor: Tensor) -> float:
    """The typical distance from the zero point in steps; a guess for a computed tensor."""
    values = tensor.frames if tensor.frames is not None else tensor.constant
    if values is None:
        return half_range(tensor.dtype) / 3
    return _rms(values.astype(float) - tensor.zero_point)


def weighted_input(s: ModelBuilder, dtype: str, shape: Shape) -> Tensor:
    """With `high_gain` the values are tiny, so that a multiplier above 1 does not saturate."""
    if dtype in QUANTISED and s.flag("high_gain", 0.1):
        quant = s.quant(dtype, centred=True)
        assert quant
        reach = 100 if dtype == "int16" else 2
        return s.input(dtype, shape, quant, (quant.zero_point - reach, quant.zero_point + reach))
    return s.any_input(dtype, shape)


def draw_parameters(
    s: ModelBuilder,
    x: Tensor,
    shape: Shape,
    channel_axis: int,
    taps: int,
    *,
    allow_int4: bool = True,
    allow_narrow_bias: bool = True,
) -> Parameters:
    """Chooses the weight scale last, so that sums of `taps` products fill the output range."""
    channels = shape[channel_axis]
    if x.dtype == "float32":
        weights = constant(s.rng.normal(0, 1 / math.sqrt(taps), shape), "float32")
        return Parameters(weights, constant(s.rng.normal(0, 1, channels), "float32"), None)

    dtype, zero_point, span = "int8", 0, (-127, 127)
    if x.dtype == "uint8":
        dtype, zero_point, span = "uint8", s.integer(90, 165), limits("uint8")
    elif allow_int4 and s.flag("int4", 0.15):
        dtype, span = "int4", (-8, 7)
    if spread(x) < half_range(x.dtype) / 40:
        span = (zero_point - 1, zero_point + 1)
    elif s.power_of_two and dtype != "int4":
        span = (zero_point - 3, zero_point + 3)  # Small sums need short shifts, which tie often.
    values = s.values("int16", shape, span)

    output = s.quant(x.dtype)
    assert output
    sum_spread = math.sqrt(taps) * spread(x) * _rms(values - zero_point)
    multiplier = half_range(x.dtype) / (_DEVIATIONS_IN_RANGE * sum_spread)
    scale = multiplier * output.scale / x.scale

    bias_type = "int32"
    if x.dtype == "int16":
        bias_type = s.pick("bias_type", ["int32", "int64"]) if allow_narrow_bias else "int64"
    weights = constant(values, dtype)
    bias = constant(s.rng.normal(0, sum_spread / 3, channels), bias_type)
    if x.dtype != "uint8" and s.flag("per_channel", 0.6):
        scales = [s.scale(scale * s.real(0.6, 1.6)) for _ in range(channels)]
        weights.channel_quant = ChannelQuant(scales, channel_axis)
        bias.channel_quant = ChannelQuant([x.scale * each for each in scales], 0)
    else:
        weights.quant = Quant(s.scale(scale), zero_point)
        bias.quant = Quant(x.scale * weights.scale)
    return Parameters(weights, bias, output)
