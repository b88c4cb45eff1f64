"""Makes a recipe's case folder."""

import json
import zlib
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from executorch.devtools import BundledProgram
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.devtools.bundled_program.serialize import (
    serialize_from_bundled_program_to_flatbuffer,
)

from ..frames import write_frames
from ..graph import Array
from .export import DATA_NAME, Export, export
from .oracle import Oracle, TieError
from .recipe import Input, Recipe

_ATTEMPTS = 100


@dataclass
class Case:
    model: Path
    exported: Export
    oracle: Oracle
    inputs: list[Array]  # Frames along the first axis.
    expected: list[Array]


def make_case(name: str, recipe: Recipe, seed: int, folder: Path) -> Case:
    torch.manual_seed(zlib.crc32(f"{name} {seed}".encode()))
    exported = export(recipe)
    oracle = Oracle(exported.manager.buffer, exported.data, exported.sources)
    inputs, expected, tests = [], [], []
    for _ in range(recipe.frames):
        taken, given = _frame(oracle, recipe)
        inputs.append(taken)
        expected.append(given)
        tests.append(
            MethodTestCase(
                _logical(oracle, oracle.plan.inputs, taken),
                _logical(oracle, oracle.plan.outputs, given),
            )
        )

    folder.mkdir(parents=True)
    write_frames(folder, _stacked(inputs), _stacked(expected))
    model, content = "model.pte", exported.manager.buffer
    if recipe.bundled:
        bundle = BundledProgram(exported.manager, [MethodTestSuite("forward", tests)])
        model, content = "model.bpte", serialize_from_bundled_program_to_flatbuffer(bundle)
    (folder / model).write_bytes(content)
    if exported.data:
        (folder / f"{DATA_NAME}.ptd").write_bytes(exported.data)
    description: dict[str, object] = {"schema": 1, "model": model, "frames": recipe.frames}
    compiler = f"ExecuTorch {version('executorch')}"
    if oracle.sources:
        description["target"] = recipe.target
        compiler += f", Vela {version('ethos-u-vela')}"
    elif recipe.target != "cpu":
        compiler += f", for {recipe.target}"
    if len(oracle.sources) == 1:
        description["source"] = "source.tosa"
        (folder / "source.tosa").write_bytes(oracle.sources[0])
    else:
        for number, source in enumerate(oracle.sources):
            (folder / "sources").mkdir(exist_ok=True)
            (folder / "sources" / f"delegate_{number}.tosa").write_bytes(source)
    description |= {"oracle": oracle.describe(), "compiler": compiler, "note": recipe.note}
    (folder / "case.json").write_text(json.dumps(description, indent=2) + "\n")
    return Case(folder / model, exported, oracle, _stacked(inputs), _stacked(expected))


def _frame(oracle: Oracle, recipe: Recipe) -> tuple[list[Array], list[Array]]:
    """Random inputs whose outputs are certain, and those."""
    for _ in range(_ATTEMPTS):
        ends = zip(oracle.plan.inputs, recipe.inputs, strict=True)
        inputs = [_draw(oracle.memory.stored(index), each) for index, each in ends]
        with suppress(TieError):
            return inputs, oracle.run(inputs)
    raise TieError


def _draw(like: Array, wanted: Input) -> Array:
    if like.dtype != wanted.dtype:  # The end was quantised.
        limits = np.iinfo(like.dtype)
        wanted = wanted._replace(dtype=str(like.dtype), low=limits.min, high=limits.max)
    values: Array = wanted._replace(shape=like.shape, channels_last=False).draw().numpy()
    return values


def _logical(oracle: Oracle, indices: list[int], stored: list[Array]) -> list[torch.Tensor]:
    orders = (np.argsort(list(oracle.memory.tensors[index].dim_order)) for index in indices)
    return [
        torch.from_numpy(values.transpose(order))
        for values, order in zip(stored, orders, strict=True)
    ]


def _stacked(frames: list[list[Array]]) -> list[Array]:
    return [np.stack(tensor) for tensor in zip(*frames, strict=True)]
