"""One layer with its inputs, and the stages that several rules end with."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tools.tests import c7x_files as c7x
from tools.tests.c7x_files import Header, Layer

from ..graph import Array
from .numbers import NoRuleError, Numbers, f32, is_16_bit, saturate, shift_round, truncate

SYMMETRIC, POWER_OF_TWO, PREQUANTIZED, ASYMMETRIC = 2, 3, 5, 6  # Styles.
RELU, PRELU, RELU6, CLIP, TANH, HARD_SIGMOID, HARD_SWISH = 1, 2, 3, 4, 6, 7, 12
PRODUCT, SUM, MAXIMUM, MINIMUM = 0, 1, 2, 5
PER_CHANNEL_DEPTHWISE = 8  # Among the calibration options.


@dataclass
class Step:
    """Values have six dimensions, and are int64 or float32."""

    header: Header
    layer: Layer
    sources: list[Layer]
    values: list[Array]

    def __getitem__(self, name: str) -> Any:  # noqa: ANN401
        """A parameter. What the writer is not given is 0 in the file."""
        return self.layer.parameters.get(name, 0)

    def block(self, name: str, code: str, count: int) -> Array:
        values = np.frombuffer(self[name], f"<{code}", count)
        return values if code == "f" else values.astype(np.int64)

    def weights(self, name: str, count: int) -> Array:
        return self.block(name, "h" if self.is_wide else "b", count)

    @property
    def x(self) -> Array:
        return self.values[0]

    @property
    def in_scale(self) -> np.float32:
        return f32(self.sources[0].scale)

    @property
    def out_scale(self) -> np.float32:
        return f32(self.layer.scale)

    @property
    def is_wide(self) -> bool:
        return self.layer.weight_bits == 16

    @property
    def narrows(self) -> bool:
        return self.is_wide and not is_16_bit(self.layer.type)

    @property
    def is_prequantized(self) -> bool:
        return self.header.style == PREQUANTIZED

    @property
    def is_stored(self) -> bool:
        return self.layer.kernel_kind == 0

    def saturate(self, values: Numbers) -> Array:
        return saturate(values, self.layer.type)

    def shift(self, sums: Array) -> Array:
        return self.saturate(shift_round(sums, self.layer.shift))

    def finish(self, sums: Array) -> Array:
        """A wide layer reaches 8 bits by way of 16, and that last step rounds down."""
        if not self.narrows:
            return self.shift(sums)
        if self.layer.shift < 8:
            raise NoRuleError("a wide layer with an 8-bit output shifts by less than 8")
        middle = c7x.S16 if self.layer.type == c7x.S8 else c7x.U16
        return saturate(shift_round(sums, self.layer.shift - 8), middle) >> 8

    def multiplier(self, source: Layer) -> int:
        return int(self.out_scale * f32(2.0**self.layer.shift) / f32(source.scale))

    @property
    def largest_bias_factor(self) -> int:
        source = self.sources[0].type
        is_signed = source in (c7x.S8, c7x.S16)
        is_wide = self.is_wide and (self.layer.kind, source) != (c7x.BATCH_NORM, c7x.S8)
        return (1 << (16 if is_wide else 8) - is_signed) - 1

    def bias(self, count: int, sum_scale: Numbers) -> Array:
        """The symmetric bias, which the accelerator adds as the product of two short factors."""
        stored, largest = self.block("bias", "h", count), self.largest_bias_factor
        k = np.broadcast_to(f32(sum_scale) / f32(self["bias_scale"]), count)
        whole, short = (1 << 31, 1 << 15) if self.is_wide else (1 << 15, 1 << 7)
        product = truncate(stored.astype(f32) * k)
        coarse = np.clip(truncate(np.clip(product, -whole, whole - 1) / largest), -short, short - 1)
        is_middle = (k > 1) & (k <= largest)
        bias = np.select(
            [k > largest, is_middle], [largest * coarse, stored * truncate(k)], product
        )
        if np.any(
            (bias < -whole) | (bias >= whole) | is_middle & ((stored < -short) | (stored >= short))
        ):
            raise NoRuleError("a bias on which the host and the device disagree")
        return bias
