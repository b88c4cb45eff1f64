"""Runs random models on bittrue and on the oracle, and compares their outputs."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from . import accepted, program
from .case import Case, on_runtime, solve
from .frames import first_difference
from .oracle import RUNTIMES, RefusedError
from .recipes import RECIPES

_KERNELS = ("reference", "auto")
_NETWORK_SHARE = 0.15
_TIME_LIMIT_SECONDS = 60
_DISCLAIMERS = ("does not model", "as uint8; this is the sum")
_MISREAD = "TFLite Micro misreads"
_DISCLAIMED = "as bittrue warns"


def _run(bittrue: Path, case: Case, folder: Path, kernels: str) -> str | None:
    """Returns what went wrong, if anything."""
    results = folder / kernels
    command: list[str | Path] = ["run", folder / "model.tflite"]
    for k in range(len(case.inputs)):
        command += ["-i", folder / f"input_{k}.bin"]
    command += ["-o", results, "--kernels", kernels, "--arithmetic", case.profile]
    answer = program.call(
        bittrue, *command, refusal=f"3: .*{_MISREAD}", seconds=_TIME_LIMIT_SECONDS
    )
    if answer.report is None:
        return _MISREAD
    for k, expected in enumerate(case.expected):
        output = results / f"output_{k}.bin"
        if not output.exists():
            raise program.ProgramError(f"{output.name} was not written")
        if difference := first_difference(expected, output.read_bytes(), case.tolerance):
            warned = any(words in " ".join(answer.report["warnings"]) for words in _DISCLAIMERS)
            return f"output {k}, {difference}" + (f", {_DISCLAIMED}" if warned else "")
    return None


def failure_of(bittrue: Path, case: Case, all_kernels: tuple[str, ...] = _KERNELS) -> str | None:
    """How bittrue differs in the case's profile, if at all. A crash is a ProgramError."""
    with tempfile.TemporaryDirectory() as folder:
        case.write(Path(folder))
        for kernels in all_kernels:
            if failure := _run(bittrue, case, Path(folder), kernels):
                return f"kernels {kernels}: {failure}"
    return None


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bittrue", type=Path, default=Path("build/bittrue"))
    parser.add_argument("--arithmetic", choices=sorted(RUNTIMES), default="tflite")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--first", type=int, default=0, help="start at this model of the seed")
    parser.add_argument(
        "--only",
        nargs="+",
        type=str.upper,
        choices=sorted(RECIPES),
        metavar="OP",
        help="draw only these operators; NETWORK stands for multi-layer graphs",
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save failing cases here")
    arguments = parser.parse_args()
    if not arguments.bittrue.is_file():
        parser.error(f"{arguments.bittrue} does not exist; build it first")
    return arguments


def main() -> int:
    arguments = _arguments()
    print(f"Against {RUNTIMES[arguments.arithmetic].describe()}", flush=True)
    types = accepted.load_for(arguments.arithmetic)
    passed = skipped = disclaimed = 0
    failed: Counter[tuple[str, str]] = Counter()
    for number in range(arguments.first, arguments.first + arguments.count):
        # A generator per model lets --first repeat one failure without its predecessors.
        rng = np.random.default_rng([arguments.seed, number])
        kinds = arguments.only or (["NETWORK"] if rng.random() < _NETWORK_SHARE else sorted(types))
        kind = str(rng.choice(kinds))
        dtype = str(rng.choice(types[kind]))
        try:
            case = solve(RECIPES[kind].draw(rng, dtype, large=True))
            if arguments.arithmetic != "tflite":
                case = on_runtime(case, arguments.arithmetic)
        except RefusedError:
            skipped += 1
            continue
        try:
            failure = failure_of(arguments.bittrue.resolve(), case)
        except program.ProgramError as error:
            failure = f"{error} (abnormal end)"
        if failure is None:
            passed += 1
            continue
        if failure.endswith(_MISREAD):
            skipped += 1
            continue
        if failure.endswith(_DISCLAIMED) and arguments.arithmetic != "tflite":
            disclaimed += 1
            continue
        failed[kind, dtype] += 1
        print(f"seed {arguments.seed} model {number}: {kind} {dtype}, {failure}", flush=True)
        if arguments.keep:
            case.write(arguments.keep / f"{kind.lower()}_{dtype}_{arguments.seed}_{number}")
    for (kind, dtype), count in sorted(failed.items()):
        print(f"{count:5} {kind} {dtype}")
    print(f"{passed} passed, {failed.total()} failed, {disclaimed} not modelled, {skipped} skipped")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
