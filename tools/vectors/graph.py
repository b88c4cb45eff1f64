"""A TFLite model as plain objects, together with the values to feed it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]


class Quant(NamedTuple):
    scale: float
    zero_point: int = 0


class ChannelQuant(NamedTuple):
    """Symmetric quantisation with one scale per slice along `axis`."""

    scales: list[float]
    axis: int


@dataclass(eq=False)
class Tensor:
    dtype: str
    shape: Shape | None = None  # None until the oracle has inferred it.
    quant: Quant | None = None
    channel_quant: ChannelQuant | None = None
    constant: Array | None = None
    frames: Array | None = None  # The values of a model input, with frames along the first axis.
    is_variable: bool = False
    name: str = ""

    @property
    def dims(self) -> Shape:
        assert self.shape is not None
        return self.shape

    @property
    def scale(self) -> float:
        return self.quant.scale if self.quant else 1.0

    @property
    def zero_point(self) -> int:
        return self.quant.zero_point if self.quant else 0


@dataclass
class Operator:
    kind: str
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    options: dict[str, object] = field(default_factory=dict)
    intermediates: list[Tensor] = field(default_factory=list)
    version: int = 1


@dataclass
class Graph:
    inputs: list[Tensor] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)

    def tensors(self) -> list[Tensor]:
        """Every tensor, in the order of its index in the file."""
        used: list[Tensor | None] = [*self.inputs]
        for operator in self.operators:
            used += [*operator.inputs, *operator.intermediates, *operator.outputs]
        return list(dict.fromkeys(tensor for tensor in [*used, *self.outputs] if tensor))

    def apply(
        self, kind: str, inputs: list[Tensor | None], output: Tensor, **options: object
    ) -> Tensor:
        self.operators.append(Operator(kind, inputs, [output], options))
        return output

    def loose_ends(self) -> list[Tensor]:
        """The operator outputs that nothing reads."""
        read = {tensor for operator in self.operators for tensor in operator.inputs}
        return [out for operator in self.operators for out in operator.outputs if out not in read]


@dataclass
class Model:
    main: Graph = field(default_factory=Graph)
    subgraphs: list[Graph] = field(default_factory=list)  # Numbered from 1.
    frame_count: int = 1
    # What the oracle runs in place of a main graph that it refuses; `note` then says why.
    equivalent: Graph | None = None
    note: str = ""
    tolerance: float = 0.0
    oracle: str = "tflite"  # The arithmetic whose runtime solves it. Others need every shape.
