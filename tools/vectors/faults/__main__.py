"""Measures how often `bittrue compare` confirms a wrong cause for an injected fault."""

import argparse
import json
import os
import resource
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..program import ProgramError, call
from . import evidence, held_out, practice, practice_imitations, practice_systems, score
from .kind import Kind
from .network import MODELS, Network
from .score import Record
from .trial import Trial, draw

_SETS = {
    "practice": [*practice.KINDS, *practice_imitations.KINDS, *practice_systems.KINDS],
    "held-out": held_out.KINDS,
}
_CAUSE_FIELDS = ("id", "layers", "standing", "summary", "alternatives")
_TIME_LIMIT_SECONDS = 300


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m tools.vectors.faults", description=__doc__)
    add = parser.add_argument
    add("--bittrue", type=Path, default=Path("build/bittrue"), metavar="PROGRAM")
    add("--set", choices=_SETS, default="practice")
    add("--seed", type=int, default=1)
    add("--trials", type=int, default=100, help="the kinds take turns")
    add("--first", type=int, default=0, help="the number of the first trial")
    add("--kind", action="append", help="may be repeated, as may --model and --form")
    add("--model", action="append", choices=MODELS)
    add("--form", action="append", choices=evidence.FORMS)
    add("--keep", type=Path, metavar="DIR", help="saves each trial's evidence and reports")
    add("--out", type=Path, metavar="FILE", help="writes a line of JSON for each trial and form")
    add("--rescore", type=Path, metavar="FILE", help="scores such a file, and runs nothing")
    add("--list", action="store_true", help="prints each wrongly confirmed trial")
    return parser


def _child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _compare(program: Path, case: Path, dump: Path, report: Path) -> Record:
    arguments = ["compare", case / "model.tflite", dump, "-i", case / "input_0.bin"]
    start = _child_seconds()
    result: Record
    try:
        answer = call(program, *arguments, statuses=(0, 1, 3), seconds=_TIME_LIMIT_SECONDS)
    except ProgramError as error:
        result = {"status": None, "error": str(error), "causes": []}
    else:
        report.write_text(answer.text)
        causes = [{key: cause[key] for key in _CAUSE_FIELDS} for cause in answer.report["causes"]]
        result = {"status": answer.status, "error": "", "causes": causes}
    return result | {"cpu_seconds": round(_child_seconds() - start, 3)}


def _judge(options: argparse.Namespace, trial: Trial, folder: Path) -> Iterator[Record]:
    network = trial.network
    for form in options.form or evidence.FORMS:
        files = evidence.FORMS[form](network, trial.values)
        if files != evidence.FORMS[form](network, network.healthy):
            dump, report = evidence.write(files, folder), folder / f"report_{form}.json"
            yield {"form": form} | _compare(options.bittrue, network.folder, dump, report)


def _run(options: argparse.Namespace, kinds: list[Kind], corpus: Path) -> Iterator[Record]:
    networks = [Network(corpus / name) for name in options.model or MODELS]
    for number in range(options.first, options.first + options.trials):
        kind = kinds[number % len(kinds)]
        trial = draw(kind, networks, f"{options.seed} {number} {kind.name}")
        if not trial:
            print(f"trial {number}: its fault changes nothing in these models", file=sys.stderr)
            continue
        fault = {
            "set": options.set,
            "seed": options.seed,
            "trial": number,
            "kind": kind.name,
            "model": trial.network.folder.name,
            "layers": trial.layers,
            "changed_layers": trial.changed,
            "sentence": trial.sentence,
        }
        with tempfile.TemporaryDirectory() as scratch:
            name = f"{options.seed}_{number}_{kind.name}_{fault['model']}"
            folder = (options.keep or Path(scratch)) / name
            evidence.write({"truth.json": json.dumps(fault, indent=1).encode()}, folder)
            yield from (fault | result for result in _judge(options, trial, folder))


def _measure(parser: argparse.ArgumentParser, options: argparse.Namespace) -> list[Record]:
    kinds = [kind for kind in _SETS[options.set] if kind.name in (options.kind or [kind.name])]
    if unknown := set(options.kind or []) - {kind.name for kind in kinds}:
        parser.error(f"the {options.set} set has no kind {min(unknown)}")
    if not (data := os.environ.get("BITTRUE_DATA")):
        parser.error("set BITTRUE_DATA to the folder that holds tflite/corpus")
    records = []
    with (options.out or Path(os.devnull)).open("w") as out:
        for record in _run(options, kinds, Path(data) / "tflite" / "corpus"):
            print(json.dumps(record), file=out, flush=True)
            records.append(record)
    return records


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    try:
        if options.rescore:
            records = [json.loads(line) for line in options.rescore.read_text().splitlines()]
        else:
            records = _measure(parser, options)
    except OSError as error:
        parser.error(str(error))
    if options.list:
        score.print_wrong(records)
    failed = score.print_failures(records)
    score.print_table(records)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
