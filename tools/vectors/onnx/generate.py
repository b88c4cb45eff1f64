"""Writes the cases: each integer kernel in both forms and 8-bit types, `covering` and `corners`."""

import argparse
import itertools
import shutil
from pathlib import Path

import numpy as np
from onnx import numpy_helper

from . import annotator, corners, covering, draws, groups, runtime
from .cases import Case
from .sketch import RedrawError, Sketch

FOLDER = Path(__file__).resolve().parents[3] / "vectors/onnx"
_SEED = 1
_FAMILIES = {
    "products": ["Conv", "Conv", "DepthwiseConv", "Gemm", "MatMul", "MatMul"],
    "elementwise": ["Add", "Add", "Mul"],
    "pools": ["GlobalAveragePool", "WholeAveragePool", "UnpaddedAveragePool", "MaxPool"],
    "functions": ["Softmax", "Sigmoid", "LeakyRelu", "Concat"],
}
_ROUNDING = ("Conv", "Gemm", "MatMul", "Add", "Mul", "AveragePool", "GlobalAveragePool")
_LEAST_VALUES = 12  # In each output's frame.
_TRIES = 200


def _grow(s: Sketch, kind: str) -> bool:
    """With a result that is large enough to tell one rule from another."""

    def draw(s: Sketch, kind: str) -> None:
        draws.DRAWS[kind](s, kind)
        if s.tensors[-1].frames[0].size < _LEAST_VALUES:
            raise RedrawError

    return any(draws.grow(s, kind, draw) for _ in range(_TRIES))


def _has_ties(case: Case) -> bool:
    """Whether each Conv, product, sum and mean has a result half-way between two steps."""
    graph = case.model.graph
    tensors = runtime.tensors(case.model, case.inputs)
    scales = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    rounded = {node.output[0] for node in graph.node if node.op_type in _ROUNDING}
    steps = (
        tensors[node.input[0]] / scales[node.input[1]]
        for node in graph.node
        if node.op_type == "QuantizeLinear" and node.input[0] in rounded
    )
    return all(np.count_nonzero(np.abs(each % 1 - 0.5) < 1e-4) >= 2 for each in steps)


def _case(family: str, form: str, dtype: str) -> Case:
    is_qdq = form == "qdq"
    # Only between a QuantizeLinear and a DequantizeLinear does int8 become uint8, and so fuse.
    integer_ends = not (is_qdq and dtype == "int8")
    weights = "uint8" if not is_qdq and dtype == "uint8" else "int8"
    style = annotator.Style(dtype, weights, per_channel=is_qdq, integer_ends=integer_ends)
    for attempt in range(_TRIES):
        seed = [_SEED, attempt, *f"{family}{form}{dtype}".encode()]
        s = Sketch(seed, size=400 if integer_ends else 150, quantisable=True)
        s.apart, s.opset = True, max(s.opset, 13)
        if not all(_grow(s, kind) for kind in _FAMILIES[family]):
            continue
        # Another try with the same graph is cheap.
        for _ in range(20):
            case = annotator.annotated(s, style, exposed=0)
            if not _has_ties(case):
                continue
            case = case if is_qdq else annotator.fused(case)
            graph = groups.Graph(case, runtime.OPTIMISED)
            if not graph.inexact_tensors() and not graph.float_nodes():
                kinds = dict.fromkeys(node.op_type for node in graph.model.graph.node)
                return Case(case.model, case.inputs, f"The runtime runs {', '.join(kinds)}")
    raise SystemExit(f"No {form} graph of {family} in {dtype} has ties and only integer kernels")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=FOLDER, metavar="DIR")
    folder = parser.parse_args().folder
    runtime.require_wide_sums()
    choices = itertools.product(_FAMILIES, ("qdq", "qoperator"), ("uint8", "int8"))
    kernels = (("_".join(each), _case(*each)) for each in choices)
    rare = ((f"corner_{name}", case) for name, case in corners.cases())
    for name, case in itertools.chain(kernels, covering.cases(), rare):
        shutil.rmtree(folder / name, ignore_errors=True)
        case.write(folder / name)


if __name__ == "__main__":
    main()
