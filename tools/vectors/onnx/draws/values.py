"""Activations, elementwise operators and reductions."""

import numpy as np
from onnx import TensorProto

from ...graph import Array
from ..sketch import Draw, Operand, Sketch, Tensor

_UNARY = (
    "Relu", "Sigmoid", "Tanh", "HardSwish", "Softplus", "Softsign", "Mish", "Erf", "Exp", "Abs",
    "Neg", "Sin", "Cos", "Floor", "Ceil", "Round", "Sign", "Selu", "Identity", "Dropout",
)  # fmt: skip
_REDUCTIONS = ("Mean", "Sum", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp")
_COMPARISONS = ("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual")


def _scalar(value: float) -> Array:
    return np.array(value, np.float32)


def _clip(s: Sketch, x: Tensor) -> None:
    bounds = s.pick([(0, 6), (0, 6), (0, 1), (-1, 1), (0, None), (None, 0.5)])
    s.add("Clip", x, *(None if bound is None else _scalar(bound) for bound in bounds))


def activate(s: Sketch, x: Tensor) -> None:
    """Sometimes adds an activation that a runtime may fuse."""
    if s.apart or s.chance(0.65):
        return
    if s.chance(0.6):
        s.add("Relu", x)
    else:
        _clip(s, x)


def _with_slope(s: Sketch, kind: str) -> None:
    attributes = s.maybe(alpha=s.pick([0.1, 1 / 6, 0.25, 0.5]))
    if kind == "HardSigmoid":
        attributes |= s.maybe(beta=0.4)
    s.add(kind, s.source(), **attributes)


def _gelu(s: Sketch, kind: str) -> None:
    s.add(kind, s.source(), **s.maybe(approximate="tanh"))


def _prelu(s: Sketch, kind: str) -> None:
    x = s.source(2, 3, 4)
    s.add(kind, x, s.normal(*s.pick([[1], [x.shape[1], *[1] * (x.rank - 2)]]), deviation=0.3))


def _positive(s: Sketch) -> Tensor:
    return s.add("Add", s.add("Abs", s.source()), s.positive())


def _broadcasts(one: list[int], other: list[int]) -> bool:
    return all(a == b or 1 in (a, b) for a, b in zip(one[::-1], other[::-1], strict=False))


def _partner(s: Sketch, x: Tensor) -> Operand:
    shape = [1 if s.chance(0.4) else size for size in x.shape[s.integer(0, x.rank) :]]
    if s.apart:
        return s.new_input(x.shape if s.chance(0.6) else shape or [1])
    floats = [each for each in s.tensors if each.is_float and each is not x]
    fitting = [each for each in floats if _broadcasts(each.shape, x.shape)]
    if fitting and s.chance(0.8):
        return s.pick(fitting)
    if len(s.inputs) < 3 and s.chance(0.3):
        return s.new_input(x.shape)
    return x if s.chance(0.15) else s.normal(*shape)


def _binary(s: Sketch, kind: str) -> None:
    x = s.source()
    pair: list[Operand] = [x, _partner(s, x)]
    y = s.add(kind, *(pair[::-1] if s.chance(0.3) else pair))
    if kind == "Add":
        activate(s, y)


def _power(s: Sketch, kind: str) -> None:
    exponent = s.pick([2, 2, 3, 0.5, -1.5])
    s.add(kind, s.source() if exponent in (2, 3) else _positive(s), _scalar(exponent))


def _comparison(s: Sketch, kind: str) -> None:
    x = s.source()
    test = s.pick(_COMPARISONS) if kind == "Where" else kind
    mask = s.add(test, x, _scalar(0.5) if s.chance(0.4) else _partner(s, x))
    if s.chance(0.2):
        mask = s.add("Not", mask)
    if s.chance(0.2):
        mask = s.add(s.pick(["And", "Or", "Xor"]), mask, s.add("Less", x, _scalar(1)))
    if kind == "Where":
        s.add(kind, mask, x, _partner(s, x))
    elif s.chance(0.5):
        s.add("Cast", mask, to=TensorProto.FLOAT)


def _cast(s: Sketch, kind: str) -> None:
    types = [TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL, TensorProto.FLOAT]
    s.add(kind, s.add(kind, s.source(), to=s.pick(types)), to=s.pick(types))


def _reduction(s: Sketch, kind: str) -> None:
    x = s.source()
    axes, attributes = s.axes(x.rank), s.maybe(keepdims=0)
    if s.chance(0.1):
        s.add(kind, x, **attributes)
    elif s.opset >= (13 if kind == "ReduceSum" else 18):
        s.add(kind, x, np.array(axes), **attributes)
    else:
        s.add(kind, x, axes=axes, **attributes)


def _position(s: Sketch, kind: str) -> None:
    x = s.source()
    last = s.maybe(select_last_index=1) if s.opset >= 12 else {}
    s.add(kind, x, **s.maybe(axis=s.axis(x.rank), keepdims=0), **last)


def _softmax(s: Sketch, kind: str) -> None:
    x = s.source(2, 3, 4)
    s.add(kind, x, **s.maybe(axis=s.axis(x.rank)))


DRAWS: dict[str, Draw] = {
    **dict.fromkeys(_UNARY, lambda s, kind: s.add(kind, s.source())),
    **dict.fromkeys(["Sqrt", "Log", "Reciprocal"], lambda s, kind: s.add(kind, _positive(s))),
    **dict.fromkeys(["LeakyRelu", "Elu", "HardSigmoid"], _with_slope),
    **dict.fromkeys(["Add", "Sub", "Mul", "Div", "Min", "Max", "Sum"], _binary),
    **dict.fromkeys([*_COMPARISONS, "Where"], _comparison),
    **{f"Reduce{kind}": _reduction for kind in _REDUCTIONS},
    **dict.fromkeys(["ArgMax", "ArgMin"], _position),
    **dict.fromkeys(["Softmax", "LogSoftmax"], _softmax),
    "Clip": lambda s, _: _clip(s, s.source()),
    "Gelu": _gelu,
    "PRelu": _prelu,
    "Pow": _power,
    "Cast": _cast,
}
