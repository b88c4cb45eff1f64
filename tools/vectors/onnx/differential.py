"""Runs random ONNX graphs on bittrue and on ONNX Runtime, and compares what they give."""

import argparse
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from ..program import ProgramError
from . import checks, draws, models, narrowing, runtime
from .cases import Case, as_text

_FAILED = "failed"
_ARITHMETICS = [runtime.OPTIMISED, runtime.UNOPTIMISED]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bittrue", type=Path, default=Path("build/bittrue"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--float", action="store_true", help="draw graphs that are not quantised")
    parser.add_argument("--probe", action="store_true", help="also run a probe and an extract")
    parser.add_argument("--only", type=int, nargs="+", metavar="K", help="these graphs of the seed")
    parser.add_argument("--operators", nargs="+", choices=sorted(draws.DRAWS), metavar="OP")
    parser.add_argument("--arithmetic", nargs="+", choices=_ARITHMETICS)
    parser.add_argument("--kernels", default="auto")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save failing cases here")
    parser.add_argument("--show", type=int, default=5, help="print so many failing graphs whole")
    return parser.parse_args()


def _judge(options: argparse.Namespace, case: Case, arithmetic: str, k: int) -> tuple[str, str]:
    """The outcome, and the message of a refusal or a failure."""
    with tempfile.TemporaryDirectory() as name:
        trial = checks.Trial(options.bittrue, case, Path(name), arithmetic, options.kernels)
        case.write(trial.folder, arithmetic)
        try:
            outcome = (checks.check_float if options.float else checks.check_quantised)(trial)
            if options.probe:
                narrowing.check(trial, k)
        except checks.RefusedError as error:
            return checks.REFUSED, str(error)
        except (checks.WrongError, ProgramError) as error:
            return _FAILED, str(error)
    return outcome, ""


def main() -> int:
    options = _arguments()
    runtime.require_wide_sums()
    print(f"Against: {runtime.describe()}", flush=True)
    arithmetics = options.arithmetic or (_ARITHMETICS[1:] if options.float else _ARITHMETICS)
    outcomes: dict[str, Counter[str]] = {name: Counter() for name in arithmetics}
    refusals: dict[str, dict[int, str]] = {}
    failures = 0
    for number in options.only or range(options.count):
        case = models.draw(options.seed, number, not options.float, options.operators)
        for arithmetic in arithmetics:
            outcome, message = _judge(options, case, arithmetic, number)
            outcomes[arithmetic][outcome] += 1
            if outcome == checks.REFUSED:
                refusals.setdefault(re.sub(r"\d+", "", message), {})[number] = message
            if outcome == _FAILED or (outcome == checks.REFUSED and options.only):
                failures += outcome == _FAILED
                line = f"seed {options.seed}, graph {number}, {arithmetic}: {message}"
                whole = f"{line}\n  {case.note}\n{as_text(case.model)}"
                print(whole if failures <= options.show else line.splitlines()[0], flush=True)
                if options.keep:
                    kept = options.keep / f"{options.seed}_{number}_{arithmetic}"
                    case.write(kept, arithmetic)
                    (kept / "failure.txt").write_text(whole + "\n")
    for alike in sorted(refusals.values(), key=len, reverse=True):
        number, message = next(iter(alike.items()))
        print(f"{len(alike)} refused, as graph {number}: {message}")
    kinds = (checks.EQUAL, checks.WARNED, checks.REFUSED, _FAILED)
    for arithmetic, counts in outcomes.items():
        print(f"{arithmetic}: " + ", ".join(f"{counts[kind]} {kind}" for kind in kinds))
    # Refusing is allowed, but must not become a way to pass.
    evaded = any(2 * counts[checks.REFUSED] >= counts.total() for counts in outcomes.values())
    return int(failures > 0 or evaded)


if __name__ == "__main__":
    sys.exit(main())
