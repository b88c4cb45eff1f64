"""A random net under construction. Each layer runs as it is added, so that its shift can fit."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from tools.tests import c7x_files as c7x
from tools.tests.c7x_files import Header, Layer

from ..graph import Array
from . import model
from .numbers import NoRuleError, Numbers, f32, is_16_bit, limits, pack
from .step import ASYMMETRIC, PREQUANTIZED, Step

T = TypeVar("T")
INTEGERS = (c7x.U8, c7x.S8, c7x.U16, c7x.S16)


class Sketch:
    def __init__(self, header: Header, seed: Sequence[int], shape: tuple[int, ...] = ()) -> None:
        self.header, self.random = header, np.random.default_rng(seed)
        self.layers: list[Layer] = []
        self.values: dict[int, Array] = {}
        self.choices: list[tuple[str, object]] = []  # What `pick` has chosen.
        if not shape:
            channels = self.pick("channels", (1, 2, 3, 4, 8, 13, 17, 36))
            shape = (self.pick("batch", (1, 1, 1, 2)), channels, self.size(1, 12), self.size(1, 20))
        first = self.tensor(c7x.DATA, [], shape, self.pick_type("input"))
        self.layers.append(first)
        self.values[0] = self.integers(first.type, first.dims)

    def pick(self, name: str, options: Sequence[T]) -> T:
        chosen = options[self.random.integers(len(options))]
        self.choices.append((name, chosen))
        return chosen

    def flag(self, name: str, is_possible: bool = True) -> bool:
        return is_possible and self.pick(name, (False, True))

    def size(self, lowest: int, highest: int) -> int:
        return int(self.random.integers(lowest, highest, endpoint=True))

    def real(self, lowest: float, highest: float) -> float:
        return float(f32(self.random.uniform(lowest, highest)))

    def integers(self, element_type: int, shape: int | tuple[int, ...]) -> Array:
        """Uniform, with more than their share of the type's two ends."""
        lowest, highest = limits(element_type)
        spare = (highest - lowest) // 40
        return np.clip(
            self.random.integers(lowest - spare, highest + spare, shape), lowest, highest
        )

    def since(self, version: int) -> bool:
        return self.header.version >= version

    @property
    def is_prequantized(self) -> bool:
        return self.header.style == PREQUANTIZED

    def pick_type(self, name: str) -> int:
        return c7x.S8 if self.is_prequantized else self.pick(name, INTEGERS)

    def tensor(self, kind: int, sources: list[Layer], shape: Sequence[int], type_: int) -> Layer:
        """Not yet a part of the net."""
        layer = Layer(kind, [source.id for source in sources], 0, "", tuple(shape), type_)
        if type_ != c7x.F32:
            layer.scale = float(f32(limits(type_)[1] / self.real(1, 8)))
        if self.is_prequantized:
            layer.scale = float(f32(1 / layer.scale))
        if self.is_prequantized or (kind == c7x.DATA and self.header.style == ASYMMETRIC):
            layer.zero_point = self._zero_point(type_)
        return layer

    def _zero_point(self, type_: int) -> int:
        return int(self.integers(type_, 1)[0]) // 2 * (self.random.random() < 0.6)

    def require_symmetric(self, *sources: Layer) -> None:
        if not self.is_prequantized and any(source.zero_point for source in sources):
            raise NoRuleError("a symmetric layer whose input has a zero point")

    def computing(
        self, kind: int, sources: list[Layer], shape: Sequence[int], may_be_stored: bool = True
    ) -> Layer:
        """A layer of any width and type, which in an asymmetric net may have a stored stage."""
        layer = self.tensor(kind, sources, shape, self.pick_type("output"))
        if self.is_prequantized:
            layer.kernel_kind = self.pick("kernel kind", (0, 1))
            return layer
        usual = 16 if any(is_16_bit(each.type) for each in (layer, *sources)) else 8
        layer.weight_bits = usual if self.random.random() < 0.8 else 24 - usual
        if self.flag("stored", may_be_stored and self.header.style == ASYMMETRIC):
            layer.kernel_kind, layer.zero_point = 0, self._zero_point(layer.type)
        else:
            self.require_symmetric(*sources)
        form = (layer.kernel_kind, layer.weight_bits)
        self.choices += [("to", (*form, layer.type)), ("from", (*form, sources[0].type))]
        return layer

    def moving(self, kind: int, x: Layer, shape: Sequence[int], **parameters: Any) -> Layer:  # noqa: ANN401
        """Adds a layer that keeps its input's format."""
        layer = Layer(kind, [x.id], 0, "", tuple(shape), x.type, x.scale, zero_point=x.zero_point)
        layer.parameters, layer.weight_bits = parameters, 16 if is_16_bit(x.type) else 8
        return self.add(layer)

    def constant(self, shape: Sequence[int], type_: int) -> Layer:
        layer = self.tensor(c7x.CONSTANT, [], shape, type_)
        layer.parameters["data"] = pack(self.integers(type_, layer.dims), c7x.CODES[type_])
        return self.add(layer)

    def weights(self, layer: Layer, count: int) -> bytes:
        type_ = c7x.S16 if layer.weight_bits == 16 else c7x.S8
        return pack(self.integers(type_, count), c7x.CODES[type_])

    def step(self, layer: Layer) -> Step:
        sources = [self.layers[k] for k in layer.inputs]
        return Step(self.header, layer, sources, [self.values[k] for k in layer.inputs])

    def add(self, layer: Layer) -> Layer:
        layer.id, layer.name = len(self.layers), f"t{len(self.layers)}"
        self.values[layer.id] = model.compute(self.step(layer))
        self.layers.append(layer)
        return layer

    def settle(self, layer: Layer, set_shift: Callable[[int], None]) -> Layer:
        """Adds the layer, with the least shift at which only a few of its values saturate."""
        (lowest, highest), share = limits(layer.type), self.real(0, 0.15)
        least, most = 8 * (self.step(layer).narrows and layer.kernel_kind), 38
        while least < most:
            middle = (least + most) // 2
            set_shift(middle)
            values = model.compute(self.step(layer))
            if np.mean((values == highest) | (values == (lowest or -1))) <= share:
                most = middle
            else:
                least = middle + 1
        set_shift(least)
        return self.add(layer)

    def offsets(self, size: Numbers, count: int) -> Array:
        """Biases that move sums of that size without drowning them."""
        reach = max(int(size) // 3, 2)
        return self.random.integers(-reach, reach, count)

    def symmetric_stage(self, layer: Layer, count: int, size: Numbers) -> Callable[[int], None]:
        """Draws a bias of one of the three forms. The result sets the shift and the scales."""
        step, scale = self.step(layer), layer.scale
        largest, short = step.largest_bias_factor, 32767 if step.is_wide else 127
        ranges = {
            "fine": (0.05, 0.99),
            "whole": (1.1, largest - 1),
            "coarse": (largest + 1, largest * 3),
        }
        form = self.pick("bias", tuple(ranges))
        self.choices.append(("bias and width", (form, layer.weight_bits)))
        k = math.exp(self.real(*np.log(ranges[form])))
        reach = short if form == "whole" else 32767
        layer.parameters["bias"] = pack(np.clip(self.offsets(size / k, count), -reach, reach), "h")

        def set_shift(shift: int) -> None:
            layer.shift = shift
            layer.parameters["weight_scale"] = float(f32(scale * 2**shift / step.in_scale))
            layer.parameters["bias_scale"] = float(f32(scale * 2**shift / k))

        return set_shift

    def stored_stage(self, layer: Layer, count: int, offsets: Array) -> Callable[[int], None]:
        is_long = is_16_bit(layer.type) if layer.kind == c7x.CONCAT else layer.weight_bits == 16
        bound = 1 << (62 if is_long else 30)
        layer.parameters["offsets"] = pack(np.clip(offsets, -bound, bound), "q" if is_long else "i")
        layer.parameters["multipliers"] = pack(self.random.integers(1, 256, count), "B")
        spread = self.random.integers(0, 3, count)
        return lambda shift: layer.parameters.update(shifts=pack(shift + spread, "B"))
