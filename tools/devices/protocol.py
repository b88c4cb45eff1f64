"""The device's side of `CMD {case} {out}`: read a case's folder, write output_<k>.bin."""

import argparse
import json
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Details = dict[str, Any]  # A tensor's "dtype" and "shape", as both runtimes give them.


class UnsupportedError(RuntimeError):
    """The runtime declined the model."""


@contextmanager
def loading() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        raise UnsupportedError(str(error)) from error


@contextmanager
def as_command() -> Iterator[None]:
    """Status 3 tells bittrue that the model is unsupported, and that nothing crashed."""
    try:
        yield
    except UnsupportedError as error:
        print(error, file=sys.stderr)
        sys.exit(3)


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("case", type=Path, help="the folder with case.json")
    result.add_argument("out", type=Path, help="the folder for output_<k>.bin")
    return result


class Case:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        description = json.loads((folder / "case.json").read_bytes())
        self._frames: int | None = description.get("frames")
        self.model = (folder / description.get("model", "model.tflite")).read_bytes()

    def run(
        self,
        inputs: Sequence[Details],
        invoke: Callable[[list[Array]], list[Array]],
        out: Path,
    ) -> None:
        """Calls `invoke` on each frame in turn, so that a model keeps its state."""
        data = [
            np.fromfile(self._folder / f"input_{k}.bin", tensor["dtype"])
            for k, tensor in enumerate(inputs)
        ]
        count = self._frames or (data[0].size // math.prod(inputs[0]["shape"]) if data else 1)
        stacks = [d.reshape(count, *t["shape"]) for d, t in zip(data, inputs, strict=True)]
        frames = [
            [output.tobytes() for output in invoke([np.asarray(s[frame]) for s in stacks])]
            for frame in range(count)
        ]
        out.mkdir(parents=True, exist_ok=True)
        for k, parts in enumerate(zip(*frames, strict=True)):
            (out / f"output_{k}.bin").write_bytes(b"".join(parts))
