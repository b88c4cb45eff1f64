"""Compares what `bittrue check` says of the arena and of memory plans with TFLite Micro."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from . import accepted, litert, oracle
from .case import solve
from .graph import Array
from .program import call
from .recipes import RECIPES
from .spoil import TYPES, aligned

_MICRO = oracle.Kernels.MICRO
_MOST_BYTES = 16 << 20
_ALIGNMENT = 16


def _check(bittrue: Path, folder: Path, content: bytes) -> dict[str, Any]:
    model = folder / "model.tflite"
    model.write_bytes(content)
    return dict(call(bittrue, "check", model, "--target", "tflm", statuses=(0, 1)).report)


def _outputs(content: bytes, inputs: list[Array], arena: int = _MOST_BYTES) -> list[bytes] | None:
    try:
        return [out.tobytes() for out in oracle.run(content, inputs, _MICRO, 0, arena).outputs]
    except oracle.RefusedError:
        return None


def _need(content: bytes, inputs: list[Array], bound: int) -> int:
    """The smallest arena in which it runs, to within 1% or 64 bytes."""
    low, high = bound - 1, _MOST_BYTES
    if _outputs(content, inputs, max(low, 1)) is not None:
        return low
    while high - low > max(64, low // 100):
        middle = min((low + high) // 2, 2 * low + 4096)
        low, high = (middle, high) if _outputs(content, inputs, middle) is None else (low, middle)
    return high


def _with_plan(content: bytes, rng: np.random.Generator) -> bytes:
    """Gives each tensor a place of its own, and then moves one onto or near another."""
    model = litert.unpack(content)
    offsets, end = [], 0
    for tensor in (tensor for graph in model.subgraphs for tensor in graph.tensors):
        offsets.append(end if tensor.buffer == 0 and tensor.type in TYPES else -1)
        if offsets[-1] >= 0:
            size = np.empty(tensor.shape, TYPES[tensor.type]).nbytes
            end += -(-size // _ALIGNMENT) * _ALIGNMENT
    placed = [k for k, offset in enumerate(offsets) if offset >= 0]
    moved, onto = rng.choice(placed, 2)
    offsets[moved] = max(offsets[onto] + _ALIGNMENT * int(rng.choice([0, 0, -1, 1, -8])), 0)
    model.buffers.append(schema.BufferT())
    model.buffers[-1].data = np.array([1, 0, len(offsets), *offsets], "<i4").view("uint8")
    model.metadata = [schema.MetadataT()]
    model.metadata[0].name = "OfflineMemoryAllocation"
    model.metadata[0].buffer = len(model.buffers) - 1
    return aligned(model)


def _zeros(content: bytes) -> list[Array]:
    graph = litert.unpack(content).subgraphs[0]
    tensors = [graph.tensors[index] for index in graph.inputs]
    return [np.zeros([1, *tensor.shape], TYPES[tensor.type]) for tensor in tensors]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bittrue", type=Path, default=Path("build/bittrue"))
    parser.add_argument("--corpus", type=Path, help="also every model in this folder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=300, help="of random models")
    arguments = parser.parse_args()
    tally: Counter[str] = Counter()
    pairs = [(kind, dtype) for kind, types in sorted(accepted.load().items()) for dtype in types]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for model in sorted(arguments.corpus.glob("*/model.tflite")) if arguments.corpus else []:
            content = model.read_bytes()
            report = _check(arguments.bittrue, folder, content)
            if report["verdict"] == "pass":
                bound = report["arena_lower_bound"]
                need = _need(content, _zeros(content), bound)
                print(f"{model.parent.name}: the bound is {bound}, and it needs {need}")
                tally["FAILED: bounds above the need" if bound > need else "bounds that hold"] += 1
        for number in range(arguments.count):
            rng = np.random.default_rng([arguments.seed, number])
            kind, dtype = pairs[rng.integers(len(pairs))] if number % 2 else ("NETWORK", "int8")
            try:
                case = solve(RECIPES[kind].draw(rng, dtype, large=True))
            except oracle.RefusedError:
                continue
            if (expected := _outputs(case.content, case.inputs)) is None:
                continue
            planned = _with_plan(case.content, rng)
            report = _check(arguments.bittrue, folder, planned)
            found = any(f["id"].startswith("memory-plan") for f in report["findings"])
            if _outputs(planned, case.inputs) == expected:
                tally[f"plans that give the same values, {'with' if found else 'no'} error"] += 1
            elif found:
                tally["plans that give other values, with error"] += 1
            else:
                print(f"model {number}, {kind} {dtype}: its plan gives other values")
                tally["FAILED: plans that give other values, no error"] += 1
            for content in (case.content, planned):
                bound = _check(arguments.bittrue, folder, content)["arena_lower_bound"]
                fits = _outputs(content, case.inputs, max(bound - 1, 1)) is not None
                tally["FAILED: bounds above the need" if fits else "bounds that hold"] += 1
    for what, count in sorted(tally.items()):
        print(f"{count:6} {what}")
    return 1 if not tally or any(what.startswith("FAILED") for what in tally) else 0


if __name__ == "__main__":
    sys.exit(main())
