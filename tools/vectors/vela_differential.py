"""Compiles models with Vela, and holds their simulation to the oracle and to their source."""

import argparse
import itertools
import json
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from . import accepted, vela_known
from .case import Case, solve
from .differential import first_difference
from .graph import Model
from .oracle import RefusedError
from .program import call
from .recipes import RECIPES
from .sketch import QUANTISED
from .vela import BUILDS, Build, CompileError, compile_model, uses_npu
from .vela_known import Finding, read_operators

_NETWORK_SHARE = 0.3
# An exception that bittrue did not mean to throw exits 2 as well, but names no file.
_REFUSAL = r"[23]: .*\.tflite: |3: bittrue: "
_DONE_OR_HAZARD = (0, 1)


def _verify(program: Path, folder: Path) -> Finding | None:
    """What `verify` finds, on its own inputs."""
    source = folder / "source.tflite"
    compiled = folder / "model.tflite"
    answer = call(program, "verify", source, compiled, statuses=(0, 1), refusal=_REFUSAL)
    if answer.status == 0:
        return None
    operators = read_operators(source.read_bytes())
    if answer.status != 1:
        kind = "no_output" if "no operator writes the output" in answer.error else "refused"
        return Finding(kind, answer.error.rpartition(".tflite: ")[2], operators)
    report = answer.report
    first = report["first_mismatch"]
    suspects = (
        [operators[i] for i in (first["index"], *first["unseen_layers"])] if first else operators
    )
    for hazard in report["hazards"]:
        unwritten = hazard["kind"] == "unwritten_memory"
        faulty = [operators[i] for i in report["faulty_layers"]]
        return Finding(
            hazard["kind"], hazard["message"], suspects + faulty if unwritten else operators
        )
    text = "layer {index} ({op}), {errors} of {compared}, by up to {max_abs}".format(**first)
    if any("--arithmetic tflm" in note for note in report["notes"]):
        return Finding("matches as tflm", text, suspects)
    return Finding("off by one" if first["max_abs"] <= 1 else "wrong", text, suspects)


def _layer_hashes(program: Path, folder: Path, *arguments: str | Path) -> dict[int, set[str]]:
    inputs = sorted(folder.glob("input_*.bin"))
    answer = call(program, "run", *arguments, "--layers", "-i", *inputs, statuses=_DONE_OR_HAZARD)
    hashes: dict[int, set[str]] = {}
    for row in answer.report["layers"]:
        hashes.setdefault(row["index"], set()).add(row["sha256"])
    return hashes


def _check_names(program: Path, folder: Path) -> Finding | None:
    """A layer that the debug database names must hold that source layer's values."""
    source = _layer_hashes(program, folder, folder / "source.tflite")
    database = ("--debug-db", folder / "debug.xml")
    named = _layer_hashes(program, folder, folder / "model.tflite", *database)
    operators = read_operators((folder / "source.tflite").read_bytes())
    wrong = [index for index in named if index in source and not named[index] <= source[index]]
    if not wrong:
        return None
    return Finding("misnamed", f"layers {wrong}", [operators[index] for index in wrong])


def _check_outputs(program: Path, folder: Path, case: Case) -> Finding | None:
    inputs = sorted(folder.glob("input_*.bin"))
    options = ["-o", folder / "out", "-i", *inputs]
    call(program, "run", folder / "model.tflite", *options, statuses=_DONE_OR_HAZARD)
    for k, expected in enumerate(case.expected):
        content = (folder / f"out/output_{k}.bin").read_bytes()
        if difference := first_difference(expected, content, case.tolerance):
            return Finding(
                "against the oracle", f"output {k}, {difference}", read_operators(case.content)
            )
    return None


def _random_models(arguments: argparse.Namespace) -> Iterator[tuple[str, Model, Build]]:
    """Builds take turns, so that each gets its share of the models."""
    types = accepted.load()
    integer = (*QUANTISED, "int32", "bool")
    pairs = [(kind, dtype) for kind in arguments.only or sorted(types) for dtype in types[kind]]
    pairs = [pair for pair in pairs if pair[1] in integer]
    for number in range(arguments.first, arguments.first + arguments.count):
        rng = np.random.default_rng([arguments.seed, number])
        kind, dtype = pairs[rng.integers(len(pairs))]
        if not arguments.only and rng.random() < _NETWORK_SHARE:
            kind, dtype = "NETWORK", str(rng.choice(QUANTISED))
        build = BUILDS[number % len(BUILDS)]
        yield f"{number}_{kind.lower()}_{dtype}", RECIPES[kind].draw(rng, dtype, large=True), build


def _keep_if_smaller(
    folder: Path, source: bytes, compiled: bytes, build: Build, finding: Finding
) -> None:
    model = folder / "model.tflite"
    if model.exists() and model.stat().st_size <= len(compiled):
        return
    folder.mkdir(parents=True, exist_ok=True)
    model.write_bytes(compiled)
    (folder / "source.tflite").write_bytes(source)
    note = {"compiler": build.description, "finding": f"{finding.kind}: {finding.text}"}
    (folder / "finding.json").write_text(json.dumps(note, indent=2) + "\n")


def _judge(
    arguments: argparse.Namespace, name: str, source: bytes, build: Build, case: Case | None
) -> str:
    try:
        compiled, database = compile_model(source, build)
    except CompileError:
        return "refused by Vela"
    if not uses_npu(compiled):
        return "left on the CPU"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if case:
            case.write(folder)
        for file, content in (
            ("source.tflite", source),
            ("model.tflite", compiled),
            ("debug.xml", database),
        ):
            (folder / file).write_bytes(content)
        finding = _verify(arguments.bittrue, folder)
        if case and not finding:
            finding = _check_outputs(arguments.bittrue, folder, case) or _check_names(
                arguments.bittrue, folder
            )
        if not finding:
            return "exact"
        inspect = ["inspect", folder / "model.tflite", "--commands"]
        commands = call(
            arguments.bittrue, *inspect, statuses=_DONE_OR_HAZARD, refusal=_REFUSAL, as_json=False
        ).text
        if known := vela_known.explain(finding, source, build, commands):
            if arguments.reproducers and finding.kind != "against the oracle":
                _keep_if_smaller(arguments.reproducers / known, source, compiled, build, finding)
            return f"known: {known}"
        names = " ".join(sorted({operator.name for operator in finding.suspects}))
        print(f"{name} on {build.name}: {finding.kind}: {finding.text} [{names}]", flush=True)
        if arguments.keep:
            shutil.copytree(folder, arguments.keep / f"{name}_{build.name}", dirs_exist_ok=True)
    return "failed"


def _outcomes(arguments: argparse.Namespace) -> Iterator[str]:
    builds = itertools.cycle(BUILDS)
    for source in sorted(arguments.corpus.glob("*/model.tflite")) if arguments.corpus else []:
        for build in itertools.islice(builds, arguments.builds):
            yield _judge(arguments, source.parent.name, source.read_bytes(), build, None)
    for name, model, build in _random_models(arguments):
        try:
            case = solve(model)
        except RefusedError:
            yield "refused by the oracle"
            continue
        yield _judge(arguments, name, case.content, build, case)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bittrue", type=Path, default=Path("build/bittrue"))
    parser.add_argument("--corpus", type=Path, help="also every model in this folder")
    parser.add_argument("--builds", type=int, default=len(BUILDS), help="of each corpus model")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=500, help="of random models")
    parser.add_argument("--first", type=int, default=0, help="start at this model of the seed")
    parser.add_argument("--only", nargs="+", type=str.upper, choices=sorted(RECIPES), metavar="OP")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save failing cases here")
    parser.add_argument(
        "--reproducers", type=Path, metavar="DIR", help="keep the smallest of each known difference"
    )
    arguments = parser.parse_args()
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    counts = Counter(_outcomes(arguments))
    for outcome, count in sorted(counts.items()):
        print(f"{count:5} {outcome}")
    passed, failed = counts["exact"], counts["failed"]
    print(f"{passed} passed, {failed} failed, {counts.total() - passed - failed} skipped")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
