"""Convolutions, pools and resizing."""

import math
from typing import Any

import numpy as np

from ..sketch import Draw, RedrawError, Sketch, Tensor
from .values import activate


def _window(s: Sketch, x: Tensor, dilates: bool) -> dict[str, Any]:
    count = x.rank - 2
    kernel = [s.pick([1, 2, 3, 3, 5]) for _ in range(count)]
    window: dict[str, Any] = {"kernel_shape": kernel}
    if s.chance(0.5):
        window["strides"] = s.integers(1, 3, count)
    if s.chance(0.2):
        window["auto_pad"] = s.pick(["SAME_UPPER", "SAME_LOWER", "VALID"])
        strides = window.get("strides", kernel)
        if any(stride > size for stride, size in zip(strides, kernel, strict=True)):
            raise RedrawError  # The padding may be negative, which ONNX does not define.
    else:
        if s.chance(0.7):
            window["pads"] = [s.integer(0, size - 1) for size in kernel * 2]
        if dilates and s.chance(0.25):
            window["dilations"] = s.integers(1, 3, count)
    return window


def _require_fit(x: Tensor, window: dict[str, Any]) -> None:
    count = x.rank - 2
    pads, dilations = window.get("pads", [0] * 2 * count), window.get("dilations", [1] * count)
    for k, size in enumerate(window["kernel_shape"]):
        if (size - 1) * dilations[k] >= x.shape[2 + k] + pads[k] + pads[count + k]:
            raise RedrawError


def _convolution(s: Sketch, kind: str) -> None:
    x = s.source(4, 4, 4, 3)
    channels, window = x.shape[1], _window(s, x, dilates=True)
    kernel = window["kernel_shape"]
    if kind == "DepthwiseConv":
        groups, each = channels, s.pick([1, 1, 1, 2])
    else:
        divisors = [k for k in range(1, channels + 1) if channels % k == 0]
        groups = s.pick(divisors) if s.chance(0.25) else 1
        each = s.pick([1, 2, 3, 4, 8, 9, 16]) if s.chance(0.6) else channels // groups
    if kind == "ConvTranspose":
        shape = [channels, each, *kernel]
        if "auto_pad" not in window and "strides" in window:
            window |= s.maybe(output_padding=[s.integer(0, k - 1) for k in window["strides"]])
    else:
        kind, shape = "Conv", [groups * each, channels // groups, *kernel]
        _require_fit(x, window)
    if math.prod(shape) > 2 * s.size:
        raise RedrawError
    if s.chance(0.2):
        del window["kernel_shape"]
    weights = s.normal(*shape, deviation=(channels // groups * math.prod(kernel)) ** -0.5)
    bias = s.normal(groups * each, deviation=0.5) if s.chance(0.8) else None
    activate(s, s.add(kind, x, weights, bias, group=groups, **window))


def _pool(s: Sketch, kind: str) -> None:
    x = s.source(4, 4, 4, 3)
    window = _window(s, x, dilates=kind == "MaxPool" or s.opset >= 19)
    _require_fit(x, window)
    if "auto_pad" not in window and s.chance(0.3):
        window["ceil_mode"] = 1
    if kind == "AveragePool":
        window |= s.maybe(count_include_pad=1)
    s.add(kind, x, **window)


def _unpadded_pool(s: Sketch, kind: str) -> None:
    x = s.source(4)
    whole = kind == "WholeAveragePool"
    kernel = x.shape[2:] if whole else s.integers(2, 3, 2)
    if not whole and any(k >= size for k, size in zip(kernel, x.shape[2:], strict=True)):
        raise RedrawError
    s.add("AveragePool", x, kernel_shape=kernel, strides=s.integers(1, 2, 2))


def _global_pool(s: Sketch, kind: str) -> None:
    s.add(kind, s.source(4, 4, 4, 3))


def _resize(s: Sketch, kind: str) -> None:
    x = s.source(4, 4, 4, 3)
    mode = s.pick(["nearest"] * 3 + ["linear"] * 3 + ["cubic"])
    places = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    attributes = s.maybe(coordinate_transformation_mode=s.pick(places))
    if mode == "nearest":
        roundings = ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]
        attributes |= s.maybe(nearest_mode=s.pick(roundings))
    absent = np.zeros(0, np.float32) if s.opset < 13 else None
    if s.chance(0.5):
        scales = [1, 1, *(s.pick([0.5, 0.75, 1, 1.5, 2, 2, 3]) for _ in x.shape[2:])]
        s.add(kind, x, absent, np.array(scales, np.float32), mode=mode, **attributes)
    else:
        sizes = np.array([*x.shape[:2], *s.integers(1, 14, x.rank - 2)])
        s.add(kind, x, absent, absent, sizes, mode=mode, **attributes)


DRAWS: dict[str, Draw] = {
    **dict.fromkeys(["Conv", "DepthwiseConv", "ConvTranspose"], _convolution),
    **dict.fromkeys(["MaxPool", "AveragePool"], _pool),
    **dict.fromkeys(["UnpaddedAveragePool", "WholeAveragePool"], _unpadded_pool),
    **dict.fromkeys(["GlobalAveragePool", "GlobalMaxPool"], _global_pool),
    "Resize": _resize,
}
