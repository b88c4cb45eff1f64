"""Runs the models that `bittrue probe` and `bittrue extract` write on ONNX Runtime."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from ..frames import first_difference
from ..graph import Array
from ..outputs import input_options
from . import runtime
from .cases import MODEL
from .checks import Trial, WrongError, has_warned, tolerance_of

_WIDE_STEPS = 3  # What an error of float32 can come to in 16 bits.


def _run(path: Path, arithmetic: str, inputs: list[Array], label: str) -> list[Array]:
    try:
        return runtime.run(runtime.load(path, arithmetic), inputs)
    except (*runtime.REFUSALS, ValueError) as error:
        raise WrongError(f"{label}: the runtime refuses it: {error}") from None


def _check_probe(trial: Trial, layer: int, ending: str) -> None:
    label, path = f"probe --layer {layer} {ending}", trial.folder / "probe.onnx"
    rows = trial.on_model("probe", "--layer", layer, ending, "-o", path)["outputs"]
    graph = onnx.load(path, load_external_data=False).graph
    names = [each.name for each in trial.case.model.graph.input]
    kept = {each.name for each in graph.input}
    inputs = [x for name, x in zip(names, trial.case.inputs, strict=True) if name in kept]
    results = _run(path, trial.arithmetic, inputs, label)
    listed = [(row["name"], row["dtype"]) for row in rows]
    given = [(each.name, x.dtype.name) for each, x in zip(graph.output, results, strict=True)]
    if listed != given or not any(row.get("index") == layer for row in rows):
        raise WrongError(f"{label}: it lists {listed}, and the model gives {given}")


def _inputs_of(folder: Path) -> list[Array]:
    frames = json.loads((folder / "case.json").read_text())["frames"]
    inputs = []
    for k, each in enumerate(onnx.load(folder / MODEL).graph.input):
        declared = each.type.tensor_type
        dtype = helper.tensor_dtype_to_np_dtype(declared.elem_type)
        shape = [frames, *(size.dim_value for size in declared.shape.dim)]
        inputs.append(np.fromfile(folder / f"input_{k}.bin", dtype).reshape(shape))
    return inputs


def _check_extract(trial: Trial, layer: int) -> None:
    label, folder = f"extract --layer {layer}", trial.folder / "extracted"
    trial.on_model("extract", "--layer", layer, *input_options(trial.folder), "-o", folder)
    warned = has_warned(trial.call("run", folder / MODEL, *input_options(folder)))
    for k, values in enumerate(_run(folder / MODEL, trial.arithmetic, _inputs_of(folder), label)):
        content = (folder / f"expected_{k}.bin").read_bytes()
        steps = {1: 1, 2: _WIDE_STEPS}.get(values.itemsize, 0)
        if found := first_difference(values, content, warned * (tolerance_of(values) or steps)):
            raise WrongError(f"{label}: output {k}, {found}")


def _compare_all_layers(trial: Trial) -> None:
    """Each layer must then keep within its own bound."""
    path, folder = trial.folder / "all.onnx", trial.folder / "all_layers"
    rows = trial.on_model("probe", "--all", "-o", path)["outputs"]
    results = _run(path, trial.arithmetic, trial.case.inputs, "probe --all")
    folder.mkdir()
    for row, values in zip(rows, results, strict=True):
        values.tofile(folder / f"tensor_{row['tensor']}.bin")
    trial.require_no_alarm(folder)


def check(trial: Trial, number: int) -> None:
    """`number` picks the layer."""
    if layers := trial.on_model("inspect")["layers"]:
        layer = layers[number % len(layers)]["index"]
        for ending in ("--to-end", "--stop"):
            _check_probe(trial, layer, ending)
        _check_extract(trial, layer)
        _compare_all_layers(trial)
