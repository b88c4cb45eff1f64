"""A graph that grows an operator at a time.

The reference model runs each operator as it is added. So a draw sees the values that its operands
will have, and can keep them in range and away from saturation.
"""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import tosa_serializer as ts
from numpy.typing import ArrayLike

from ..graph import Array, Shape
from . import reference
from .writer import BITS, STORAGE, Operator, Tensor, limits

T = TypeVar("T")

FRAMES = 2
_LOW_BITS = 10


class UnfitError(Exception):
    """This draw came to no legal operator of a modest size."""


class Sketch:
    def __init__(self, seed: Sequence[int], size: int) -> None:
        self.random = np.random.default_rng(seed)
        self.size = size  # Of an input, at most. A result may have four times as many values.
        self.operators: list[Operator] = []
        self._names = 0

    def integer(self, low: int, high: int) -> int:
        """Both ends are included."""
        if low > high:
            raise UnfitError
        return int(self.random.integers(low, high + 1))

    def chance(self, share: float) -> bool:
        return bool(self.random.random() < share)

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.integer(0, len(choices) - 1)]

    def shape(self, rank: int) -> Shape:
        """The last axis is sometimes long enough to fill vectors and leave a rest."""
        sizes = [self.pick([1, 1, 2, 3, 4, 5, 7, 8, 9]) for _ in range(rank)]
        if rank and self.chance(0.4):
            sizes[-1] = self.pick([15, 16, 17, 31, 32, 33, 48, 67])
        if rank > 3 and self.chance(0.7):
            sizes[0] = 1
        while math.prod(sizes) > self.size:
            axis = self.integer(0, rank - 1)
            sizes[axis] = (sizes[axis] + 1) // 2
        return tuple(sizes)

    def values(self, dtype: str, shape: Shape, span: tuple[int, int] | None = None) -> Array:
        """Some lie at the ends of the span, and some beside 0."""
        low, high = span or limits(dtype)
        special = np.clip([low, low + 1, -1, 0, 1, high - 1, high], low, high)
        planted = self.random.random(shape) < self.pick([0.02, 0.1, 0.1, 0.8])
        drawn = self.random.integers(low, high + 1, shape)
        return np.where(planted, self.random.choice(special, shape), drawn).astype(STORAGE[dtype])

    def span(self, dtype: str) -> tuple[int, int]:
        """Most operators may not overflow, so int32 seldom takes its whole range."""
        bits = min(BITS[dtype], self.pick([4, 8, 12, 16, 16, 24, 30, 32]))
        return (-(1 << bits - 1), (1 << bits - 1) - 1) if dtype == "INT32" else limits(dtype)

    def constant(self, dtype: str, values: ArrayLike) -> Tensor:
        array = np.asarray(values).astype(STORAGE[dtype])
        return Tensor(self._name("constant"), dtype, [array] * FRAMES, constant=True)

    def input(self, dtype: str, shape: Shape, span: tuple[int, int] | None = None) -> Tensor:
        span = span or self.span(dtype)
        frames = [self.values(dtype, shape, span) for _ in range(FRAMES)]
        return Tensor(self._name("input"), dtype, frames)

    def zero_point(self, dtype: str) -> Tensor:
        """Only int8 may have one."""
        point = self.pick([0, -128, 127, *[self.integer(-128, 127)] * 4])
        return self.constant(dtype, [point if dtype == "INT8" else 0])

    def results(self) -> list[Tensor]:
        """Those that any operator may read.

        Within a graph the reference model keeps an unsigned 200 as 200, though its int8 holds -56.
        So the model's own result changes if the graph is cut there.
        """
        return [each.output for each in self.operators if not each.output.unsigned]

    def add(
        self,
        kind: str,
        inputs: list[Tensor],
        dtype: str,
        shape: Sequence[int],
        *attributes: object,
    ) -> Tensor:
        """Raises the reference model's RefusedError if it finds no valid, predictable result."""
        if min(shape, default=1) < 1 or math.prod(shape) > 4 * self.size:
            raise UnfitError
        output = Tensor(self._name(kind.lower()), dtype, [np.zeros(shape, STORAGE[dtype])])
        operator = Operator(kind, inputs, output, attributes)
        if dtype == "INT48":
            output.frames = self._estimate(operator)
        else:
            sums = [each for each in self.operators if each.output in inputs]
            needed = [*(each for each in sums if each.output.dtype == "INT48"), operator]
            output.frames = reference.run_frames(needed, [output], FRAMES)[0]
        self.operators.append(operator)
        return output

    def _estimate(self, operator: Operator) -> list[Array]:
        """The model's Python binding neither takes nor gives int48. The high bits set a scale."""
        high = Tensor("high", "INT32", operator.output.frames)
        numbers = (("INT16", 1), ("INT8", _LOW_BITS), ("INT48", 0), ("INT32", 0))
        operands = [operator.output, *(self.constant(dtype, [n]) for dtype, n in numbers)]
        attributes = (False, ts.RoundingMode.SINGLE_ROUND, False, False, False)
        shift = Operator("RESCALE", operands, high, attributes)
        frames = reference.run_frames([operator, shift], [high], FRAMES)[0]
        return [frame.astype(np.int64) << _LOW_BITS for frame in frames]

    def _name(self, stem: str) -> str:
        self._names += 1
        return f"{stem}_{self._names}"
