"""Compiles models with Vela, and compares their simulation with the oracle and their source."""

import argparse
import itertools
import json
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from . import accepted, vela, vela_known
from .case import Case, solve
from .frames import first_difference
from .graph import Model
from .model_builder import QUANTISED
from .oracle import RefusedError
from .program import call
from .recipes import RECIPES, deployed
from .vela import Build
from .vela_known import Finding

_NETWORK_SHARE = 0.3
# An exception that bittrue did not mean to throw exits 2 as well, but names no file.
_REFUSAL = r"[23]: .*\.tflite: |3: bittrue: "
_DONE_OR_HAZARD = (0, 1)
_OUTCOMES = ("refused by Vela", "left on the CPU", "exact", "known", "unexplained")


@dataclass
class Source:
    name: str
    content: bytes
    case: Case | None  # None for a model of the corpus, which `verify` alone judges.
    number: int  # It chooses the builds.
    builds: int = 0  # How many. 0 for one by each core.

    def builds_by(self, release: str) -> list[Build]:
        if not self.builds:
            return vela.turn(release, self.number)
        every = itertools.cycle(vela.builds_of(release))
        return list(itertools.islice(every, self.number, self.number + self.builds))


@dataclass
class Tally:
    outcomes: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    known: dict[str, list[Build]] = field(default_factory=lambda: defaultdict(list))

    def show(self) -> None:
        for name, builds in sorted(self.known.items()):
            cores = (
                f"{core} "
                + " ".join(dict.fromkeys(b.release for b in builds if b.legacy == legacy))
                for core, legacy in (("Python core", True), ("Regor", False))
                if any(build.legacy == legacy for build in builds)
            )
            print(f"{len(builds):5} {name}: {'; '.join(cores)}")
        print(" | ".join(("release", *_OUTCOMES)))
        for release, counts in self.outcomes.items():
            print(" | ".join((release, *(str(counts[outcome]) for outcome in _OUTCOMES))))


def _verify(program: Path, folder: Path, *options: str) -> Finding | None:
    """What `verify` finds, on its own inputs."""
    models = (folder / "source.tflite", folder / "model.tflite")
    answer = call(program, "verify", *models, *options, statuses=(0, 1), refusal=_REFUSAL)
    if answer.status == 0:
        return None
    if answer.status != 1:
        return Finding("refused", answer.error.rpartition(".tflite: ")[2])
    report = answer.report
    faults = vela_known.named_faults(report)
    for hazard in report["hazards"]:
        return Finding(hazard["kind"], hazard["message"], faults)
    first = report["first_mismatch"]
    text = "layer {index} ({op}), {errors} of {compared}, by up to {max_abs}".format(**first)
    return Finding("off by one" if first["max_abs"] <= 1 else "wrong", text, faults)


def _layer_hashes(program: Path, folder: Path, *arguments: str | Path) -> dict[int, set[str]]:
    inputs = sorted(folder.glob("input_*.bin"))
    answer = call(program, "run", *arguments, "--layers", "-i", *inputs, statuses=_DONE_OR_HAZARD)
    hashes: dict[int, set[str]] = {}
    for row in answer.report["layers"]:
        hashes.setdefault(row["index"], set()).add(row["sha256"])
    return hashes


def _check_names(program: Path, folder: Path) -> Finding | None:
    """A layer that the debug database names must hold that source layer's values."""
    if b"ext_key" not in (folder / "debug.xml").read_bytes():
        return None  # Before 3.12 it has no operator numbers, and bittrue refuses it.
    source = _layer_hashes(program, folder, folder / "source.tflite")
    database = ("--debug-db", folder / "debug.xml")
    named = _layer_hashes(program, folder, folder / "model.tflite", *database)
    wrong = [index for index in named if index in source and not named[index] <= source[index]]
    return Finding("misnamed", f"layers {wrong}") if wrong else None


def _check_outputs(program: Path, folder: Path, case: Case) -> Finding | None:
    inputs = [str(path) for path in sorted(folder.glob("input_*.bin"))]
    options = ["-o", folder / "out", "-i", *inputs]
    call(program, "run", folder / "model.tflite", *options, statuses=_DONE_OR_HAZARD)
    for k, expected in enumerate(case.expected):
        content = (folder / f"out/output_{k}.bin").read_bytes()
        if difference := first_difference(expected, content, case.tolerance):
            # With these inputs `verify` must see it too, and may know it.
            unseen = Finding("against the oracle", f"output {k}, {difference}")
            return _verify(program, folder, "-i", *inputs) or unseen
    return None


def _random_models(arguments: argparse.Namespace) -> Iterator[tuple[str, Model, int]]:
    types = accepted.load()
    integer = (*QUANTISED, "int32", "bool")
    pairs = [(kind, dtype) for kind in arguments.only or sorted(types) for dtype in types[kind]]
    pairs = [pair for pair in pairs if pair[1] in integer]
    for number in range(arguments.first, arguments.first + arguments.count):
        rng = np.random.default_rng([arguments.seed, number])
        if arguments.deployed:
            name, model = deployed.draw(rng, number)
        else:
            kind, dtype = pairs[rng.integers(len(pairs))]
            if not arguments.only and rng.random() < _NETWORK_SHARE:
                kind, dtype = "NETWORK", str(rng.choice(QUANTISED))
            name, model = f"{kind.lower()}_{dtype}", RECIPES[kind].draw(rng, dtype, large=True)
        yield f"{number}_{name}", model, number


def _sources(arguments: argparse.Namespace) -> Iterator[Source]:
    """Builds take turns, so that each gets its share of the models."""
    corpus = sorted(arguments.corpus.glob("*/model.tflite")) if arguments.corpus else []
    for k, path in enumerate(corpus):
        builds = arguments.builds
        yield Source(path.parent.name, path.read_bytes(), None, k * builds, builds)
    for name, model, number in _random_models(arguments):
        try:
            case = solve(model)
        except RefusedError:
            continue
        yield Source(name, case.content, case, number, 0 if arguments.deployed else 1)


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


def _judge(arguments: argparse.Namespace, source: Source, build: Build, tally: Tally) -> str:
    try:
        compiled, database = vela.compile_model(source.content, build, arguments.cache)
    except vela.CompileError:
        return "refused by Vela"
    if not vela.uses_npu(compiled):
        return "left on the CPU"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if source.case:
            source.case.write(folder)
        for file, content in (
            ("source.tflite", source.content),
            ("model.tflite", compiled),
            ("debug.xml", database),
        ):
            (folder / file).write_bytes(content)
        finding = _verify(arguments.bittrue, folder)
        if source.case and not finding:
            finding = _check_outputs(arguments.bittrue, folder, source.case)
            # Outputs of one value match whatever the layers before them hold.
            if not finding and any(np.unique(values).size > 1 for values in source.case.expected):
                finding = _check_names(arguments.bittrue, folder)
        if not finding:
            return "exact"
        if known := vela_known.explain(finding, build):
            tally.known[known].append(build)
            if arguments.reproducers:
                place = arguments.reproducers / known
                _keep_if_smaller(place, source.content, compiled, build, finding)
            return "known"
        label = f"{source.name}_{build.release}_{build.name}"
        unlisted = "".join(f" [{name} is not listed for it]" for name, _ in finding.faults[:1])
        print(f"{label}: {finding.kind}: {finding.text}{unlisted}", flush=True)
        if arguments.keep:
            shutil.copytree(folder, arguments.keep / label, dirs_exist_ok=True)
    return "unexplained"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bittrue", type=Path, default=Path("build/bittrue"))
    parser.add_argument(
        "--releases", nargs="+", choices=["all", *vela.RELEASES], default=[vela.VERSION]
    )
    parser.add_argument("--corpus", type=Path, help="also every model in this folder")
    parser.add_argument("--builds", type=int, default=len(vela.BUILDS), help="of each corpus model")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=500, help="of random models")
    parser.add_argument("--first", type=int, default=0, help="start at this model of the seed")
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument("--only", nargs="+", type=str.upper, choices=sorted(RECIPES), metavar="OP")
    kinds.add_argument("--deployed", action="store_true", help="ordinary networks, not corners")
    parser.add_argument("--cache", type=Path, metavar="DIR", help="keep Vela's outputs for reuse")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save failing cases here")
    parser.add_argument(
        "--reproducers", type=Path, metavar="DIR", help="keep the smallest of each known difference"
    )
    arguments = parser.parse_args()
    for folder in filter(None, (arguments.keep, arguments.cache)):
        folder.mkdir(parents=True, exist_ok=True)
    sources, tally = list(_sources(arguments)), Tally()
    for release in vela.RELEASES if "all" in arguments.releases else arguments.releases:
        for source in sources:
            for build in source.builds_by(release):
                tally.outcomes[release][_judge(arguments, source, build, tally)] += 1
    tally.show()
    by_release = tally.outcomes.values()
    return 0 if by_release and all(n["exact"] and not n["unexplained"] for n in by_release) else 1


if __name__ == "__main__":
    sys.exit(main())
