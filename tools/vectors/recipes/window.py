"""The sliding window that convolutions and pools share."""

from typing import NamedTuple

from ..graph import Shape
from ..model_builder import ModelBuilder

PADDINGS = {"same": 0, "valid": 1}


class Window(NamedTuple):
    size: Shape
    output_size: Shape
    options: dict[str, int]


def draw_window(s: ModelBuilder, image: Shape, dilatable: bool) -> Window:
    size = s.pick("window", [(1, 1), (3, 3), (3, 3), (s.integer(1, 5), s.integer(1, 5))])
    strides = s.pick("strides", [(1, 1), (1, 1), (2, 2), (s.integer(1, 3), s.integer(1, 3))])
    options = {"stride_h": strides[0], "stride_w": strides[1]}
    dilations = (1, 1)
    if dilatable:
        dilations = s.pick("dilations", [(1, 1), (1, 1), (s.integer(1, 3), s.integer(1, 3))])
        options |= {"dilation_h_factor": dilations[0], "dilation_w_factor": dilations[1]}
    sides = list(image[1:3])
    starts = [n - (k - 1) * d for n, k, d in zip(sides, size, dilations, strict=True)]
    padding = s.pick("padding", list(PADDINGS) if min(starts) > 0 else ["same"])
    positions = sides if padding == "same" else starts
    output_size = tuple(-(-n // stride) for n, stride in zip(positions, strides, strict=True))
    return Window(size, output_size, options | {"padding": PADDINGS[padding]})
