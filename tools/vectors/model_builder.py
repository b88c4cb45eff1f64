"""A model under construction, and the random draws that recipes make it from."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from .graph import Array, Graph, Model, Quant, Shape, Tensor

T = TypeVar("T")

QUANTISED = ("int8", "uint8", "int16")
NUMERIC = (*QUANTISED, "int32", "int64", "float32")
ALL_TYPES = (*NUMERIC, "bool")
ACTIVATIONS = {"none": 0, "relu": 1, "relu_n1_to_1": 2, "relu6": 3}


def limits(dtype: str) -> tuple[int, int]:
    info = np.iinfo(dtype)
    return int(info.min), int(info.max)


def half_range(dtype: str) -> float:
    """Half the number of steps in a quantised type; float32 counts as one real unit."""
    return 1.0 if dtype == "float32" else (limits(dtype)[1] - limits(dtype)[0] + 1) / 2


def like(tensor: Tensor, shape: Shape | None = None) -> Tensor:
    """A new tensor with the same type and quantisation."""
    return Tensor(tensor.dtype, shape, tensor.quant)


def constant(values: ArrayLike, dtype: str = "int32", quant: Quant | None = None) -> Tensor:
    array = np.asarray(values).astype("int8" if dtype == "int4" else dtype)
    return Tensor(dtype, array.shape, quant, constant=array)


class ModelBuilder:
    """Choices are named so that a variant can force some and leave the others random."""

    def __init__(
        self,
        rng: np.random.Generator,
        forced: Mapping[str, object] | None = None,
        large: bool = False,
    ) -> None:
        self.rng = rng
        self.forced = dict(forced or {})
        self.asked: set[str] = set()
        self.large = large
        self.model = Model(frame_count=self.integer(1, 2) if large else 1)
        # Scales that are powers of two make exact ties common, and ties tell rounding rules apart.
        self.power_of_two = self.flag("power_of_two", 0.25)

    @property
    def graph(self) -> Graph:
        return self.model.main

    def finish(self) -> Model:
        if unknown := self.forced.keys() - self.asked:
            raise KeyError(f"the recipe never chose {sorted(unknown)}")
        self.graph.outputs = self.graph.outputs or self.graph.loose_ends()
        return self.model

    def substitute(self, note: str) -> Graph:
        """Starts the graph that the oracle runs instead; `note` says how it is equivalent."""
        self.model.note = note
        self.model.equivalent = Graph(inputs=self.graph.inputs, outputs=self.graph.loose_ends())
        return self.model.equivalent

    def any_of(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def pick(self, name: str, options: Sequence[T]) -> T:
        self.asked.add(name)
        return cast(T, self.forced[name]) if name in self.forced else self.any_of(options)

    def flag(self, name: str, probability: float = 0.5) -> bool:
        return self.pick(name, [self.chance(probability)])

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def integer(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high, endpoint=True))

    def real(self, low: float, high: float) -> float:
        """Uniform in the logarithm, as scales are."""
        return math.exp(self.rng.uniform(math.log(low), math.log(high)))

    def activation(self) -> int:
        return ACTIVATIONS[self.pick("activation", ["none", "none", *ACTIVATIONS])]

    def axis(self, rank: int) -> int:
        return self.integer(-rank, rank - 1)

    def channels(self) -> int:
        """Large sketches pass the widest SIMD register, with and without a remainder."""
        if self.large and self.chance(0.5):
            return self.any_of([8, 16, 32, 64, self.integer(17, 70)])
        return self.integer(1, 12)

    def shape(self, min_rank: int = 0, max_rank: int = 6, elements: int = 300) -> Shape:
        rank = self.pick("rank", range(min_rank, max_rank + 1))
        side = (elements * (4 if self.large else 1)) ** (1 / max(rank, 1))
        return tuple(
            1 if rank > 2 and self.chance(0.12) else round(side * self.rng.uniform(0.6, 1.25))
            for _ in range(rank)
        )

    def image_shape(self, min_side: int = 1) -> Shape:
        height, width = (min_side + self.integer(0, 14 if self.large else 7) for _ in range(2))
        return (self.any_of([1, 1, 2]), height, width, self.channels())

    def scale(self, near: float) -> float:
        return 2.0 ** round(math.log2(near)) if self.power_of_two else float(np.float32(near))

    def quant(self, dtype: str, reach: float | None = None, centred: bool = False) -> Quant | None:
        """Covers about `reach` to each side; `centred` keeps both signs well represented."""
        if dtype not in QUANTISED:
            return None
        scale = self.scale((reach or self.real(0.7, 12)) / half_range(dtype))
        if dtype == "int16":
            return Quant(scale)
        low, high = limits(dtype)
        if centred or self.chance(0.6):
            return Quant(scale, low + 128 + self.integer(-40, 40))
        return Quant(scale, self.any_of([low, low + 128, self.integer(low, high)]))

    def values(self, dtype: str, shape: Shape, span: tuple[float, float] | None = None) -> Array:
        """Uniform over `span`, by default the whole type, with both ends planted."""
        if dtype == "bool":
            return np.asarray(self.rng.random(shape) < 0.5)
        values: Array
        if dtype == "float32":
            low, high = span or (-8, 8)
            values = np.asarray(self.rng.uniform(low, high, shape))
            if self.power_of_two:
                values = np.asarray(np.clip(np.round(values * 4) / 4, low, high))
        else:
            low, high = span or limits(dtype)
            values = np.asarray(self.rng.integers(int(low), int(high), shape, endpoint=True))
        if values.size >= 8:
            values.flat[self.rng.choice(values.size, 2, replace=False)] = np.array([low, high])
        return values.astype(dtype)

    def input(
        self,
        dtype: str,
        shape: Shape,
        quant: Quant | None = None,
        span: tuple[float, float] | None = None,
    ) -> Tensor:
        frames = self.values(dtype, (self.model.frame_count, *shape), span)
        self.graph.inputs.append(Tensor(dtype, shape, quant, frames=frames))
        return self.graph.inputs[-1]

    def any_input(self, dtype: str, shape: Shape) -> Tensor:
        """An input with random quantisation, where the type takes any."""
        return self.input(dtype, shape, self.quant(dtype))

    def freeze(self, tensor: Tensor) -> None:
        """Turns a model input into a constant."""
        assert tensor.frames is not None
        self.graph.inputs.remove(tensor)
        tensor.constant, tensor.frames = np.asarray(tensor.frames[0]), None
