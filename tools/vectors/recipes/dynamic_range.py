"""Layers with float32 data and integer weights, which quantise their input anew in each frame."""

import numpy as np

from ..graph import ChannelQuant, Quant, Tensor
from ..model_builder import ModelBuilder, constant
from .convolution import conv_layer, depthwise_layer, fully_connected_layer
from .recipe import Recipe, variants


def _input(s: ModelBuilder, shape: tuple[int, ...]) -> Tensor:
    reach = s.real(0.5, 20)
    span = s.any_of([(-reach, reach), (0, reach), (-reach, 0), (-reach / 3, reach)])
    x = s.input("float32", shape, span=span)
    assert x.frames is not None
    data = s.pick("data", ["any", "any", "any", "ties", "blank", "mirrored"])
    if data == "ties":
        # Each row spans 254 or 255 units, so that a step is one unit, and these lie between two.
        halves = s.rng.integers(-126, 126, x.frames.shape) + np.float32(0.5)
        near = np.nextafter(np.float32(0.5), np.float32(0)) * np.sign(halves)
        x.frames = np.where(s.rng.random(halves.shape) < 0.2, near, halves).astype("float32")
        x.frames[..., 0] = s.pick("lowest", [-127, -128])
        x.frames[..., shape[-1] // 2] = 127
    elif data == "mirrored":  # The zero point then lies within a last bit of a tie.
        x.frames[..., 0], x.frames[..., -1] = -reach, reach
    elif data == "blank":
        x.frames[0, 0] = 0
    return x


def _quantise_weights(s: ModelBuilder, axis: int, types: list[str], per_channel: bool) -> None:
    operator = s.graph.operators[-1]
    assert operator.inputs[1] and operator.inputs[1].constant is not None
    real = operator.inputs[1].constant
    dtype = s.pick("weights", types)
    # A grouped layer needs scales that differ, or the oracle uses a buffer that it never set up.
    grouped = per_channel and axis == 0
    per_channel = per_channel or (dtype != "uint8" and s.flag("per_channel", 0.6))
    others = tuple(k for k in range(real.ndim) if k != axis or not per_channel)
    scales = np.abs(real).max(axis=others, keepdims=True) / (7 if dtype == "int4" else 127)
    if per_channel and s.flag("equal_scales", 0.1) and not grouped:
        scales[:] = scales.max()
    # The first converters stored signed bytes as uint8.
    weights = constant(np.round(real / scales).astype("int8"), dtype)
    if per_channel:
        weights.channel_quant = ChannelQuant(scales.ravel().tolist(), axis)
    else:
        weights.quant = Quant(scales.item())
    operator.inputs[1] = weights


def _conv(s: ModelBuilder, kind: str, dtype: str) -> None:
    groups = s.pick("groups", [1, 1, 1, 2, 3])
    if s.flag("pointwise", 0.25):
        s.forced |= {"window": (1, 1), "strides": (1, 1)}
    *outer, depth = s.image_shape(min_side=3)
    conv_layer(s, _input(s, (*outer, -(-depth // groups) * groups)), groups)
    types = ["int8"] * 4 + ["int4"] + ["uint8"] * (groups == 1)
    _quantise_weights(s, 0, types, per_channel=groups > 1)


def _depthwise(s: ModelBuilder, kind: str, dtype: str) -> None:
    depthwise_layer(s, _input(s, s.image_shape(min_side=3)))
    _quantise_weights(s, 3, ["int8"], per_channel=True)


def _fully_connected(s: ModelBuilder, kind: str, dtype: str) -> None:
    rows = s.shape(0, 4, elements=8)
    depth = s.pick("depth", [s.channels() * s.integer(1, 4)])
    fully_connected_layer(s, _input(s, (*rows, depth)))
    s.graph.operators[0].options["asymmetric_quantize_inputs"] = s.flag("asymmetric")
    _quantise_weights(s, 0, ["int8"] * 4 + ["int4", "uint8"], per_channel=False)


_PLAIN = {"data": "any", "weights": "int8", "equal_scales": False}
_TIES = {"data": "ties", "activation": "none"}

RECIPES = [
    Recipe(
        "CONV_2D_HYBRID",
        _conv,
        ("float32",),
        variants(
            "float32",
            per_channel={**_PLAIN, "groups": 1, "per_channel": True, "channels": 5},
            equal_scales={**_PLAIN, "groups": 1, "per_channel": True, "equal_scales": True},
            grouped={**_PLAIN, "groups": 2},
            int4={"weights": "int4", "data": "blank"},
            ties={**_TIES, "lowest": -127, "groups": 1, "weights": "int8", "per_channel": False},
        ),
        is_form=True,
    ),
    Recipe(
        "DEPTHWISE_CONV_2D_HYBRID",
        _depthwise,
        ("float32",),
        variants(
            "float32", multiplier={**_PLAIN, "depth_multiplier": 3}, ties={**_TIES, "lowest": -128}
        ),
        is_form=True,
    ),
    Recipe(
        "FULLY_CONNECTED_HYBRID",
        _fully_connected,
        ("float32",),
        variants(
            "float32",
            symmetric={**_PLAIN, "asymmetric": False, "per_channel": True, "rank": 1},
            asymmetric={**_PLAIN, "asymmetric": True, "per_channel": True, "rank": 2},
            int4={"weights": "int4", "depth": 34, "channels": 5, "rank": 1},
            uint8={"weights": "uint8", "data": "blank", "rank": 1},
        ),
        is_form=True,
    ),
]
