"""`bittrue run` beside LiteRT, on one thread.

bittrue is timed as a whole process on a file of many frames, with loading, reading and writing.
The peers are timed on set_tensor, invoke and get_tensor alone.
"""

import math
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from benchmarks.timing import (
    Action,
    Bench,
    ms,
    print_head,
    print_row,
    process,
    repeated,
    seconds_of,
)

MODELS = (
    "mlperf_kws_i8",
    "mlperf_resnet8_i8",
    "mlperf_vww_i8",
    "mobilenet_v1_100_224_u8",
    "mobilenet_v2_224_i8",
    "synth_iresnet_112_i8",
    "deeplabv3_mnv2_513_u8",
)


def peer(case: Path, resolver: OpResolverType) -> tuple[Action, int]:
    """One frame in LiteRT, and how many frames the case's input holds."""
    interpreter = Interpreter(
        str(case / "model.tflite"), num_threads=1, experimental_op_resolver_type=resolver
    )
    interpreter.allocate_tensors()
    feeds = [
        (each["index"], np.fromfile(case / f"input_{k}.bin", each["dtype"]).reshape(-1, *shape))
        for k, each in enumerate(interpreter.get_input_details())
        for shape in [each["shape"]]
    ]
    firsts = [(index, frames[0, ...]) for index, frames in feeds]
    outputs = [detail["index"] for detail in interpreter.get_output_details()]

    def frame() -> None:
        for index, array in firsts:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        for index in outputs:
            interpreter.get_tensor(index)

    frame()
    return frame, len(feeds[0][1])


def beside(bench: Bench, name: str, resolver: OpResolverType) -> tuple[float, float, list[str]]:
    """Seconds per frame of the peer and of bittrue, and bittrue's command."""
    frame, stored = peer(bench.case(name), resolver)
    copies = math.ceil(3 * bench.seconds / seconds_of(repeated(frame, 3)) / stored)
    command = bench.run_command(name, copies)
    theirs, ours = bench.best(repeated(frame, copies * stored), process(command))
    return theirs / copies / stored, ours / copies / stored, command


def xnnpack(bench: Bench) -> None:
    print_head("Model", "Reference kernels", "XNNPACK", "bittrue", "Speed over XNNPACK", "Peak MB")
    ratios = []
    for name in MODELS:
        reference = seconds_of(peer(bench.case(name), OpResolverType.BUILTIN_REF)[0])
        theirs, ours, command = beside(bench, name, OpResolverType.AUTO)
        ratios.append(theirs / ours)
        times = map(ms, (reference, theirs, ours))
        print_row(f"`{name}`", *times, f"{ratios[-1]:.2f}x", f"{bench.peak_megabytes(command):.0f}")
    print_row("Geometric mean", "", "", "", f"{geometric_mean(ratios):.2f}x", "")


def optimised(bench: Bench) -> None:
    print_head("Model", "Optimised kernels", "bittrue", "Speed over them")
    for case in sorted(bench.case("").iterdir()):
        if case.name in MODELS or not case.is_dir():
            continue
        try:
            theirs, ours, _ = beside(
                bench, case.name, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
            )
        except (RuntimeError, ValueError):
            print_row(f"`{case.name}`", "LiteRT refuses it", "", "")
        else:
            print_row(f"`{case.name}`", ms(theirs), ms(ours), f"{theirs / ours:.2f}x")
