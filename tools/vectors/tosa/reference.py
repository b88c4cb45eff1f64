"""Runs a graph on Arm's TOSA reference model."""

import os
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
import tosa_reference_model
from tosa.DType import DType
from tosa.TosaGraph import TosaGraph

from ..capture import captured
from ..child import RefusedError
from ..graph import Array, Shape
from .writer import STORAGE, Operator, Tensor, inputs_of, serialise

_LOG_BYTES = 2000
_STORAGE = {getattr(DType, name): storage for name, storage in STORAGE.items()}


class Port(NamedTuple):
    dtype: str
    shape: Shape


def describe() -> str:
    return f"The TOSA reference model of tosa-tools {version('tosa-tools')}"


def ports(content: bytes) -> tuple[list[Port], list[Port]]:
    """The graph's inputs and outputs."""
    block = TosaGraph.GetRootAs(content).Regions(0).Blocks(0)
    tensors = {each.Name(): each for each in map(block.Tensors, range(block.TensorsLength()))}

    def port(name: bytes) -> Port:
        tensor = tensors[name]
        return Port(_STORAGE[tensor.Type()], tuple(map(tensor.Shape, range(tensor.ShapeLength()))))

    return (
        [port(block.Inputs(k)) for k in range(block.InputsLength())],
        [port(block.Outputs(k)) for k in range(block.OutputsLength())],
    )


def run(content: bytes, inputs: list[Array]) -> list[Array]:
    """One frame. Each input may have any type and shape that has the right bytes."""
    taken, given = ports(content)
    arrays = [_as(port, values) for port, values in zip(taken, inputs, strict=True)]
    with captured() as log:  # It warns each time that 1.0 is not its newest version.
        outputs, status = tosa_reference_model.run(content, arrays)
        printed = os.pread(log, _LOG_BYTES, 0).decode(errors="replace")
    if status != tosa_reference_model.GraphStatus.TOSA_VALID:
        raise RefusedError(status.name, printed)
    return [_as(port, values) for port, values in zip(given, outputs, strict=True)]


def run_frames(operators: list[Operator], outputs: list[Tensor], frames: int) -> list[list[Array]]:
    """Each output's frames."""
    content, inputs = serialise(operators, outputs), inputs_of(operators)
    results = [run(content, [tensor.frames[k] for tensor in inputs]) for k in range(frames)]
    return [list(output) for output in zip(*results, strict=True)]


def _as(port: Port, values: Array) -> Array:
    return np.frombuffer(values.tobytes(), port.dtype).reshape(port.shape).copy()
