"""Operators that fold or scan along axes."""

import math
from dataclasses import replace

from ..graph import Quant, Tensor
from ..model_builder import NUMERIC, ModelBuilder, constant, half_range, like
from ..writer import type_code
from .recipe import Recipe, variants

_WIDE_INTEGERS = ("int32", "int64")


def _reduce(s: ModelBuilder, kind: str, dtype: str) -> None:
    # Long products overflow or vanish, and long runs of booleans all give one answer.
    short = kind in ("REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL")
    shape = s.shape(3 if short else 1, 6, elements=100 if short else 400)
    if short:
        shape = tuple(min(side, 5) for side in shape)
    rank = len(shape)
    drawn = [s.axis(rank) for _ in range(1 if short else s.integer(1, 3))]  # Repeats are legal.
    axes = s.pick("axes", [drawn])
    count = math.prod(shape[axis] for axis in {axis % rank for axis in axes})

    span = None
    if dtype in _WIDE_INTEGERS and kind in ("MEAN", "SUM", "REDUCE_PROD"):
        span = (-6, 6) if short else (-100_000, 100_000)
    # The oracle adds int16 values as they are stored: it neither rescales nor saturates.
    raw_sum = kind == "SUM" and dtype == "int16"
    if raw_sum:
        span = (-(32767 // count), 32767 // count)
    x = s.input(dtype, shape, s.quant(dtype, centred=True), span)
    output = like(x)
    may_rescale = kind in ("MEAN", "SUM") and (s.large or not raw_sum)
    # A product left at the input's scale overflows the oracle's 32-bit accumulator.
    if x.quant and (kind == "REDUCE_PROD" or (may_rescale and s.flag("rescaled", 0.75))):
        reach = x.scale * half_range(dtype)
        if kind == "REDUCE_PROD":
            reach = 3 * (reach / 2) ** count
        else:
            reach *= (1.5 * math.sqrt(count) + 0.2 * count) / (count if kind == "MEAN" else 1)
        output.quant = s.quant(dtype, reach * s.real(0.7, 1.4), centred=True)
    listed = axes[0] if len(axes) == 1 and s.chance(0.3) else axes
    s.graph.apply(kind, [x, constant(listed)], output, keep_dims=s.flag("keep_dims"))
    if kind == "SUM" and dtype == "int8":
        _sum_through_uint8(s, x, output)
    if raw_sum and output.quant != x.quant:
        graph = s.substitute("The oracle's int16 SUM cannot rescale, so a QUANTIZE followed it.")
        total = like(x)
        graph.operators.append(replace(s.graph.operators[0], outputs=[total]))
        graph.apply("QUANTIZE", [total], output)


def _sum_through_uint8(s: ModelBuilder, x: Tensor, output: Tensor) -> None:
    graph = s.substitute(
        "The oracle's int8 SUM reads its bytes as uint8 and returns nonsense, so it ran the "
        "uint8 SUM with all values and zero points raised by 128."
    )
    terms, total = (Tensor("uint8", None, Quant(t.scale, t.zero_point + 128)) for t in (x, output))
    operator = s.graph.operators[0]
    graph.apply("QUANTIZE", [x], terms)
    graph.operators.append(replace(operator, inputs=[terms, operator.inputs[1]], outputs=[total]))
    graph.apply("QUANTIZE", [total], output)


def _arg_extreme(s: ModelBuilder, kind: str, dtype: str) -> None:
    tied = dtype != "bool" and s.flag("tied")
    x = s.input(dtype, s.shape(1, 6), s.quant(dtype), (0, 4) if tied else None)
    axis = constant([s.axis(len(x.dims))], s.any_of(_WIDE_INTEGERS))
    index_type = s.pick("index_type", _WIDE_INTEGERS)
    s.graph.apply(kind, [x, axis], Tensor(index_type), output_type=type_code(index_type))


def _cumsum(s: ModelBuilder, kind: str, dtype: str) -> None:
    span = (-100_000, 100_000) if dtype in _WIDE_INTEGERS else None
    x = s.input(dtype, s.shape(1, 5, elements=100), s.quant(dtype), span)
    axis = constant(s.axis(len(x.dims)))
    s.graph.apply(
        kind, [x, axis], like(x), exclusive=s.flag("exclusive"), reverse=s.flag("reverse")
    )


_SPATIAL = {"rank": 4, "axes": [1, 2], "keep_dims": True, "rescaled": True}
_SAME_SCALE = variants("int8", same_scale={"rescaled": False})
_INDICES = variants(
    "int8",
    tied_int32={"tied": True, "index_type": "int32"},
    tied_int64={"tied": True, "index_type": "int64"},
)

RECIPES = [
    Recipe("MEAN", _reduce, NUMERIC, variants("int8 uint8 int16", spatial=_SPATIAL) + _SAME_SCALE),
    Recipe("SUM", _reduce, NUMERIC, _SAME_SCALE),
    *(Recipe(kind, _reduce, NUMERIC) for kind in ("REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")),
    *(Recipe(kind, _reduce, ("bool",)) for kind in ("REDUCE_ANY", "REDUCE_ALL")),
    Recipe("ARG_MAX", _arg_extreme, variants=_INDICES),
    Recipe("ARG_MIN", _arg_extreme),
    Recipe(
        "CUMSUM",
        _cumsum,
        NUMERIC,
        variants("int32", exclusive_reverse={"exclusive": True, "reverse": True}),
    ),
]
