"""Runs .tflite bytes on a runtime from PyPI, in a child process that is free to abort."""

import re
from enum import Enum
from functools import partial
from importlib import metadata
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from ai_edge_litert import interpreter as litert
from tensorflow.lite.python import schema_py_generated as schema
from tflite_micro import runtime

from . import arm, child
from .child import RefusedError as RefusedError
from .child import Result as Result
from .graph import Array

VERSION = "2.19.1"
_TIME_LIMIT_SECONDS = 30
_MICRO_ARENA_BYTES = 16 << 20
# The runtimes round differently. A fault is far larger than that.
_WRONG_STEPS = 8


class Kernels(Enum):
    REFERENCE = "BUILTIN_REF"
    BUILTIN = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    XNNPACK = "AUTO"
    LITERT_REFERENCE = "LiteRT BUILTIN_REF"
    LITERT_BUILTIN = "LiteRT BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    LITERT_XNNPACK = "LiteRT AUTO"
    ARM_BUILTIN = "LiteRT BUILTIN_WITHOUT_DEFAULT_DELEGATES neoverse-n1"
    ARM_XNNPACK = "LiteRT AUTO neoverse-n1"
    ARM_XNNPACK_WITHOUT_DOT = "LiteRT AUTO cortex-a53"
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
    "litert-2.4-optimized": Runtime(
        Kernels.LITERT_BUILTIN,
        "ai-edge-litert",
        "LiteRT {}, optimised kernels on x86",
        _NEWER_LITERT,
    ),
    "litert-2.4-xnnpack": Runtime(
        Kernels.LITERT_XNNPACK, "ai-edge-litert", "LiteRT {}, XNNPACK on x86", _NEWER_LITERT
    ),
    **{
        f"litert-2.4-{name}": Runtime(
            kernels, "ai-edge-litert", f"LiteRT {{}}, {label} in QEMU", _NEWER_LITERT
        )
        for name, kernels, label in (
            ("optimized-arm64", Kernels.ARM_BUILTIN, "optimised kernels on a Neoverse N1"),
            ("xnnpack-arm64", Kernels.ARM_XNNPACK, "XNNPACK on a Neoverse N1"),
            ("xnnpack-armv8.0", Kernels.ARM_XNNPACK_WITHOUT_DOT, "XNNPACK on a Cortex-A53"),
        )
    },
    "tflm": Runtime(Kernels.MICRO, "tflite-micro", "TFLite Micro {}"),
    # PyPI has no such build, so `tflite_micro` must come from elsewhere.
    "tflm-single-rounding": Runtime(
        Kernels.MICRO, "tflite-micro", "TFLite Micro, built with TFLITE_SINGLE_ROUNDING"
    ),
}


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
    match kernels.value.split():
        case ["LiteRT", resolver, processor]:
            return arm.run(processor, resolver, content, inputs, heap_fill)
        case ["LiteRT", resolver]:
            runner = partial(child.interpret, litert.Interpreter, litert.OpResolverType[resolver])
        case [resolver]:
            resolvers = tf.lite.experimental.OpResolverType
            runner = partial(child.interpret, tf.lite.Interpreter, resolvers[resolver])
        case _:
            runner = partial(_interpret_micro, arena_bytes=arena_bytes)
    return child.run(partial(runner, content, inputs), heap_fill, _TIME_LIMIT_SECONDS)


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
