"""Elementwise operators of two or more operands."""

import numpy as np

from ..graph import Quant, Shape, Tensor
from ..model_builder import NUMERIC, QUANTISED, ModelBuilder, constant, half_range, like, limits
from .recipe import Recipe, Variant, variants

# Small enough that no sum or product overflows, which the oracle leaves undefined.
_SAFE_SPANS = {"int32": (-20_000, 20_000), "int64": (-(2**30), 2**30)}


def operand_shapes(s: ModelBuilder, max_rank: int = 6) -> tuple[Shape, Shape]:
    shape = s.shape(0, max_rank)
    mode = s.pick("broadcast", ["none", "none", "first", "second", "both", "scalar"])
    squeezed = [s.chance(0.5) for _ in shape]
    if shape:
        squeezed[s.integer(0, len(shape) - 1)] = True
    part = tuple(1 if one else side for side, one in zip(shape, squeezed, strict=True))
    rest = tuple(side if one else 1 for side, one in zip(shape, squeezed, strict=True))
    while part and part[0] == 1 and s.chance(0.5):
        part = part[1:]
    return {
        "none": (shape, shape),
        "first": (part, shape),
        "second": (shape, part),
        "both": (part, rest),
        "scalar": s.any_of([(shape, ()), ((), shape)]),
    }[mode]


def _reach(tensor: Tensor) -> float:
    return tensor.scale * half_range(tensor.dtype) if tensor.quant else 1.0


def arithmetic_layer(s: ModelBuilder, kind: str, a: Tensor, b: Tensor) -> Tensor:
    reach = {
        "ADD": _reach(a) + _reach(b),
        "SUB": _reach(a) + _reach(b),
        "MUL": _reach(a) * _reach(b),
        "SQUARED_DIFFERENCE": (_reach(a) + _reach(b)) ** 2 / 2,
    }[kind]
    quant = s.quant(a.dtype, reach * s.real(0.4, 1.3)) if a.quant else None
    output = Tensor(a.dtype, np.broadcast_shapes(a.dims, b.dims), quant)
    options: dict[str, object] = {}
    if kind != "SQUARED_DIFFERENCE":
        options["fused_activation_function"] = s.activation()
    if kind in ("ADD", "SUB") and a.dtype == "int16":
        options["pot_scale_int16"] = not s.power_of_two and s.chance(0.5)
    return s.graph.apply(kind, [a, b], output, **options)


def _maybe_freeze(s: ModelBuilder, *operands: Tensor) -> None:
    if s.flag("constant", 0.25):
        s.freeze(s.any_of(operands))


def _arithmetic(s: ModelBuilder, kind: str, dtype: str) -> None:
    if kind in ("ADD", "SUB") and dtype == "int16" and s.flag("shift_only", 0.25):
        _shift_only(s, kind)
        return
    shapes = operand_shapes(s, 4 if kind == "SQUARED_DIFFERENCE" and dtype != "int8" else 6)
    a, b = (s.input(dtype, shape, s.quant(dtype), _SAFE_SPANS.get(dtype)) for shape in shapes)
    _maybe_freeze(s, a, b)
    arithmetic_layer(s, kind, a, b)


def _shift_only(s: ModelBuilder, kind: str) -> None:
    """The pot_scale_int16 path: one operand has the output's scale, and nothing broadcasts."""
    shape, scale = s.shape(1, 4), 2.0 ** -s.integer(11, 15)
    scales = [scale, scale / 2 ** s.integer(0, 4)][:: s.any_of([1, -1])]
    s.graph.apply(
        kind,
        [s.input("int16", shape, Quant(each)) for each in scales],
        Tensor("int16", shape, Quant(scale)),
        fused_activation_function=s.activation(),
        pot_scale_int16=True,
    )


def _keep_away(tensor: Tensor, distance: int) -> None:
    """Replaces the values that lie nearer to the zero point than `distance` steps."""
    assert tensor.frames is not None
    near = np.abs(tensor.frames.astype(float) - tensor.zero_point) < distance
    tensor.frames[near] = tensor.zero_point + distance


def _divide(s: ModelBuilder, kind: str, dtype: str) -> None:
    shapes = operand_shapes(s, 5 if kind == "DIV" else 4)
    quant = None
    if kind == "DIV" and dtype in QUANTISED:
        a, b = (s.input(dtype, shape, s.quant(dtype, centred=True)) for shape in shapes)
        # Smaller numerators or multipliers make the oracle shift by more than 31 bits.
        _keep_away(a, 16)
        reach = a.scale / b.scale / s.real(12, 60) * half_range(dtype)
        quant = s.quant(dtype, reach, centred=True)
    else:
        span = None
        if dtype != "float32":
            span = _SAFE_SPANS.get(dtype, (limits(dtype)[0] + 1, limits(dtype)[1]))
        a = s.input(dtype, shapes[0], span=span)
        b = s.input(dtype, shapes[1], span=(0 if dtype == "uint8" else -12, 12))
    _keep_away(b, 1)
    _maybe_freeze(s, a, b)
    options = {"fused_activation_function": s.activation()} if kind == "DIV" else {}
    s.graph.apply(kind, [a, b], Tensor(dtype, None, quant), **options)


def _pow(s: ModelBuilder, kind: str, dtype: str) -> None:
    spans = [(0.1, 6), (-3, 3)] if dtype == "float32" else [(-9, 9), (0, 7)]
    shapes = operand_shapes(s, 4)
    a, b = (s.input(dtype, shape, span=span) for shape, span in zip(shapes, spans, strict=True))
    s.graph.apply(kind, [a, b], Tensor(dtype))


def _same_quantisation(s: ModelBuilder, kind: str, dtype: str) -> None:
    quant = s.quant(dtype)
    a, b = (s.input(dtype, shape, quant) for shape in operand_shapes(s, 5 if quant else 4))
    _maybe_freeze(s, a, b)
    s.graph.apply(kind, [a, b], like(a))


def _compare(s: ModelBuilder, kind: str, dtype: str) -> None:
    shapes = operand_shapes(s, 4)
    first = s.quant(dtype)
    # In TensorFlow, only the 8-bit comparisons rescale their operands.
    rescaled = dtype in ("int8", "uint8") and s.flag("rescaled")
    a = s.input(dtype, shapes[0], first)
    b = s.input(dtype, shapes[1], s.quant(dtype, _reach(a) * s.real(0.5, 2)) if rescaled else first)
    assert a.frames is not None and b.frames is not None
    # Most values come from a short list that both share, or equality would almost never hold.
    shared = s.rng.choice(a.frames.ravel(), 3)
    for tensor, frames in ((a, a.frames), (b, b.frames)):
        levels = shared
        if rescaled:
            real = (shared.astype(float) - a.zero_point) * a.scale
            levels = np.clip(np.round(real / tensor.scale) + tensor.zero_point, *limits(dtype))
        chosen = s.rng.random(frames.shape) < 0.7
        frames[chosen] = s.rng.choice(levels, np.count_nonzero(chosen))
    s.graph.apply(kind, [a, b], Tensor("bool"))


def _prelu(s: ModelBuilder, kind: str, dtype: str) -> None:
    x = s.input(dtype, s.shape(1, 4), s.quant(dtype, centred=True))
    layout = s.pick("alpha", ["channel", "channel", "full", "mixed"])
    shape = {
        "channel": (1,) * s.integer(0, len(x.dims) - 1) + x.dims[-1:],
        "full": x.dims,
        "mixed": tuple(s.any_of([1, side]) for side in x.dims),
    }[layout]
    alpha = constant(s.values(dtype, shape), dtype, s.quant(dtype, s.real(0.2, 1.5)))
    s.graph.apply(kind, [x, alpha], Tensor(dtype, None, s.quant(dtype, _reach(x) * s.real(0.6, 2))))


def _add_n(s: ModelBuilder, kind: str, dtype: str) -> None:
    shape, quant = s.shape(elements=100), s.quant(dtype)
    span = _SAFE_SPANS.get(dtype)
    terms: list[Tensor | None] = [
        s.input(dtype, shape, quant, span) for _ in range(s.integer(2, 5))
    ]
    s.graph.apply(kind, terms, Tensor(dtype, None, quant))


def _select(s: ModelBuilder, kind: str, dtype: str) -> None:
    if kind == "SELECT":
        first = second = s.shape(1, 5, elements=100)
        mask = first[:1] if s.flag("by_row", 0.3) else first
    else:
        first, second = operand_shapes(s, 5)
        mask = s.any_of([first, second, tuple(s.any_of([1, side]) for side in first)])
    quant = s.quant(dtype)
    s.graph.apply(
        kind,
        [s.input("bool", mask), s.input(dtype, first, quant), s.input(dtype, second, quant)],
        Tensor(dtype, np.broadcast_shapes(first, second), quant),
    )


def _broadcasts(dtypes: str) -> list[Variant]:
    return variants(
        dtypes,
        broadcast_first={"broadcast": "first", "rank": 4},
        broadcast_second={"broadcast": "second", "rank": 3, "activation": "relu6"},
    )


_TIES = variants("int8", ties={"power_of_two": True, "activation": "none"})
_SHIFTS = variants(
    "int16",
    pot={"shift_only": True, "activation": "none"},
    pot_scales_without_option={"shift_only": False, "power_of_two": True},
)
_RANKS = variants(
    "int8",
    rank0={"rank": 0},
    rank5={"rank": 5, "broadcast": "both"},
    rank6={"rank": 6, "broadcast": "second"},
    scalar={"broadcast": "scalar", "rank": 2, "activation": "relu_n1_to_1"},
)
_PLAIN = {"activation": "none", "power_of_two": False}
_RESCALED = variants("int8", rescaled={"rescaled": True})

RECIPES = [
    Recipe(
        "ADD", _arithmetic, NUMERIC, _broadcasts("int8") + _TIES + _SHIFTS + _RANKS, plain=_PLAIN
    ),
    Recipe("SUB", _arithmetic, NUMERIC, _broadcasts("int8") + _TIES + _SHIFTS, plain=_PLAIN),
    Recipe("MUL", _arithmetic, NUMERIC, _broadcasts("int8") + _TIES, plain=_PLAIN),
    Recipe("SQUARED_DIFFERENCE", _arithmetic, NUMERIC),
    Recipe("DIV", _divide, NUMERIC, plain=_PLAIN),
    Recipe("FLOOR_DIV", _divide, NUMERIC),
    Recipe("FLOOR_MOD", _divide, NUMERIC),
    Recipe("POW", _pow, ("int32", "int64", "float32")),
    Recipe("MAXIMUM", _same_quantisation, NUMERIC),
    Recipe("MINIMUM", _same_quantisation, NUMERIC),
    Recipe("LOGICAL_AND", _same_quantisation, ("bool",)),
    Recipe("LOGICAL_OR", _same_quantisation, ("bool",)),
    Recipe("EQUAL", _compare, variants=_RESCALED),
    Recipe("LESS", _compare, variants=_RESCALED),
    *(Recipe(kind, _compare) for kind in ("NOT_EQUAL", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")),
    Recipe("PRELU", _prelu, (*QUANTISED, "float32"), variants("int8", full={"alpha": "full"})),
    Recipe("ADD_N", _add_n, NUMERIC),
    Recipe(
        "SELECT",
        _select,
        variants=variants("int8", by_row={"by_row": True, "rank": 3}),
        committed_types=("int8", "float32"),
    ),
    Recipe("SELECT_V2", _select, committed_types=("int8", "int32")),
]
