"""Runs an interpreter in a child process that is free to abort. It needs NumPy alone."""

import ctypes
import os
import pickle
import resource
import signal
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .graph import Array, Shape

_LOG_BYTES = 400
_M_PERTURB = -6  # glibc's mallopt parameter that fills fresh allocations with a pattern.


class RefusedError(Exception):
    """The oracle rejected the model, crashed on it, or gave no defined result."""

    def __init__(self, reason: str, printed: str = "") -> None:
        super().__init__(reason)
        self.printed = printed  # TFLite Micro gives its reasons only there.


@dataclass
class Result:
    outputs: list[Array]  # Frames along the first axis.
    shapes: dict[int, Shape]  # By tensor index in the main graph.


def run(work: Callable[[], Result], heap_fill: int, seconds: int) -> Result:
    read_end, write_end = os.pipe()
    log = os.memfd_create("stderr")
    child = os.fork()
    if child == 0:
        try:
            prepare(heap_fill, log, seconds)
            with os.fdopen(write_end, "wb") as pipe:
                pickle.dump(attempt(work), pipe)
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


def attempt(work: Callable[[], Result]) -> Result | str:
    """The result, or why the runtime refused."""
    try:
        return work()
    except (RuntimeError, ValueError) as error:
        return " ".join(str(error).split())


def prepare(heap_fill: int, log: int, seconds: int) -> None:
    for stream in (1, 2):
        os.dup2(log, stream)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.alarm(seconds)
    libc = ctypes.CDLL(None)
    if hasattr(libc, "mallopt"):
        libc.mallopt(_M_PERTURB, heap_fill)


def interpret(
    make: Callable[..., Any], resolver: object, content: bytes, inputs: list[Array]
) -> Result:
    """Every frame on one thread. `make` is TensorFlow's or LiteRT's Interpreter."""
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
