"""Draws layers that move or choose values."""

from tools.tests import c7x_files as c7x
from tools.tests.c7x_files import CHANNELS, HEIGHT, WIDTH, Layer

from ..numbers import NoRuleError, pack
from ..sketch import Sketch

ENDS = {"h": ("top", "bottom"), "w": ("left", "right")}


def resized(shape: tuple[int, ...], axis: int, size: int) -> tuple[int, ...]:
    return tuple(size if k == len(shape) + axis else old for k, old in enumerate(shape))


def sliced(s: Sketch, x: Layer, axis: int, size: int) -> Layer:
    start = s.size(0, x.shape[axis] - size)
    shape = resized(x.shape, axis, size)
    return s.moving(c7x.SLICE, x, shape, start=start, end=start + size, axis=axis)


def _transpose(s: Sketch, x: Layer, order: tuple[int, ...]) -> Layer:
    axes = (0, 1, 2, *(k + 2 for k in order))
    return s.moving(c7x.TRANSPOSE, x, (x.shape[0], *(x.shape[k] for k in order)), axes=axes)


def swapped(s: Sketch, x: Layer) -> Layer:
    return _transpose(s, x, (1, 3, 2))


def transpose(s: Sketch, x: Layer) -> Layer:
    return _transpose(s, x, s.pick("order", ((1, 3, 2), (2, 3, 1), (3, 1, 2), (3, 2, 1))))


def move(s: Sketch, x: Layer) -> Layer:
    batch, channels, height, width = x.shape
    shape: tuple[int, ...]
    kinds = (c7x.SLICE, c7x.CROP, c7x.PAD, c7x.FLATTEN, c7x.SQUEEZE, c7x.RESHAPE)
    kind = s.pick("kind", (*kinds, c7x.DEPTH_TO_SPACE))
    if kind == c7x.SLICE:
        axis = s.pick("axis", (CHANNELS, HEIGHT, WIDTH))
        return sliced(s, x, axis, s.size(1, x.shape[axis]))
    if kind == c7x.CROP:
        top, left = s.size(0, height - 1), s.size(0, width - 1)
        shape = (batch, channels, s.size(1, height - top), s.size(1, width - left))
        return s.moving(kind, x, shape, top=top, left=left)
    if kind == c7x.PAD:
        pads = {name: s.size(0, 2) for name in (*ENDS["h"], *ENDS["w"])}
        shape = (
            batch,
            channels,
            height + pads["top"] + pads["bottom"],
            width + pads["left"] + pads["right"],
        )
        if not s.flag("pad by channel", not s.is_prequantized):
            return s.moving(kind, x, shape, **pads)
        values = pack(s.integers(x.type, channels) * 0.9 / x.scale, "f")
        return s.moving(kind, x, shape, mode=2, values=values, **pads)
    if kind == c7x.DEPTH_TO_SPACE:
        block = s.pick("block", (2, 3))
        if channels % block**2:
            raise NoRuleError("too few channels")
        shape = (batch, channels // block**2, height * block, width * block)
        return s.moving(kind, x, shape, block=block)
    flat = (batch, 1, 1, channels * height * width)
    shape = {c7x.FLATTEN: flat, c7x.SQUEEZE: x.shape}.get(kind, (batch, width, channels, height))
    return s.moving(kind, x, shape)


def resize(s: Sketch, x: Layer) -> Layer:
    mode = s.pick("mode", (0, 1, 2)[: 2 + s.since(c7x.V9_2)])
    ratios = [float(s.pick("ratio", (2, 4)))] * 2
    if s.flag("uneven", mode == 0):
        ratios = [s.pick("uneven ratio", (1.0, 1.5, 2.0, 3.0)) for _ in ratios]
    s.choices.append(("mode and input", (mode, x.type)))
    shape = (*x.shape[:2], int(x.shape[2] * ratios[0]), int(x.shape[3] * ratios[1]))
    more = {"insertion": s.pick("insertion", (0, 1))} if mode == 2 else {}
    return s.moving(c7x.RESIZE, x, shape, mode=mode, ratios=(1.0,) * 4 + tuple(ratios), **more)


def argmax(s: Sketch, x: Layer) -> Layer:
    layer = Layer(c7x.ARGMAX, [x.id], 0, "", resized(x.shape, CHANNELS, 1), c7x.U8)
    if s.flag("last of equals", s.since(c7x.V11_1)):
        layer.parameters["last_of_equals"] = 1
    if s.flag("minimum", s.since(c7x.V11_2)):
        layer.parameters["maximum"] = 0
    if x.shape[1] > 256:
        raise NoRuleError("more channels than uint8 can number")
    return s.add(layer)
