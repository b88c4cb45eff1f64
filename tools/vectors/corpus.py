"""Compares an arithmetic with its runtime on the final outputs of real models."""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

from . import oracle
from .case import Case
from .differential import failure_of

# The models that may differ, by arithmetic. One that is listed and equal fails too.
_EXCEPTIONS = {
    ("tflm", "synth_buffer_offset_i8"): "the runtime ignores Buffer.offset",
    ("tflm", "synth_dynamic_batch_i8"): "the runtime trusts its placeholder shapes",
}


def _on_runtime(folder: Path, profile: str) -> Case:
    inputs = [
        np.fromfile(folder / entry["file"], entry["dtype"]).reshape([1, *entry["shape"]])
        for entry in json.loads((folder / "case.json").read_text())["inputs"]
    ]
    content = (folder / "model.tflite").read_bytes()
    outputs = oracle.run(content, inputs, oracle.RUNTIMES[profile].kernels).outputs
    return Case(content, inputs, outputs, profile=profile)


def _holds(bittrue: Path, folders: list[Path], profile: str) -> bool:
    print(f"{profile}: against {oracle.RUNTIMES[profile].describe()}")
    equal = accepted = unexpected = 0
    for folder in folders:
        try:
            case = _on_runtime(folder, profile)
        except oracle.RefusedError:
            print(f"{profile}: {folder.name}: the runtime refuses it")
            continue
        accepted += 1
        failure = failure_of(bittrue, case, ("auto",))
        known = _EXCEPTIONS.get((profile, folder.name))
        equal += failure is None
        if failure and known:
            print(f"{profile}: {folder.name}: it differs, as {known}")
        elif failure or known:
            unexpected += 1
            print(
                f"{profile}: {folder.name}: FAILED: {failure or 'equal, but listed as differing'}"
            )
    print(f"{profile}: {equal} of {accepted} accepted models are equal", flush=True)
    return equal > 0 and not unexpected


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of case folders")
    parser.add_argument("--bittrue", type=Path, default=Path("build/bittrue"))
    parser.add_argument("--arithmetic", nargs="+", choices=sorted(oracle.RUNTIMES), required=True)
    arguments = parser.parse_args()
    folders = sorted(path.parent for path in arguments.corpus.glob("*/model.tflite"))
    held = [_holds(arguments.bittrue.resolve(), folders, name) for name in arguments.arithmetic]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
