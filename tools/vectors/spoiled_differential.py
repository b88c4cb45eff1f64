"""Compares `bittrue check` with LiteRT and TFLite Micro on models spoiled in one field."""

import argparse
import itertools
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from . import accepted, litert, oracle
from .case import Case, solve
from .graph import Array
from .model_builder import QUANTISED
from .program import call
from .recipes import RECIPES
from .spoil import TYPES, spoil

Json = dict[str, Any]

_RUNTIMES = {"tflite": oracle.Kernels.LITERT_BUILTIN, "tflm": oracle.Kernels.MICRO}
_LEAST_AGREEMENT = 0.98
_QUANTISED_SHARE = 0.6
_WEIGHTED_SHARE = 0.15
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "NETWORK")
_ARENA_BYTES = 2 << 20


def _draw(rng: np.random.Generator) -> Case:
    pairs = [(kind, dtype) for kind, types in sorted(accepted.load().items()) for dtype in types]
    if rng.random() < _QUANTISED_SHARE:
        pairs = [pair for pair in pairs if pair[1] in QUANTISED]
    if rng.random() < _WEIGHTED_SHARE:
        pairs = [pair for pair in pairs if pair[0] in _WEIGHTED]
    kind, dtype = pairs[rng.integers(len(pairs))]
    return solve(RECIPES[kind].draw(rng, dtype))


def _inputs_for(content: bytes, sound: list[Array]) -> list[Array]:
    """The sound model's inputs, in the types and shapes that this one asks for."""
    graph = litert.unpack(content).subgraphs[0]
    tensors = [graph.tensors[index] for index in graph.inputs]
    with np.errstate(invalid="ignore"):
        return [
            np.resize(values, [1, *tensor.shape]).astype(TYPES.get(tensor.type, values.dtype))
            for tensor, values in zip(tensors, sound, strict=True)
        ]


def _ask(content: bytes, sound: list[Array], kernels: oracle.Kernels) -> list[Array] | str:
    """The outputs, or why there are none."""
    try:
        return oracle.run(content, _inputs_for(content, sound), kernels, 0x5A, _ARENA_BYTES).outputs
    except oracle.RefusedError as error:
        return f"{error} {error.printed}"


def _answers(case: Case, content: bytes, targets: list[str]) -> Json:
    """For each target, "runs", "is wrong", or the refusal."""
    found = {name: _ask(content, case.inputs, _RUNTIMES[name]) for name in {"tflite", *targets}}
    answers = {name: found[name] if isinstance(found[name], str) else "runs" for name in targets}
    lite, micro = found["tflite"], found.get("tflm")
    # A model that LiteRT refuses has no values of its own, so those of the sound one stand in.
    if isinstance(micro, list) and not oracle.are_close(
        micro, case.expected if isinstance(lite, str) else lite
    ):
        answers["tflm"] = "is changed" if isinstance(lite, str) else "is wrong"
    return answers


def _spoiled(seed: int, number: int, spoils: int, folder: Path) -> Json:
    """Writes spoiled forms of one model. They count for each runtime that runs the sound one."""
    rng = np.random.default_rng([seed, number])
    try:
        case = _draw(rng)
    except oracle.RefusedError:
        return {}
    found = {name: _ask(case.content, case.inputs, kernels) for name, kernels in _RUNTIMES.items()}
    targets = [
        name
        for name, outputs in found.items()
        if isinstance(outputs, list) and oracle.are_close(outputs, case.expected)
    ]
    records = {}
    for k in range(spoils if targets else 0):
        content, how = spoil(case.content, rng)
        name = f"{seed}_{number}_{k}.tflite"
        (folder / name).write_bytes(content)
        records[name] = {"how": how, "answers": _answers(case, content, targets)}
    return records


def _records(seed: int, spoils: int, folder: Path) -> Iterator[tuple[Path, Json]]:
    for number in itertools.count():
        kept = folder / f"{seed}_{number}.json"
        if not kept.exists():
            kept.write_text(json.dumps(_spoiled(seed, number, spoils, folder)))
        for name, record in json.loads(kept.read_text()).items():
            yield folder / name, record


def _errors(bittrue: Path, model: Path, target: str) -> list[str]:
    report = call(bittrue, "check", model, "--target", target, statuses=(0, 1, 3)).report
    return [finding["id"] for finding in report["findings"] if finding["severity"] == "error"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bittrue", type=Path, default=Path("build/bittrue"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=1000, help="of models for each runtime")
    parser.add_argument("--spoils", type=int, default=1, help="of each sound model")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep and reuse the answers here")
    arguments = parser.parse_args()
    tallies: dict[str, Counter[str]] = {target: Counter() for target in _RUNTIMES}
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for model, record in _records(arguments.seed, arguments.spoils, folder):
            for target, answer in record["answers"].items():
                if tallies[target].total() < arguments.count:
                    errors = _errors(arguments.bittrue, model, target)
                    tallies[target][answer] += 1
            if all(tally.total() >= arguments.count for tally in tallies.values()):
                break
    return 0


if __name__ == "__main__":
    sys.exit(main())
