"""Turns a .tflite file into layers."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from ai_edge_litert import interpreter

from ..graph import Array, Quant, Shape
from ..litert import ModelTable, operator_names, pack
from .fixed_point import round_away, split
from .kernels import OWN
from .layer import POOLS, WEIGHTED, Layer, to_hwc

_TYPES = {2: "int32", 3: "uint8", 4: "int64", 7: "int16", 9: "int8"}
_ACTIVATIONS = {0: (None, None), 1: (0, None), 2: (-1, 1), 3: (0, 6)}
_SAME = 0


def shape_of(tensor: ModelTable) -> Shape:
    return tuple(int(size) for size in tensor.shape)


def type_of(tensor: ModelTable) -> str:
    return _TYPES[tensor.type]


def _quant(tensor: ModelTable) -> Quant:
    return Quant(float(tensor.quantization.scale[0]), int(tensor.quantization.zeroPoint[0]))


def _constant(model: ModelTable, tensor: ModelTable) -> Array:
    stored = np.frombuffer(bytes(model.buffers[tensor.buffer].data), type_of(tensor))
    return stored.astype(np.int64).reshape(shape_of(tensor))


def _bounds(tensor: ModelTable, activation: int) -> tuple[int, int]:
    info, quant = np.iinfo(type_of(tensor)), _quant(tensor)

    def stored(real: int | None, otherwise: int) -> int:
        if real is None:
            return otherwise
        steps = int(round_away(float(np.float32(real) / np.float32(quant.scale))))
        return min(max(quant.zero_point + steps, info.min), info.max)

    low, high = _ACTIVATIONS[activation]
    return stored(low, info.min), stored(high, info.max)


def _with_weights(layer: Layer, model: ModelTable, filters: ModelTable, bias: ModelTable) -> Layer:
    weights = _constant(model, filters)
    if layer.kind == "DEPTHWISE_CONV_2D":
        weights = weights.transpose(3, 1, 2, 0)
    elif layer.kind == "FULLY_CONNECTED":
        weights = weights[:, None, None, :]
    scales = np.asarray(filters.quantization.scale, np.float64)
    product = scales * layer.input_quants[0].scale
    if layer.dtype == "uint8" or (layer.kind == "FULLY_CONNECTED" and len(scales) == 1):
        product = product.astype(np.float32).astype(np.float64)
    multiplier, exponent = split(np.broadcast_to(product / layer.quant.scale, layer.channels))
    return replace(
        layer,
        kernel=(weights.shape[1], weights.shape[2]),
        weights=weights,
        weight_zero=_quant(filters).zero_point,
        bias=_constant(model, bias),
        multiplier=multiplier,
        exponent=exponent,
    )


def _with_window(layer: Layer, image: Shape) -> Layer:
    options = layer.options
    kernel = (
        (options["filterHeight"], options["filterWidth"]) if layer.kind in POOLS else layer.kernel
    )
    stride = options["strideH"], options["strideW"]
    dilation = options.get("dilationHFactor", 1), options.get("dilationWFactor", 1)
    rows, columns = (
        max((layer.shape[a] - 1) * stride[a] + (kernel[a] - 1) * dilation[a] + 1 - image[a], 0)
        * (options["padding"] == _SAME)
        for a in (0, 1)
    )
    return replace(
        layer,
        kernel=kernel,
        stride=stride,
        dilation=dilation,
        before=(rows // 2, columns // 2),
        padded=rows + columns > 0,
    )


def _litert_kernel(model: ModelTable, layer: Layer) -> Callable[[list[Array]], Array]:
    """Runs this operator alone on LiteRT's reference kernel."""
    alone, graph = copy.copy(model), copy.copy(model.subgraphs[0])
    operator = graph.operators[layer.index]
    used = {*operator.inputs, layer.output}
    # The other tensors keep their numbers, but not their constants.
    graph.tensors = [
        tensor if index in used else graph.tensors[layer.output]
        for index, tensor in enumerate(graph.tensors)
    ]
    graph.operators, graph.inputs, graph.outputs = [operator], list(layer.inputs), [layer.output]
    alone.subgraphs, alone.signatureDefs = [graph], None
    runtime = interpreter.Interpreter(
        model_content=pack(alone),
        num_threads=1,
        experimental_op_resolver_type=interpreter.OpResolverType.BUILTIN_REF,
    )
    runtime.allocate_tensors()

    def run(inputs: list[Array]) -> Array:
        for index, values in zip(layer.inputs, inputs, strict=True):
            tensor = graph.tensors[index]
            runtime.set_tensor(index, values.astype(type_of(tensor)).reshape(shape_of(tensor)))
        runtime.invoke()
        return np.asarray(runtime.get_tensor(layer.output), np.int64).reshape(layer.shape)

    return run


def read_layers(model: ModelTable) -> list[Layer]:
    graph, names = model.subgraphs[0], operator_names(model)
    tensors = graph.tensors
    computed = {int(index) for index in graph.inputs}
    layers = []
    for index, operator in enumerate(graph.operators):
        options: dict[str, Any] = vars(operator.builtinOptions) if operator.builtinOptions else {}
        inputs = tuple(int(tensor) for tensor in operator.inputs if tensor in computed)
        output = int(operator.outputs[0])
        low, high = _bounds(tensors[output], options.get("fusedActivationFunction", 0))
        layer = Layer(
            index=index,
            kind=names[operator.opcodeIndex],
            inputs=inputs,
            output=output,
            shape=to_hwc(shape_of(tensors[output])),
            file_shape=shape_of(tensors[output]),
            dtype=type_of(tensors[output]),
            input_quants=tuple(_quant(tensors[tensor]) for tensor in inputs),
            quant=_quant(tensors[output]),
            low=low,
            high=high,
            options=options,
        )
        if layer.kind in (*WEIGHTED, "TRANSPOSE_CONV"):
            filters, bias = tensors[operator.inputs[1]], tensors[operator.inputs[-1]]
            layer = _with_weights(layer, model, filters, bias)
        if layer.kind not in OWN:
            layer = replace(layer, foreign=_litert_kernel(model, layer))
        elif "strideH" in options:
            layer = _with_window(layer, to_hwc(shape_of(tensors[inputs[0]])))
        computed.add(output)
        layers.append(layer)
    return layers
