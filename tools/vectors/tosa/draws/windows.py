"""Convolutions, products, pools and resizing."""

from typing import NamedTuple

import tosa_serializer as ts

from ..sketch import Sketch, UnfitError
from ..writer import PROPAGATE, Tensor
from .operands import NARROW, operand, rescale, take
from .values import clamp

_SUMS = {"INT8": "INT32", "INT16": "INT48"}


class Axis(NamedTuple):
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    result: int


def _axis(sketch: Sketch, size: int, pools: bool = False) -> Axis:
    """TOSA requires that the last window ends where the padding does."""
    for _ in range(50):
        kernel, stride = (
            sketch.pick([1, 1, 2, 3, 3, 3, 4, 5, size]),
            sketch.pick([1, 1, 2, 2, 3, 4]),
        )
        dilation = 1 if pools else sketch.pick([1, 1, 1, 2, 3])
        most = min(3, kernel - 1) if pools else sketch.pick([0, kernel // 2, 3])
        before, after = sketch.integer(0, most), sketch.integer(0, most)
        travel = size + before + after - (kernel - 1) * dilation - 1
        if travel >= 0 and travel % stride == 0 and (pools or kernel < 10):
            return Axis(kernel, stride, dilation, before, after, travel // stride + 1)
    raise UnfitError


def _padding(axes: list[Axis]) -> list[int]:
    return [side for axis in axes for side in (axis.before, axis.after)]


def _channels(sketch: Sketch) -> int:
    return sketch.pick([1, 2, 3, 4, 5, 8, 9] + [16, 17, 33] * (sketch.size > 200))


def _parameters(sketch: Sketch, x: Tensor, shape: list[int], channels: int) -> list[Tensor]:
    """Weights, bias and both zero points."""
    dtype = "INT4" if x.dtype == "INT8" and sketch.chance(0.2) else "INT8"
    sums, reach = _SUMS[x.dtype], 1 << sketch.pick([4, 12, 16, 22])
    if sums == "INT48" and sketch.chance(0.15):
        reach = 1 << 38
    bias = sketch.values(sums, (1 if sketch.chance(0.15) else channels,), (-reach, reach))
    weights = sketch.constant(dtype, sketch.values(dtype, tuple(shape)))
    # Neither need be a constant. No input can be int4 or int48, though.
    return [
        sketch.input(dtype, weights.shape) if dtype == "INT8" and sketch.chance(0.1) else weights,
        sketch.input(sums, bias.shape, (-reach, reach))
        if sums == "INT32" and sketch.chance(0.1)
        else sketch.constant(sums, bias),
        sketch.zero_point(x.dtype),
        sketch.zero_point(dtype) if sketch.chance(0.4) else sketch.constant(dtype, [0]),
    ]


def _finish(sketch: Sketch, sums: Tensor) -> None:
    """Mostly as compilers do, with a RESCALE and perhaps a CLAMP."""
    if sums.dtype == "INT48" or sketch.chance(0.85):
        result = rescale(sketch, sums, sketch.pick([*NARROW, *NARROW, "INT32"]))
        if result.dtype in NARROW and sketch.chance(0.3):
            clamp(sketch, result)


def _convolve(
    sketch: Sketch, kind: str, x: Tensor, weights: list[int], channels: int, axes: list[Axis]
) -> None:
    dilation = [] if kind == "TRANSPOSE_CONV2D" else [[axis.dilation for axis in axes]]
    sums = sketch.add(
        kind,
        [x, *_parameters(sketch, x, weights, channels)],
        _SUMS[x.dtype],
        [x.shape[0], *(axis.result for axis in axes), channels],
        _padding(axes),
        [axis.stride for axis in axes],
        *dilation,
        False,
        getattr(ts.DType, _SUMS[x.dtype]),
    )
    _finish(sketch, sums)


def _convolution(sketch: Sketch, kind: str) -> None:
    x = take(sketch, NARROW, [5 if kind == "CONV3D" else 4])
    axes = [_axis(sketch, size) for size in x.shape[1:-1]]
    kernel, depth = [axis.kernel for axis in axes], x.shape[-1]
    if kind == "DEPTHWISE_CONV2D":
        multiplier = sketch.pick([1, 1, 2, 3])
        channels, weights = depth * multiplier, [*kernel, depth, multiplier]
    else:
        channels = _channels(sketch)
        weights = [channels, *kernel, depth]
    _convolve(sketch, kind, x, weights, channels, axes)


def _transposed(sketch: Sketch, kind: str) -> None:
    x, channels = take(sketch, NARROW, [4]), _channels(sketch)
    axes = []
    for size in x.shape[1:3]:
        kernel, stride = sketch.integer(1, 4), sketch.integer(1, 3)
        before, after = (sketch.pick([0, sketch.integer(1 - kernel, 2)]) for _ in range(2))
        result = (size - 1) * stride + before + after + kernel
        axes.append(Axis(kernel, stride, 1, before, after, result))
    weights = [channels, *(axis.kernel for axis in axes), x.shape[3]]
    _convolve(sketch, kind, x, weights, channels, axes)


def _matmul(sketch: Sketch, kind: str) -> None:
    left, columns = take(sketch, NARROW, [3]), _channels(sketch)
    batch, rows, depth = left.shape
    right = operand(sketch, left.dtype, (batch, depth, columns))
    operands = [left, right, sketch.zero_point(left.dtype), sketch.zero_point(left.dtype)]
    _finish(sketch, sketch.add(kind, operands, _SUMS[left.dtype], (batch, rows, columns)))


def _pool(sketch: Sketch, kind: str) -> None:
    x = take(sketch, NARROW, [4])
    axes = [_axis(sketch, size, pools=True) for size in x.shape[1:3]]
    averages = kind == "AVG_POOL2D"
    sketch.add(
        kind,
        [x, *(sketch.zero_point(x.dtype) for _ in range(2 * averages))],
        x.dtype,
        [x.shape[0], *(axis.result for axis in axes), x.shape[3]],
        [axis.kernel for axis in axes],
        [axis.stride for axis in axes],
        _padding(axes),
        ts.DType.INT32 if averages else PROPAGATE,
    )


def _resize(sketch: Sketch, kind: str) -> None:
    x, bilinear = take(sketch, NARROW, [4]), sketch.chance(0.6)
    scale, offsets, borders, sizes = [], [], [], []
    for size in x.shape[1:3]:
        up, down = sketch.pick([1, 2, 3, 4, 4, 7, 8, 16]), sketch.pick([1, 2, 2, 3, 5])
        offset = sketch.pick([0, sketch.integer(-up, up - 1)])
        reach = (size - 1) * up - offset
        border = sketch.pick([k for k in range(-2 * up, up) if (reach + k) % down == 0])
        scale += [up, down]
        offsets.append(offset)
        borders.append(border)
        sizes.append((reach + border) // down + 1)
    result = sketch.add(
        kind,
        [x, *(sketch.constant("SHAPE", each) for each in (scale, offsets, borders))],
        _SUMS[x.dtype] if bilinear else x.dtype,
        [x.shape[0], *sizes, x.shape[3]],
        ts.ResizeMode.BILINEAR if bilinear else ts.ResizeMode.NEAREST,
    )
    if bilinear:
        _finish(sketch, result)


DRAWS = {
    **dict.fromkeys(["CONV2D", "CONV3D", "DEPTHWISE_CONV2D"], _convolution),
    **dict.fromkeys(["AVG_POOL2D", "MAX_POOL2D"], _pool),
    "TRANSPOSE_CONV2D": _transposed,
    "MATMUL": _matmul,
    "RESIZE": _resize,
}
