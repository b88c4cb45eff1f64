"""Finds operands in a sketch, and converts them to the type and rank that an operator needs."""

import math
from collections.abc import Sequence

import numpy as np
import tosa_serializer as ts

from ...graph import Shape
from ..sketch import Sketch, UnfitError
from ..writer import BITS, Tensor, limits

NARROW = ("INT8", "INT8", "INT16")
INTEGERS = ("INT8", "INT16", "INT32")
ANY = ("BOOL", "INT8", *INTEGERS)


def take(sketch: Sketch, dtypes: Sequence[str], ranks: Sequence[int] = range(7)) -> Tensor:
    """Mostly the newest tensor, so that operators form chains."""
    made = sketch.results()
    if not made or sketch.chance(0.15):
        usual = [rank for rank in (0, 1, 2, 2, 3, 3, 4, 4, 4, 4, 5, 6) if rank in ranks]
        new = sketch.input(sketch.pick(dtypes), sketch.shape(sketch.pick(usual)))
        return sketch.constant(new.dtype, new.frames[0]) if made and sketch.chance(0.2) else new
    tensor = made[-1] if sketch.chance(0.7) else sketch.pick(made)
    if tensor.frames[0].size < 4 or np.unique(tensor.frames).size < 2:
        raise UnfitError  # It would hide the next operator's mistakes.
    if tensor.dtype not in dtypes:
        tensor = convert(sketch, tensor, sketch.pick(dtypes))
    return tensor if len(tensor.shape) in ranks else reshape(sketch, tensor, sketch.pick(ranks))


def operand(
    sketch: Sketch, dtype: str, shape: Shape, span: tuple[int, int] | None = None
) -> Tensor:
    """An earlier result, a constant or a new input."""
    alike = [each for each in sketch.results() if (each.dtype, each.shape) == (dtype, shape)]
    if alike and not span and sketch.chance(0.4):
        return sketch.pick(alike)
    if sketch.chance(0.5):
        return sketch.constant(dtype, sketch.values(dtype, shape, span or sketch.span(dtype)))
    return sketch.input(dtype, shape, span)


def broadcastable(sketch: Sketch, shape: Shape) -> Shape:
    """Either side may be the one that is spread along an axis."""
    if sketch.chance(0.45):
        return shape
    return tuple(sketch.pick([1, 1, 3] if size == 1 else [1, size]) for size in shape)


def convert(sketch: Sketch, tensor: Tensor, dtype: str) -> Tensor:
    if tensor.dtype == "INT48" or (dtype != "BOOL" != tensor.dtype and sketch.chance(0.85)):
        tensor = rescale(sketch, tensor, "INT8" if dtype == "BOOL" else dtype)
    if dtype == "BOOL" != tensor.dtype:  # A plain cast would be true nearly everywhere.
        bit = sketch.constant(tensor.dtype, np.ones((1,) * len(tensor.shape)))
        tensor = sketch.add("BITWISE_AND", [tensor, bit], tensor.dtype, tensor.shape)
    return tensor if tensor.dtype == dtype else sketch.add("CAST", [tensor], dtype, tensor.shape)


def reshape(sketch: Sketch, tensor: Tensor, rank: int) -> Tensor:
    sizes, rest = [1] * rank, math.prod(tensor.shape)
    while rest > 1:
        factor = next(k for k in range(2, rest + 1) if rest % k == 0)
        sizes[sketch.integer(int(rank > 3 and sketch.chance(0.9)), rank - 1)] *= factor
        rest //= factor
    return sketch.add("RESHAPE", [tensor, sketch.constant("SHAPE", sizes)], tensor.dtype, sizes)


def _zero_point(sketch: Sketch, dtype: str, unsigned: bool) -> Tensor:
    if unsigned and dtype == "INT16":
        return sketch.constant(dtype, [sketch.pick([0, -32768])])  # The bits of 32768.
    return sketch.zero_point(dtype)


def rescale(sketch: Sketch, tensor: Tensor, dtype: str, unsigned: str = "") -> Tensor:
    """The scales about fill the result's range. `unsigned` may be "input" or "output"."""
    scale32 = tensor.dtype != "INT48" and sketch.chance(0.75)
    double = scale32 and sketch.chance(0.4)
    per_channel = bool(tensor.shape) and sketch.chance(0.5)
    count = tensor.shape[-1] if per_channel else 1

    largest = max(1.0, float(np.abs(np.asarray(tensor.frames, float)).max()))
    largest += 128 if tensor.dtype == "INT8" else 0
    largest = 2.0 ** BITS[tensor.dtype] if unsigned == "input" else largest
    reach = sketch.span(dtype)[1] / 4 if dtype == "INT32" else limits(dtype)[1]
    scales = reach / largest * 2 ** sketch.random.uniform(-1.5, 1.5, count)
    if sketch.chance(0.25):  # Few bits in a multiplier give ties.
        scales = 2 ** np.floor(np.log2(scales)) * sketch.random.choice([1, 1.5], count)
    bits = (31 if scale32 else 15) - sketch.pick([0, 0, 0, 0, 1, 6])
    fractions, exponents = np.frexp(scales)
    multipliers = np.floor(fractions * 2**bits)
    if sketch.chance(0.1):
        multipliers[sketch.integer(0, count - 1)] = sketch.pick([0, 2**bits - 1])
    operands = [
        tensor,
        sketch.constant("INT32" if scale32 else "INT16", multipliers),
        sketch.constant("INT8", np.clip(bits - exponents, 2, 62)),
        _zero_point(sketch, tensor.dtype, unsigned == "input"),
        _zero_point(sketch, dtype, unsigned == "output"),
    ]
    rounding = ts.RoundingMode.DOUBLE_ROUND if double else ts.RoundingMode.SINGLE_ROUND
    attributes = (scale32, rounding, per_channel, unsigned == "input", unsigned == "output")
    result = sketch.add("RESCALE", operands, dtype, tensor.shape, *attributes)
    result.unsigned = unsigned == "output"
    return result
