"""Convolutions and matrix products."""

import math
from dataclasses import replace

import numpy as np

from ..graph import Tensor
from ..model_builder import QUANTISED, ModelBuilder, constant
from ..writer import type_code
from .recipe import Recipe, variants
from .weights import draw_parameters, spread, weighted_input
from .window import PADDINGS, draw_window

_WITH_FLOAT = (*QUANTISED, "float32")


def _bias_type_option(x: Tensor, bias: Tensor) -> int:
    """The oracle picks its 16x8 accumulator from this option; 0 means unset."""
    return type_code(bias.dtype) if x.dtype == "int16" else 0


def conv_layer(s: ModelBuilder, x: Tensor, groups: int = 1) -> Tensor:
    window = draw_window(s, x.dims, dilatable=True)
    channels = groups * s.integer(1, 4) if groups > 1 else s.pick("channels", [s.channels()])
    shape = (channels, *window.size, x.dims[3] // groups)
    weights, bias, quant = draw_parameters(s, x, shape, 0, math.prod(shape[1:]))
    return s.graph.apply(
        "CONV_2D",
        [x, weights, bias],
        Tensor(x.dtype, (x.dims[0], *window.output_size, channels), quant),
        fused_activation_function=s.activation(),
        quantized_bias_type=_bias_type_option(x, bias),
        **window.options,
    )


def depthwise_layer(s: ModelBuilder, x: Tensor) -> Tensor:
    window = draw_window(s, x.dims, dilatable=True)
    multiplier = s.pick("depth_multiplier", [1, 1, 1, 2, 3] if x.dims[3] < 40 else [1])
    channels = x.dims[3] * multiplier
    # With int16 inputs the oracle would misread int4 weights and an int32 bias without complaint.
    weights, bias, quant = draw_parameters(
        s,
        x,
        (1, *window.size, channels),
        3,
        math.prod(window.size),
        allow_int4=x.dtype == "int8",
        allow_narrow_bias=False,
    )
    return s.graph.apply(
        "DEPTHWISE_CONV_2D",
        [x, weights, bias] if s.flag("bias", 0.85) else [x, weights],
        Tensor(x.dtype, (x.dims[0], *window.output_size, channels), quant),
        depth_multiplier=multiplier,
        fused_activation_function=s.activation(),
        **window.options,
    )


def fully_connected_layer(s: ModelBuilder, x: Tensor) -> Tensor:
    depth, units = x.dims[-1], s.pick("channels", [s.channels() + 1])
    weights, bias, quant = draw_parameters(s, x, (units, depth), 0, depth)
    keep_dims = s.flag("keep_dims", 0.3)
    rows = x.dims[:-1] if keep_dims else (math.prod(x.dims[:-1]),)
    absent: list[Tensor | None] = [None] * s.integer(0, 1)  # Index -1, or a shorter list.
    return s.graph.apply(
        "FULLY_CONNECTED",
        [x, weights, bias] if s.flag("bias", 0.8) else [x, weights, *absent],
        Tensor(x.dtype, (*rows, units), quant),
        fused_activation_function=s.activation(),
        keep_num_dims=keep_dims,
        quantized_bias_type=_bias_type_option(x, bias),
    )


def _conv(s: ModelBuilder, kind: str, dtype: str) -> None:
    groups = s.pick("groups", [1, 1, 1, 1, 2, 3])
    *outer, depth = s.image_shape(min_side=3)
    conv_layer(s, weighted_input(s, dtype, (*outer, -(-depth // groups) * groups)), groups)
    if not s.flag("bias", 0.9):
        operator = s.graph.operators[0]
        x, weights, bias = operator.inputs
        assert bias and bias.constant is not None
        zeros = replace(bias, constant=np.zeros_like(bias.constant))
        graph = s.substitute("The oracle demands a bias, so it ran this model with one of zeros.")
        graph.operators.append(replace(operator, inputs=[x, weights, zeros]))
        operator.inputs = [x, weights, None][: s.integer(2, 3)]


def _depthwise(s: ModelBuilder, kind: str, dtype: str) -> None:
    depthwise_layer(s, weighted_input(s, dtype, s.image_shape(min_side=3)))


def _fully_connected(s: ModelBuilder, kind: str, dtype: str) -> None:
    rows = s.shape(0, 4, elements=8)
    fully_connected_layer(s, weighted_input(s, dtype, (*rows, s.channels() * s.integer(1, 4))))


def _transpose_conv(s: ModelBuilder, kind: str, dtype: str) -> None:
    size = (s.integer(1, 4), s.integer(1, 4))
    strides = s.pick("strides", [(s.integer(1, 3), s.integer(1, 3))])
    padding = s.pick("padding", list(PADDINGS))
    input_size = (s.integer(1, 5), s.integer(2, 5))
    # A strided convolution maps several sizes to one, so its transpose may have any of them.
    output_size = [
        (side - 1) * stride + (extent if padding == "valid" else 1) + s.integer(0, stride - 1)
        for side, stride, extent in zip(input_size, strides, size, strict=True)
    ]
    x = weighted_input(s, dtype, (s.integer(1, 2), *input_size, s.channels()))
    channels = s.channels()
    taps = x.dims[3] * math.ceil(math.prod(size) / math.prod(strides))
    shape = (channels, *size, x.dims[3])
    weights, bias, quant = draw_parameters(s, x, shape, 0, taps, allow_int4=False)
    output_shape = constant([x.dims[0], *output_size, channels])
    operands: list[Tensor | None] = [output_shape, weights, x]
    s.graph.apply(
        kind,
        [*operands, bias] if s.flag("bias", 0.7) else operands,
        Tensor(dtype, None, quant),
        padding=PADDINGS[padding],
        stride_h=strides[0],
        stride_w=strides[1],
        fused_activation_function=s.activation(),
        quantized_bias_type=_bias_type_option(x, bias),
    )


def _batch_matmul(s: ModelBuilder, kind: str, dtype: str) -> None:
    rows, depth, columns = s.integer(1, 7), s.channels(), s.integer(2, 9)
    batch = s.shape(0, 3, elements=6)
    adjoint = s.pick("adjoint", [(False, False), (False, True), (True, False), (True, True)])
    batches = [batch, batch]
    if s.flag("broadcast", 0.4):
        batches = [tuple(s.any_of([1, n]) for n in batch[s.integer(0, 1) :]) for _ in range(2)]
    if adjoint[0] and batches[0] and batches[1][-1:] == (1,):
        # The oracle would fold this batch into the rows before transposing, and read garbage.
        batches[0] = (*batches[0][:-1], 1)
    left = (depth, rows) if adjoint[0] else (rows, depth)
    right = (columns, depth) if adjoint[1] else (depth, columns)
    a = s.input(dtype, (*batches[0], *left), s.quant(dtype, centred=True))
    b = s.input(dtype, (*batches[1], *right), s.quant(dtype, centred=True))
    reach = 2.5 * math.sqrt(depth) * spread(a) * a.scale * spread(b) * b.scale
    if s.flag("constant", 0.3):
        s.freeze(b)
    output = Tensor(dtype, None, s.quant(dtype, reach))
    s.graph.apply(kind, [a, b], output, adj_x=adjoint[0], adj_y=adjoint[1])


_SCALES = variants("int8", per_tensor={"per_channel": False}, per_channel={"per_channel": True})
_GAIN = variants("int8 uint8 int16", high_gain={"high_gain": True})
_TIES = variants("int8 uint8", ties={"power_of_two": True, "activation": "none"})
_NO_BIAS = variants("int8", no_bias={"bias": False})
_BIAS_TYPES = variants(
    "int16",
    bias32={"bias_type": "int32", "per_channel": True},
    bias32_per_tensor={"bias_type": "int32", "per_channel": False},
    bias64={"bias_type": "int64", "per_channel": True},
    bias64_ties={"bias_type": "int64", "per_channel": False, "power_of_two": True},
)
_ACTIVATIONS = variants(
    "int8",
    relu={"activation": "relu"},
    relu6={"activation": "relu6"},
    relu_n1_to_1={"activation": "relu_n1_to_1"},
)
_DILATED = {"dilations": (2, 3), "window": (3, 2), "padding": "same"}
_PLAIN = {"bias": True, "activation": "none"}

RECIPES = [
    Recipe(
        "CONV_2D",
        _conv,
        _WITH_FLOAT,
        [
            *_SCALES,
            *_GAIN,
            *_TIES,
            *_NO_BIAS,
            *_BIAS_TYPES,
            *_ACTIVATIONS,
            *variants("int8 uint8 float32", grouped={"groups": 3}, dilated=_DILATED),
            *variants("int8 int16", int4={"int4": True}),
            *variants("int8", pointwise={"window": (1, 1), "strides": (1, 1), "groups": 1}),
        ],
        plain=_PLAIN,
    ),
    Recipe(
        "DEPTHWISE_CONV_2D",
        _depthwise,
        _WITH_FLOAT,
        [
            *_SCALES,
            *_GAIN,
            *_TIES,
            *_NO_BIAS,
            *variants("int8 uint8 int16", multiplier={"depth_multiplier": 3}),
            *variants("int8", dilated=_DILATED, int4={"int4": True}, relu6={"activation": "relu6"}),
        ],
        plain=_PLAIN,
    ),
    Recipe(
        "FULLY_CONNECTED",
        _fully_connected,
        _WITH_FLOAT,
        [
            *_SCALES,
            *_GAIN,
            *_TIES,
            *_NO_BIAS,
            *_BIAS_TYPES,
            *variants("int8 int16", int4={"int4": True}),
            *variants("int8", keep_dims={"keep_dims": True, "rank": 3, "activation": "relu"}),
        ],
        plain=_PLAIN,
    ),
    Recipe(
        "TRANSPOSE_CONV",
        _transpose_conv,
        _WITH_FLOAT,
        [
            *_NO_BIAS,
            *variants("int16", bias32={"bias_type": "int32"}, bias64={"bias_type": "int64"}),
            *variants(
                "int8",
                same={"padding": "same", "strides": (2, 2), "per_channel": True},
                valid={"padding": "valid", "strides": (3, 2), "per_channel": False},
                relu6={"activation": "relu6"},
            ),
        ],
        plain=_PLAIN,
    ),
    Recipe(
        "BATCH_MATMUL",
        _batch_matmul,
        _WITH_FLOAT,
        variants(
            "int8",
            adj_x={"adjoint": (True, False)},
            adj_y={"adjoint": (False, True), "constant": True},
            broadcast={"broadcast": True, "rank": 3},
        ),
    ),
]
