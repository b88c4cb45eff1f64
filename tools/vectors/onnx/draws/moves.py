"""Operators that move values, and the arithmetic on shapes that exporters write."""

import math

import numpy as np
from onnx import numpy_helper

from ..sketch import Draw, Operand, RedrawError, Sketch, Tensor

_END = 2**63 - 1


def _with_axes(s: Sketch, kind: str, x: Tensor, axes: list[int]) -> Tensor:
    return s.add(kind, x, np.array(axes)) if s.opset >= 13 else s.add(kind, x, axes=axes)


def _pad(s: Sketch, kind: str) -> None:
    x = s.source(2, 3, 4)
    mode = s.pick(["constant", "constant", "reflect", "edge", *["wrap"] * (s.opset >= 19)])
    first = s.pick([0, x.rank - 2, x.rank - 2])
    lowest = -1 if mode == "constant" and s.chance(0.15) else 0
    most = [min(3, size - (mode != "constant")) for size in x.shape]
    pads = np.array([s.integer(lowest, each) for each in most * 2]).reshape(2, -1)
    pads[:, :first] = 0
    if (np.array(x.shape) + np.minimum(pads, 0).sum(0) < 1).any():
        raise RedrawError
    value = s.normal() if mode == "constant" and s.chance(0.5) else None
    if s.opset >= 18 and s.chance(0.3):
        s.add(kind, x, pads[:, first:].ravel(), value, np.arange(first, x.rank), mode=mode)
    else:
        s.add(kind, x, pads.ravel(), value, mode=mode)


def _slice(s: Sketch, kind: str) -> None:
    x = s.source()
    rows = []
    for axis in s.axes(x.rank):
        size, step = x.shape[axis], s.pick([1, 1, 1, 2, 3, -1, -2])
        end = s.pick([s.integer(-size, size + 2), _END if step > 0 else -_END])
        rows.append([s.axis(size), end, axis, step])
    starts, ends, axes, steps = np.array(rows).T
    s.add(kind, x, starts, ends, axes, steps if (steps != 1).any() else None)


def _split(s: Sketch, kind: str) -> None:
    x = s.source()
    axis, count = s.axis(x.rank), s.integer(2, 3)
    if x.shape[axis] < count:
        raise RedrawError
    sizes = 1 + s.random.multinomial(x.shape[axis] - count, [1 / count] * count)
    if s.chance(0.4):
        s.add_many(kind, [x], count, axis=axis, num_outputs=count if s.opset >= 18 else None)
    elif s.opset >= 13:
        s.add_many(kind, [x, sizes], count, axis=axis)
    else:
        s.add_many(kind, [x], count, axis=axis, split=sizes.tolist())


def _concat(s: Sketch, kind: str) -> None:
    x = s.source()
    axis = s.axis(x.rank) if s.chance(0.5) else min(1, x.rank - 1)

    def resized(shape: list[int], size: int) -> list[int]:
        return [size if k == axis % x.rank else each for k, each in enumerate(shape)]

    floats = [each for each in s.tensors if each.is_float]
    fitting = [each for each in floats if resized(each.shape, 0) == resized(x.shape, 0)]
    parts: list[Operand] = [x]
    for _ in range(s.integer(1, 2)):
        shape = resized(x.shape, s.integer(1, 4))
        if s.apart:
            parts.append(s.new_input(shape))
        else:
            parts.insert(s.integer(0, 1), s.pick(fitting) if s.chance(0.8) else s.normal(*shape))
    s.add(kind, *parts, axis=axis)


def _gather(s: Sketch, kind: str) -> None:
    x = s.source()
    axis = s.axis(x.rank)
    if not s.quantisable and s.chance(0.2):  # An embedding.
        s.add(kind, s.normal(x.shape[axis], 4), s.add("ArgMax", x, axis=axis, keepdims=0))
        return
    indices = s.random.integers(-x.shape[axis], x.shape[axis], s.pick([(), (3,), (2, 2)]))
    s.add(kind, x, np.asarray(indices, s.pick(["int32", "int64"])), axis=axis)


def _transpose(s: Sketch, kind: str) -> None:
    x = s.source(2, 3, 4, 5)
    s.add(kind, x, perm=s.random.permutation(x.rank).tolist() if s.chance(0.9) else None)


def _reshape(s: Sketch, kind: str) -> None:
    x = s.source()
    left, shape = math.prod(x.shape), []
    for _ in range(s.pick([0, 1, 2, 3, 3, 4])):
        shape.append(s.pick([k for k in range(1, 13) if left % k == 0]))
        left //= shape[-1]
    shape.append(left)
    if shape[0] == x.shape[0] and s.chance(0.5):
        shape[0] = 0
    if s.chance(0.5):
        shape[s.axis(len(shape))] = -1
    s.add(kind, x, np.array(shape))


def _computed_shape(s: Sketch, kind: str) -> None:
    x = s.source(3, 4)
    shape = s.add("Shape", x)
    if kind == "ConstantOfShape":
        s.add("Add", x, s.add(kind, shape, value=numpy_helper.from_array(s.normal(1))))
    elif kind == "Range":
        steps = s.add(kind, np.array(0), s.add("Gather", shape, np.array(-1)), np.array(1))
        s.add("Add", x, s.add("Cast", steps, to=1))
    else:
        first = _with_axes(s, "Unsqueeze", s.add("Gather", shape, np.array(0)), [0])
        second = s.add("Slice", shape, np.array([1]), np.array([2]))
        if s.chance(0.5):
            second = s.add("Mul", second, s.add("Gather", shape, np.array([-1])))
        if s.chance(0.3):
            second = s.add("Div", second, np.array([2]))
        s.add("Reshape", x, s.add("Concat", first, second, np.array([-1]), axis=0))


def _flatten(s: Sketch, kind: str) -> None:
    x = s.source()
    s.add(kind, x, **s.maybe(axis=s.axis(x.rank)))


def _squeeze(s: Sketch, kind: str) -> None:
    x = s.source()
    ones = [k - x.rank * s.chance(0.3) for k, size in enumerate(x.shape) if size == 1]
    if not ones:
        raise RedrawError
    if s.chance(0.2):
        s.add(kind, x)
    else:
        _with_axes(s, kind, x, ones[: s.integer(1, len(ones))])


def _unsqueeze(s: Sketch, kind: str) -> None:
    x = s.source(1, 2, 3, 4)
    _with_axes(s, kind, x, [s.axis(x.rank + 1)])


def _expand(s: Sketch, kind: str) -> None:
    x = s.source(1, 2, 3, 4)
    shape = [s.pick([1, size if size > 1 else 3]) for size in x.shape]
    s.add(kind, x, np.array([2] * s.integer(0, 1) + shape))


def _tile(s: Sketch, kind: str) -> None:
    x = s.source()
    s.add(kind, x, np.array([s.pick([1, 1, 2, 3]) for _ in x.shape]))


def _blocks(s: Sketch, kind: str) -> None:
    attributes = s.maybe(mode="CRD") if kind == "DepthToSpace" else {}
    s.add(kind, s.source(4), blocksize=s.pick([2, 2, 3]), **attributes)


DRAWS: dict[str, Draw] = {
    "Pad": _pad,
    "Slice": _slice,
    "Split": _split,
    "Concat": _concat,
    "Gather": _gather,
    "Transpose": _transpose,
    "Reshape": _reshape,
    **dict.fromkeys(["Shape", "ConstantOfShape", "Range"], _computed_shape),
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Expand": _expand,
    "Tile": _tile,
    **dict.fromkeys(["DepthToSpace", "SpaceToDepth"], _blocks),
}
