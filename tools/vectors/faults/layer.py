"""One operator, with everything that a kernel is given beside its inputs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..graph import Array, Quant, Shape

WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D")
TABLES = ("LEAKY_RELU", "LOGISTIC", "TANH")

Pair = tuple[int, int]  # Rows, then columns.


def _nothing() -> Array:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Layer:
    """Values are int64 and HWC throughout. A vector is one pixel."""

    index: int
    kind: str
    inputs: tuple[int, ...]  # Tensors, without the constants.
    output: int
    shape: Shape
    file_shape: Shape
    dtype: str
    input_quants: tuple[Quant, ...]
    quant: Quant
    low: int
    high: int
    options: dict[str, Any]
    kernel: Pair = (1, 1)
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    before: Pair = (0, 0)  # The padding at the top and left.
    padded: bool = False
    weights: Array = field(default_factory=_nothing)  # OHWI. A depthwise layer has I = 1.
    weight_zero: int = 0
    bias: Array = field(default_factory=_nothing)
    multiplier: Array = field(default_factory=_nothing)
    exponent: Array = field(default_factory=_nothing)
    foreign: Callable[[list[Array]], Array] | None = None  # LiteRT's kernel, where there is none.

    @property
    def input_zero(self) -> int:
        return self.input_quants[0].zero_point

    @property
    def zero(self) -> int:
        return self.quant.zero_point

    @property
    def channels(self) -> int:
        return self.shape[2]

    @property
    def limits(self) -> Pair:
        info = np.iinfo(self.dtype)
        return int(info.min), int(info.max)

    @property
    def real_scale(self) -> Array:
        """By channel: the output steps that one unit of the sum is worth."""
        return np.asarray(np.ldexp(self.multiplier, self.exponent - 31))


def to_hwc(shape: Shape) -> Shape:
    return (1, 1, 1, *shape)[-3:]
