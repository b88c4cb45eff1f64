"""The faults that measure the diagnosis. Do not read this while tuning."""

from dataclasses import replace

import numpy as np

from . import held_out_odd, kernels
from .fixed_point import divide_away, round_away, saturate, split, wrap
from .kind import (
    Fault,
    Kinds,
    Result,
    Site,
    eight_bit,
    first,
    operator,
    per_channel,
    spatial,
    weighted,
    wide_kernel,
)
from .layer import POOLS, Layer

KINDS = Kinds(held_out_odd.KINDS)
_SOFTMAX_SUM_LIMIT = 500
_AXES = ("row", "column")
_dense = operator("CONV_2D", "FULLY_CONNECTED")


def _inner(layer: Layer) -> bool:
    """Its input is not the model's, even through a RESHAPE."""
    return layer.index > 1


@KINDS.add(weighted, lambda layer: layer.weight_zero != 0, spreads=True)
def weight_zero_point_assumed(s: Site) -> Result:
    zero = s.pick(0, 127, 128)
    return s.run(weight_zero=zero), f"the weights' zero point is taken to be {zero}"


@KINDS.add(weighted, lambda layer: layer.input_zero != 0, spreads=True)
def folded_offset_incomplete(s: Site) -> Result:
    block = s.pick(4, 8, 16)
    weights = (s.layer.weights - s.layer.weight_zero).reshape(s.layer.channels, -1)
    s.require(weights.shape[1] > block)
    left = weights[:, (weights.shape[1] - 1) // block * block :].sum(1)
    output = s.run(bias=s.layer.bias + left * s.layer.input_zero)
    return output, f"the filter sums that fold the zero point in lack their last block of {block}"


@KINDS.add(weighted)
def bias_of_another_layer(s: Site) -> Result:
    others = [o for o in s.network.layers[: s.layer.index] if o.bias.size >= s.layer.channels]
    other = s.pick(*others[-2:])
    output = s.run(bias=other.bias[: s.layer.channels])
    return output, f"the bias pointer is still that of layer {other.index}"


@KINDS.add(weighted, per_channel, spreads=True)
def scales_restart_in_each_core(s: Site) -> Result:
    cores = s.pick(2, 2, 4)
    source = np.arange(s.layer.channels) % -(-s.layer.channels // cores)
    output = s.run(multiplier=s.layer.multiplier[source], exponent=s.layer.exponent[source])
    return output, f"{cores} cores share the channels, and each reads the scales from channel 0 on"


@KINDS.add(weighted, _inner)
def scale_from_wrong_tensor(s: Site) -> Result:
    before = s.network.layers[s.layer.index - 1]
    scale, name = s.pick(
        (s.layer.quant.scale, "output"), (before.input_quants[0].scale, "previous layer's input")
    )
    multiplier, exponent = split(s.layer.real_scale * scale / s.layer.input_quants[0].scale)
    output = s.run(multiplier=multiplier, exponent=exponent)
    return output, f"multipliers are derived with the scale of the {name} in place of the input's"


@KINDS.add(_dense, spreads=True)
def filter_pitch_aligned(s: Site) -> Result:
    unit, weights = s.pick(4, 16, 32), s.layer.weights
    rows = weights.reshape(s.layer.channels, -1)
    stored = np.pad(rows, ((0, 0), (0, -rows.shape[1] % unit)), constant_values=s.layer.weight_zero)
    output = s.run(weights=stored.reshape(-1)[: weights.size].reshape(weights.shape))
    return output, f"filters are packed to multiples of {unit} weights, and read as if dense"


@KINDS.add(weighted, _inner, spatial)
def input_pitch_short(s: Site) -> Result:
    height, width, channels = s.image.shape
    pitch = s.layer.shape[1] if s.layer.shape[1] != width else width - s.pick(1, 2)
    pixels = np.arange(height)[:, None] * pitch + np.arange(width)
    output = s.run_on(s.image.reshape(-1, channels)[pixels])
    return output, f"input rows are taken to be {pitch} pixels apart, not {width}"


@KINDS.add(operator("DEPTHWISE_CONV_2D"), spreads=True)
def depthwise_input_not_advanced(s: Site) -> Result:
    block, source = s.pick(4, 8, 16), np.arange(s.image.shape[2])
    s.require(len(source) > block)
    source[-block:] -= min(block, len(source) - block)
    output = s.run_on(s.image[..., source])
    return output, f"the last {block} channels filter the input channels of the block before"


@KINDS.add(operator("CONV_2D"), spatial, spreads=True)
def leftover_pixels_skipped(s: Site) -> Result:
    block, byte = s.pick(2, 3, 4, 6), s.pick(0x00, 0xAA)
    output = s.right.reshape(-1, s.layer.channels).copy()
    output[len(output) // block * block :] = s.filled(byte)
    return output, f"pixels past the last multiple of {block} are left out, and hold {byte:#04x}"


@KINDS.add(_dense, spreads=True)
def last_vector_overlaps(s: Site) -> Result:
    lanes, cells = s.pick(4, 8, 16, 32), s.cells
    terms = cells.reshape(*cells.shape[:2], -1).copy()
    count = terms.shape[-1]
    s.require(count > lanes)
    terms[..., count - lanes : count // lanes * lanes] *= 2
    output = s.from_cells(terms.reshape(cells.shape))
    return output, f"a sum's last vector of {lanes} is moved back to fit; the overlap counts twice"


@KINDS.add(weighted, wide_kernel, spreads=True)
def kernel_loop_short(s: Site) -> Result:
    axis, weights = s.pick(0, 1), s.layer.weights.copy()
    np.moveaxis(weights, axis + 1, 0)[-1] = s.layer.weight_zero
    return s.run(weights=weights), f"the loop over the kernel's {_AXES[axis]}s ends one early"


@KINDS.add(weighted, wide_kernel, _inner, spreads=True)
def bounds_check_strict(s: Site) -> Result:
    axis, end, image = s.pick(0, 1), s.pick("first", "last"), s.image.copy()
    np.moveaxis(image, axis, 0)[0 if end == "first" else -1] = s.layer.input_zero
    return s.run_on(image), f"the bounds check takes the input's {end} {_AXES[axis]} for padding"


@KINDS.add(weighted, eight_bit, spreads=True)
def clamp_before_zero_point(s: Site) -> Result:
    steps = kernels.clamp(s.layer, kernels.rescale(s.layer, s.total))
    output = np.clip(steps + s.layer.zero, *s.layer.limits)
    return output, "the clamp comes first, and the zero point is then added with saturation"


@KINDS.add(weighted, eight_bit, spreads=True)
def high_multiply_unrounded(s: Site) -> Result:
    exponent, ties = s.layer.exponent, s.pick("up", "away from zero")
    high = (s.total << np.maximum(exponent, 0)) * s.layer.multiplier >> 31
    unit = 1 << np.maximum(-exponent, 0)
    output = s.from_steps((high + unit // 2) // unit if ties == "up" else divide_away(high, unit))
    return output, f"the doubling high multiplication truncates, and the shift rounds ties {ties}"


@KINDS.add(weighted, _inner, lambda layer: layer.dtype == "int8", spreads=True)
def input_zero_extended(s: Site) -> Result:
    lanes, image = s.pick("all", "even", "odd"), s.image.copy()
    image[..., slice(None) if lanes == "all" else slice(int(lanes == "odd"), None, 2)] &= 0xFF
    return s.run_on(image), f"the input is widened without its sign in {lanes} channels"


@KINDS.add(operator("FULLY_CONNECTED"))
def flattened_channels_first(s: Site) -> Result:
    s.require(min(s.image.shape) > 1)
    order = s.pick("CHW", "CWH")
    output = s.run_on(s.image.transpose(["HWC".index(axis) for axis in order]))
    return output, f"the feature map is flattened as {order}, and the weights expect HWC"


@KINDS.add(operator(*POOLS), spatial)
def pool_bound_inclusive(s: Site) -> Result:
    rows, columns = s.pick((1, 0), (0, 1), (1, 1))
    kernel = (s.layer.kernel[0] + rows, s.layer.kernel[1] + columns)
    return s.run(kernel=kernel), f"the pooling window is {kernel}, not {s.layer.kernel}"


@KINDS.add(operator("AVERAGE_POOL_2D"))
def average_summed_in_16_bits(s: Site) -> Result:
    narrow, how = s.pick((wrap, "wraps"), (saturate, "saturates"))
    sums = narrow(kernels.windows(s.layer, s.image).sum((2, 3)), 16)
    mean = divide_away(sums, kernels.cell_counts(s.layer, s.image))
    return kernels.clamp(s.layer, mean), f"the average's sum {how} at 16 bits"


@KINDS.add(operator("AVERAGE_POOL_2D"))
def average_by_short_reciprocal(s: Site) -> Result:
    bits, sums = s.pick(7, 8, 10), kernels.windows(s.layer, s.image).sum((2, 3))
    reciprocal = (1 << bits) // kernels.cell_counts(s.layer, s.image)
    output = kernels.clamp(s.layer, divide_away(sums * reciprocal, 1 << bits))
    return output, f"the average multiplies by a reciprocal cut to {bits} fractional bits"


@KINDS.add(operator("ADD"), spreads=True)
def add_operand_shift_lost(s: Site) -> Result:
    quants = list(s.layer.input_quants)
    side = int(quants[1].scale < quants[0].scale)
    shift = -int(split(quants[side].scale / (2 * quants[1 - side].scale))[1])
    # Scaling the values leaves the common scale as it is.
    inputs, zero = list(s.inputs), quants[side].zero_point
    inputs[side] = ((inputs[side] - zero) << shift) + zero
    return s.run_on(*inputs), "the operand with the finer scale gets its multiplier, but no shift"


@KINDS.add(operator("ADD", "MUL"))
def one_operand_bound_twice(s: Site) -> Result:
    side = s.pick(0, 1)
    output = s.run_on(s.inputs[side], s.inputs[side])
    return output, f"both pointers lead to operand {side}, each with its own scale and zero point"


@KINDS.add(operator("LEAKY_RELU"))
def leaky_slope_default(s: Site) -> Result:
    alpha = s.pick(0.01, 0.125, 0.2, 0.3)
    return s.run(options={"alpha": alpha}), f"the slope below zero is {alpha}, not the model's"


@KINDS.add(operator("LOGISTIC", "TANH"))
def hard_activation_substituted(s: Site) -> Result:
    real = s.centred * s.layer.input_quants[0].scale
    slope = 1 if s.layer.kind == "TANH" else s.pick(1 / 6, 0.2, 0.25)
    line = np.clip(real, -1, 1) if s.layer.kind == "TANH" else np.clip(real * slope + 0.5, 0, 1)
    output = s.from_steps(round_away(line / s.layer.quant.scale))
    return output, f"the curve is replaced by a clipped line of slope {slope:.3g}"


@KINDS.add(operator("CONCATENATION"))
def concatenated_on_wrong_axis(s: Site) -> Result:
    axis = s.pick(0, 1)
    return np.concatenate(s.inputs, axis), f"the inputs are joined along {'HW'[axis]}, not C"


@KINDS.add(operator("RESIZE_BILINEAR"))
def resize_centres_ignored(s: Site) -> Result:
    corners, image = s.pick(0, 1), s.image.astype(np.float64)
    for axis in (0, 1):
        old, new = image.shape[axis], s.layer.shape[axis]
        places = np.arange(new) * (old - corners) / (new - corners)
        below = places.astype(np.int64)
        part = np.expand_dims(places - below, (1 - axis, 2))
        low, high = (np.take(image, below + step, axis, mode="clip") for step in (0, 1))
        image = low + (high - low) * part
    rule = "aligns the corners" if corners else "samples from the origin"
    return round_away(image), f"the resize {rule}, and ignores half-pixel centres"


@KINDS.add(operator("TRANSPOSE_CONV"))
def transposed_cropped_at_start(s: Site) -> Result:
    s.require(s.layer.kernel == (3, 3) and s.layer.options["strideH"] == 2)
    (top, left), (height, width, _) = s.pick((1, 1), (1, 0), (0, 1)), s.layer.shape
    total = np.zeros((height + 1, width + 1, s.layer.channels), np.int64)
    for row, column in np.ndindex(3, 3):
        part = s.centred @ s.layer.weights[:, row, column].T
        total[row : row + height : 2, column : column + width : 2] += part
    output = s.from_total(total[top : top + height, left : left + width] + s.layer.bias)
    return output, f"the full result is cropped from ({top}, {left}), not from (0, 0)"


@KINDS.add(first, spatial, eight_bit)
def input_colour_means_subtracted(s: Site) -> Result:
    s.require(s.image.shape[2] == 3)
    means = s.pick((124, 116, 104), (104, 117, 123), (125, 123, 114))
    output = s.run_on(np.clip(s.image + 128 - np.array(means), *s.layer.limits))
    return output, f"the application centres the three colours on {means}, not on 128"


def _sparing_softmax(fault: Fault) -> Fault:
    """Draws again where LiteRT's softmax would abort, as it does once its powers sum to 512."""

    def guarded(s: Site) -> Result:
        output, sentence = fault(s)
        *body, last = s.network.layers
        if last.kind == "SOFTMAX" and last.channels > _SOFTMAX_SUM_LIMIT:
            stored = output.astype(s.layer.dtype).astype(np.int64).reshape(s.layer.shape)
            values = s.network.healthy | {s.layer.output: stored}
            for layer in body[s.layer.index + 1 :]:
                inputs = [values[tensor] for tensor in layer.inputs]
                values[layer.output] = s.network.right_output(layer, inputs)
            logits = values[last.inputs[0]] * last.input_quants[0].scale
            s.require(np.exp(logits - logits.max()).sum() < _SOFTMAX_SUM_LIMIT)
        return output, sentence

    return guarded


KINDS[:] = [replace(kind, fault=_sparing_softmax(kind.fault)) for kind in KINDS]
