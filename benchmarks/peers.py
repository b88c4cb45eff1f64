"""`bittrue run` beside LiteRT and OpenVINO, on one thread.

bittrue is timed as a whole process on a file of many frames, with loading, reading and writing.
The peers are timed on setting inputs, invoking and getting outputs alone.
"""

import dataclasses
import importlib
import math
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Any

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


def interpreter_of(case: Path, resolver: OpResolverType = OpResolverType.AUTO) -> Interpreter:
    interpreter = Interpreter(
        str(case / "model.tflite"), num_threads=1, experimental_op_resolver_type=resolver
    )
    interpreter.allocate_tensors()
    return interpreter


def stored_frames(case: Path) -> list[Any]:
    """For each input of the case, an array of all its frames."""
    details = interpreter_of(case, OpResolverType.BUILTIN_REF).get_input_details()
    return [
        np.fromfile(case / f"input_{k}.bin", each["dtype"]).reshape(-1, *each["shape"])
        for k, each in enumerate(details)
    ]


def litert(case: Path, resolver: OpResolverType) -> Action:
    interpreter = interpreter_of(case, resolver)
    feeds = zip(interpreter.get_input_details(), stored_frames(case), strict=True)
    firsts = [(detail["index"], frames[0, ...]) for detail, frames in feeds]
    outputs = [detail["index"] for detail in interpreter.get_output_details()]

    def frame() -> None:
        for index, array in firsts:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        for index in outputs:
            interpreter.get_tensor(index)

    frame()
    return frame


def openvino(case: Path) -> Action:
    # Importing its converter, which is not needed, would report to its makers.
    sys.modules["openvino.tools"] = None  # type: ignore[assignment]
    core = importlib.import_module("openvino").Core()
    settings = {"INFERENCE_NUM_THREADS": 1, "PERFORMANCE_HINT": "LATENCY"}
    model, stored = core.read_model(case / "model.tflite"), stored_frames(case)
    # A batch that is left open would start at 0, and compile to slower code.
    model.reshape({k: list(frames.shape[1:]) for k, frames in enumerate(stored)})
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    feeds = zip(request.input_tensors, stored, strict=True)
    firsts = [(tensor.data, frames[0, ...]) for tensor, frames in feeds]

    def frame() -> None:
        for view, array in firsts:
            view[...] = array
        request.infer(share_outputs=True)

    frame()
    return frame


def beside(
    bench: Bench, name: str, peers: list[Action], kernels: list[str]
) -> tuple[list[float], list[str]]:
    """Seconds per frame of each peer and of bittrue with each set of kernels, and its command."""
    stored = len(stored_frames(bench.case(name))[0])
    fastest = min(seconds_of(repeated(peer, 10)) for peer in peers) / 10
    copies = math.ceil(bench.seconds / fastest / stored)
    commands = [
        dataclasses.replace(bench, kernels=each).run_command(name, copies) for each in kernels
    ]
    actions = [*(repeated(peer, copies * stored) for peer in peers), *map(process, commands)]
    return [seconds / copies / stored for seconds in bench.best(*actions)], commands[0]


def runtimes(bench: Bench) -> None:
    """The faster peer counts. The peers use all that the processor has, whatever bittrue does."""
    narrower = ["avx2"] if bench.kernels.startswith(("avx512", "avx-")) else []
    also = [title for each in narrower for title in (f"With `{each}`", "Times as fast")]
    print_head("Model", "XNNPACK", "OpenVINO", "bittrue", "Times as fast", *also, "Peak MB")
    ratios = []
    for name in MODELS:
        peers = [litert(bench.case(name), OpResolverType.AUTO), openvino(bench.case(name))]
        times, command = beside(bench, name, peers, [bench.kernels, *narrower])
        theirs, ours = times[:2], times[2:]
        ratios.append([min(theirs) / each for each in ours])
        cells = (cell for each in ours for cell in (ms(each), f"{min(theirs) / each:.2f}"))
        print_row(f"`{name}`", *map(ms, theirs), *cells, f"{bench.peak_megabytes(command):.0f}")
    means = (f"{geometric_mean(column):.2f}" for column in zip(*ratios, strict=True))
    print_row("Geometric mean", "", "", *(cell for mean in means for cell in ("", mean)), "")


def optimised(bench: Bench) -> None:
    print_head("Model", "Optimised kernels", "bittrue", "Speed over them")
    for case in sorted(bench.case("").iterdir()):
        if case.name in MODELS or not case.is_dir():
            continue
        try:
            peer = litert(case, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
        except (RuntimeError, ValueError):
            print_row(f"`{case.name}`", "LiteRT refuses it", "", "")
        else:
            (theirs, ours), _ = beside(bench, case.name, [peer], [bench.kernels])
            print_row(f"`{case.name}`", ms(theirs), ms(ours), f"{theirs / ours:.2f}x")
