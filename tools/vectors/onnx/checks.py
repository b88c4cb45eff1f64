"""Runs bittrue on one case, and judges what it gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..frames import first_difference
from ..graph import Array
from ..outputs import input_options
from ..program import call
from . import groups, runtime
from .cases import MODEL, Case
from .sketch import TOLERANCE, range_of

EQUAL, WARNED, REFUSED = "equal", "differ but warned", "refused"
_TIME_LIMIT_SECONDS = 60


class WrongError(Exception):
    """bittrue differs from the runtime, and has no excuse."""


class RefusedError(Exception):
    """bittrue exited 2 or 3, with this message."""


@dataclass
class Trial:
    bittrue: Path
    case: Case
    folder: Path  # The case is written there.
    arithmetic: str
    kernels: str

    def call(self, command: str, *arguments: object) -> dict[str, Any]:
        options = ("--arithmetic", self.arithmetic, "--kernels", self.kernels)
        words = (command, *arguments, *options)
        answer = call(self.bittrue, *words, refusal=r"[23]: .", seconds=_TIME_LIMIT_SECONDS)
        if answer.report is None:
            raise RefusedError(answer.error.splitlines()[-1].replace(f"{self.folder}/", ""))
        return dict(answer.report)

    def on_model(self, command: str, *arguments: object) -> dict[str, Any]:
        return self.call(command, self.folder / MODEL, *arguments, *self.case.shape_options())

    def run(self, *arguments: object) -> dict[str, Any]:
        options = (*input_options(self.folder), "-o", self.folder / "results")
        return self.on_model("run", *options, *arguments)

    def require_no_alarm(self, dumps: Path) -> None:
        """The dumps are the runtime's own, so they may leave a doubt, but no mismatch."""
        words = (self.folder / MODEL, dumps, *input_options(self.folder), "--no-diagnosis")
        options = ("--arithmetic", self.arithmetic, *self.case.shape_options())
        answer = call(self.bittrue, "compare", *words, *options, statuses=(0, 1, 3))
        if answer.status == 1:
            first = answer.report["first_mismatch"]
            raise WrongError(f"compare calls {dumps.name} a mismatch, first in {first}"[:400])

    def layers(self) -> Iterator[tuple[dict[str, Any], Array]]:
        for row in self.run("--layers")["layers"]:
            pattern = f"results/layers/layer_*_tensor_{row['tensor']}.npy"
            yield row, np.load(next(self.folder.glob(pattern)))


def has_warned(report: dict[str, Any]) -> bool:
    return any("does not model" in warning for warning in report["warnings"])


def tolerance_of(values: Array) -> float:
    return TOLERANCE * max(range_of(values), 1e-20) if values.dtype.kind == "f" else 0


def _wrong_outputs(trial: Trial, approximate: bool) -> dict[str, str]:
    results, expected = trial.folder / "results", trial.case.expected(trial.arithmetic)
    if (count := len(list(results.glob("output_*.bin")))) != len(expected):
        raise WrongError(f"{count} outputs were written, not {len(expected)}")
    wrong = {}
    for k, values in enumerate(expected):
        content = (results / f"output_{k}.bin").read_bytes()
        if len(content) != values.nbytes:
            raise WrongError(f"output {k} has {len(content)} bytes, not {values.nbytes}")
        if found := first_difference(values, content, approximate * tolerance_of(values)):
            name = trial.case.model.graph.output[k].name
            wrong[name] = f"output {k} ({name}), {found}"
    return wrong


def _first_wrong_layer(trial: Trial, graph: groups.Graph) -> str:
    """Optimising renames tensors, so each integer layer is paired with the nearest of its shape."""
    for row, ours in trial.layers():
        alike = [
            (theirs.view(ours.dtype) ^ np.array(128).astype(ours.dtype))
            if theirs.dtype != ours.dtype
            else theirs
            for theirs in graph.tensors.values()
            if theirs.shape == ours.shape and theirs.itemsize == ours.itemsize < 4
        ]
        if alike:
            nearest = min(alike, key=lambda theirs: np.abs(theirs.astype(int) - ours).sum())
            if found := first_difference(nearest, ours.tobytes(), 0):
                return f"first in layer {row['index']} ({row['op']}, {row['name']}), {found}"
    return "no integer layer differs"


def _compare_outputs(trial: Trial) -> None:
    folder = trial.folder / "outputs"
    folder.mkdir()
    for k, values in enumerate(trial.case.expected(trial.arithmetic)):
        values.tofile(folder / f"output_{k}.bin")
    trial.require_no_alarm(folder)


def check_quantised(trial: Trial) -> str:
    warned = has_warned(trial.run())
    wrong = _wrong_outputs(trial, approximate=False)
    graph = groups.Graph(trial.case, trial.arithmetic)
    if found := groups.difference(trial.case, trial.arithmetic, graph, trial.on_model("inspect")):
        kinds = " ".join(node.op_type for node in graph.model.graph.node)
        raise WrongError(f"{found}\n  The runtime runs: {kinds}")
    excused = graph.inexact_tensors() if warned else set()
    for name, found in wrong.items():
        if name not in excused:
            why = "though no float arithmetic leads to it" if warned else "with no warning"
            raise WrongError(f"{found}, {why}\n  {_first_wrong_layer(trial, graph)}")
    if wrong:
        _compare_outputs(trial)
    return WARNED if wrong else EQUAL


def check_float(trial: Trial) -> str:
    tensors = runtime.tensors(trial.case.model, trial.case.inputs)
    for row, ours in trial.layers():
        label = f"layer {row['index']} ({row['op']}, {row['name']})"
        if (theirs := tensors.get(row["name"])) is None:
            raise WrongError(f"{label}: the model has no such tensor")
        shapes = [(each.dtype.name, list(each.shape[1:])) for each in (theirs, ours)]
        if shapes[0] != shapes[1]:
            raise WrongError(f"{label}: expected {shapes[0]}, got {shapes[1]}")
        if found := first_difference(theirs, ours.tobytes(), tolerance_of(theirs)):
            raise WrongError(f"{label}, {found}")
    for found in _wrong_outputs(trial, approximate=True).values():
        raise WrongError(found)
    _compare_outputs(trial)
    return EQUAL
