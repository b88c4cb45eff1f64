"""Writes a small int8 network, and a dump of its layers as XNNPACK really computes them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from . import oracle
from .graph import Array, Graph, Operator, Quant, Tensor
from .model_builder import ModelBuilder, constant, like
from .recipes.binary import arithmetic_layer
from .recipes.convolution import conv_layer, depthwise_layer, fully_connected_layer
from .recipes.image import pool_layer
from .writer import serialise

_FOLDER = Path(__file__).resolve().parents[2] / "examples" / "xnnpack_divergence"
_SEEDS = range(500)
ORDINARY = {
    "strides": (1, 1),
    "dilations": (1, 1),
    "padding": "same",
    "activation": "none",
    "depth_multiplier": 1,
    "per_channel": True,
    "int4": False,
    "bias": True,
    "keep_dims": False,
}

Values = dict[Tensor, Array]


def name_layers(graph: Graph, names: list[str]) -> None:
    roles = {"RESHAPE": ["shape"], "TRANSPOSE_CONV": ["shape", "weights", "bias"]}
    for operator, name in zip(graph.operators, names, strict=True):
        operator.outputs[0].name = name
        constants = [each for each in operator.inputs if each and each.constant is not None]
        for tensor, role in zip(
            constants, roles.get(operator.kind, ["weights", "bias"]), strict=False
        ):
            tensor.name = f"{name}/{role}"


def _network(seed: int) -> Graph:
    """A stem, an inverted residual block and a classifier, with random weights."""
    s = ModelBuilder(np.random.default_rng(seed), {"power_of_two": False})

    def using(**choices: object) -> ModelBuilder:
        s.forced = ORDINARY | choices
        return s

    x = s.input("int8", (1, 32, 32, 3), Quant(s.scale(1 / 127.5), -1))
    x.name = "image"
    stem = conv_layer(using(window=(3, 3), strides=(2, 2), channels=8, activation="relu"), x)
    x = conv_layer(using(window=(1, 1), channels=32, activation="relu"), stem)
    x = depthwise_layer(using(window=(3, 3), activation="relu"), x)
    x = conv_layer(using(window=(1, 1), channels=8), x)
    x = arithmetic_layer(using(), "ADD", stem, x)
    x = pool_layer(using(window=(2, 2), strides=(2, 2)), "MAX_POOL_2D", x)
    x = conv_layer(using(window=(3, 3), channels=24, activation="relu"), x)
    x = pool_layer(using(window=(2, 2), strides=(2, 2)), "MAX_POOL_2D", x)
    x = s.graph.apply("RESHAPE", [x, constant([1, 384])], like(x, (1, 384)))
    s.graph.outputs = [fully_connected_layer(using(channels=10), x)]

    names = [
        "stem/conv",
        "block/expand",
        "block/depthwise",
        "block/project",
        "block/add",
        "block/pool",
        "head/conv",
        "head/pool",
        "head/flatten",
        "head/logits",
    ]
    name_layers(s.graph, names)
    return s.graph


def all_layers(graph: Graph, kernels: oracle.Kernels) -> Values:
    """XNNPACK hides its intermediate tensors unless they are graph outputs."""
    image = graph.inputs[0]
    assert image.frames is not None
    exposed = replace(graph, outputs=[operator.outputs[0] for operator in graph.operators])
    outputs = oracle.run(serialise([exposed]), [image.frames], kernels).outputs
    return {image: image.frames, **dict(zip(exposed.outputs, outputs, strict=True))}


def _isolated(operator: Operator, device: Values) -> Array:
    """The reference result of one operator on the device's own inputs."""
    inputs = [tensor for tensor in operator.inputs if tensor in device]
    alone = Graph(inputs, [operator], operator.outputs)
    return oracle.run(serialise([alone]), [device[tensor] for tensor in inputs]).outputs[0]


def _errors(one: Array, other: Array) -> int:
    return int(np.count_nonzero(one != other))


def _write(graph: Graph, device: Values, errors: list[int]) -> None:
    shutil.rmtree(_FOLDER / "device", ignore_errors=True)
    (_FOLDER / "device").mkdir(parents=True)
    (_FOLDER / "model.tflite").write_bytes(serialise([graph]))
    (_FOLDER / "input_0.bin").write_bytes(device[graph.inputs[0]].tobytes())
    layers = []
    for index, operator in enumerate(graph.operators):
        output = operator.outputs[0]
        tensor = graph.tensors().index(output)
        np.save(_FOLDER / "device" / f"tensor_{tensor}.npy", device[output][0])
        isolated = _errors(_isolated(operator, device), device[output])
        layers.append(
            {"index": index, "tensor": tensor, "errors": errors[index], "isolated_errors": isolated}
        )
    truth = {
        "schema": 1,
        "device": f"TensorFlow {oracle.VERSION}, XNNPACK delegate",
        "oracle": f"TensorFlow {oracle.VERSION}, reference kernels",
        "layers": layers,
    }
    (_FOLDER / "truth.json").write_text(json.dumps(truth, indent=2) + "\n")


def main() -> None:
    for seed in _SEEDS:
        graph = _network(seed)
        reference = all_layers(graph, oracle.Kernels.REFERENCE)
        device = all_layers(graph, oracle.Kernels.XNNPACK)
        errors = [
            _errors(reference[op.outputs[0]], device[op.outputs[0]]) for op in graph.operators
        ]
        # A clean first layer shows that the fault is located, and a wrong output that it matters.
        if errors[0] == 0 and errors[1] >= 10 and errors[-1] >= 2:
            _write(graph, device, errors)
            print(f"seed {seed}: errors per layer {errors}")
            return
    raise SystemExit("no seed makes XNNPACK diverge after the first layer")


if __name__ == "__main__":
    main()
