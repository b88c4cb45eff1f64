"""Practice faults in a layer's arithmetic, most of which look like a simpler one."""

import numpy as np

from . import kernels
from .fixed_point import divide_away, round_away, saturate, scale_by, wrap
from .kind import (
    Kinds,
    Result,
    Site,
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
)

KINDS = Kinds()


@KINDS.add(weighted, spreads=True)
def bias_read_at_half_width(s: Site) -> Result:
    whole, half = ("int64", "int32") if s.layer.dtype == "int16" else ("int32", "int16")
    bias = s.layer.bias.astype(whole).view(half)[: s.layer.channels].astype(np.int64)
    return s.run(bias=bias), f"the array of {whole} biases is read as an array of {half}"


@KINDS.add(weighted, spreads=True)
def bias_rescaled_apart(s: Site) -> Result:
    bias = s.layer.bias
    steps = kernels.rescale(s.layer, s.total - bias) + kernels.rescale(s.layer, bias)
    return s.from_steps(steps), "the sum and the bias are each rescaled and rounded, then added"


@KINDS.add(weighted, spreads=True)
def bias_low_bits_lost(s: Site) -> Result:
    bits = s.pick(3, 4, 6, 8)
    return s.run(bias=s.layer.bias >> bits << bits), f"biases lose their low {bits} bits"


@KINDS.add(weighted)
def bias_of_first_block(s: Site) -> Result:
    block = s.pick(4, 8, 16, 32)
    bias = s.layer.bias[np.arange(s.layer.channels) % block]
    return s.run(bias=bias), f"every block of {block} channels has the first block's biases"


@KINDS.add(weighted, per_channel, spreads=True)
def shift_shared_by_block(s: Site) -> Result:
    block = s.pick(2, 4, 16)
    exponent = s.layer.exponent[np.arange(s.layer.channels) // block * block]
    return s.run(
        exponent=exponent
    ), f"each {block} channels share their first one's shift, but not its multiplier"


@KINDS.add(weighted, spreads=True)
def scale_power_of_two(s: Site) -> Result:
    up = s.layer.multiplier > 2**30.5
    multiplier = np.where(s.layer.multiplier > 0, 1 << 30, 0)
    output = s.run(multiplier=multiplier, exponent=s.layer.exponent + up)
    return output, "each scale is replaced by the nearest power of two"


@KINDS.add(weighted, spreads=True)
def shift_before_multiply(s: Site) -> Result:
    guard = s.pick(0, 1, 3)
    early = np.maximum(-s.layer.exponent - guard, 0)
    total = divide_away(s.total, 1 << early) << early
    return s.from_total(
        total
    ), f"the sum is shifted and rounded before the multiplication, keeping {guard} more bits"


@KINDS.add(weighted, spreads=True)
def zero_point_before_rescale(s: Site) -> Result:
    output = kernels.clamp(s.layer, kernels.rescale(s.layer, s.total + s.layer.zero))
    return output, "the output zero point is added to the sum before it is rescaled, not after"


@KINDS.add(weighted, eight_bit, spreads=True)
def narrowed_before_zero_point(s: Site) -> Result:
    steps = wrap(kernels.rescale(s.layer, s.total), 8)
    return s.from_steps(
        steps
    ), "the rescaled sum is cast to int8 before the zero point and the clamp"


@KINDS.add(weighted, spatial)
def clamp_missing_in_last_pixels(s: Site) -> Result:
    count, output = s.pick(1, 2, 3), s.right.copy()
    output[-1, -count:] = kernels.rescale(s.layer, s.total)[-1, -count:] + s.layer.zero
    return output, f"only the last {count} pixels are stored without a clamp"


@KINDS.add(computing)
def output_lanes_interleaved(s: Site) -> Result:
    group = s.pick(1, 4, 8)
    whole, output = s.right.size // (4 * group) * 4 * group, s.right.flatten()
    output[:whole] = output[:whole].reshape(-1, 4, group)[:, [0, 2, 1, 3]].reshape(-1)
    return output, f"of every four groups of {group} outputs, the middle two are exchanged"


@KINDS.add(computing, spatial)
def output_pitch_too_long(s: Site) -> Result:
    gap = s.pick(4, 16, 32)
    rows = np.pad(s.right.reshape(s.layer.shape[0], -1), ((0, 0), (0, gap)))
    return rows.reshape(-1)[
        : s.right.size
    ], f"each output row is followed by {gap} zeros, and read without them"


@KINDS.add(operator("CONV_2D", "FULLY_CONNECTED"), spreads=True)
def weights_interleaved(s: Site) -> Result:
    weights = s.layer.weights.reshape(s.layer.channels, -1).copy()
    whole = weights.shape[1] // 4 * 4
    weights[:, :whole] = weights[:, np.arange(whole).reshape(-1, 4)[:, [0, 2, 1, 3]].reshape(-1)]
    output = s.run(weights=weights.reshape(s.layer.weights.shape))
    return output, "of every four weights of a filter, the middle two are exchanged"


@KINDS.add(weighted, spreads=True)
def weights_lose_low_bits(s: Site) -> Result:
    bits = s.pick(1, 1, 2, 4)
    return s.run(weights=s.layer.weights >> bits << bits), f"weights lose their low {bits} bits"


@KINDS.add(operator("CONV_2D", "FULLY_CONNECTED"))
def weight_line_repeated(s: Site) -> Result:
    line, weights = s.pick(16, 32, 64), s.layer.weights.flatten()
    at = s.between(1, weights.size // line - 1) * line
    weights[at : at + line] = weights[at - line : at]
    output = s.run(weights=weights.reshape(s.layer.weights.shape))
    return output, f"the {line} weights from offset {at} repeat the {line} before"


@KINDS.add(weighted, wide_kernel, spatial)
def dilation_left_over(s: Site) -> Result:
    dilation = s.pick((2, 2), (1, 2), (2, 1))
    return s.run(dilation=dilation), f"a dilation of {dilation} is applied, with the padding kept"


@KINDS.add(weighted, padded)
def bottom_padding_unfilled(s: Site) -> Result:
    old = s.network.frame_before[s.layer.inputs[0]] - s.layer.input_zero
    cells = kernels.windows(s.layer, np.concatenate([s.centred, old]))
    return s.from_cells(cells), "the padding below the image holds the top of an earlier image"


@KINDS.add(weighted, padded, spreads=True)
def clipped_kernel_not_advanced(s: Site) -> Result:
    axis, places = s.pick(0, 1), [kernels.taps(s.layer, 0), kernels.taps(s.layer, 1)]
    taps = places[axis]
    moved = taps - np.minimum(taps[:, :1], 0)
    places[axis] = np.where(moved <= taps[:, -1:], moved, -1)
    output = s.from_cells(kernels.gather(s.centred, places[0], places[1]))
    return (
        output,
        f"a window clipped at the {('top', 'left')[axis]} still starts at the kernel's first tap",
    )


@KINDS.add(weighted, eight_bit, spreads=True)
def partial_sums_saturate(s: Site) -> Result:
    count, terms = s.pick(4, 8, 16), kernels.products(s.layer, s.cells)
    s.require(terms.shape[-1] > count)
    parts = np.add.reduceat(terms, np.arange(0, terms.shape[-1], count), axis=-1)
    output = s.from_total(saturate(parts, 16).sum(-1) + s.layer.bias)
    return output, f"each partial sum of {count} products saturates at 16 bits"


@KINDS.add(weighted, spatial)
def tile_left_at_bias(s: Site) -> Result:
    size, total = s.pick(1, 2, 4), s.total
    row, column = (s.between(0, (extent - 1) // size) * size for extent in s.layer.shape[:2])
    total[row : row + size, column : column + size] = s.layer.bias
    return s.from_total(
        total
    ), f"the {size}x{size} tile at row {row}, column {column} gets its bias but no products"


@KINDS.add(tabled, spreads=True)
def table_interpolated(s: Site) -> Result:
    step, table = s.pick(8, 16, 32), kernels.table(s.layer)
    knots = np.append(np.arange(0, 256, step), 255)
    output = round_away(np.interp(s.image - s.layer.limits[0], knots, table[knots]))
    return output, f"the table keeps one entry in {step}, and interpolates between them"


@KINDS.add(operator("ADD"), spreads=True)
def add_operands_rounded_apart(s: Site) -> Result:
    left, right = (
        scale_by(values - quant.zero_point, quant.scale / s.layer.quant.scale)
        for values, quant in zip(s.inputs, s.layer.input_quants, strict=True)
    )
    return s.from_steps(
        left + right
    ), "each operand is rounded to the output's scale before the sum"


@KINDS.add(operator("ADD", "MUL"))
def operand_broadcast(s: Site) -> Result:
    axis = s.pick(0, 1, 2)
    second = np.broadcast_to(np.take(s.inputs[1], [0], axis), s.layer.shape)
    return s.run_on(
        s.image, second
    ), f"the second operand is broadcast from index 0 of {'HWC'[axis]}"


@KINDS.add(operator("AVERAGE_POOL_2D"))
def average_of_averages(s: Site) -> Result:
    counts = kernels.windows(s.layer, np.ones_like(s.image)).sum(3)
    rows = divide_away(kernels.windows(s.layer, s.image).sum(3), np.maximum(counts, 1))
    output = divide_away(rows.sum(2), (counts > 0).sum(2))
    return output, "each row of a window is averaged and rounded, and then the rows are"


@KINDS.add(first, spatial, eight_bit)
def input_through_rgb565(s: Site) -> Result:
    s.require(s.image.shape[2] == 3)
    lost = np.array(s.pick((3, 2, 3), (3, 3, 3)))
    return s.run_on(
        s.image >> lost << lost
    ), f"the model's input loses {lost.tolist()} low bits of its three colours"
