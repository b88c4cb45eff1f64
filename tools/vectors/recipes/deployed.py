"""Models as a converter writes them for a microcontroller, where the other recipes seek corners.

They have a batch of one, named tensors, and the choices that the converter makes.
"""

import math
from collections.abc import Callable

import numpy as np

from ..graph import Graph, Model, Operator, Quant, Tensor
from ..model_builder import ModelBuilder, constant, half_range, like
from . import RECIPES
from .binary import arithmetic_layer
from .convolution import conv_layer, depthwise_layer, fully_connected_layer
from .image import pool_layer
from .unary import activation_layer
from .weights import draw_parameters

Step = Callable[[ModelBuilder, Tensor, list[Tensor]], Tensor]

_CONVERTER = {"int4": False, "bias_type": "int64", "bias": True, "depth_multiplier": 1}
_MOST_PIXELS = 1600


def _pool(s: ModelBuilder, x: Tensor, _: list[Tensor]) -> Tensor:
    return pool_layer(s, s.any_of(["MAX_POOL_2D", "AVERAGE_POOL_2D"]), x)


def _activation(s: ModelBuilder, x: Tensor, _: list[Tensor]) -> Tensor:
    kinds = ["RELU", "RELU6", "LEAKY_RELU", "LOGISTIC", "TANH"]
    kind = s.any_of([*kinds, "HARD_SWISH"] if x.dtype == "int8" else kinds)
    s.forced["alpha"] = s.any_of([0.1, 0.2])
    return activation_layer(s, kind, x)


def _prelu(s: ModelBuilder, x: Tensor, earlier: list[Tensor]) -> Tensor:
    if x.dtype != "int8":
        return _activation(s, x, earlier)
    slopes = constant(s.values("int8", (1, 1, x.dims[3])), "int8", Quant(s.real(1e-3, 5e-3), -20))
    output = Tensor(x.dtype, x.dims, s.quant(x.dtype, x.scale * 128, centred=True))
    return s.graph.apply("PRELU", [x, slopes], output)


def _arithmetic(s: ModelBuilder, x: Tensor, earlier: list[Tensor]) -> Tensor:
    others = [tensor for tensor in earlier if tensor.dims == x.dims and tensor is not x]
    if others and s.chance(0.8):
        other = s.any_of(others)
    else:
        other = constant(s.values(x.dtype, x.dims[3:]), x.dtype, s.quant(x.dtype))
    output = arithmetic_layer(s, s.any_of(["ADD", "ADD", "SUB", "MUL"]), x, other)
    if "pot_scale_int16" in s.graph.operators[-1].options:
        s.graph.operators[-1].options["pot_scale_int16"] = False
    return output


def _concatenate(s: ModelBuilder, parts: list[Tensor], axis: int) -> Tensor:
    first = parts[0]
    alike: list[Tensor | None] = [
        part
        if part.quant == first.quant
        else s.graph.apply("QUANTIZE", [part], like(first, part.dims))
        for part in parts
    ]
    shape = [*first.dims]
    shape[axis] = sum(part.dims[axis] for part in parts)
    return s.graph.apply("CONCATENATION", alike, like(first, tuple(shape)), axis=axis)


def _join(s: ModelBuilder, x: Tensor, earlier: list[Tensor]) -> Tensor:
    others = [tensor for tensor in earlier if tensor.dims[:3] == x.dims[:3] and tensor is not x]
    return _concatenate(s, [x, s.any_of(others) if others else _pointwise(s, x)], 3)


def _split(s: ModelBuilder, x: Tensor, earlier: list[Tensor]) -> Tensor:
    if x.dims[3] % 2:
        return conv_layer(s, x)
    halves = [like(x, (*x.dims[:3], x.dims[3] // 2)) for _ in range(2)]
    s.graph.operators.append(Operator("SPLIT", [constant(3), x], halves, {"num_splits": 2}))
    earlier.append(halves[0])
    return halves[1]


def _pad(s: ModelBuilder, x: Tensor, _: list[Tensor]) -> Tensor:
    height, width, depth = x.dims[1:]
    before = s.integer(0, 1)
    widths = constant([[0, 0], [before, 1], [before, 1], [0, 0]])
    shape = (1, height + before + 1, width + before + 1, depth)
    return s.graph.apply("PAD", [x, widths], like(x, shape))


def _upsample(s: ModelBuilder, x: Tensor, _: list[Tensor]) -> Tensor:
    height, width, depth = x.dims[1:]
    if 4 * height * width > _MOST_PIXELS:
        return conv_layer(s, x)
    shape = (1, 2 * height, 2 * width, depth)
    kind = s.any_of(["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "TRANSPOSE_CONV"])
    if kind != "TRANSPOSE_CONV":
        options = {"align_corners": False, "half_pixel_centers": s.chance(0.6)}
        return s.graph.apply(kind, [x, constant(shape[1:3])], like(x, shape), **options)
    side = s.integer(2, 4)
    weights, bias, quant = draw_parameters(s, x, (depth, side, side, depth), 0, 2 * depth)
    operands: list[Tensor | None] = [constant(shape), weights, x, bias]
    output = Tensor(x.dtype, shape, quant)
    return s.graph.apply(kind, operands, output, padding=0, stride_h=2, stride_w=2)


def _pointwise(s: ModelBuilder, x: Tensor) -> Tensor:
    s.forced |= {"window": (1, 1), "strides": (1, 1)}
    output = conv_layer(s, x)
    del s.forced["window"], s.forced["strides"]
    return output


def _on_cpu(s: ModelBuilder, x: Tensor, _: list[Tensor]) -> Tensor:
    """No release of Vela takes a float operator."""
    real = s.graph.apply("DEQUANTIZE", [x], Tensor("float32", x.dims))
    negated = s.graph.apply("NEG", [real], Tensor("float32", x.dims))
    quant = s.quant(x.dtype, x.scale * half_range(x.dtype), centred=True)
    return s.graph.apply("QUANTIZE", [negated], Tensor(x.dtype, x.dims, quant))


_STEPS: list[Step] = [
    *[lambda s, x, _: conv_layer(s, x)] * 5,
    *[lambda s, x, _: depthwise_layer(s, x)] * 3,
    *[_pool, _activation, _arithmetic] * 2,
    *(_prelu, _join, _split, _pad, _upsample),
]


def _flatten(s: ModelBuilder, x: Tensor, shape: tuple[int, ...]) -> Tensor:
    return s.graph.apply("RESHAPE", [x, constant(shape)], like(x, shape))


def _backbone(s: ModelBuilder, dtype: str, steps: list[Step]) -> list[Tensor]:
    side = s.any_of([12, 12, 20, 40])
    shape = (1, s.integer(side // 2, side), s.integer(side // 2, side), s.any_of([1, 3, 8, 16]))
    tensors = [s.any_input(dtype, shape)]
    for step in steps:
        tensors.append(step(s, tensors[-1], tensors))
    return tensors


def _steps(s: ModelBuilder, most: int) -> list[Step]:
    return [s.any_of(_STEPS) for _ in range(s.integer(2, most))]


def _layers(s: ModelBuilder, dtype: str) -> None:
    _backbone(s, dtype, _steps(s, 3))


def _classifier(s: ModelBuilder, dtype: str) -> None:
    x = _backbone(s, dtype, _steps(s, 7))[-1]
    height, width, depth = x.dims[1:]
    if s.chance(0.5):
        mean = Tensor(dtype, (1, 1, 1, depth), s.quant(dtype, x.scale * half_range(dtype)))
        x = s.graph.apply("MEAN", [x, constant([1, 2])], mean, keep_dims=True)
    elif s.chance(0.7) or height * width * depth > 4000:
        window = {"filter_height": height, "filter_width": width, "stride_h": 1, "stride_w": 1}
        x = s.graph.apply("AVERAGE_POOL_2D", [x], like(x, (1, 1, 1, depth)), padding=1, **window)
    s.forced["beta"] = 1.0
    scores = fully_connected_layer(s, _flatten(s, x, (1, math.prod(x.dims))))
    activation_layer(s, "SOFTMAX", scores)


def _cpu_in_the_middle(s: ModelBuilder, dtype: str) -> None:
    """Later layers also read what the NPU wrote before the CPU ran."""
    _backbone(s, dtype, [*_steps(s, 3), _on_cpu, _arithmetic, *_steps(s, 3)])


def _detector(s: ModelBuilder, dtype: str) -> None:
    """Heads on several layers, as outputs or joined, with an operator on the CPU between them."""
    steps = [*_steps(s, 3), _on_cpu, *_steps(s, 3)]
    tensors = _backbone(s, dtype, steps if s.chance(0.6) else _steps(s, 5))
    s.forced["channels"] = s.any_of([4, 6, 16])
    heads = [_pointwise(s, x) for x in (tensors[1], tensors[len(tensors) // 2], tensors[-1])]
    if s.chance(0.6):
        rows = [_flatten(s, x, (1, x.dims[1] * x.dims[2], x.dims[3])) for x in heads]
        _concatenate(s, rows, 1)


def _handle(graph: Graph, name: str) -> Tensor:
    return graph.apply("VAR_HANDLE", [], Tensor("resource", ()), container="", shared_name=name)


def _streaming(s: ModelBuilder, dtype: str) -> None:
    """Convolutions along time, which keep their last rows in variables."""
    s.model.frame_count = 6
    x = _pointwise(s, s.any_input(dtype, (1, 1, 1, s.any_of([8, 16, 40]))))
    initialiser = Graph()
    s.model.subgraphs.append(initialiser)
    s.graph.operators.insert(0, Operator("CALL_ONCE", [], [], {"init_subgraph_index": 1}))
    for layer in range(s.integer(1, 3)):
        name, rows = f"state_{layer}", s.integer(1, 4)
        shape = (1, rows, 1, x.dims[3])
        zeros = constant(np.full(shape, x.zero_point), dtype, x.quant)
        initialiser.operators.append(
            Operator("ASSIGN_VARIABLE", [_handle(initialiser, name), zeros], [])
        )
        handle = _handle(s.graph, name)
        window = _concatenate(s, [s.graph.apply("READ_VARIABLE", [handle], like(x, shape)), x], 1)
        ends = (constant([0, 1, 0, 0]), constant(window.dims), constant([1, 1, 1, 1]))
        kept = s.graph.apply("STRIDED_SLICE", [window, *ends], like(x, shape), begin_mask=0)
        s.graph.operators.append(Operator("ASSIGN_VARIABLE", [handle, kept], []))
        s.forced |= {"window": (rows + 1, 1), "padding": "valid", "dilations": (1, 1)}
        x = s.any_of([conv_layer, depthwise_layer])(s, window)


def _lstm(s: ModelBuilder, dtype: str) -> None:
    recipe = RECIPES["UNIDIRECTIONAL_SEQUENCE_LSTM"]
    s.forced |= recipe.plain
    recipe.build(s, recipe.kind, dtype)


_KINDS = [_layers] * 6 + [_classifier] * 4 + [_cpu_in_the_middle, _detector] * 3
_KINDS += [_streaming] * 2 + [_lstm]


def draw(rng: np.random.Generator, number: int) -> tuple[str, Model]:
    """Kinds take turns. Returns a name for the kind and its type, and the model."""
    kind = _KINDS[number % len(_KINDS)]
    s = ModelBuilder(rng, {**_CONVERTER, "power_of_two": False}, large=True)
    dtype = "int8" if kind in (_streaming, _lstm) else s.any_of(["int8"] * 5 + ["uint8", "int16"])
    kind(s, dtype)
    s.graph.outputs = s.graph.loose_ends()
    for place, graph in enumerate((s.graph, *s.model.subgraphs)):
        for index, tensor in enumerate(graph.tensors()):
            tensor.name = f"tensor_{place}_{index}"
    return f"{kind.__name__[1:]}_{dtype}", s.model
