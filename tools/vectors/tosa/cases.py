"""A finished graph with the reference model's outputs, and its layout on disk."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..frames import write_frames
from ..graph import Array
from . import reference
from .sketch import FRAMES, Sketch
from .writer import inputs_of, serialise


@dataclass
class Case:
    content: bytes
    inputs: list[Array]
    expected: list[Array]
    kinds: list[str]  # Of the operators.
    output_names: list[str]

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.tosa").write_bytes(self.content)
        write_frames(folder, self.inputs, self.expected)
        description = {
            "schema": 1,
            "model": "model.tosa",
            "frames": FRAMES,
            "oracle": reference.describe(),
            "note": ", ".join(self.kinds),
        }
        (folder / "case.json").write_text(json.dumps(description, indent=2) + "\n")


def solve(sketch: Sketch, exposed: float = 0.2) -> Case:
    """The outputs are what nothing reads, and that share of the inner tensors."""
    operators = sketch.operators
    read = {tensor for operator in operators for tensor in operator.inputs}
    made = (each.output for each in operators if each.output.dtype != "INT48")
    outputs = [tensor for tensor in made if tensor not in read or sketch.chance(exposed)]
    return Case(
        serialise(operators, outputs),
        [np.stack(tensor.frames) for tensor in inputs_of(operators)],
        [np.stack(frames) for frames in reference.run_frames(operators, outputs, FRAMES)],
        [operator.kind for operator in operators],
        [tensor.name for tensor in outputs],
    )
