"""Prints the tables of docs/performance.md. Times are in milliseconds."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from benchmarks import accuracy, logs, peers, scaling, targets
from benchmarks.timing import Bench

PARTS = {
    part.__name__: part
    for part in (
        peers.runtimes,
        peers.optimised,
        targets.ethosu,
        targets.limit,
        scaling.scaling,
        scaling.commands,
        accuracy.accuracy,
        logs.logs,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that BITTRUE_DATA names")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--kernels", help="an instruction set; by default the widest")
    parser.add_argument("--seconds", type=float, default=1.0, help="of the peer's time per round")
    parser.add_argument("--rounds", type=int, default=3, help="of which the best counts")
    options = parser.parse_args()

    build, data = options.build.resolve(), options.data.resolve()
    version = subprocess.check_output([build / "bittrue", "--version"], text=True)
    kernels = options.kernels or version.partition("(")[2].partition(")")[0]
    print(f"Kernels: {kernels}")
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Bench(build, data, Path(folder), options.seconds, options.rounds, kernels))


if __name__ == "__main__":
    main()
