"""Fails if a runtime differs from its arithmetic by more than the bound that bittrue states.

Each model has one operator. Without a stated bound, every bit must be equal.
"""

import argparse
import math
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from . import accepted, oracle, program
from .case import Case, solve
from .graph import Array, Model, Operator, Tensor
from .model_builder import QUANTISED, ModelBuilder, constant
from .recipes import RECIPES

_BOUND = re.compile(
    r"may differ by (?:any amount|the sign of a zero|"
    r"(?P<absolute>[-+.e\d]+)(?: steps?| plus (?P<relative>[-+.e\d]+) of the largest))"
)
# What bittrue refuses because the runtime is known to compute nonsense.
_REFUSAL = r"3: .*TFLite Micro misreads"
_ARITHMETICS = [name for name in oracle.RUNTIMES if name not in ("litert", "tflm-single-rounding")]


@dataclass
class Row:
    models: int = 0
    bounded: int = 0
    differing: int = 0
    error: float = 0  # Of the largest magnitude, or in steps.
    share: float = 0  # Of the bound.


def stated_bound(warnings: list[str]) -> tuple[float, float] | None:
    """Its absolute and its relative part."""
    found = [match for warning in warnings if (match := _BOUND.search(warning))]
    if any("any amount" in match[0] for match in found):
        return math.inf, 0
    absolute, relative = (sum(float(m[part] or 0) for m in found) for part in _BOUND.groupindex)
    return (absolute, relative) if found else None


def _long_sum(s: ModelBuilder, kind: str) -> Model:
    """The recipes keep sums short, and real layers have thousands of terms."""
    terms = s.any_of([1024, 4096, 50176])
    source = s.input("float32", (1, terms), span=s.any_of([(-8, 8), (0, 6), (0.1, 0.1)]))
    if kind == "FULLY_CONNECTED":
        weights = s.values("float32", (s.any_of([1, 2, 10]), terms), (-1, 1)) / math.sqrt(terms)
        operands = [constant(weights, "float32"), constant(np.zeros(len(weights)), "float32")]
    else:
        operands = [constant([1])]
    s.graph.operators.append(Operator(kind, [source, *operands], [Tensor("float32", None)]))
    return s.finish()


def _square(s: ModelBuilder, dtype: str) -> Model:
    source = s.input(dtype, (1, 1000), s.quant(dtype, 4))
    result = Tensor(dtype, None, s.quant(dtype, s.real(2, 16)))
    s.graph.operators.append(Operator("MUL", [source, source], [result]))
    return s.finish()


def _plant_zeros(model: Model, rng: np.random.Generator) -> None:
    """Zeros of both signs, in the inputs that may have values of both."""
    for tensor in model.main.inputs:
        values = tensor.frames
        if tensor.dtype == "float32" and values is not None and (values < 0).any():
            tensor.frames = np.where(rng.random(values.shape) < 0.8, values * 0, values)


def _models(arguments: argparse.Namespace) -> Iterator[tuple[str, Model]]:
    kinds = [k for k, types in sorted(accepted.load_for("tflite").items()) if "float32" in types]
    for number in range(arguments.count):
        rng = np.random.default_rng([arguments.seed, number])
        drawn = [(kind, RECIPES[kind].draw(rng, "float32", large=True)) for kind in kinds]
        for kind in ("FULLY_CONNECTED", "MEAN", "SUM"):
            drawn.append((kind, _long_sum(ModelBuilder(rng), kind)))
        drawn += [("MUL", _square(ModelBuilder(rng), dtype)) for dtype in QUANTISED[:2]]
        for kind, model in drawn:
            if len(model.main.operators) == 1 and kind in (arguments.only or [kind]):
                if number % 2 == 0:
                    _plant_zeros(model, rng)
                yield f"{kind} {model.main.operators[0].outputs[0].dtype}", model


def _measure(expected: Array, found: Array, bound: tuple[float, float], row: Row) -> bool:
    """Whether every frame lies within the bound."""
    within = True
    for theirs, ours in zip(expected.astype(float), found.astype(float), strict=True):
        equal = (theirs == ours) | (np.isnan(theirs) & np.isnan(ours))
        with np.errstate(invalid="ignore"):
            error = np.nan_to_num(np.where(equal, 0, np.abs(theirs - ours)), nan=math.inf).max(
                initial=0
            )
        largest = np.abs(np.where(np.isfinite(ours), ours, 0)).max(initial=0)
        limit = bound[0] + bound[1] * largest
        row.error = max(row.error, error / (largest or 1) if expected.dtype.kind == "f" else error)
        row.share = max(row.share, error / limit if limit else 0)
        within &= bool(error <= limit)
    return within


def _same_bits(expected: Array, data: bytes) -> bool:
    """Except that any NaN equals any other, as in `compare`. Arm makes them with another sign."""
    if len(data) != expected.nbytes:
        return False
    both = (expected.ravel(), np.frombuffer(data, expected.dtype))
    theirs, ours = (np.where(np.isnan(values), np.nan, values).tobytes() for values in both)
    return theirs == ours if expected.dtype.kind == "f" else expected.tobytes() == data


def _holds(bittrue: Path, case: Case, row: Row) -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        case.write(folder)
        inputs = [folder / f"input_{k}.bin" for k in range(len(case.inputs))]
        options = ["--arithmetic", case.profile, "-o", folder / "out", "-i", *inputs]
        report = program.call(
            bittrue, "run", folder / "model.tflite", *options, refusal=_REFUSAL
        ).report
        if report is None:
            return True
        found = [(folder / f"out/output_{k}.bin").read_bytes() for k in range(len(case.expected))]
    bound = stated_bound(report["warnings"])
    row.models += 1
    row.bounded += bound is not None
    if all(map(_same_bits, case.expected, found)):
        return True
    row.differing += 1
    if bound and bound[0] == math.inf:
        return True
    within = [
        len(data) == values.nbytes
        and _measure(
            values, np.frombuffer(data, values.dtype).reshape(values.shape), bound or (0, 0), row
        )
        for values, data in zip(case.expected, found, strict=True)
    ]
    return bound is not None and all(within)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bittrue", type=Path, default=Path("build/bittrue"))
    parser.add_argument("--arithmetic", nargs="+", choices=oracle.RUNTIMES, default=_ARITHMETICS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=10, help="models of each operator")
    parser.add_argument("--only", nargs="+", type=str.upper, metavar="OP")
    arguments = parser.parse_args()
    for name in arguments.arithmetic:
        print(f"{name}: against {oracle.RUNTIMES[name].describe()}", flush=True)
    rows: defaultdict[tuple[str, str], Row] = defaultdict(Row)
    failures = 0
    for number, (kind, model) in enumerate(_models(arguments)):
        try:
            solved = solve(model)
        except oracle.RefusedError:
            continue
        for name in arguments.arithmetic:
            try:
                kernels = oracle.RUNTIMES[name].kernels
                outputs = oracle.run(solved.content, solved.inputs, kernels).outputs
            except oracle.RefusedError:
                continue
            case = replace(solved, expected=outputs, profile=name)
            if not _holds(arguments.bittrue, case, rows[kind, name]):
                failures += 1
                print(f"FAILED model {number}: {kind} on {name}", flush=True)
    print("Models, with a bound, differing; the largest error, and its share of the bound")
    for (kind, name), row in sorted(rows.items()):
        if row.bounded or row.differing:
            counts = f"{row.models:4}{row.bounded:4}{row.differing:4}"
            print(f"{kind:38}{name:19}{counts} {row.error:8.1e} {row.share:6.1%}")
    compared = sum(row.models for row in rows.values())
    print(f"{compared - failures} within their bounds, {failures} failed")
    return 0 if compared and not failures else 1


if __name__ == "__main__":
    sys.exit(main())
