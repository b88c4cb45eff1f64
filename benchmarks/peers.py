"""Times `bittrue run` beside LiteRT's reference kernels and XNNPACK, on one thread.

bittrue is timed as a whole process on a file of many frames, with loading, reading and writing.
The peers are timed on set_tensor, invoke and get_tensor alone. Rounds alternate between the three,
and the best round of each counts.
"""

import argparse
import math
import subprocess
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

MODELS = (
    "mlperf_kws_i8",
    "mlperf_resnet8_i8",
    "mlperf_vww_i8",
    "mobilenet_v1_100_224_u8",
    "mobilenet_v2_224_u8",
    "mobilenet_v2_224_i8",
    "synth_iresnet_112_i8",
    "deeplabv3_mnv2_513_u8",
)


def peer(case: Path, resolver: OpResolverType) -> Callable[[], None]:
    """One frame in LiteRT."""
    interpreter = Interpreter(
        str(case / "model.tflite"), num_threads=1, experimental_op_resolver_type=resolver
    )
    interpreter.allocate_tensors()
    feeds = [
        (
            detail["index"],
            np.fromfile(case / f"input_{k}.bin", detail["dtype"]).reshape(detail["shape"]),
        )
        for k, detail in enumerate(interpreter.get_input_details())
    ]
    outputs = [detail["index"] for detail in interpreter.get_output_details()]

    def frame() -> None:
        for index, array in feeds:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        for index in outputs:
            interpreter.get_tensor(index)

    frame()
    return frame


def seconds_per_call(action: Callable[[], object], calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        action()
    return (time.perf_counter() - start) / calls


def measure(
    bittrue: Path, case: Path, seconds: float, rounds: int
) -> tuple[float, float, float, float]:
    """Seconds per frame of the reference, XNNPACK and bittrue, and bittrue's peak megabytes."""
    reference, xnnpack = peer(case, OpResolverType.BUILTIN_REF), peer(case, OpResolverType.AUTO)
    reference_frames = math.ceil(seconds / 4 / seconds_per_call(reference))
    frames = math.ceil(seconds / seconds_per_call(xnnpack, 3))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # GNU time reports the peak of its child alone; this process's own would leak into rusage.
        command = ["time", "-f", "%M", "-o", f"{folder}/peak", str(bittrue), "run"]
        command += [str(case / "model.tflite"), "-o", name, "--threads", "1"]
        for source in sorted(case.glob("input_*.bin")):
            (folder / source.name).write_bytes(source.read_bytes() * frames)
            command += ["-i", str(folder / source.name)]
        times = [
            (
                seconds_per_call(reference, reference_frames),
                seconds_per_call(xnnpack, frames),
                seconds_per_call(
                    lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
                )
                / frames,
            )
            for _ in range(rounds)
        ]
        megabytes = int((folder / "peak").read_text()) * 1024 / 1e6
    best = np.min(times, axis=0)
    return best[0], best[1], best[2], megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of cases: model.tflite, input_<k>.bin")
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--bittrue", type=Path, default=Path("build/bittrue"))
    parser.add_argument("--seconds", type=float, default=1.0, help="of XNNPACK's time per round")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    print(f"LiteRT {version('ai-edge-litert')}, one thread, milliseconds per frame\n")
    print("| Model | Reference | XNNPACK | bittrue | Speed over XNNPACK | Peak MB |")
    print("|---|--:|--:|--:|--:|--:|")
    ratios = []
    for name in options.models:
        reference, xnnpack, ours, megabytes = measure(
            options.bittrue, options.corpus / name, options.seconds, options.rounds
        )
        ratios.append(xnnpack / ours)
        cells = " | ".join(f"{1000 * seconds:.4g}" for seconds in (reference, xnnpack, ours))
        print(f"| `{name}` | {cells} | {ratios[-1]:.2f}x | {megabytes:.0f} |", flush=True)
    print(f"\nGeometric mean: {math.prod(ratios) ** (1 / len(ratios)):.2f}x XNNPACK's speed")


if __name__ == "__main__":
    main()
