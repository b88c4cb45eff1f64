"""Compares `bittrue check` with LiteRT and TFLite Micro on models spoiled in one field."""

import argparse
import itertools
import json
import shutil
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

_REFUSES = "refuses or aborts"
_RUNS = "runs"
_WRONG = "runs, and differs from LiteRT"
# A model that LiteRT refuses has no right values, so those of the sound model stand in.
_UNCHANGED = "runs what LiteRT refuses, with the sound model's values"
_CHANGED = "runs what LiteRT refuses, with other values"
_WENT_ON = (_RUNS, _WRONG, _UNCHANGED, _CHANGED)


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


def _answers(case: Case, content: bytes, targets: list[str]) -> dict[str, str]:
    """For each target, one of _WENT_ON, or else the refusal."""
    found = {name: _ask(content, case.inputs, _RUNTIMES[name]) for name in {"tflite", *targets}}
    answers = {name: result if isinstance(result, str) else _RUNS for name, result in found.items()}
    lite, micro = found["tflite"], found.get("tflm")
    if isinstance(micro, list) and isinstance(lite, str):
        answers["tflm"] = _UNCHANGED if oracle.are_close(micro, case.expected) else _CHANGED
    elif isinstance(micro, list) and isinstance(lite, list) and not oracle.are_close(micro, lite):
        answers["tflm"] = _WRONG
    return {name: answers[name] for name in targets}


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


class Tally:
    """One runtime's answers, by whether `check` gave an error."""

    def __init__(self, target: str, bittrue: Path) -> None:
        self.target = target
        self._bittrue = bittrue
        self.counts: Counter[tuple[str, bool]] = Counter()
        # The smallest model on which both agree, for each thing that `check` says.
        self.examples: dict[tuple[str, ...], tuple[int, Path, str, str]] = {}

    def judge(self, model: Path, how: str, answer: str) -> None:
        arguments = ("check", model, "--target", self.target)
        findings = call(self._bittrue, *arguments, statuses=(0, 1, 3)).report["findings"]
        errors = [finding["id"] for finding in findings if finding["severity"] == "error"]
        outcome = answer if answer in _WENT_ON else _REFUSES
        self.counts[outcome, bool(errors)] += 1
        if outcome != _CHANGED and bool(errors) != (outcome in (_REFUSES, _WRONG)):
            print(f"{model.name}: {how}: {self.target}: {answer[:120]}: {errors}", flush=True)
        elif outcome != _CHANGED:
            for finding in findings:
                if finding["severity"] != "note":
                    rule = finding["limit"] if finding["value"] is None else None
                    key = (finding["id"], finding["severity"], rule or "")
                    example = (len(findings) * 4096 + model.stat().st_size, model, how, outcome)
                    self.examples[key] = min(self.examples.get(key, example), example)

    def _agreement(self, failures: tuple[str, ...], among: tuple[str, ...]) -> tuple[int, int]:
        agreed = sum(self.counts[outcome, outcome in failures] for outcome in among)
        return agreed, sum(n for (outcome, _), n in self.counts.items() if outcome in among)

    def report(self) -> bool:
        for outcome in (_REFUSES, *_WENT_ON):
            with_error, without = self.counts[outcome, True], self.counts[outcome, False]
            if with_error or without:
                print(f"{self.target} {outcome}: {with_error} with an error, {without} without")
        strict = self._agreement((_REFUSES,), (_REFUSES, *_WENT_ON))
        print(f"{self.target}: an error exactly where it stops: {strict[0]} of {strict[1]}")
        agreed, total = self._agreement((_REFUSES, _WRONG), (_REFUSES, _RUNS, _WRONG))
        print(f"{self.target}: or is wrong, where LiteRT can tell: {agreed} of {total}")
        return agreed >= _LEAST_AGREEMENT * total > 0


def _write_examples(tallies: list[Tally], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # Drawn examples start with their seed. Those with other names were made one by one, and stay.
    for old in folder.glob("[0-9]*.tflite"):
        old.unlink()
    answers = folder / "answers.tsv"
    earlier = answers.read_text().splitlines(keepends=True) if answers.exists() else []
    rows = {row for row in earlier if not row[0].isdigit()}
    for tally in tallies:
        for _, model, how, outcome in tally.examples.values():
            shutil.copyfile(model, folder / model.name)
            verdict = {_REFUSES: "refuses", _WRONG: "wrong"}.get(outcome, "runs")
            rows.add(f"{model.name}\t{tally.target}\t{verdict}\t{how}\n")
    answers.write_text("".join(sorted(rows)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bittrue", type=Path, default=Path("build/bittrue"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=1000, help="of models for each runtime")
    parser.add_argument("--spoils", type=int, default=1, help="of each sound model")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep and reuse the answers here")
    parser.add_argument("--examples", type=Path, metavar="DIR", help="write one for each rule")
    arguments = parser.parse_args()
    tallies = [Tally(target, arguments.bittrue) for target in _RUNTIMES]
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for model, record in _records(arguments.seed, arguments.spoils, folder):
            wanting = [tally for tally in tallies if tally.counts.total() < arguments.count]
            if not wanting:
                break
            for tally in wanting:
                if tally.target in record["answers"]:
                    tally.judge(model, record["how"], record["answers"][tally.target])
        if arguments.examples:
            _write_examples(tallies, arguments.examples)
    passed = [tally.report() for tally in tallies]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
