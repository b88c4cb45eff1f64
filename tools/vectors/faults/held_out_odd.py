"""Held-out faults that are odd, or look like a simpler one. Do not read this while tuning."""

import numpy as np

from . import kernels
from .fixed_point import divide_away, saturate, wrap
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
    spatial,
    weighted,
    wide_kernel,
)

KINDS = Kinds()
_dense = operator("CONV_2D", "FULLY_CONNECTED")


@KINDS.add(weighted, padded, spreads=True)
def patch_buffer_not_refilled(s: Site) -> Result:
    slots, cells = s.pick(1, 2, 4), s.cells
    patches = cells.reshape(-1, *cells.shape[2:]).copy()
    inside = kernels.windows(s.layer, np.ones_like(s.image)).reshape(patches.shape)
    for at in range(slots, len(patches)):
        patches[at] = np.where(inside[at], patches[at], patches[at - slots])
    output = s.from_cells(patches.reshape(cells.shape))
    return output, f"padded cells of an im2col buffer keep those of the patch {slots} before"


@KINDS.add(weighted, lambda layer: layer.weight_zero == 0, spreads=True)
def weights_range_reduced(s: Site) -> Result:
    low, high = s.pick((-64, 63), (-63, 63), (-120, 120), (-126, 126))
    output = s.run(weights=np.clip(s.layer.weights, low, high))
    return output, f"the packer clips weights to [{low}, {high}], and keeps their scales"


@KINDS.add(_dense, spreads=True)
def sparsity_imposed(s: Site) -> Result:
    lost, group = s.pick((2, 4), (1, 4), (1, 8))
    s.require(s.layer.weights.shape[-1] % group == 0)
    weights = (s.layer.weights - s.layer.weight_zero).reshape(-1, group)
    np.put_along_axis(weights, np.argsort(np.abs(weights), kind="stable")[:, :lost], 0, 1)
    output = s.run(weights=weights.reshape(s.layer.weights.shape) + s.layer.weight_zero)
    return output, f"a sparse format drops the smallest {lost} of every {group} weights"


@KINDS.add(weighted, spreads=True)
def rescaling_product_overflows(s: Site) -> Result:
    bits = s.pick(15, 16)
    product = s.total * (s.layer.multiplier >> (31 - bits))
    s.require(bool(np.any(product != wrap(product, 32))))
    output = s.from_steps(divide_away(wrap(product, 32), 1 << (bits - s.layer.exponent)))
    return output, f"the sum times a multiplier of {bits} bits wraps at 32 bits before the shift"


@KINDS.add(clamping, eight_bit, spreads=True)
def packed_lanes_borrow(s: Site) -> Result:
    lanes = s.pick(2, 4)
    s.require(s.layer.dtype == "int8" and s.right.size % lanes == 0)
    words = (s.right.reshape(-1, lanes) << 8 * np.arange(lanes)).sum(1, keepdims=True)
    output = wrap(words >> 8 * np.arange(lanes), 8)
    return output, f"{lanes} signed outputs are packed by addition, so each borrows from the next"


@KINDS.add(clamping, lambda layer: layer.dtype != "uint8", spreads=True)
def packed_without_mask(s: Site) -> Result:
    lanes = 4 if eight_bit(s.layer) else 2
    lane, output = s.between(0, lanes - 2), s.right.flatten()
    words = output[: output.size // lanes * lanes].reshape(-1, lanes)
    words[words[:, lane] < 0, lane + 1 :] = -1
    return output, f"lane {lane} of each output word is not masked, so its sign fills those above"


@KINDS.add(weighted, wide_kernel, spatial)
def line_buffer_one_row_short(s: Site) -> Result:
    start, cells = s.pick(0, s.layer.shape[1] // 2), s.cells.copy()
    cells[1:, start:, 0] = cells[1:, start:, -1]
    return s.from_cells(cells), f"from column {start}, a window's newest row overwrites its oldest"


@KINDS.add(computing)
def fifo_loses_a_word(s: Site) -> Result:
    size, memory = s.pick(2, 4, 8), s.to_bytes(s.right)
    at = s.between(1, len(memory) // size - 2) * size
    memory[at:-size] = memory[at + size :].copy()
    return s.from_bytes(memory), f"a FIFO loses {size} bytes at offset {at}, and repeats its last"


@KINDS.add(_dense, spreads=True)
def passes_clamped_apart(s: Site) -> Result:
    passes, depth = s.pick(2, 2, 4), s.image.shape[2]
    s.require(depth >= 2 * passes)
    share, steps = np.arange(depth) * passes // depth, np.zeros(s.layer.shape, np.int64)
    for number in range(passes):
        total = kernels.dot(s.layer, kernels.windows(s.layer, s.centred * (share == number)))
        total += s.layer.bias * (number == 0)
        steps = s.from_steps(steps + kernels.rescale(s.layer, total)) - s.layer.zero
    output = steps + s.layer.zero
    return output, f"input channels take {passes} passes, each added to the output and clamped"


@KINDS.add(weighted, eight_bit, lambda layer: layer.index > 1, spreads=True)
def centred_input_saturates(s: Site) -> Result:
    output = s.run_on(saturate(s.centred, 8) + s.layer.input_zero)
    return output, "the zero point is taken from the input in int8, with saturation"


@KINDS.add(operator("ADD", "MUL"))
def in_place_job_retried(s: Site) -> Result:
    side, inputs = s.pick(0, 1), list(s.inputs)
    rows = s.pick(len(s.right), s.between(1, len(s.right) - 1))
    inputs[side] = np.concatenate([s.right[:rows], inputs[side][rows:]])
    return s.run_on(*inputs), f"a job that writes over operand {side} restarts after {rows} rows"


@KINDS.add(first, spatial)
def input_fields_of_two_frames(s: Site) -> Result:
    field, image = s.pick(0, 1), s.image.copy()
    image[field::2] = s.network.frame_before[s.layer.inputs[0]][field::2]
    return s.run_on(image), f"every other input row, from row {field}, is of the frame before"


@KINDS.add(weighted, eight_bit, spatial)
def scratch_overlaps_output(s: Site) -> Result:
    memory, patch = s.to_bytes(s.right), s.cells[-1, -1].astype("int16").reshape(-1).view(np.uint8)
    count = min(s.pick(16, 32, 64, 128), len(patch), len(memory) // 2)
    memory[:count] = patch[-count:]
    return s.from_bytes(memory), f"the int16 patch buffer runs {count} bytes into the output"
