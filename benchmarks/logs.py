"""How the cost of reading a log follows its length. It fails if that is not in proportion."""

import subprocess
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.timing import Bench, ms, print_head, print_row, process

DEMO = Path(__file__).resolve().parents[1] / "examples/xnnpack_divergence"
ANOMALY = "mlperf_anomaly_i8"
GROWTH = 8
MOST_MEMORY = 10  # Times the log's size.
MOST_SLOWDOWN = 1.5  # Of the time for each byte.


def run_layers(bench: Bench, model: Path, data: bytes) -> tuple[Path, list[NDArray[np.int8]]]:
    """The file of the input, and each layer's frames."""
    path, folder = (
        bench.folder / f"{len(data)}.bin",
        bench.folder / f"{model.parent.name}{len(data)}",
    )
    path.write_bytes(data)
    process(bench.command("run", model, "-i", path, "-o", folder, "--layers"))()
    return path, [np.load(file) for file in sorted((folder / "layers").iterdir())]


def rows(values: NDArray[np.int8], width: int) -> str:
    flat = values.ravel().tolist()
    return "".join(
        " ".join(map(str, flat[at : at + width])) + "\n" for at in range(0, len(flat), width)
    )


def logs(bench: Bench) -> None:
    small = bench.case(ANOMALY) / "model.tflite"

    def frames(count: int, write: Callable[[int, NDArray[np.int8]], str]) -> tuple[Path, Path, str]:
        data = np.random.default_rng(0).bytes(640 * count)
        path, layers = run_layers(bench, small, data)
        return (
            small,
            path,
            "".join(write(k, layer[f]) for f in range(count) for k, layer in enumerate(layers)),
        )

    def after(lines: str) -> tuple[Path, Path, str]:
        path, layers = run_layers(bench, DEMO / "model.tflite", (DEMO / "input_0.bin").read_bytes())
        return DEMO / "model.tflite", path, f"{lines}output: {rows(layers[-1], 10)}"

    def checksum(k: int, values: NDArray[np.int8]) -> str:
        return (
            f"layer {k} output 0 bytes={values.size} crc32={zlib.crc32(values.tobytes()):#010x}\n"
        )

    kinds: dict[str, Callable[[int], tuple[Path, Path, str]]] = {
        "Frames of checksums": lambda n: frames(5000 * n, checksum),
        "Frames of 32 values a line": lambda n: frames(
            500 * n, lambda k, v: f"layer {k}\n{rows(v, 32)}"
        ),
        "Frames of one value a line": lambda n: frames(
            500 * n, lambda k, v: f"layer {k}\n{rows(v, 1)}"
        ),
        "Lines of one digit": lambda n: after("adc:\n" + "7\n" * 1_000_000 * n),
        "Lines of other messages": lambda n: after(
            "".join(f"I ({i}) wifi: rssi -{i % 90}, channel 11\n" for i in range(60_000 * n))
        ),
    }
    print_head(
        "Log", "MB", "ms", "MB", "ms", "Time per byte", "Peak MB", "Memory per byte", "`wc -w`, ms"
    )
    for title, make in kinds.items():
        commands, sizes = [], []
        for growth in (1, GROWTH):
            model, path, text = make(growth)
            log = bench.folder / f"{growth}.log"
            sizes.append(log.write_text(text) / 1e6)
            commands.append(bench.command("compare", model, log, "-i", path))
        short, long, peer = bench.best(*map(process, commands), process(["wc", "-w", str(log)]))
        peaks = [bench.peak_megabytes(command) for command in commands]
        slowdown = long / sizes[1] / (short / sizes[0])
        memory = (peaks[1] - peaks[0]) / (sizes[1] - sizes[0])
        cells = (f"{sizes[0]:.1f}", ms(short), f"{sizes[1]:.0f}", ms(long), f"{slowdown:.2f}")
        print_row(title, *cells, f"{peaks[1]:.0f}", f"{memory:.1f}", ms(peer))
        if slowdown > MOST_SLOWDOWN or peaks[1] > MOST_MEMORY * sizes[1]:
            raise SystemExit(f"{title}: the cost is out of proportion to the log's length")

    huge = bench.folder / "layer_0.bin"
    with huge.open("wb") as file:
        file.truncate(5 << 30)
    command = bench.command("compare", DEMO / "model.tflite", huge, "-i", DEMO / "input_0.bin")

    def refuse() -> None:
        if subprocess.run(command, capture_output=True, check=False).returncode != 2:
            raise SystemExit("a dump of the wrong size was not refused")

    print(
        f"\nA dump of 5 GiB where 2 KiB are expected is refused in {ms(bench.best(refuse)[0])} ms."
    )
