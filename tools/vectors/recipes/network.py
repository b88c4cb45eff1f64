"""Random graphs of many layers. Their branches keep tensors alive while buffers are reused."""

import math

from ..graph import Operator, Tensor
from ..model_builder import QUANTISED, ModelBuilder, constant, like
from .binary import arithmetic_layer
from .convolution import conv_layer, depthwise_layer, fully_connected_layer
from .image import pool_layer
from .recipe import Recipe
from .unary import activation_layer

_STEPS = ["conv"] * 3 + ["depthwise"] * 2 + ["arithmetic"] * 3
_STEPS += ["pool", "activation", "concatenate", "split", "pad", "transpose", "reshape"]


def _grow(s: ModelBuilder, x: Tensor, earlier: list[Tensor]) -> list[Tensor]:
    """Adds one layer that reads `x`, and returns its outputs."""
    batch, height, width, depth = x.dims
    step = s.any_of(_STEPS)
    if step == "depthwise":
        return [depthwise_layer(s, x)]
    if step == "pool":
        return [pool_layer(s, s.any_of(["MAX_POOL_2D", "AVERAGE_POOL_2D"]), x)]
    if step == "activation":
        return [activation_layer(s, s.any_of(["RELU", "LEAKY_RELU", "LOGISTIC", "TANH"]), x)]
    if step == "arithmetic":
        other = s.any_of([tensor for tensor in earlier if tensor.dims == x.dims])
        return [arithmetic_layer(s, s.any_of(["ADD", "MUL" if other is x else "SUB"]), x, other)]
    if step == "concatenate" and depth < 64:
        other = s.any_of([tensor for tensor in earlier if tensor.dims[:3] == x.dims[:3]])
        if other.quant != x.quant:
            other = s.graph.apply("QUANTIZE", [other], like(x, other.dims))
        joined = like(x, (batch, height, width, depth + other.dims[3]))
        return [s.graph.apply("CONCATENATION", [x, other], joined, axis=3)]
    if step == "split" and depth % 2 == 0:
        halves = [like(x, (batch, height, width, depth // 2)) for _ in range(2)]
        s.graph.operators.append(Operator("SPLIT", [constant(3), x], halves, {"num_splits": 2}))
        return halves
    if step == "pad":
        widths = constant([[0, 0], [1, 1], [0, 1], [0, 0]])
        return [s.graph.apply("PAD", [x, widths], like(x, (batch, height + 2, width + 1, depth)))]
    swapped = like(x, (batch, width, height, depth))
    if step == "transpose":
        return [s.graph.apply("TRANSPOSE", [x, constant([0, 2, 1, 3])], swapped)]
    if step == "reshape":
        return [s.graph.apply("RESHAPE", [x, constant(swapped.dims)], swapped)]
    return [conv_layer(s, x)]


def _network(s: ModelBuilder, kind: str, dtype: str) -> None:
    tensors = [s.any_input(dtype, s.image_shape(min_side=5))]
    for _ in range(s.integer(5, 14)):
        tensors += _grow(s, tensors[-1] if s.chance(0.7) else s.any_of(tensors), tensors)
    last = tensors[-1]
    features = math.prod(last.dims[1:])
    if features < 400 and s.chance(0.5):
        flat = like(last, (last.dims[0], features))
        s.graph.apply("RESHAPE", [last, constant(flat.dims)], flat)
        activation_layer(s, "SOFTMAX", fully_connected_layer(s, flat))
    # An output that later layers also read must outlive them.
    s.graph.outputs = list(dict.fromkeys([*s.graph.loose_ends(), s.any_of(tensors[1:])]))


RECIPES = [Recipe("NETWORK", _network, QUANTISED)]
