"""A float graph that grows node by node. ONNX Runtime runs each node as it is added."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import onnx
from onnx import helper

from ..graph import Array
from . import runtime, writer

FRAMES = 2
TOLERANCE = 1e-4  # Of a float tensor's range.
_ROUNDING = 3e-7  # What another order of sums may change, likewise.
_LEAST_RANGE = 0.01  # Below it, a formula such as exp(x) - 1 loses too many digits.

Choice = TypeVar("Choice")


class RedrawError(Exception):
    """The runtime refuses the draw, or its result would test nothing."""


def range_of(values: Array) -> float:
    """It includes zero, as a rounding error grows with the magnitude."""
    return float(values.max(initial=0)) - float(values.min(initial=0))


@dataclass(eq=False)
class Tensor:
    name: str
    frames: Array
    shaken: Array  # The same after made-up rounding errors in all nodes so far.

    @property
    def shape(self) -> list[int]:
        return list(self.frames.shape[1:])

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return bool(self.frames.dtype == np.float32)


Operand = Tensor | Array | None


class Sketch:
    def __init__(self, seed: Sequence[int], size: int, quantisable: bool) -> None:
        self.random = np.random.default_rng(seed)
        self.size = size  # The most values in a tensor.
        self.quantisable = quantisable  # Keeps to the forms that quantised networks have.
        self.apart = False  # Gives each operator inputs of its own.
        self.opset = self.integer(11, 21)
        self.batch = self.pick([1, 1, 2])
        self.inputs: list[Tensor] = []
        self.tensors: list[Tensor] = []
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[tuple[str, Array]] = []

    def integer(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1))

    def integers(self, low: int, high: int, count: int) -> list[int]:
        return [self.integer(low, high) for _ in range(count)]

    def chance(self, share: float) -> bool:
        return bool(self.random.random() < share)

    def pick(self, choices: Sequence[Choice]) -> Choice:
        return choices[self.integer(0, len(choices) - 1)]

    def maybe(self, **attributes: object) -> dict[str, object]:
        """Each is left to its default half the time."""
        return {name: value for name, value in attributes.items() if self.chance(0.5)}

    def normal(self, *shape: int, deviation: float = 1.0) -> Array:
        return np.asarray(self.random.normal(0, deviation, shape), np.float32)

    def positive(self, *shape: int) -> Array:
        return np.asarray(self.random.uniform(0.5, 2, shape), np.float32)

    def axis(self, rank: int) -> int:
        return self.integer(-rank, rank - 1)

    def axes(self, rank: int) -> list[int]:
        chosen = self.random.permutation(rank)[: self.integer(1, max(rank - 1, 1))]
        return [int(axis) - rank * self.chance(0.3) for axis in chosen]

    def new_input(self, shape: Sequence[int]) -> Tensor:
        frames = self.normal(FRAMES, *shape) + self.normal(deviation=0.5)
        if frames[0].size > self.size:
            raise RedrawError
        if not self.quantisable and self.chance(0.2):
            frames = np.round(frames * 2) / 2  # For equal values, and ties.
        self.inputs.append(Tensor(f"input_{len(self.inputs)}", frames, frames))
        self.tensors.append(self.inputs[-1])
        return self.inputs[-1]

    def source(self, *ranks: int) -> Tensor:
        """A float tensor, most often the newest that fits."""
        ranks = ranks or (4, 4, 4, 3, 2, 1, 5)
        fitting = [each for each in self.tensors if each.is_float and each.rank in ranks]
        if fitting and not self.apart:
            return fitting[-1] if self.chance(0.7) else self.pick(fitting)
        if len(self.inputs) >= 2 and not self.apart:
            raise RedrawError
        rank = self.pick(ranks)
        channels = self.pick([1, 2, 3, 4, 4, 6, 8, 8, 12, 17, 32])
        sizes = [self.batch, channels, *self.integers(2, 10, max(rank - 2, 0))]
        return self.new_input(sizes[-rank:])

    def add_many(
        self, kind: str, operands: Sequence[Operand], count: int, **attributes: object
    ) -> list[Tensor]:
        name = f"{kind.lower()}_{len(self.nodes)}"
        names, constants = [], []
        for k, operand in enumerate(operands):
            if isinstance(operand, Tensor):
                names.append(operand.name)
            elif operand is None:
                names.append("")
            else:
                names.append(f"{name}_in{k}")
                constants.append((names[-1], operand))
        while not names[-1]:
            names.pop()
        outputs = [name + f"_{k}" * (k > 0) for k in range(count)]
        node = helper.make_node(kind, names, outputs, f"node_{name}", **attributes)
        read = list(dict.fromkeys(each for each in operands if isinstance(each, Tensor)))
        results = self._run(node, read, constants)
        made = [self._judge(*pair) for pair in zip(outputs, results, strict=True)]
        self.nodes.append(node)
        self.constants += constants
        self.tensors += made
        return made

    def add(self, kind: str, *operands: Operand, **attributes: object) -> Tensor:
        return self.add_many(kind, operands, 1, **attributes)[0]

    def _run(
        self, node: onnx.NodeProto, read: list[Tensor], constants: list[tuple[str, Array]]
    ) -> list[Array]:
        inputs = {each.name: np.concatenate([each.frames, each.shaken]) for each in read}
        model = writer.model([node], dict(constants), inputs, {}, self.opset)
        try:
            return list(runtime.tensors(model, list(inputs.values())).values())
        except runtime.REFUSALS:
            raise RedrawError from None

    def _judge(self, name: str, values: Array) -> Tensor:
        frames, shaken = values[:FRAMES], values[FRAMES:]
        if not 0 < frames[0].size <= self.size or not (np.abs(values) < 1e6).all():
            raise RedrawError
        extent = range_of(frames) if frames.dtype == np.float32 else 0
        if self.quantisable:
            if frames.min() == frames.max():
                raise RedrawError
        elif np.abs(frames.astype(float) - shaken).max() > extent * TOLERANCE / 8:
            raise RedrawError  # Rounding alone could make a right result fail.
        elif 0 < extent < _LEAST_RANGE:
            raise RedrawError
        if extent:
            shaken = shaken + self.normal(*shaken.shape, deviation=extent * _ROUNDING)
        return Tensor(name, frames, shaken)

    def outputs(self, exposed: float) -> list[Tensor]:
        """What nothing reads, and that share of the inner tensors."""
        read = {name for node in self.nodes for name in node.input}
        made = (each for each in self.tensors if each not in self.inputs)
        return [each for each in made if each.name not in read or self.chance(exposed)]

    def model(self, outputs: list[Tensor]) -> onnx.ModelProto:
        ends = ({each.name: each.frames for each in side} for side in (self.inputs, outputs))
        return writer.model(self.nodes, dict(self.constants), next(ends), next(ends), self.opset)


Draw = Callable[[Sketch, str], object]  # Adds an operator of that kind.
