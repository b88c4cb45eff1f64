"""Operators that only move values."""

import numpy as np

from ..sketch import Sketch
from .operands import ANY, INTEGERS, operand, reshape, take

_RANKS = range(1, 7)


def _concat(sketch: Sketch, kind: str) -> None:
    x = take(sketch, ANY, _RANKS)
    axis = sketch.integer(0, len(x.shape) - 1)
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    parts = [x]
    for _ in range(sketch.pick([0, 1, 1, 1, 2, 3])):
        part = operand(sketch, x.dtype, (*before, sketch.pick([1, 2, 3, x.shape[axis]]), *after))
        parts.insert(sketch.integer(0, len(parts)), part)
    size = sum(part.shape[axis] for part in parts)
    sketch.add(kind, parts, x.dtype, (*before, size, *after), axis)


def _pad(sketch: Sketch, kind: str) -> None:
    x = take(sketch, ANY, _RANKS)
    sides = np.array([[sketch.pick([0, 0, 0, 1, 2]) for _ in range(2)] for _ in x.shape])
    value = sketch.constant(x.dtype, sketch.values(x.dtype, (1,)))
    operands = [x, sketch.constant("SHAPE", sides.reshape(-1)), value]
    sketch.add(kind, operands, x.dtype, (sides.sum(1) + x.shape).tolist())


def _reshape(sketch: Sketch, _kind: str) -> None:
    reshape(sketch, take(sketch, ANY), sketch.pick(_RANKS))


def _reverse(sketch: Sketch, kind: str) -> None:
    x = take(sketch, ANY, _RANKS)
    sketch.add(kind, [x], x.dtype, x.shape, sketch.integer(0, len(x.shape) - 1))


def _slice(sketch: Sketch, kind: str) -> None:
    x = take(sketch, ANY, _RANKS)
    sizes = [sketch.pick([size, sketch.integer(1, size)]) for size in x.shape]
    starts = [sketch.integer(0, whole - size) for whole, size in zip(x.shape, sizes, strict=True)]
    operands = [x, sketch.constant("SHAPE", starts), sketch.constant("SHAPE", sizes)]
    sketch.add(kind, operands, x.dtype, sizes)


def _tile(sketch: Sketch, kind: str) -> None:
    x = take(sketch, ANY, _RANKS)
    times = np.array([sketch.pick([1, 1, 2, 3]) for _ in x.shape])
    sketch.add(kind, [x, sketch.constant("SHAPE", times)], x.dtype, (times * x.shape).tolist())


def _transpose(sketch: Sketch, kind: str) -> None:
    x = take(sketch, ANY, _RANKS)
    order = sketch.random.permutation(len(x.shape)).tolist()
    sketch.add(kind, [x], x.dtype, [x.shape[axis] for axis in order], order)


def _gather(sketch: Sketch, kind: str) -> None:
    x, count = take(sketch, INTEGERS, [3]), sketch.integer(1, 6)
    batch, rows, depth = x.shape
    indices = operand(sketch, "INT32", (batch, count), (0, rows - 1))
    sketch.add(kind, [x, indices], x.dtype, (batch, count, depth))


def _scatter(sketch: Sketch, kind: str) -> None:
    x = take(sketch, INTEGERS, [3])
    batch, rows, depth = x.shape
    count = sketch.integer(1, rows)
    indices = sketch.input("INT32", (batch, count))
    for frame in indices.frames:  # No row may be written twice.
        frame[:] = [sketch.random.permutation(rows)[:count] for _ in range(batch)]
    if sketch.chance(0.5):
        indices = sketch.constant("INT32", indices.frames[0])
    updates = operand(sketch, x.dtype, (batch, count, depth))
    sketch.add(kind, [x, indices, updates], x.dtype, x.shape)


def _identity(sketch: Sketch, kind: str) -> None:
    x = take(sketch, ANY)
    sketch.add(kind, [x], x.dtype, x.shape)


DRAWS = {
    "CONCAT": _concat,
    "PAD": _pad,
    "RESHAPE": _reshape,
    "REVERSE": _reverse,
    "SLICE": _slice,
    "TILE": _tile,
    "TRANSPOSE": _transpose,
    "GATHER": _gather,
    "SCATTER": _scatter,
    "IDENTITY": _identity,
}
