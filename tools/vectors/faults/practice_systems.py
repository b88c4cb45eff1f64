"""Practice faults of memory, transfers, tiling and the datapath."""

import numpy as np

from . import kernels
from .fixed_point import round_away, wrap
from .kind import (
    Kinds,
    Result,
    Site,
    computing,
    eight_bit,
    first,
    operator,
    padded,
    spatial,
    weighted,
    wide_kernel,
)
from .layer import Layer

KINDS = Kinds()


def _inner(layer: Layer) -> bool:
    return computing(layer) and not first(layer)


def _rectified(layer: Layer) -> bool:
    return layer.low == layer.zero


@KINDS.add(weighted, spreads=True)
def last_terms_dropped(s: Site) -> Result:
    count = s.pick(1, 2, 3)
    terms = kernels.products(s.layer, s.cells)[..., :-count]
    return s.from_total(terms.sum(-1) + s.layer.bias), f"each sum lacks its last {count} products"


@KINDS.add(weighted, spatial)
def accumulator_not_cleared(s: Site) -> Result:
    period, total = s.pick(s.layer.shape[1], 16, 64), s.total.reshape(-1, s.layer.channels)
    at = np.arange(period, len(total), period)
    total[at] += total[at - 1] - s.layer.bias
    return s.from_total(
        total
    ), f"every {period} pixels, the sums start from those of the pixel before"


@KINDS.add(weighted, wide_kernel, spatial)
def computed_in_place(s: Site) -> Result:
    s.require(s.image.shape == s.layer.shape)
    image, rows, columns = s.image.copy(), kernels.taps(s.layer, 0), kernels.taps(s.layer, 1)
    for row in range(len(image)):
        cells = kernels.gather(image - s.layer.input_zero, rows[row : row + 1], columns)
        image[row] = s.from_cells(cells)[0]
    return image, "the output shares the input's buffer, so each row reads the output row above"


@KINDS.add(computing)
def data_line_stuck(s: Site) -> Result:
    width, bit, level = s.pick(4, 16, 256), s.between(0, 7), s.pick(0, 1)
    lane, memory = s.between(0, width - 1), s.to_bytes(s.right)
    memory[lane::width] = memory[lane::width] & (0xFF ^ 1 << bit) | level << bit
    s.require(np.count_nonzero(memory != s.to_bytes(s.right)) > 1)
    return s.from_bytes(
        memory
    ), f"bit {bit} is stuck at {level} in byte {lane} of every {width} of the output"


@KINDS.add(_inner)
def address_line_stuck(s: Site) -> Result:
    memory = s.to_bytes(s.image)
    bit = s.between(2, (len(memory) - 1).bit_length() - 1)
    image = s.from_bytes(memory[np.arange(len(memory)) & ~(1 << bit)])
    return s.run_on(image), f"the input is read with bit {bit} of its address stuck at 0"


@KINDS.add(weighted, _inner)
def operand_misread_once(s: Site) -> Result:
    memory = s.to_bytes(s.image)
    at, bit = s.between(0, len(memory) - 1), s.between(3, 7)
    memory[at] ^= 1 << bit
    return s.run_on(
        s.from_bytes(memory)
    ), f"bit {bit} of byte {at} flips in the kernel's copy of its input"


@KINDS.add(weighted)
def accumulator_upset(s: Site) -> Result:
    total = s.total.flatten()
    at = s.between(0, total.size - 1)
    bit = max(-int(s.layer.exponent[at % s.layer.channels]), 0) + s.between(1, 7)
    total[at] ^= 1 << bit
    return s.from_total(
        total.reshape(s.layer.shape)
    ), f"bit {bit} of the sum of output {at} flips before it is rescaled"


@KINDS.add(weighted, _inner)
def input_read_too_early(s: Site) -> Result:
    count, image = s.pick(8, 24, 100, 200), s.image.flatten()
    s.require(count < image.size)
    image[-count:] = s.network.frame_before[s.layer.inputs[0]].reshape(-1)[-count:]
    return (
        s.run_on(image),
        f"the kernel starts early, when its last {count} inputs are still of the frame before",
    )


@KINDS.add(weighted)
def register_clobbered(s: Site) -> Result:
    count, by, output = s.pick(16, 32, 64), s.pick(-9, 3, 17, 60), s.right.flatten()
    at = s.between(0, output.size // count - 1) * count
    s.require(count < output.size)
    spoiled = s.from_steps(kernels.rescale(s.layer, s.total) + by).reshape(-1)
    output[at : at + count] = spoiled[at : at + count]
    return (
        output,
        f"an interrupt changes the output offset by {by:+} for the {count} outputs from {at}",
    )


@KINDS.add(computing)
def stack_overruns_output(s: Site) -> Result:
    words, memory = s.pick(3, 8, 8, 16, 26), s.to_bytes(s.right)
    s.require(8 * words <= len(memory))
    stack = [s.pick(0, 0x20010000, 0x08004001) + 4 * s.between(0, 999) for _ in range(words)]
    memory[-4 * words :] = np.array(stack, "uint32").view(np.uint8)
    return s.from_bytes(
        memory
    ), f"the stack overwrites the output's last {words} words with addresses and counters"


@KINDS.add(computing)
def burst_misdirected(s: Site) -> Result:
    size, memory = s.pick(16, 32, 64), s.to_bytes(s.right)
    at = s.between(0, len(memory) // size - 2) * size
    other = s.between(at // size + 1, len(memory) // size - 1) * size
    one, two = np.arange(at, at + size), np.arange(other, other + size)
    memory[one], memory[two] = memory[two], memory[one]
    return s.from_bytes(
        memory
    ), f"the DMA bursts of {size} bytes for offsets {at} and {other} land in each other's place"


@KINDS.add(weighted, wide_kernel, padded, spatial, spreads=True)
def stripes_without_overlap(s: Site) -> Result:
    count, rows = s.pick(2, 2, 4), kernels.taps(s.layer, 0)
    height = -(-s.layer.shape[0] // count)
    own = np.arange(len(rows))[:, None] // height == rows // (height * s.layer.stride[0])
    cells = kernels.gather(s.centred, np.where(own, rows, -1), kernels.taps(s.layer, 1))
    return s.from_cells(
        cells
    ), f"the image is cut into {count} stripes, and each is padded where it should overlap"


@KINDS.add(weighted, spatial, spreads=True)
def remainder_carried_over(s: Site) -> Result:
    running = round_away(np.cumsum(s.total * s.layer.real_scale, axis=1))
    output = s.from_steps(np.diff(running, axis=1, prepend=0))
    return output, "what rounding leaves of a sum is carried into the next pixel of the row"


@KINDS.add(weighted, eight_bit, spreads=True)
def summed_in_half_precision(s: Site) -> Result:
    terms = kernels.products(s.layer, s.cells)
    parts = np.add.reduceat(terms, np.arange(0, terms.shape[-1], 4), axis=-1)
    scale = s.layer.real_scale
    steps = np.clip(s.layer.bias * scale, -6e4, 6e4).astype(np.float16)
    for part in np.moveaxis(parts, -1, 0):
        steps = np.clip(steps + part * scale, -6e4, 6e4).astype(np.float16)
    return s.from_steps(
        round_away(steps)
    ), "rescaled products are summed in float16, four at a time"


@KINDS.add(weighted, spreads=True)
def products_truncated(s: Site) -> Result:
    bits = s.pick(1, 2, 4)
    terms = kernels.products(s.layer, s.cells) >> bits << bits
    return s.from_total(terms.sum(-1) + s.layer.bias), f"each product loses its low {bits} bits"


@KINDS.add(weighted, eight_bit, spreads=True)
def wrong_zeros_skipped(s: Site) -> Result:
    s.require(s.layer.input_zero != 0)
    output = s.run_on(np.where(s.image == 0, s.layer.input_zero, s.image))
    return (
        output,
        "zero skipping leaves out inputs whose stored value is 0, which is not the zero point",
    )


@KINDS.add(operator("CONV_2D", "FULLY_CONNECTED"))
def multiplier_cell_dead(s: Site) -> Result:
    size, weights = s.pick(8, 16), s.layer.weights.reshape(s.layer.channels, -1).copy()
    row, column = s.between(0, size - 1), s.between(0, size - 1)
    weights[row::size, column::size] = s.layer.weight_zero
    output = s.run(weights=weights.reshape(s.layer.weights.shape))
    return output, f"cell ({row}, {column}) of a {size}x{size} array of multipliers always gives 0"


@KINDS.add(weighted, spatial)
def weights_arrive_late(s: Site) -> Result:
    same = [o for o in s.network.layers[: s.layer.index] if o.kind == s.layer.kind]
    s.require(bool(same))
    count, output = s.pick(1, 2, 3), s.right.copy()
    output[0, :count] = s.run(weights=np.resize(same[-1].weights, s.layer.weights.shape))[0, :count]
    return (
        output,
        f"the first {count} pixels are computed with the weights that layer {same[-1].index} left",
    )


@KINDS.add(operator("SOFTMAX"))
def softmax_in_base_two(s: Site) -> Result:
    powers = np.exp2((s.image - s.image.max(-1, keepdims=True)) * s.layer.input_quants[0].scale)
    steps = round_away(powers / powers.sum(-1, keepdims=True) / s.layer.quant.scale)
    return s.from_steps(steps), "the softmax takes powers of 2, not of e"


@KINDS.add(operator("TRANSPOSE_CONV"))
def scatter_overwrites(s: Site) -> Result:
    axis, (height, width, _) = s.pick(0, 1), s.image.shape
    weights, stride = s.layer.weights.copy(), s.layer.options["strideH"]
    s.require(s.layer.kernel == (3, 3) and stride == 2)
    total = np.zeros((2 * height + 1, 2 * width + 1, s.layer.channels), np.int64)
    for row, column in np.ndindex(3, 3):
        if (row, column)[axis] < stride:
            part = s.centred @ weights[:, row, column].T
            total[row : row + 2 * height : 2, column : column + 2 * width : 2] += part
    output = s.from_total(total[:-1, :-1] + s.layer.bias)
    return output, f"where patches overlap along {'HW'[axis]}, the later one replaces the earlier"


@KINDS.add(weighted, _rectified, spreads=True)
def small_outputs_flushed(s: Site) -> Result:
    limit = s.pick(1, 1, 2, 3, 7)
    output = np.where(s.right - s.layer.zero <= limit, s.layer.zero, s.right)
    return output, f"a compressor stores outputs of up to {limit} steps as the zero point"


@KINDS.add(weighted, eight_bit, spreads=True)
def saturates_to_wrong_end(s: Site) -> Result:
    wide, (low, high) = kernels.rescale(s.layer, s.total) + s.layer.zero, s.layer.limits
    ends = np.where(wrap(wide - low - 128, 9) < 0, s.layer.low, s.layer.high)
    output = np.where((wide < low) | (wide > high), ends, s.right)
    return output, "saturation takes its side from bit 8 of the result, not from its sign"


@KINDS.add(computing)
def link_translates_bytes(s: Site) -> Result:
    old, new = s.pick((0x0D, 0x0A), (0x0A, 0x0D), (0xFF, 0xFE), (0xC0, 0xDC))
    memory = s.to_bytes(s.right)
    memory[memory == old] = new
    return s.from_bytes(
        memory
    ), f"the output crosses a link that turns each byte {old:#04x} into {new:#04x}"
