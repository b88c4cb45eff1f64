"""Timing whole processes and calls, side by side."""

import json
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

Action = Callable[[], object]


@dataclass(frozen=True)
class Bench:
    build: Path
    data: Path
    folder: Path  # For files that a measurement makes.
    seconds: float  # Of one round.
    rounds: int
    kernels: str

    def case(self, name: str) -> Path:
        return self.data / "tflite/corpus" / name

    def command(self, *words: object) -> list[str]:
        return [str(self.build / "bittrue"), *map(str, words), "--kernels", self.kernels]

    def run_command(self, name: str, frames: int = 1, threads: int = 1) -> list[str]:
        """`bittrue run` on a file that repeats a case's input."""
        words: list[object] = ["run", self.case(name) / "model.tflite", "--threads", threads]
        for source in sorted(self.case(name).glob("input_*.bin")):
            path = self.folder / f"{frames}_{source.name}"
            path.write_bytes(source.read_bytes() * frames)
            words += ["-i", path]
        return self.command(*words, "-o", self.folder / "out")

    def best(self, *actions: Action, repeats: int = 1) -> list[float]:
        """Seconds for each. They take turns, so that a busy spell of the machine meets all."""
        rounds = [[seconds_of(each) for each in actions] for _ in range(self.rounds * repeats)]
        return [min(times) for times in zip(*rounds, strict=True)]

    def in_process(self, *arguments: object, cwd: Path | None = None) -> dict[str, float]:
        """Operations and seconds of bittrue_benchmarks' fastest repetition."""
        command = [str(self.build / "benchmarks/bittrue_benchmarks"), "--benchmark_format=json"]
        command += [f"--benchmark_min_time={self.seconds / 40}", *map(str, arguments)]
        command += [f"--benchmark_repetitions={4 * self.rounds}"]
        rows = json.loads(subprocess.check_output(command, cwd=cwd))["benchmarks"]
        timed = (row for row in rows if row["run_type"] == "iteration")
        row = min(timed, key=lambda row: row["real_time"])
        unit = {"ns": 1e-9, "ms": 1e-3}[row["time_unit"]]
        return {"seconds": row["real_time"] * unit, "macs": row["items_per_second"]}

    def frame(self, model: Path, cwd: Path | None = None) -> dict[str, float]:
        """One frame, without loading, reading or writing."""
        return self.in_process(f"--benchmark_filter=/{self.kernels}$", model, cwd=cwd)

    def peak_megabytes(self, command: Sequence[str]) -> float:
        # GNU time reports the peak of its child alone; this process's own would leak into rusage.
        process(["time", "-f", "%M", "-o", str(self.folder / "peak"), *command])()
        return int((self.folder / "peak").read_text()) * 1024 / 1e6


def seconds_of(action: Action) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def repeated(action: Action, calls: int) -> Action:
    return lambda: [action() for _ in range(calls)]


def process(command: Sequence[str]) -> Action:
    return lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---|" + "--:|" * (len(titles) - 1))


def ms(seconds: float) -> str:
    return f"{1000 * seconds:.0f}" if seconds >= 0.1 else f"{1000 * seconds:.3g}"
