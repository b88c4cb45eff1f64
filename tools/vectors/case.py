"""A model with its inputs and the oracle's outputs, and its layout on disk."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from . import oracle
from .frames import write_frames
from .graph import Array, Model
from .writer import serialise

_MISSING_FROM_REFERENCE = {"CEIL", "CUMSUM", "ELU", "ROUND"}
_MISSING_NOTE = (
    "The reference resolver does not list this operator, so the expected values come from "
    "the standard resolver, without delegates."
)


@dataclass
class Case:
    content: bytes
    inputs: list[Array]
    expected: list[Array]
    note: str = ""
    tolerance: float = 0.0
    profile: str = "tflite"

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.tflite").write_bytes(self.content)
        write_frames(folder, self.inputs, self.expected)
        description: dict[str, object] = {
            "schema": 1,
            "target": "tflite",
            "profile": self.profile,
            "model": "model.tflite",
            "frames": len(self.inputs[0]),
            "oracle": oracle.RUNTIMES[self.profile].describe(),
        }
        if self.tolerance:
            description["tolerance"] = self.tolerance
        if self.note:
            description["note"] = self.note
        (folder / "case.json").write_text(json.dumps(description, indent=2) + "\n")


def on_runtime(case: Case, profile: str) -> Case:
    """The same model and inputs, with the outputs of the runtime that `profile` reproduces."""
    one, other = (
        oracle.run(case.content, case.inputs, oracle.RUNTIMES[profile].kernels, fill).outputs
        for fill in (0x5A, 0xC3)
    )
    if any(a.tobytes() != b.tobytes() for a, b in zip(one, other, strict=True)):
        raise oracle.RefusedError("the output depends on uninitialised memory")
    return replace(case, expected=one, note="", profile=profile)


def solve(model: Model) -> Case:
    """Asks the oracle for the outputs, and fills in the shapes that the model left open."""
    graph = model.equivalent or model.main
    inputs = [tensor.frames for tensor in graph.inputs if tensor.frames is not None]
    kernels, note = oracle.RUNTIMES[model.oracle].kernels, model.note
    if any(operator.kind in _MISSING_FROM_REFERENCE for operator in graph.operators):
        kernels, note = oracle.Kernels.BUILTIN, _MISSING_NOTE

    first = oracle.run(serialise([graph, *model.subgraphs]), inputs, kernels, heap_fill=0x5A)
    for index, tensor in enumerate(graph.tensors()):
        if tensor.shape is None:
            tensor.shape = first.shapes[index]
    second = oracle.run(serialise([graph, *model.subgraphs]), inputs, kernels, heap_fill=0xC3)
    for tensor, one, other in zip(graph.outputs, first.outputs, second.outputs, strict=True):
        if one.tobytes() != other.tobytes():
            raise oracle.RefusedError("the output depends on uninitialised memory")
        if one.dtype != tensor.dtype:
            raise oracle.RefusedError(f"the output came back as {one.dtype}")
    content = serialise([model.main, *model.subgraphs])
    return Case(content, inputs, second.outputs, note, model.tolerance, model.oracle)
