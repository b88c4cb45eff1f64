"""Runs random TOSA graphs on bittrue and on the reference model, and compares their outputs."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from ..outputs import difference, input_options
from ..program import ProgramError
from . import draws, reference
from .cases import Case, solve
from .sketch import Sketch


def draw(seed: int, number: int, only: list[str] | None) -> Case:
    sketch = Sketch([seed, number], size=1500)
    for _ in range(sketch.integer(2, 7)):
        draws.grow(sketch, sketch.pick(only) if only else draws.any_kind(sketch))
    return solve(sketch)


def failure_of(bittrue: Path, case: Case, kernels: str) -> str | None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        case.write(folder)
        options = (*input_options(folder), "--kernels", kernels)
        return difference(bittrue, folder / "model.tosa", case.expected, *options)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bittrue", type=Path, default=Path("build/bittrue"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--first", type=int, default=0, help="start at this graph of the seed")
    parser.add_argument("--only", nargs="+", choices=sorted(draws.DRAWS), metavar="OP")
    parser.add_argument("--kernels", nargs="+", default=["reference", "auto"])
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save failing cases here")
    return parser.parse_args()


def main() -> int:
    options = _arguments()
    print(f"Against: {reference.describe()}", flush=True)
    passed: Counter[str] = Counter()
    failures = 0
    for number in range(options.first, options.first + options.count):
        case = draw(options.seed, number, options.only)
        for kernels in options.kernels:
            try:
                failure = failure_of(options.bittrue, case, kernels)
            except ProgramError as error:
                failure = str(error)
            if failure:
                failures += 1
                line = f"seed {options.seed}, graph {number}, {kernels} kernels: {failure}"
                print(line, flush=True)
                if options.keep:
                    kept = options.keep / f"{options.seed}_{number}"
                    case.write(kept)
                    (kept / "failure.txt").write_text(f"{line}\nOutputs: {case.output_names}\n")
                break
        else:
            passed.update(case.kinds)
    print(
        f"{failures} of {options.count} graphs differ. The others have {passed.total()} operators, "
        f"of {len(passed)} of the {len(draws.DRAWS)} kinds"
    )
    return int(failures > 0 or not passed)


if __name__ == "__main__":
    sys.exit(main())
