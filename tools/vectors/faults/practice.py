"""The faults that the diagnosis may be built and tuned on."""

import numpy as np

from ..graph import Quant
from . import kernels
from .fixed_point import divide_away, round_away, saturate, wrap
from .kind import (
    Kinds,
    Result,
    Site,
    clamping,
    computing,
    eight_bit,
    first,
    operator,
    padded,
    per_channel,
    spatial,
    tabled,
    weighted,
    wide_kernel,
    windowed,
)

KINDS = Kinds()
_AXES = ("row", "column")


@KINDS.add(weighted)
def bias_wrong_in_some_channels(s: Site) -> Result:
    channels, bias = s.some_channels(), s.layer.bias.copy()
    worth = np.maximum(s.layer.real_scale[channels], 1e-7)
    errors = round_away(s.pick(-20, -6, -2, 0.5, 1, 3, 12) / worth)
    bias[channels] += errors
    return s.run(bias=bias), f"the biases of channels {channels} are off by {errors.tolist()}"


@KINDS.add(weighted, spreads=True)
def bias_rotated(s: Site) -> Result:
    by = s.pick(-2, -1, 2, 4)
    return s.run(bias=np.roll(s.layer.bias, -by)), f"channel c has the bias of channel c{by:+}"


@KINDS.add(weighted, spreads=True)
def bias_scaled(s: Site) -> Result:
    factor = s.pick(-1, 0.25, 0.5, 4)
    return s.run(bias=round_away(s.layer.bias * factor)), f"biases are multiplied by {factor}"


@KINDS.add(weighted, spreads=True)
def bias_missing_in_tail(s: Site) -> Result:
    count, bias = s.pick(2, 3, 4), s.layer.bias.copy()
    s.require(count < s.layer.channels)
    bias[-count:] = 0
    return s.run(bias=bias), f"the last {count} channels have no bias"


@KINDS.add(weighted, spreads=True)
def multiplier_short(s: Site) -> Result:
    bits, how = s.pick(4, 6, 7, 10, 12), s.pick("cut", "rounded")
    unit = 1 << (31 - bits)
    short = (s.layer.multiplier + unit // 2 * (how == "rounded")) // unit * unit
    return s.run(multiplier=short), f"multipliers are {how} to {bits} bits"


@KINDS.add(weighted, per_channel)
def scale_of_neighbour(s: Site) -> Result:
    channels, source = s.pick(s.some_channels(), None), np.arange(s.layer.channels)
    source[channels or slice(None)] -= 1
    output = s.run(multiplier=s.layer.multiplier[source], exponent=s.layer.exponent[source])
    return output, f"channels ({channels or 'all'}) have the scale of the channel before"


@KINDS.add(weighted)
def shift_off(s: Site) -> Result:
    channels = s.pick(s.some_channels(), None)
    by, exponent = s.pick(-1, 1) if channels else s.pick(-3, -2, 2), s.layer.exponent.copy()
    exponent[channels or slice(None)] -= by
    return s.run(
        exponent=exponent
    ), f"the right shift is off by {by:+} in {channels or 'all'} channels"


@KINDS.add(clamping, spreads=True)
def output_zero_point_off(s: Site) -> Result:
    by = s.pick(-5, -1, 1, 2, 16)
    quant = Quant(s.layer.quant.scale, s.layer.zero + by)
    return s.run(quant=quant), f"the output zero point is off by {by:+}, and the clamp is right"


@KINDS.add(weighted, spreads=True)
def input_zero_point_off(s: Site) -> Result:
    by = s.pick(-3, -1, 1, 2, 8)
    s.require(s.layer.input_zero + by != 0)
    quant = Quant(s.layer.input_quants[0].scale, s.layer.input_zero + by)
    return s.run(input_quants=(quant,)), f"the input zero point is off by {by:+}"


@KINDS.add(clamping)
def upper_clamp_low(s: Site) -> Result:
    high = int(np.quantile(s.right, s.pick(0.9, 0.99, 0.999))) - 1
    s.require(high > s.layer.low)
    return s.run(high=high), f"the upper clamp is {high}, not {s.layer.high}"


@KINDS.add(clamping, spreads=True)
def lower_clamp_high(s: Site) -> Result:
    by = s.pick(1, 2, 8, 40)
    return s.run(low=s.layer.low + by), f"the lower clamp is {by} too high"


@KINDS.add(computing)
def outputs_shifted(s: Site) -> Result:
    _, width, channels = s.layer.shape
    by = s.pick(1, 2, 4, channels, width * channels) * s.pick(-1, 1)
    s.require(abs(by) < s.right.size)
    output = np.roll(s.right.reshape(-1), by)
    output[slice(by) if by > 0 else slice(by, None)] = 0
    return output, f"outputs are stored {by:+} elements from their place, and the gap holds 0"


@KINDS.add(computing, spatial)
def outputs_transposed(s: Site) -> Result:
    order = s.pick("WHC", "HCW", "CWH")
    return s.right.transpose(["HWC".index(a) for a in order]), f"the output is written as {order}"


@KINDS.add(computing, spatial)
def outputs_of_frame_before(s: Site) -> Result:
    row = s.between(0, s.layer.shape[0] - 1)
    output = np.concatenate([s.right[:row], s.stale[row:]])
    return output, f"from row {row} on, the output is that of the frame before"


@KINDS.add(weighted)
def weights_reordered(s: Site) -> Result:
    order, weights = s.pick("OIHW", "IHWO", "HWOI"), s.layer.weights
    own = "IHWO" if s.layer.kind == "DEPTHWISE_CONV_2D" else "OHWI"
    stored = weights.transpose(["OHWI".index(a) for a in order])
    read = stored.reshape([weights.shape["OHWI".index(a)] for a in own])
    output = s.run(weights=read.transpose([own.index(a) for a in "OHWI"]))
    return output, f"weights are stored as {order} and read as {own}"


@KINDS.add(weighted, wide_kernel, spreads=True)
def kernel_mirrored(s: Site) -> Result:
    axis = s.pick(0, 1)
    output = s.run(weights=np.flip(s.layer.weights, axis + 1))
    return output, f"the kernel's {_AXES[axis]}s are in reverse order"


@KINDS.add(weighted, spreads=True)
def weights_sign_confused(s: Site) -> Result:
    weights = s.layer.weights
    if s.layer.dtype == "uint8":
        return s.run(weights=wrap(weights, 8)), "uint8 weights are read as int8"
    return s.run(weights=wrap(weights + 128, 8)), "the top bit of every weight is inverted"


@KINDS.add(weighted)
def one_weight_wrong(s: Site) -> Result:
    weights = s.layer.weights.copy()
    place = tuple(s.between(0, size - 1) for size in weights.shape)
    old, new = weights[place], s.pick(0, s.between(1, 127), int(weights[place]) ^ 16)
    weights[place] = new
    return s.run(weights=weights), f"the weight at OHWI {list(place)} is {new}, not {old}"


@KINDS.add(windowed, spatial)
def stride_off(s: Site) -> Result:
    axis, stride = s.pick(0, 1), list(s.layer.stride)
    stride[axis] = s.pick(*(other for other in (1, 2, 3) if other != stride[axis]))
    return s.run(stride=tuple(stride)), f"the stride between {_AXES[axis]}s is {stride[axis]}"


@KINDS.add(windowed, spatial, spreads=True)
def window_off(s: Site) -> Result:
    down, right = s.pick((1, 0), (-1, 0), (0, -1), (1, 1), (0, 2))
    before = (s.layer.before[0] - down, s.layer.before[1] - right)
    return s.run(before=before), f"every window is off by {down:+} rows and {right:+} columns"


@KINDS.add(weighted, padded, spreads=True)
def padding_from_image(s: Site) -> Result:
    how = s.pick("mirrors the image", "wraps around")
    places = []
    for axis in (0, 1):
        taps, size = kernels.taps(s.layer, axis), s.image.shape[axis]
        mirrored = size - 1 - np.abs(size - 1 - np.abs(taps))
        places.append(taps % size if how == "wraps around" else mirrored)
    return s.from_cells(kernels.gather(s.centred, places[0], places[1])), f"padding {how}"


@KINDS.add(weighted, padded, eight_bit, spreads=True)
def padding_constant(s: Site) -> Result:
    value = s.filled(s.pick(0x01, 0x7F, 0x80, 0x81, 0xFF))
    cells = kernels.windows(s.layer, s.centred, value - s.layer.input_zero)
    return s.from_cells(cells), f"padding holds the stored value {value}"


def _too_few_bits(s: Site) -> int:
    bits = int(np.abs(s.total).max()).bit_length() + 1 - s.between(1, 3)
    s.require(bits >= 10 and bits != 16)
    return bits


@KINDS.add(weighted)
def sum_wraps(s: Site) -> Result:
    bits = _too_few_bits(s)
    return s.from_total(wrap(s.total, bits)), f"the sum with its bias wraps at {bits} bits"


@KINDS.add(weighted)
def sum_saturates(s: Site) -> Result:
    bits = _too_few_bits(s)
    output = s.from_total(saturate(s.total - s.layer.bias, bits) + s.layer.bias)
    return output, f"the sum saturates at {bits} bits before the bias is added"


@KINDS.add(computing, spatial)
def rows_not_computed(s: Site) -> Result:
    count, end, byte = s.pick(1, 2), s.pick("first", "last"), s.pick(0x00, 0xCD)
    output = s.right.copy()
    output[slice(count) if end == "first" else slice(-count, None)] = s.filled(byte)
    return output, f"the {end} {count} rows are not computed, and hold {byte:#04x}"


@KINDS.add(computing, spatial)
def column_not_computed(s: Site) -> Result:
    column, output = s.pick(0, s.layer.shape[1] - 1), s.right.copy()
    held, name = s.pick(
        (s.stale[:, column], "the frame before"), (np.array(s.layer.zero), "the zero point")
    )
    output[:, column] = held
    return output, f"column {column} is not computed, and holds {name}"


@KINDS.add(computing)
def channels_not_computed(s: Site) -> Result:
    channels, value = s.some_channels(), s.pick(s.layer.zero, 0, s.filled(0xA5))
    output = s.right.copy()
    output[..., channels] = value
    return output, f"channels {channels} are not computed, and hold {value}"


@KINDS.add(tabled)
def table_shifted(s: Site) -> Result:
    by = s.pick(-4, -1, 2, 3)
    return s.run_on(np.clip(s.image + by, *s.layer.limits)), f"the table's index is off by {by:+}"


@KINDS.add(tabled)
def table_entry_wrong(s: Site) -> Result:
    entry, value = s.image.flat[s.between(0, s.image.size - 1)], s.between(*s.layer.limits)
    return np.where(s.image == entry, value, s.right), f"the table gives {value} for {entry}"


@KINDS.add(operator("ADD"), spreads=True)
def add_with_one_scale(s: Site) -> Result:
    side = s.pick(0, 1)
    scale = s.layer.input_quants[side].scale
    quants = tuple(Quant(scale, quant.zero_point) for quant in s.layer.input_quants)
    return s.run(input_quants=quants), f"both operands have the scale of operand {side}"


@KINDS.add(operator("ADD"), spreads=True)
def add_operand_dropped(s: Site) -> Result:
    side, inputs = s.pick(0, 1), list(s.inputs)
    inputs[side] = np.full_like(inputs[side], s.layer.input_quants[side].zero_point)
    return s.run_on(*inputs), f"operand {side} is left out"


@KINDS.add(operator("AVERAGE_POOL_2D"))
def average_divisor_off(s: Site) -> Result:
    by, sums = s.pick(-1, 1, 3), kernels.windows(s.layer, s.image).sum((2, 3))
    mean = divide_away(sums, kernels.cell_counts(s.layer, s.image) + by)
    return kernels.clamp(s.layer, mean), f"the average's divisor is off by {by:+}"


@KINDS.add(operator("AVERAGE_POOL_2D"))
def average_truncated(s: Site) -> Result:
    sums, counts = (
        kernels.windows(s.layer, s.image).sum((2, 3)),
        kernels.cell_counts(s.layer, s.image),
    )
    if s.pick(True, False):
        return sums // counts, "the average is rounded down"
    return np.sign(sums) * (np.abs(sums) // counts), "the average is truncated towards zero"


@KINDS.add(operator("MAX_POOL_2D"))
def maximum_starts_at_zero(s: Site) -> Result:
    start = s.pick(0, s.layer.zero)
    return np.maximum(s.right, start), f"the maximum starts at the stored value {start}"


@KINDS.add(first)
def input_scaled(s: Site) -> Result:
    gain, offset = s.pick((1, 1), (1, -3), (0.5, 0), (2, 0), (0.9, 0))
    image = round_away(s.centred * gain) + s.layer.input_zero + offset
    output = s.run_on(np.clip(image, *s.layer.limits))
    return output, f"the model's input has a gain of {gain} and an offset of {offset} steps"


@KINDS.add(first, spatial)
def input_mirrored(s: Site) -> Result:
    axis = s.pick(0, 1)
    return s.run_on(np.flip(s.image, axis)), f"the model's input has its {_AXES[axis]}s reversed"


@KINDS.add(first)
def input_shifted(s: Site) -> Result:
    by = s.pick(1, 2, 4, 44)
    image = np.concatenate([s.image.reshape(-1)[by:], np.zeros(by, np.int64)])
    return s.run_on(image), f"the model's input is read from element {by} on, and ends in zeros"
