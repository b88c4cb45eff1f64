#!/usr/bin/env python3
"""Runs a case on TFLite Micro's Python package (pip install tflite-micro)."""

import sys
from pathlib import Path

from tflite_micro import runtime

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from tools.devices.protocol import Array, Case, as_command, loading, parser

ARENA_BYTES = 64 << 20


def run(folder: Path, out: Path, arena_bytes: int = ARENA_BYTES) -> None:
    case = Case(folder)
    graph = runtime.schema_fb.Model.GetRootAs(case.model).Subgraphs(0)
    with loading():
        interpreter = runtime.Interpreter.from_bytes(case.model, arena_size=arena_bytes)

    def invoke(values: list[Array]) -> list[Array]:
        for k, value in enumerate(values):
            interpreter.set_input(value, k)
        interpreter.invoke()
        return [interpreter.get_output(k) for k in range(graph.OutputsLength())]

    case.run([interpreter.get_input_details(k) for k in range(graph.InputsLength())], invoke, out)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--arena", type=int, default=ARENA_BYTES, help="its size in bytes")
    arguments = options.parse_args()
    with as_command():
        run(arguments.case, arguments.out, arguments.arena)
