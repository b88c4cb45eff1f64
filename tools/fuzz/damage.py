"""Gives cut and corrupted models and dumps to the real program, under caps on memory and time.

Every call must end by itself with one of the four exit statuses, and each refusal must say why.
"""

import argparse
import os
import random
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tools.fuzz.model_seeds import real_seeds
from tools.fuzz.seed import Files, Seed, archived, write_files
from tools.fuzz.targets import TARGETS

MEMORY_BYTES = 4 << 30
CPU_SECONDS = 10
WORDS = [0, 1, 2, 3, 255, 4096, 1 << 16, 1 << 24, 1 << 30, 2**31 - 1, 2**31, 2**32 - 1, 0x7FC00000]
# What the C++ library says names no file and no cause.
INTERNAL = re.compile(r"std::|vector::|basic_string|map::at|bad optional|filesystem error|\[json")


def place(data: bytes, draw: random.Random) -> int:
    """Mostly outside long runs of zeros, and often near either end, where the tables are."""
    edge = draw.randrange(min(len(data), 1 << draw.randrange(4, 16)))
    at = draw.choice([edge, len(data) - 1 - edge, draw.randrange(len(data))])
    for _ in range(200):
        if any(data[max(at - 8, 0) : at + 8]):
            break
        at = draw.randrange(len(data))
    return at


def damaged(data: bytes, draw: random.Random) -> bytes:
    kind = draw.choice(["cut", "bits", "bytes", "word", "word", "fill", "splice", "number"])
    if kind == "cut":
        return data[: place(data, draw)]
    result = bytearray(data)
    for _ in range(draw.choice([1, 1, 2, 8])):
        at = place(data, draw)
        length = len(result[at : at + (1 << draw.randrange(9))])
        if kind == "bits":
            result[at] ^= 1 << draw.randrange(8)
        elif kind == "bytes":
            result[at] = draw.randrange(256)
        elif kind == "word":
            result[at & ~3 : (at & ~3) + 4] = draw.choice(WORDS).to_bytes(4, "little")
        elif kind == "fill":
            result[at : at + length] = draw.choice([b"\0", b"\xff"]) * length
        elif kind == "splice":
            start = place(data, draw)
            return data[:at] + data[start : start + length] + data[at + draw.choice([0, length]) :]
        else:
            number = b"%d" % (draw.choice(WORDS) ** draw.choice([1, 1, 2]))
            return data[:at] + re.sub(rb"\d+", number, data[at:], count=1)
    return bytes(result)


def with_damage(seed: Seed, draw: random.Random) -> Files:
    """An archive is damaged either as a file or in a member."""
    files = archived(seed.files) if draw.random() < 0.5 else dict(seed.files)
    name = draw.choice([name for name, data in files.items() if data])
    original = files[name]
    while files[name] == original:
        files[name] = damaged(original, draw)
    return archived(files)


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def outcome(command: list[str], folder: Path) -> tuple[str, str]:
    """The exit status or the kind of fault, and standard error."""
    try:
        # The cap is on CPU time, so that a busy machine fails nothing. This catches waiting.
        result = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=10 * CPU_SECONDS,
            preexec_fn=cap,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return "hang", ""
    status, message = result.returncode, result.stderr.decode(errors="replace").strip()
    if status not in range(4):
        return f"killed ({status})", message
    if status >= 2 and (not message or INTERNAL.search(message)):
        return "no proper message", message
    return f"exit {status}", message


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bittrue", type=Path, default=Path("build/bittrue"))
    parser.add_argument("--count", type=int, default=10000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, default=Path("build/damage"), help="for failures")
    options = parser.parse_args()
    program = options.bittrue.resolve()

    families = [
        list(make(program)) for name, make in TARGETS.items() if name not in ("suite", "inputs")
    ]
    if data := os.environ.get("BITTRUE_DATA"):
        families.append(list(real_seeds(Path(data).resolve())))
    else:
        print("BITTRUE_DATA is not set, so no real model is damaged")

    counts: Counter[str] = Counter()
    slowest, out_of_memory = (0.0, 0), 0
    for trial in range(options.count):
        draw = random.Random(f"{options.seed} {trial}")
        seed = draw.choice(families[trial % len(families)])
        command = [str(program), *draw.choice(seed.commands)]
        with tempfile.TemporaryDirectory() as name:
            write_files(Path(name), with_damage(seed, draw))
            before = children_seconds()
            kind, message = outcome(command, Path(name))
            slowest = max(slowest, (children_seconds() - before, trial))
            counts[kind] += 1
            out_of_memory += "out of memory" in message
            if not kind.startswith("exit"):
                kept = shutil.copytree(name, options.keep / str(trial), dirs_exist_ok=True)
                print(f"{kind}: in {kept}: {' '.join(command)}\n{message}", flush=True)
    print(", ".join(f"{kind}: {count}" for kind, count in sorted(counts.items())))
    print(f"Out of memory: {out_of_memory}. Slowest: {slowest[0]:.2f} s, in trial {slowest[1]}")
    return 0 if all(kind.startswith("exit") for kind in counts) else 1


if __name__ == "__main__":
    sys.exit(main())
