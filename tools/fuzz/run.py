"""Runs each fuzz target in turn, from its seeds and from what earlier runs have found."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.fuzz.targets import TARGETS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(TARGETS))
    parser.add_argument("--build", type=Path, default=Path("build-sanitize"))
    length = parser.add_mutually_exclusive_group(required=True)
    length.add_argument("--seconds", type=int, help="for each target; keeps its corpus")
    length.add_argument("--runs", type=int, help="for each target, from the seeds alone")
    options = parser.parse_args()
    build = options.build.resolve()

    os.environ.setdefault("UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1")
    failed = []
    for target in options.targets:
        folder = build / "fuzz" / target
        shutil.rmtree(folder / "seeds", ignore_errors=True)
        for part in ("seeds", "corpus"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        for k, seed in enumerate(TARGETS[target](build / "bittrue")):
            (folder / "seeds" / f"{k}-{seed.name}").write_bytes(seed.packed())
        command = [build / "bittrue_fuzz", f"--target={target}", f"-artifact_prefix={folder}/"]
        command += ["-max_len=100000", "-timeout=30", "-malloc_limit_mb=256", "-verbosity=0"]
        command += ["-print_funcs=0", "-print_final_stats=1"]
        print(f"Fuzzing {target}", flush=True)
        with tempfile.TemporaryDirectory() as fresh:
            if options.runs:
                command += ["-seed=1", f"-runs={options.runs}", fresh]
            else:
                # Favours quick inputs, which would make a seeded run depend on the clock.
                command += ["-entropic_scale_per_exec_time=1"]
                command += [f"-max_total_time={options.seconds}", folder / "corpus"]
            if subprocess.run([*command, folder / "seeds"], check=False).returncode != 0:
                failed.append(target)
    if failed:
        print(f"Faults in: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
