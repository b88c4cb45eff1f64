"""What a kind of fault is, what it is given, and the layers that it may fit."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from ..graph import Array
from . import kernels
from .layer import POOLS, TABLES, WEIGHTED, Layer
from .network import Network

T = TypeVar("T")
Result = tuple[Array, str]  # The layer's output, and what the device does.
Fits = Callable[[Layer], bool]


class UnfitError(Exception):
    """These parameters make no sense in this layer, so the trial draws again."""


@dataclass
class Site:
    """A layer on the device's own inputs."""

    network: Network
    layer: Layer
    inputs: list[Array]
    right: Array
    random: random.Random

    def pick(self, *choices: T) -> T:
        self.require(bool(choices))
        return self.random.choice(choices)

    def between(self, first: int, last: int) -> int:
        self.require(first <= last)
        return self.random.randint(first, last)

    def some_channels(self) -> list[int]:
        count = min(self.between(1, 3), self.layer.channels - 1)
        return sorted(self.random.sample(range(self.layer.channels), count))

    def require(self, condition: bool) -> None:
        if not condition:
            raise UnfitError

    @property
    def image(self) -> Array:
        return self.inputs[0]

    @property
    def centred(self) -> Array:
        return self.image - self.layer.input_zero

    @property
    def cells(self) -> Array:
        return kernels.windows(self.layer, self.centred)

    @property
    def total(self) -> Array:
        """The sums with their bias."""
        return np.asarray(kernels.dot(self.layer, self.cells) + self.layer.bias)

    @property
    def stale(self) -> Array:
        """This layer's output in the frame before."""
        return self.network.frame_before[self.layer.output]

    def run(self, **changes: Any) -> Array:  # noqa: ANN401
        """With these fields of the layer changed."""
        return kernels.compute(replace(self.layer, **changes), self.inputs)

    def run_on(self, *inputs: Array) -> Array:
        """With these in place of the first inputs."""
        shaped = [new.reshape(old.shape) for new, old in zip(inputs, self.inputs, strict=False)]
        return kernels.compute(self.layer, shaped + self.inputs[len(inputs) :])

    def from_cells(self, cells: Array) -> Array:
        return self.from_total(kernels.dot(self.layer, cells) + self.layer.bias)

    def from_total(self, total: Array) -> Array:
        return kernels.finish(self.layer, total)

    def from_steps(self, steps: Array) -> Array:
        """Adds the zero point to rescaled values, and clamps."""
        return kernels.clamp(self.layer, steps + self.layer.zero)

    def to_bytes(self, values: Array) -> Array:
        return np.array(values, self.layer.dtype, order="C").reshape(-1).view(np.uint8)

    def from_bytes(self, memory: Array) -> Array:
        return np.ascontiguousarray(memory, np.uint8).view(self.layer.dtype).astype(np.int64)

    def filled(self, byte: int) -> int:
        """The value of an element whose every byte is this one."""
        return int(self.from_bytes(np.full(2, byte))[0])


Fault = Callable[[Site], Result]


@dataclass(frozen=True)
class Kind:
    name: str
    fault: Fault
    conditions: tuple[Fits, ...]
    spreads: bool  # It may be in every layer of one operator, as a kernel's bug is.

    def fits(self, layer: Layer) -> bool:
        return all(condition(layer) for condition in self.conditions)


class Kinds(list[Kind]):
    def add(self, *conditions: Fits, spreads: bool = False) -> Callable[[Fault], Fault]:
        def register(fault: Fault) -> Fault:
            self.append(Kind(fault.__name__.replace("_", "-"), fault, conditions, spreads))
            return fault

        return register


def operator(*names: str) -> Fits:
    return lambda layer: layer.kind in names


weighted = operator(*WEIGHTED)
windowed = operator("CONV_2D", "DEPTHWISE_CONV_2D", *POOLS)
tabled = operator(*TABLES)
clamping = operator(*WEIGHTED, "ADD", "MUL")


def computing(layer: Layer) -> bool:
    return layer.kind != "RESHAPE"


def first(layer: Layer) -> bool:
    """It alone reads the model's input."""
    return layer.index == 0


def spatial(layer: Layer) -> bool:
    return min(layer.shape[:2]) > 2


def wide_kernel(layer: Layer) -> bool:
    return min(layer.kernel) > 1


def padded(layer: Layer) -> bool:
    return layer.padded


def per_channel(layer: Layer) -> bool:
    return len(np.unique(layer.multiplier)) > 1


def eight_bit(layer: Layer) -> bool:
    return layer.dtype != "int16"
