"""Writes the demo: a small segmenter compiled for an Ethos-U55, and serial logs of a faulty board.

No board ran it. The values are TensorFlow's, with a defect that Cortex-M firmware has: CMSIS-NN's
TRANSPOSE_CONV ignores its fused activation, as vectors/runtimes/cmsis-nn/ has on record.
"""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from tensorflow.lite.python import schema_py_generated as schema

from . import oracle
from .example_xnnpack import ORDINARY, all_layers, name_layers
from .graph import Graph, Operator, Quant, Tensor
from .model_builder import ACTIVATIONS, ModelBuilder, constant, like
from .recipes.convolution import conv_layer, depthwise_layer
from .recipes.weights import draw_parameters
from .recipes.window import PADDINGS
from .vela import Build, compile_model
from .writer import serialise

_FOLDER = Path(__file__).resolve().parents[2] / "examples" / "ethosu_board"
_ROW_BYTES = 32  # As in bittrue_capture.h.
_LAYERS = ["stem", "down1", "down2", "bottleneck", "upsample", "join", "mask"]


def _upsample(s: ModelBuilder, x: Tensor, skip: Tensor) -> Tensor:
    """A stride of 4 exceeds the NPU's. Sharing the skip's scale leaves its RELU work to do."""
    depth = x.dims[3]
    weights, bias, quant = draw_parameters(s, x, (skip.dims[3], 4, 4, depth), 0, depth)
    assert quant is not None
    assert weights.channel_quant is not None
    assert bias.channel_quant is not None
    for scales in (weights.channel_quant.scales, bias.channel_quant.scales):
        scales[:] = [scale * skip.scale / quant.scale for scale in scales]
    return s.graph.apply(
        "TRANSPOSE_CONV",
        [constant(skip.dims), weights, x, bias],
        like(skip, skip.dims),
        padding=PADDINGS["same"],
        stride_h=4,
        stride_w=4,
        fused_activation_function=ACTIVATIONS["relu"],
    )


def _network() -> Graph:
    """An encoder and a decoder with a skip connection, with random weights."""
    s = ModelBuilder(np.random.default_rng(1), {"power_of_two": False})

    def using(**choices: object) -> ModelBuilder:
        s.forced = ORDINARY | choices
        return s

    x = s.input("int8", (1, 16, 16, 3), Quant(s.scale(1 / 127.5), -1))
    x.name = "image"
    skip = conv_layer(using(window=(3, 3), channels=4), x)
    x = conv_layer(using(window=(3, 3), strides=(2, 2), channels=16, activation="relu"), skip)
    x = depthwise_layer(using(window=(3, 3), strides=(2, 2), activation="relu"), x)
    x = conv_layer(using(window=(1, 1), channels=8), x)
    x = _upsample(using(), x, skip)
    s.graph.operators[-1].version = 4  # The first with a fused activation.
    x = s.graph.apply("CONCATENATION", [skip, x], like(skip, (1, 16, 16, 8)), axis=3)
    s.graph.outputs = [conv_layer(using(window=(3, 3), channels=2), x)]
    name_layers(s.graph, _LAYERS)
    return s.graph


def _as_cmsis_nn(operator: Operator) -> Operator:
    if operator.kind != "TRANSPOSE_CONV":
        return operator
    return replace(operator, options=operator.options | {"fused_activation_function": 0})


def _captured(heading: str, data: bytes, is_whole: bool) -> Iterator[str]:
    yield f"{heading} bytes={len(data)} crc32=0x{zlib.crc32(data):08x}" + " hex" * is_whole
    for offset in range(0, len(data) * is_whole, _ROW_BYTES):
        yield f"{offset:08x}: {data[offset : offset + _ROW_BYTES].hex(' ')}"


def _log(compiled: bytes, values: dict[str, bytes], is_whole: bool) -> Iterator[str]:
    """What BittrueCaptureResolver prints, among the application's own lines."""
    graph = schema.ModelT.InitFromPackedBuf(compiled).subgraphs[0]
    ends = [(graph.inputs[0], "")]
    for number, operator in enumerate(graph.operators):
        ends += [(index, f" from operator {number}") for index in operator.outputs]
    yield from ["Ethos-U55 driver initialised", "Running one inference"]
    for index, writer in ends:
        data = values[graph.tensors[index].name.decode()]
        yield from _captured(f"file tensor {index}{writer}", data, is_whole)
    yield "Done"


def main() -> None:
    graph = _network()
    source = serialise([graph])
    compiled, _ = compile_model(source, Build("ethos-u55-128"))
    faulty = replace(graph, operators=[_as_cmsis_nn(each) for each in graph.operators])
    layers = all_layers(faulty, oracle.Kernels.REFERENCE)
    values = {tensor.name: array.tobytes() for tensor, array in layers.items()}
    _FOLDER.mkdir(exist_ok=True)
    (_FOLDER / "model.tflite").write_bytes(source)
    (_FOLDER / "model_vela.tflite").write_bytes(compiled)
    (_FOLDER / "input.bin").write_bytes(values["image"])
    for name, is_whole in (("checksums.log", False), ("uart.log", True)):
        (_FOLDER / name).write_text("\n".join(_log(compiled, values, is_whole)) + "\n")


if __name__ == "__main__":
    main()
