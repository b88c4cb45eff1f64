"""Activations, functions of one operand, normalisations and type conversions."""

import math

import numpy as np

from ..graph import Quant, Tensor
from ..model_builder import (
    ALL_TYPES,
    NUMERIC,
    QUANTISED,
    ModelBuilder,
    constant,
    half_range,
    limits,
)
from .recipe import Recipe, variants

_WITH_FLOAT = (*QUANTISED, "float32")
_WITH_HALF = (*QUANTISED, "float16")
# Output quantisation that the operator prescribes.
_UNIT_INTERVAL = {"int8": Quant(2**-8, -128), "uint8": Quant(2**-8), "int16": Quant(2**-15)}
_SIGNED_UNIT = {"int8": Quant(2**-7), "uint8": Quant(2**-7, 128), "int16": Quant(2**-15)}
_FIXED_OUTPUTS = {
    "LOGISTIC": _UNIT_INTERVAL,
    "SOFTMAX": _UNIT_INTERVAL,
    "TANH": _SIGNED_UNIT,
    "L2_NORMALIZATION": _SIGNED_UNIT,
    "LOG_SOFTMAX": {"int8": Quant(2**-4, 127), "uint8": Quant(2**-4, 255), "int16": Quant(2**-11)},
}
_CLAMP_REACH = {"RELU6": 6, "RELU_N1_TO_1": 1.2, "RELU_0_TO_1": 1.2}


def activation_layer(s: ModelBuilder, kind: str, x: Tensor) -> Tensor:
    """Any operator whose output has the input's shape and a fixed or similar range."""
    quant = None
    if x.quant and kind in _FIXED_OUTPUTS:
        quant = _FIXED_OUTPUTS[kind][x.dtype]
    elif x.quant:
        reach = _CLAMP_REACH.get(kind, x.scale * half_range(x.dtype))
        quant = x.quant if s.chance(0.2) else s.quant(x.dtype, reach * s.real(0.6, 1.8))
    options: dict[str, object] = {}
    if kind == "LEAKY_RELU":
        options["alpha"] = s.pick("alpha", [0.01, 0.2, 0.5, s.real(0.05, 2), -0.3])
    elif kind == "GELU":
        options["approximate"] = s.flag("approximate")
        if x.dtype == "float32":
            # The oracle approximates tanh and erfc with polynomials of its own.
            s.model.tolerance = 1e-5
    elif kind == "SOFTMAX":
        options["beta"] = s.pick("beta", [1.0, 1.0, s.real(0.3, 3)])
    elif kind == "L2_NORMALIZATION":
        options["fused_activation_function"] = 0
    return s.graph.apply(kind, [x], Tensor(x.dtype, x.shape, quant), **options)


def _sweep(s: ModelBuilder, x: Tensor) -> None:
    """An 8-bit function has 256 arguments, so try them all where there is room."""
    assert x.frames is not None
    if x.frames.itemsize == 1 and x.quant and x.frames.size >= 256:
        x.frames.flat[:256] = s.rng.permutation(256) + limits(x.dtype)[0]


def _activation(s: ModelBuilder, kind: str, dtype: str) -> None:
    reach = _CLAMP_REACH[kind] * s.real(0.8, 2) if kind in _CLAMP_REACH else None
    span: tuple[float, float] | None = (-reach, reach) if reach and dtype == "float32" else None
    if dtype in ("int32", "int64"):
        span = (-40_000, 40_000)
    x = s.input(dtype, s.shape(elements=400), s.quant(dtype, reach, centred=s.chance(0.7)), span)
    _sweep(s, x)
    activation_layer(s, kind, x)


def _along_last_axis(s: ModelBuilder, kind: str, dtype: str) -> None:
    depth = s.any_of([s.integer(1, 12), s.integer(2, 12), s.integer(13, 120 if s.large else 40)])
    x = s.any_input(dtype, (*s.shape(0, 3, elements=14), depth))
    output = activation_layer(s, kind, x)
    if kind == "SOFTMAX" and dtype in ("int8", "uint8") and s.flag("wide_output", 0.15):
        output.dtype, output.quant = "int16", Quant(2**-16, -32768)


def _positive_domain(s: ModelBuilder, kind: str, dtype: str) -> None:
    shape, quant = s.shape(elements=400), s.quant(dtype)
    if quant is None:
        s.graph.apply(kind, [s.input(dtype, shape, span=(0.01, 50))], Tensor(dtype))
        return
    low, high = limits(dtype)
    if dtype != "int16":
        quant = Quant(quant.scale, low + s.any_of([0, s.integer(0, 60)]))
    x = s.input(dtype, shape, quant, (quant.zero_point + (kind == "LOG"), high))
    largest = (high - quant.zero_point) * quant.scale
    reach = {"LOG": 4, "SQRT": math.sqrt(largest), "RSQRT": 4 / math.sqrt(largest)}[kind]
    s.graph.apply(kind, [x], Tensor(dtype, None, s.quant(dtype, reach * s.real(0.7, 1.5))))


def _exp(s: ModelBuilder, kind: str, dtype: str) -> None:
    reach = s.real(0.5, 3)
    x = s.input(dtype, s.shape(elements=400), s.quant(dtype, reach, centred=True))
    _sweep(s, x)
    s.graph.apply(kind, [x], Tensor(dtype, None, s.quant(dtype, math.exp(reach))))


def _quantize(s: ModelBuilder, kind: str, dtype: str) -> None:
    targets = {"int16": ("int8", "int16", "int32"), "int32": ("int8", "int16")}
    target = s.pick(
        "target", targets.get(dtype, QUANTISED if dtype == "float32" else QUANTISED[:2])
    )
    reach, shape = s.real(0.7, 12), s.shape(elements=400)
    wide = Quant(s.scale(reach / s.real(1e3, 1e6)))
    quant = s.quant(target, reach * s.real(0.6, 1.6)) or wide
    if dtype == "float32":
        x = s.input(dtype, shape)
        assert x.frames is not None
        # Half steps are where dividing and multiplying by a reciprocal part ways.
        steps = np.asarray(s.rng.uniform(-1.1, 1.1, x.frames.shape)) * half_range(target)
        steps = np.where(s.rng.random(steps.shape) < 0.5, np.floor(steps) + 0.5, steps)
        x.frames = (steps * quant.scale).astype(dtype)
    elif dtype == "int32":
        x = s.input(dtype, shape, wide, (-reach / wide.scale, reach / wide.scale))
    else:
        x = s.input(dtype, shape, s.quant(dtype, reach))
        _sweep(s, x)
        if {dtype, target} == {"int8", "uint8"} and s.flag("same_scale", 0.3):
            quant = Quant(x.scale, x.zero_point + (128 if dtype == "int8" else -128))
    s.graph.apply(kind, [x], Tensor(target, None, quant))


def _dequantize(s: ModelBuilder, kind: str, dtype: str) -> None:
    if dtype == "float16":
        x = s.input("float32", s.shape(1))
        # Magnitudes from subnormal to nearly the largest.
        halves = s.rng.uniform(-1, 1, x.dims) * 2.0 ** s.rng.integers(-24, 16, x.dims)
        weights = s.graph.apply(kind, [constant(halves, dtype)], Tensor("float32"))
        s.graph.apply("MUL", [x, weights], Tensor("float32"))
        return
    x = s.any_input(dtype, s.shape())
    _sweep(s, x)
    s.graph.apply(kind, [x], Tensor("float32"))


def _cast(s: ModelBuilder, kind: str, dtype: str) -> None:
    """One operator for every target type."""
    shape = s.shape(elements=24)
    for target in ALL_TYPES:
        span: tuple[float, float] | None = None
        if target == "bool" and dtype != "bool":
            span = (0 if dtype == "uint8" else -2, 2)
        elif dtype == "float32" and target != "float32":
            # Converting a float that the target cannot hold is undefined.
            span = (max(limits(target)[0], -1e9), min(limits(target)[1], 1e9))
        s.graph.apply(kind, [s.input(dtype, shape, span=span)], Tensor(target))


_SIMILAR_RANGE = ["RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH", "ELU", "SIN", "COS"]
_TIES = {"power_of_two": True}
_SQUASHED = variants("int16", pot=_TIES)
_GENERAL = {"power_of_two": False}

RECIPES = [
    *(Recipe(kind, _activation, _WITH_FLOAT) for kind in [*_SIMILAR_RANGE, "FLOOR", "CEIL"]),
    *(Recipe(kind, _activation, NUMERIC) for kind in ("ABS", "NEG", "SQUARE")),
    *(Recipe(kind, _positive_domain, _WITH_FLOAT) for kind in ("LOG", "SQRT", "RSQRT")),
    Recipe("ROUND", _activation, _WITH_FLOAT, plain=_TIES),
    Recipe("LOGISTIC", _activation, _WITH_FLOAT, _SQUASHED, plain=_GENERAL),
    Recipe("TANH", _activation, _WITH_FLOAT, _SQUASHED, plain=_GENERAL),
    Recipe("LEAKY_RELU", _activation, _WITH_FLOAT, variants("int8", ties={**_TIES, "alpha": 0.5})),
    Recipe(
        "GELU",
        _activation,
        _WITH_FLOAT,
        variants("int8 float32", approximate={"approximate": True}),
        plain={"approximate": False},
    ),
    Recipe(
        "GELU_16BIT",
        lambda s, _, dtype: _activation(s, "GELU", dtype),
        ("int16",),
        is_form=True,
        oracle="litert-2.4",
    ),
    Recipe("LOGICAL_NOT", _activation, ("bool",)),
    Recipe("EXP", _exp, _WITH_FLOAT),
    Recipe(
        "SOFTMAX",
        _along_last_axis,
        _WITH_FLOAT,
        variants(
            "int8 uint8",
            beta={"beta": 0.6, "wide_output": False},
            to_int16={"wide_output": True},
        ),
    ),
    Recipe("LOG_SOFTMAX", _along_last_axis, _WITH_FLOAT),
    Recipe("L2_NORMALIZATION", _along_last_axis, _WITH_FLOAT),
    Recipe(
        "QUANTIZE",
        _quantize,
        (*QUANTISED, "int32", "float32"),
        [
            *variants("int8 uint8 int16 int32 float32", to_int8={"target": "int8"}),
            *variants("int8 uint8 float32", to_uint8={"target": "uint8"}),
            *variants("int16 int32 float32", to_int16={"target": "int16"}),
            *variants("int16", to_int32={"target": "int32"}),
            *variants("uint8", to_int8_same_scale={"target": "int8", "same_scale": True}),
        ],
        committed_types=(),
    ),
    Recipe("DEQUANTIZE", _dequantize, _WITH_HALF, committed_types=_WITH_HALF),
    Recipe("CAST", _cast),
]
