"""Runs .tflite bytes on a runtime from PyPI, in a child process that is free to abort."""

import ctypes
import os
import pickle
import re
import resource
import signal
from dataclasses import dataclass
from enum import Enum
from importlib import metadata
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from ai_edge_litert import interpreter as litert
from tensorflow.lite.python import schema_py_generated as schema
from tflite_micro import runtime

from .graph import Array, Shape

VERSION = "2.19.1"
_TIME_LIMIT_SECONDS = 30
_MICRO_ARENA_BYTES = 16 << 20
_LOG_BYTES = 400
# The runtimes round differently. A fault is far larger than that.
_WRONG_STEPS = 8
_M_PERTURB = -6  # glibc's mallopt parameter that fills fresh allocations with a pattern.


class Kernels(Enum):
    REFERENCE = "BUILTIN_REF"
    BUILTIN = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    XNNPACK = "AUTO"
    LITERT_REFERENCE = "LiteRT BUILTIN_REF"
    LITERT_BUILTIN = "LiteRT BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    LITERT_XNNPACK = "LiteRT AUTO"
    MICRO = "TFLite Micro"


class Runtime(NamedTuple):
    kernels: Kernels
    package: str
    label: str
    versions: str = r".*"  # A pattern for those that have this arithmetic.

    def describe(self) -> str:
        """Names it in full. Exits if the installed version has another arithmetic."""
        version = metadata.version(self.package)
        if not re.fullmatch(self.versions, version):
            raise SystemExit(f"{self.package} must match {self.versions}, found {version}")
        return self.label.format(version)


_OLDER_LITERT, _NEWER_LITERT = r"(1\.[34]|2\.[0-3])\..*", r"2\.4\..*"

# What each of bittrue's arithmetics reproduces.
RUNTIMES = {
    "tflite": Runtime(Kernels.REFERENCE, "tensorflow", "TensorFlow {}, reference kernels"),
    "tflite-optimized": Runtime(
        Kernels.BUILTIN, "tensorflow", "TensorFlow {}, optimised kernels on x86"
    ),
    "xnnpack": Runtime(Kernels.XNNPACK, "tensorflow", "TensorFlow {}, XNNPACK on x86"),
    "litert": Runtime(
        Kernels.LITERT_REFERENCE, "ai-edge-litert", "LiteRT {}, reference kernels", _OLDER_LITERT
    ),
    "litert-2.4": Runtime(
        Kernels.LITERT_REFERENCE, "ai-edge-litert", "LiteRT {}, reference kernels", _NEWER_LITERT
    ),
    "litert-2.4-xnnpack": Runtime(
        Kernels.LITERT_XNNPACK, "ai-edge-litert", "LiteRT {}, XNNPACK on x86", _NEWER_LITERT
    ),
    "tflm": Runtime(Kernels.MICRO, "tflite-micro", "TFLite Micro {}"),
    # PyPI has no such build, so `tflite_micro` must come from elsewhere.
    "tflm-single-rounding": Runtime(
        Kernels.MICRO, "tflite-micro", "TFLite Micro, built with TFLITE_SINGLE_ROUNDING"
    ),
}


class RefusedError(Exception):
    """The oracle rejected the model, crashed on it, or gave no defined result."""

    def __init__(self, reason: str, printed: str = "") -> None:
        super().__init__(reason)
        self.printed = printed  # TFLite Micro gives its reasons only there.


@dataclass
class Result:
    outputs: list[Array]  # Frames along the first axis.
    shapes: dict[int, Shape]  # By tensor index in the main graph.


def run(
    content: bytes,
    inputs: list[Array],
    kernels: Kernels = Kernels.REFERENCE,
    heap_fill: int = 0,
    arena_bytes: int = _MICRO_ARENA_BYTES,
) -> Result:
    """Runs every frame of `inputs`. A result that varies with `heap_fill` is uninitialised."""
    if tf.__version__ != VERSION:
        raise SystemExit(f"the oracle must be tensorflow=={VERSION}, found {tf.__version__}")
    read_end, write_end = os.pipe()
    log = os.memfd_create("stderr")
    child = os.fork()
    if child == 0:
        try:
            _prepare_child(heap_fill, log)
            answer: Result | str
            try:
                if kernels is Kernels.MICRO:
                    answer = _interpret_micro(content, inputs, arena_bytes)
                else:
                    answer = _interpret(content, inputs, kernels)
            except (RuntimeError, ValueError) as error:
                answer = " ".join(str(error).split())
            with os.fdopen(write_end, "wb") as pipe:
                pickle.dump(answer, pipe)
        finally:
            os._exit(0)
    os.close(write_end)
    with os.fdopen(read_end, "rb") as pipe:
        message = pipe.read()
    _, status = os.waitpid(child, 0)
    printed = " ".join(os.pread(log, _LOG_BYTES, 0).decode(errors="replace").split())
    os.close(log)
    if status != 0 or not message:
        code = os.waitstatus_to_exitcode(status)
        raise RefusedError(f"the interpreter died with status {code}", printed)
    result = pickle.loads(message)
    if not isinstance(result, Result):
        raise RefusedError(result, printed)
    return result


def are_close(outputs: list[Array], expected_outputs: list[Array]) -> bool:
    """Whether two runtimes differ by no more than their rounding."""
    for found, expected in zip(outputs, expected_outputs, strict=True):
        slack = _WRONG_STEPS * 256 ** (expected.itemsize == 2) * (expected.dtype.kind != "b")
        if expected.dtype.kind == "f":
            slack = 0.05 * (1 + np.abs(np.nan_to_num(expected)).max(initial=0))
        if found.size != expected.size or not np.allclose(
            found.ravel().astype(float), expected.ravel(), rtol=0, atol=slack, equal_nan=True
        ):
            return False
    return True


def _prepare_child(heap_fill: int, log: int) -> None:
    os.dup2(log, 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.alarm(_TIME_LIMIT_SECONDS)
    libc = ctypes.CDLL(None)
    if hasattr(libc, "mallopt"):
        libc.mallopt(_M_PERTURB, heap_fill)


def _interpret_micro(content: bytes, inputs: list[Array], arena_bytes: int) -> Result:
    interpreter = runtime.Interpreter.from_bytes(content, arena_size=arena_bytes)
    outputs = range(schema.Model.GetRootAs(content).Subgraphs(0).OutputsLength())
    frames = []
    for frame in range(len(inputs[0])):
        for k, values in enumerate(inputs):
            interpreter.set_input(np.asarray(values[frame]), k)
        interpreter.invoke()
        frames.append([interpreter.get_output(k).copy() for k in outputs])
    return Result([np.stack(output) for output in zip(*frames, strict=True)], {})


def _interpret(content: bytes, inputs: list[Array], kernels: Kernels) -> Result:
    if kernels.value.startswith("LiteRT"):
        make, resolver = litert.Interpreter, litert.OpResolverType[kernels.value.split()[1]]
    else:
        make, resolver = tf.lite.Interpreter, tf.lite.experimental.OpResolverType[kernels.value]
    interpreter = make(model_content=content, num_threads=1, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    frames = []
    for frame in range(len(inputs[0])):
        for detail, values in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(detail["index"], np.asarray(values[frame]))
        interpreter.invoke()
        frames.append(
            [interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()]
        )
    return Result(
        outputs=[np.stack(output) for output in zip(*frames, strict=True)],
        shapes={d["index"]: tuple(d["shape"].tolist()) for d in interpreter.get_tensor_details()},
    )
