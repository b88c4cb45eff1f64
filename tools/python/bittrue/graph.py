"""Descriptions of a model's parts. The extension module builds them, with the fields in order."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Tensor:
    """real = scale * (stored - zero_point), with none, one, or one for each index along `axis`."""

    index: int
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    scales: tuple[float, ...] = field(repr=False)
    zero_points: tuple[int, ...] = field(repr=False)
    axis: int = field(repr=False)
    id: int = field(repr=False)


# A layer's index; that and the position of one of its outputs; a name; or the tensor itself.
Key: TypeAlias = int | tuple[int, int] | str | Tensor


def make_tensor(index: int, name: str, dtype: str, *rest: Any) -> Tensor:  # noqa: ANN401
    return Tensor(index, name, np.dtype(dtype), *rest)


@dataclass(frozen=True)
class Layer:
    index: int
    op: str
    basis: Literal["confirmed", "documented", "assumed"]
    inputs: tuple[Tensor, ...] = field(repr=False)
    outputs: tuple[Tensor, ...]
    module: str = field(default="", repr=False)
    """Its PyTorch module or its ONNX node's name, if that is known."""


@dataclass(frozen=True)
class Arithmetic:
    """A runtime that the option `arithmetic` can name, for one kind of model."""

    name: str
    models: str
    runtime: str
    releases: str
    basis: str
    evidence: str


@dataclass(frozen=True)
class Hazard:
    kind: str
    message: str


# The rest is a .tflite file as it is stored, which need not be able to run.


@dataclass(frozen=True)
class StoredTensor:
    tensor: Tensor
    open_axes: tuple[bool, ...] = ()
    is_variable: bool = False
    is_resource: bool = False
    unsupported: str = ""


@dataclass(frozen=True)
class StoredGraph:
    tensors: tuple[StoredTensor, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


@dataclass(frozen=True)
class Signature:
    key: str
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


@dataclass(frozen=True)
class StoredModel:
    graphs: tuple[StoredGraph, ...]
    signatures: tuple[Signature, ...]
    is_compiled: bool
