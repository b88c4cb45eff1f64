#!/usr/bin/env python3
"""Runs a case on LiteRT (pip install ai-edge-litert)."""

import sys
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter, OpResolverType

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from tools.devices.protocol import Array, Case, as_command, loading, parser

RESOLVERS = {
    "reference": OpResolverType.BUILTIN_REF,
    "optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "xnnpack": OpResolverType.AUTO,
}


def run(folder: Path, out: Path, kernels: str) -> None:
    case = Case(folder)
    with loading():
        interpreter = Interpreter(
            model_content=case.model,
            num_threads=1,
            experimental_op_resolver_type=RESOLVERS[kernels],
        )
        interpreter.allocate_tensors()
    inputs = interpreter.get_input_details()

    def invoke(values: list[Array]) -> list[Array]:
        for tensor, value in zip(inputs, values, strict=True):
            interpreter.set_tensor(tensor["index"], value)
        interpreter.invoke()
        return [interpreter.get_tensor(t["index"]) for t in interpreter.get_output_details()]

    case.run(inputs, invoke, out)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--kernels", choices=RESOLVERS, default="reference")
    arguments = options.parse_args()
    with as_command():
        run(arguments.case, arguments.out, arguments.kernels)
