"""Compares bittrue with the NumPy model on random nets, layer by layer.

Both are this project's reading of TI's rules, so agreement says nothing about a device.
Usage: python -m tools.vectors.c7x.differential --seed 1 --count 500
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from tools.tests import c7x_files as c7x
from tools.tests.c7x_files import Header

from ..program import call
from . import draws, model
from .cases import write_case
from .sketch import Sketch
from .step import ASYMMETRIC, PER_CHANNEL_DEPTHWISE, POWER_OF_TWO, PREQUANTIZED, SYMMETRIC

_RELEASES = (c7x.V8, c7x.V9, c7x.V9_2, c7x.V10_0, c7x.V10, c7x.V11_0, c7x.V11_0_8, c7x.V11_1)


def draw_net(seed: int, number: int) -> Sketch:
    random = np.random.default_rng([seed, number, 0])
    version = int(random.choice([*_RELEASES, c7x.V11_0, c7x.V11_2, c7x.V11_2]))
    styles = [SYMMETRIC, POWER_OF_TWO] + (version > c7x.V9) * [PREQUANTIZED, *[ASYMMETRIC] * 4]
    header = Header(
        version,
        style=int(random.choice(styles)),
        cores=int(random.choice([1, 2, 4])) if version > c7x.V9 else 1,
        device=int(random.choice([0, 257, 260])),
        calibration=int(random.choice([7, PER_CHANNEL_DEPTHWISE])) if version > c7x.V8 else 7,
        records_of=int(random.choice([0, c7x.V11_0])) if version == c7x.V10 else 0,
    )
    sketch = Sketch(header, [seed, number, 1])
    while len(sketch.layers) < 14:
        draws.grow(sketch, largest=3000)
    return sketch


def first_difference(program: Path, case: Path, kernels: str) -> str | None:
    """Any layer that is refused or missing counts, as each has a rule."""
    arguments = ("run", case / "net.bin", "-i", case / "input_0.bin", "--layers")
    answer = call(program, *arguments, "--kernels", kernels, refusal="[23]: .*net.bin|3: ")
    if answer.report is None:
        return answer.error
    found = {row["tensor"]: row["sha256"] for row in answer.report["layers"]}
    for line in (case / "layers.tsv").read_text().splitlines()[1:]:
        data_id, kind, wanted = line.split("\t")
        if found.get(int(data_id)) != wanted:
            return f"data id {data_id}, of layer type {kind}, differs"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bittrue", type=Path, default=Path("build/bittrue"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--kernels", nargs="+", default=["auto", "reference"])
    parser.add_argument("--keep", type=Path, help="saves failing cases there")
    options = parser.parse_args()
    failures = layers = 0
    for number in range(options.first, options.first + options.count):
        net = draw_net(options.seed, number)
        layers += sum(1 for layer in net.layers if layer.inputs)
        frame = model.trace_bytes(net.layers[0], net.values[0])
        with tempfile.TemporaryDirectory() as name:
            write_case(Path(name), net.layers, net.header, frame, str(net.header))
            for kernels in options.kernels:
                if failure := first_difference(options.bittrue, Path(name), kernels):
                    failures += 1
                    print(f"seed {options.seed}, net {number}, {kernels} kernels: {failure}")
                    if options.keep:
                        kept = options.keep / f"{options.seed}_{number}"
                        shutil.copytree(name, kept, dirs_exist_ok=True)
                    break
    print(f"{failures} of {options.count} nets differ; they have {layers} layers")
    return int(failures > 0 or layers == 0)


if __name__ == "__main__":
    sys.exit(main())
