"""Makes fresh exports, and checks `run`, `verify`, `probe` and `extract` against the oracles."""

import argparse
import json
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ..graph import Array
from ..outputs import difference, input_options
from ..program import ProgramError, call
from . import loading
from .cases import Case, make_case
from .oracle import NoSourceError, Oracle
from .recipes import RECIPES

_STEPS = 5  # From the first layer that is probed and extracted to the last.
# Some copies within a transpose have an input that fills no one run of memory.
_NOT_ALONE = r"3: .*(shares state with layers outside|\(COPY\): the new model would not compute)"

Check = Callable[[], str | None]  # Gives what is wrong.


class NotAloneError(Exception):
    """The one refusal that is no failure: such a layer cannot be a case of its own."""


class Checker:
    def __init__(self, bittrue: Path, case: Case, tally: Counter[str]) -> None:
        self.bittrue, self.case, self.tally = bittrue, case, tally
        self.folder = case.model.parent
        self.inputs = input_options(self.folder)

    def checks(self) -> Iterator[tuple[str, Check]]:
        for kernels in ("reference", "auto"):
            options = (*self.inputs, "--kernels", kernels)
            run = partial(difference, self.bittrue, self.case.model, self.case.expected, *options)
            yield f"run on {kernels} kernels", run
        if self.case.oracle.sources:
            yield "verify", self._verify
        yield "probe --all", partial(self._probe, "--all")
        layers = call(self.bittrue, "inspect", self.case.model).report["layers"]
        numbers = sorted({layer["index"] for layer in layers if layer["outputs"]})
        for layer in sorted({numbers[k * (len(numbers) - 1) // _STEPS] for k in range(_STEPS + 1)}):
            yield f"probe --layer {layer}", partial(self._probe, "--layer", layer)
            yield f"extract --layer {layer}", partial(self._extract, layer)

    def _verify(self) -> None:
        single = len(self.case.oracle.sources) == 1
        source = self.folder / ("source.tosa" if single else "sources")
        call(self.bittrue, "verify", source, self.case.model)

    def _probe(self, *choice: object) -> str | None:
        with tempfile.TemporaryDirectory() as name:
            probe = Path(name) / "probe.pte"
            call(self.bittrue, "probe", self.case.model, *choice, "-o", probe)
            return self._fault_of(probe, self.folder)

    def _extract(self, layer: int) -> str | None:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name) / "case"
            options = (*self.inputs, "--layer", layer, "-o", folder)
            answer = call(self.bittrue, "extract", self.case.model, *options, refusal=_NOT_ALONE)
            if answer.report is None:
                raise NotAloneError
            model = folder / json.loads((folder / "case.json").read_text()).get("model", "")
            if model.suffix != ".pte":
                return "the case has no .pte"
            call(self.bittrue, "suite", "run", folder)
            return self._fault_of(model, folder)

    def _fault_of(self, model: Path, inputs: Path) -> str | None:
        """Of a program that bittrue wrote. It has no .ptd, unless one lies beside it."""
        data = next((path.read_bytes() for path in model.parent.glob("*.ptd")), None)
        if found := loading.problems(model.read_bytes(), data):
            return "; ".join(found)
        try:
            oracle = Oracle(model.read_bytes(), data, self.case.exported.sources)
        except NoSourceError:
            self.tally["programs loaded but not run, as their streams have no TOSA source"] += 1
            return None
        self.tally["programs loaded and run"] += 1
        return difference(self.bittrue, model, _outputs(oracle, inputs), *input_options(inputs))


def _outputs(oracle: Oracle, folder: Path) -> list[Array]:
    inputs = []
    for k, index in enumerate(oracle.plan.inputs):
        like = oracle.memory.stored(index)
        inputs.append(np.fromfile(folder / f"input_{k}.bin", like.dtype).reshape(-1, *like.shape))
    frames = [oracle.run(list(frame)) for frame in zip(*inputs, strict=True)]
    return [np.stack(output) for output in zip(*frames, strict=True)]


def failures_of(bittrue: Path, case: Case, tally: Counter[str]) -> Iterator[str]:
    """A refusal counts as a crash does, but for a NotAloneError."""
    try:
        for name, check in Checker(bittrue, case, tally).checks():
            try:
                failure = check()
            except NotAloneError:
                tally["extractions refused, as the layer cannot stand alone"] += 1
                continue
            except (ProgramError, RuntimeError) as error:  # The second is ExecuTorch's.
                failure = str(error)
            tally["checks failed" if failure else "checks passed"] += 1
            if failure:
                yield f"{name}: {failure}"
    except ProgramError as error:
        tally["checks failed"] += 1
        yield str(error)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bittrue", type=Path, default=Path("build/bittrue"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=RECIPES, default=list(RECIPES), metavar="CASE")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save failing cases here")
    options = parser.parse_args()
    tally: Counter[str] = Counter()
    for name in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            case = make_case(name, RECIPES[name], options.seed, Path(scratch) / name)
            failures = list(failures_of(options.bittrue, case, tally))
            for failure in failures:
                print(f"seed {options.seed}, {name}, {failure}", flush=True)
            if failures and options.keep:
                kept = options.keep / f"{name}_{options.seed}"
                shutil.copytree(case.model.parent, kept, dirs_exist_ok=True)
    for what, count in sorted(tally.items()):
        print(f"{count:5} {what}")
    return int(tally["checks failed"] > 0 or tally["checks passed"] == 0)


if __name__ == "__main__":
    sys.exit(main())
