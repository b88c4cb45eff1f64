"""Imports models in each style and width. `check` and `verify` must find nothing wrong with them.

Usage: python -m tools.vectors.c7x.imports
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from tools.tests import c7x_files as c7x

from ..program import call
from .importer import AM69A, write_artifacts
from .source import Source
from .step import ASYMMETRIC, SYMMETRIC

_VECTORS = Path(__file__).resolve().parents[3] / "vectors"


def is_accepted(program: Path, model: Path, artifacts: Path, frames: Path) -> bool:
    answers = (
        call(program, "check", artifacts, "--model", model, statuses=(0, 1)),
        call(program, "verify", model, artifacts, "-i", frames, statuses=(0, 1)),
    )
    return not any(answer.status for answer in answers)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bittrue", type=Path, default=Path("build/bittrue"))
    program, failures = parser.parse_args().bittrue, 0
    model, frames = (
        _VECTORS / "accuracy/vision" / name for name in ("float.tflite", "input_0.npy")
    )
    source = Source(model.read_bytes(), [np.load(frames)])
    releases, cuts = (c7x.V11_0, c7x.V11_2), ((), ("ADD",), ("CONCATENATION", "MAX_POOL_2D"))
    for version, style, bits, on_cpu in product(releases, (SYMMETRIC, ASYMMETRIC), (8, 16), cuts):
        with tempfile.TemporaryDirectory() as name:
            header = replace(AM69A, version=version, style=style)
            nets = write_artifacts(Path(name), source, header, bits, on_cpu)
            accepted = is_accepted(program, model, Path(name), frames)
        failures += not accepted
        form = f"{version:#x}, style {style}, {bits} bits, {len(nets)} subgraphs"
        print(f"{form}: {'accepted' if accepted else 'REJECTED'}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
