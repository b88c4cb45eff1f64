"""Runs generated suites on the real runtimes, and has `bittrue suite run` judge the results."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from tensorflow.lite.python import schema_py_generated as schema

from . import oracle
from .program import call

_TYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}


def collect(suite: Path, kernels: oracle.Kernels, results: Path) -> None:
    """A case that the runtime refuses gets no outputs, and so fails."""
    for case in sorted(suite.iterdir()):
        content = (case / "model.tflite").read_bytes()
        graph = schema.Model.GetRootAs(content).Subgraphs(0)
        tensors = [graph.Tensors(index) for index in graph.InputsAsNumpy()]
        inputs = [
            np.fromfile(case / f"input_{k}.bin", _TYPES[t.Type()]).reshape(-1, *t.ShapeAsNumpy())
            for k, t in enumerate(tensors)
        ]
        (results / case.name).mkdir(parents=True)
        try:
            outputs = oracle.run(content, inputs, kernels).outputs
        except oracle.RefusedError as error:
            print(f"{case.name}: {error}")
            continue
        for k, values in enumerate(outputs):
            values.tofile(results / case.name / f"output_{k}.bin")


def judge(bittrue: Path, options: list[str], kernels: oracle.Kernels) -> tuple[int, Any]:
    """The exit status and the report for the suite that these options make."""
    print(f"suite make {' '.join(options)}, on {kernels}", flush=True)
    with tempfile.TemporaryDirectory() as name:
        suite, results = Path(name, "suite"), Path(name, "results")
        call(bittrue, "suite", "make", "-o", suite, *options)
        collect(suite, kernels, results)
        run = ["suite", "run", suite, "--results", results]
        print(call(bittrue, *run, statuses=(0, 1), as_json=False).text)
        answer = call(bittrue, *run, statuses=(0, 1))
        return answer.status, answer.report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bittrue", type=Path, required=True)
    parser.add_argument("--seed", default="1")
    arguments = parser.parse_args()
    for target in ("tflm", "tflite"):
        options = ["--target", target, "--seed", arguments.seed]
        if judge(arguments.bittrue, options, oracle.RUNTIMES[target].kernels)[0] != 0:
            raise SystemExit(f"the {target} suite fails on its own runtime")
    status, report = judge(arguments.bittrue, ["--target", "tflm"], oracle.Kernels.XNNPACK)
    if status != 1 or "rounding-float" not in (group["cause"] for group in report["groups"]):
        raise SystemExit("on XNNPACK, the tflm suite should fail and name the rounding")


if __name__ == "__main__":
    main()
