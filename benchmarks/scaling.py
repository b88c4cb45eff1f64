"""Whole commands, and how their cost follows threads, frames and pixels."""

import subprocess
import sys
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from benchmarks.timing import Bench, ms, print_head, print_row, process

KEYWORDS = "mlperf_kws_i8"
MOBILENET = "mobilenet_v2_224_i8"
DEEPLAB = "deeplabv3_mnv2_513_u8"

# In a process of its own, since a second load finds memory and code ready.
FIRST_FRAME = """
import sys, time
from ai_edge_litert.interpreter import Interpreter
start = time.perf_counter()
interpreter = Interpreter(sys.argv[1], num_threads=1)
interpreter.allocate_tensors()
interpreter.invoke()
print(time.perf_counter() - start)
"""


def print_ratio(bench: Bench, title: str, first: list[str], second: list[str]) -> None:
    a, b = bench.best(process(first), process(second), repeats=2)
    peaks = ", ".join(f"{bench.peak_megabytes(command):.0f}" for command in (first, second))
    print_row(title, ms(a), ms(b), f"{b / a:.2f}", peaks)


def with_open_sizes(source: Path, path: Path) -> Path:
    model = schema.ModelT.InitFromPackedBuf(source.read_bytes(), 0)
    graph = model.subgraphs[0]
    graph.tensors[graph.inputs[0]].shapeSignature = [1, -1, -1, 3]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


def scaling(bench: Bench) -> None:
    print_head("From, to", "ms", "ms", "Second over first", "Peak MB")
    for title, name, frames in (
        ("MobileNet v2, 400 frames", MOBILENET, 400),
        ("DeepLab, one frame", DEEPLAB, 1),
    ):
        one, two = (bench.run_command(name, frames, threads) for threads in (1, 2))
        print_ratio(bench, f"{title}: 2 threads, 1", two, one)
    few, many = (bench.run_command(KEYWORDS, frames) for frames in (2000, 20000))
    print_ratio(bench, "Keyword model: 2,000 frames, 20,000", few, many)

    model = with_open_sizes(bench.case(MOBILENET) / "model.tflite", bench.folder / "open.tflite")
    commands = []
    for side in (224, 708):
        path = bench.folder / f"{side}.bin"
        path.write_bytes(np.random.default_rng(0).bytes(20 * side * side * 3))
        shape = f"1x{side}x{side}x3"
        commands.append(bench.command("run", model, "-i", path, "--input-shape", shape))
    print_ratio(bench, "MobileNet v2, 20 frames: 224² pixels, 708²", *commands)


def commands(bench: Bench) -> None:
    case, dump = bench.case(MOBILENET), bench.folder / "dump"
    job = (case / "model.tflite", "-i", case / "input_0.bin")
    process(bench.command("run", *job, "-o", dump, "--layers"))()
    # A device writes no manifest, by which `compare` would know the simulator's own files.
    (dump / ".bittrue-files").unlink()
    files = [str(path) for path in (job[0], job[2], *(dump / "layers").iterdir())]
    run = bench.command("run", *job, "--threads", 1)
    compare = bench.command(
        "compare", job[0], dump / "layers", *job[1:], "--require-all", "--threads", 1
    )
    timed = {
        "`run` of one frame of MobileNet v2": run,
        "`compare` of it, every layer dumped": compare,
        "`cat` of those files": ["cat", *files],
        "`run` of one frame of the keyword model": bench.run_command(KEYWORDS),
    }
    first_frame = [sys.executable, "-c", FIRST_FRAME, str(job[0])]
    rounds = [
        [
            float(subprocess.check_output(first_frame, stderr=subprocess.DEVNULL)),
            *bench.best(*map(process, timed.values())),
        ]
        for _ in range(10)
    ]
    titles = ["LiteRT loads MobileNet v2, allocates and invokes once", *timed]
    times = [min(column) for column in zip(*rounds, strict=True)]
    print_head("Command", "ms", "Over that `run`")
    for title, seconds in zip(titles, times, strict=True):
        print_row(title, ms(seconds), f"{seconds / times[1]:.2f}")
