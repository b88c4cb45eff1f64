"""Elementwise operators, reductions and conversions."""

import numpy as np

from ..sketch import Sketch
from ..writer import BITS, PROPAGATE, STORAGE, Tensor, limits
from .operands import ANY, INTEGERS, NARROW, broadcastable, operand, rescale, take

_WIDE, _BOOL = ("INT32",), ("BOOL",)
_COMPARISONS = ("EQUAL", "GREATER", "GREATER_EQUAL")
_BINARY = {
    **dict.fromkeys(["ADD", "SUB", "MAXIMUM", "MINIMUM", *_COMPARISONS], _WIDE),
    **dict.fromkeys(["BITWISE_AND", "BITWISE_OR", "BITWISE_XOR"], INTEGERS),
    **dict.fromkeys(["LOGICAL_AND", "LOGICAL_OR", "LOGICAL_XOR"], _BOOL),
}
_UNARY = {"ABS": _WIDE, "CLZ": _WIDE, "BITWISE_NOT": INTEGERS, "LOGICAL_NOT": _BOOL}
_REDUCTIONS = {
    **dict.fromkeys(["REDUCE_ALL", "REDUCE_ANY"], _BOOL),
    **dict.fromkeys(["REDUCE_MAX", "REDUCE_MIN"], INTEGERS),
    "REDUCE_SUM": _WIDE,
}


def _spread(operands: list[Tensor]) -> tuple[int, ...]:
    return np.broadcast_shapes(*(tensor.shape for tensor in operands))


def _binary(sketch: Sketch, kind: str) -> None:
    x = take(sketch, _BINARY[kind])
    shape = broadcastable(sketch, x.shape)
    if kind in _COMPARISONS and sketch.chance(0.5):  # Some values must be equal.
        other = sketch.constant("INT32", x.frames[0] ^ sketch.values("INT32", x.shape, (0, 1)))
    else:
        other = operand(sketch, x.dtype, shape)
    operands = [other, x] if sketch.chance(0.5) else [x, other]
    dtype = "BOOL" if kind in _COMPARISONS else x.dtype
    sketch.add(kind, operands, dtype, _spread(operands), *[PROPAGATE] * kind.endswith("IMUM"))


def _shift(sketch: Sketch, kind: str) -> None:
    x = take(sketch, INTEGERS)
    amounts = operand(sketch, x.dtype, broadcastable(sketch, x.shape), (0, BITS[x.dtype] - 1))
    rounds = [sketch.chance(0.6)] * (kind == "ARITHMETIC_RIGHT_SHIFT")
    sketch.add(kind, [x, amounts], x.dtype, _spread([x, amounts]), *rounds)


def _multiply(sketch: Sketch, kind: str) -> None:
    x = take(sketch, [*INTEGERS, "INT32"])
    operands = [x, operand(sketch, x.dtype, broadcastable(sketch, x.shape))]
    shift = 0
    if x.dtype == "INT32" and sketch.chance(0.6):
        bits = sum(int(np.abs(np.asarray(t.frames, np.int64)).max()).bit_length() for t in operands)
        shift = min(63, max(1, bits - sketch.integer(2, 31)))
    sketch.add(kind, [*operands, sketch.constant("INT8", [shift])], "INT32", _spread(operands))


def _divide(sketch: Sketch, kind: str) -> None:
    x = take(sketch, _WIDE)
    span = sketch.pick([(-9, 9), (-5000, 5000)])
    divisor = operand(sketch, "INT32", broadcastable(sketch, x.shape), span)
    # The reference model crashes on a quotient that does not exist.
    banned = [0, -1] if np.min(x.frames) == limits("INT32")[0] else [0]
    for frame in divisor.frames:
        frame[np.isin(frame, banned)] = 2
    sketch.add(kind, [x, divisor], "INT32", _spread([x, divisor]))


def _unary(sketch: Sketch, kind: str) -> None:
    x = take(sketch, _UNARY[kind])
    sketch.add(kind, [x], x.dtype, x.shape)


def _negate(sketch: Sketch, kind: str) -> None:
    x = take(sketch, INTEGERS)
    sketch.add(kind, [x, sketch.zero_point(x.dtype), sketch.zero_point(x.dtype)], x.dtype, x.shape)


def clamp(sketch: Sketch, x: Tensor) -> None:
    low, high = limits(x.dtype)
    ends = [
        sketch.pick([low, sketch.integer(low, 0)]),
        sketch.pick([high, sketch.integer(0, high)]),
    ]
    stored = (list(np.array(end, STORAGE[x.dtype]).tobytes()) for end in ends)
    sketch.add("CLAMP", [x], x.dtype, x.shape, *stored, PROPAGATE)


def _clamp(sketch: Sketch, _kind: str) -> None:
    clamp(sketch, take(sketch, NARROW))


def _table(sketch: Sketch, kind: str) -> None:
    x = take(sketch, ["INT8", "INT16"])
    if x.dtype == "INT8":
        entries = sketch.values("INT8", (256,))
    elif sketch.chance(0.5):  # Neighbours may not differ by more than 16 bits hold.
        entries = sketch.values("INT16", (513,), (-16384, 16383))
    else:
        entries = np.sort(sketch.random.integers(-32768, 32768, 513))[:: sketch.pick([1, -1])]
    dtype = "INT8" if x.dtype == "INT8" else "INT32"
    sketch.add(kind, [x, sketch.constant(x.dtype, entries)], dtype, x.shape)


def _select(sketch: Sketch, kind: str) -> None:
    x = take(sketch, ANY)
    other = operand(sketch, x.dtype, broadcastable(sketch, x.shape))
    condition = operand(sketch, "BOOL", broadcastable(sketch, _spread([x, other])))
    operands = [condition, *sketch.pick([(x, other), (other, x)])]
    sketch.add(kind, operands, x.dtype, _spread(operands))


def _reduce(sketch: Sketch, kind: str) -> None:
    x = take(sketch, _REDUCTIONS[kind], range(1, 7))
    axis = sketch.integer(0, len(x.shape) - 1)
    shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    sketch.add(kind, [x], x.dtype, shape, axis, *[PROPAGATE] * kind.startswith("REDUCE_M"))


def _argmax(sketch: Sketch, kind: str) -> None:
    x = take(sketch, NARROW, range(1, 7))
    axis = sketch.integer(0, len(x.shape) - 1)
    sketch.add(kind, [x], "INT32", x.shape[:axis] + x.shape[axis + 1 :], axis, PROPAGATE)


def _cast(sketch: Sketch, kind: str) -> None:
    x = take(sketch, ANY)
    sketch.add(kind, [x], sketch.pick([each for each in ANY if each != x.dtype]), x.shape)


def _rescale(sketch: Sketch, _kind: str) -> None:
    unsigned = sketch.pick(["", "", "input", "output"])
    dtypes = NARROW if unsigned else INTEGERS
    result = rescale(sketch, take(sketch, dtypes), sketch.pick(dtypes), unsigned)
    if result.unsigned and sketch.chance(0.5):
        rescale(sketch, result, sketch.pick(NARROW), "input")


DRAWS = {
    **dict.fromkeys(_BINARY, _binary),
    **dict.fromkeys(
        ["ARITHMETIC_RIGHT_SHIFT", "LOGICAL_LEFT_SHIFT", "LOGICAL_RIGHT_SHIFT"], _shift
    ),
    **dict.fromkeys(_UNARY, _unary),
    **dict.fromkeys(_REDUCTIONS, _reduce),
    "MUL": _multiply,
    "INTDIV": _divide,
    "NEGATE": _negate,
    "CLAMP": _clamp,
    "TABLE": _table,
    "SELECT": _select,
    "ARGMAX": _argmax,
    "CAST": _cast,
    "RESCALE": _rescale,
}
