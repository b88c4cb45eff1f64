"""Operators that reshape, rearrange, join, split or pad."""

import math
from dataclasses import replace

import numpy as np

from ..graph import Operator, Shape, Tensor
from ..model_builder import ACTIVATIONS, ModelBuilder, constant, like
from ..writer import type_code
from .recipe import Recipe, variants

_ELEMENTS = 80  # Moving data needs few values to show a wrong index.


def _data(s: ModelBuilder, dtype: str, min_rank: int = 1, max_rank: int = 6) -> Tensor:
    return s.any_input(dtype, s.shape(min_rank, max_rank, _ELEMENTS))


def _with_side(shape: Shape, axis: int, side: int) -> Shape:
    sides = list(shape)
    sides[axis] = side
    return tuple(sides)


def _reshape(s: ModelBuilder, kind: str, dtype: str) -> None:
    x = _data(s, dtype, 0)
    sides = [int(side) for side in s.rng.permutation(np.array(x.dims, int))]
    cut = s.integer(0, len(sides))
    sides = [math.prod(sides[:cut]), *sides[cut:]] if cut else sides or [1]
    if s.chance(0.5):
        sides[s.axis(len(sides))] = -1
    if s.flag("shape_in_options", 0.3):
        s.graph.apply(kind, [x], like(x), new_shape=sides)
    else:
        s.graph.apply(kind, [x, constant(sides)], like(x))


def _squeeze(s: ModelBuilder, kind: str, dtype: str) -> None:
    shape = tuple(s.any_of([1, side]) for side in s.shape(1, 6, _ELEMENTS))
    ones = [axis - s.any_of([0, len(shape)]) for axis, side in enumerate(shape) if side == 1]
    x = s.any_input(dtype, shape)
    s.graph.apply(kind, [x], like(x), squeeze_dims=[axis for axis in ones if s.chance(0.5)])


def _expand_dims(s: ModelBuilder, kind: str, dtype: str) -> None:
    x = _data(s, dtype, 0, 5)
    s.graph.apply(kind, [x, constant(s.axis(len(x.dims) + 1))], like(x))


def _transpose(s: ModelBuilder, kind: str, dtype: str) -> None:
    x = _data(s, dtype)
    s.graph.apply(kind, [x, constant(s.rng.permutation(len(x.dims)))], like(x))


def _reverse(s: ModelBuilder, kind: str, dtype: str) -> None:
    x = _data(s, dtype)
    first = s.integer(0, len(x.dims) - 1)
    axes = range(first, s.integer(first, len(x.dims) - 1) + 1)  # The oracle wants them adjacent.
    s.graph.apply(kind, [x, constant(list(axes))], like(x))


def _tile(s: ModelBuilder, kind: str, dtype: str) -> None:
    x = s.any_input(dtype, s.shape(1, 5, elements=16))
    repeats = constant([s.any_of([1, 2, 2, 3]) for _ in x.dims], s.any_of(["int32", "int64"]))
    s.graph.apply(kind, [x, repeats], like(x))


def _broadcast_to(s: ModelBuilder, kind: str, dtype: str) -> None:
    shape = s.shape(1, 6, _ELEMENTS)
    x = s.any_input(dtype, tuple(s.any_of([1, side, side]) for side in shape[s.integer(0, 1) :]))
    target = constant(shape, s.any_of(["int32", "int64"]))
    s.graph.operators.append(Operator(kind, [x, target], [like(x)], version=2))


def _broadcast_args(s: ModelBuilder, kind: str, dtype: str) -> None:
    shape = s.shape(2, 6, 5000)
    for sides in (shape, shape[s.integer(0, 1) :]):
        row = [s.any_of([1, side]) for side in sides]
        s.input(dtype, (len(row),)).frames = np.array([row] * s.model.frame_count, dtype)
    s.graph.apply(kind, [*s.graph.inputs], Tensor(dtype))


def _fill(s: ModelBuilder, kind: str, dtype: str) -> None:
    value = s.any_input(dtype, ())
    s.graph.apply(kind, [constant(s.shape(1, 6, 30)), value], like(value))


def _zeros_like(s: ModelBuilder, kind: str, dtype: str) -> None:
    x = _data(s, dtype, 0)
    s.graph.apply(kind, [x], like(x))


def _shape(s: ModelBuilder, kind: str, dtype: str) -> None:
    index_type = s.any_of(["int32", "int64"])
    s.graph.apply(kind, [_data(s, dtype)], Tensor(index_type), out_type=type_code(index_type))


def _shape_chain(s: ModelBuilder, kind: str, dtype: str) -> None:
    """What the converter leaves of a reshape that keeps a dynamic batch."""
    x = _data(s, dtype, 2, 5)
    shape = s.graph.apply("SHAPE", [x], Tensor("int32"), out_type=type_code("int32"))
    batch, last = (
        s.graph.apply(
            "STRIDED_SLICE",
            [shape, constant([axis]), constant([axis + 1]), constant([1])],
            Tensor("int32"),
            shrink_axis_mask=1,
        )
        for axis in (0, len(x.dims) - 1)
    )
    sides = s.graph.apply("PACK", [batch, last, constant(-1)], Tensor("int32"), values_count=3)
    reshaped = s.graph.apply("RESHAPE", [x, sides], like(x))
    s.graph.apply("TRANSPOSE", [reshaped, constant([2, 0, 1])], like(x))


def _concatenation(s: ModelBuilder, kind: str, dtype: str) -> None:
    shape = s.shape(1, 6, 40)
    axis, quant = s.axis(len(shape)), s.quant(dtype)
    rescaled = dtype == "uint8" and s.flag("rescaled")
    parts: list[Tensor | None] = []
    for _ in range(s.integer(2, 4)):
        own = s.quant(dtype, quant.scale * 128 * s.real(0.4, 1.5)) if quant and rescaled else quant
        parts.append(s.input(dtype, _with_side(shape, axis, s.integer(1, shape[axis] + 1)), own))
    clamps = dtype in ("int8", "float32")
    activation = s.pick("activation", ["none"] * 9 + list(ACTIVATIONS) * clamps)
    code = ACTIVATIONS[activation]
    output = Tensor(dtype, None, quant)
    s.graph.apply(kind, parts, output, axis=axis, fused_activation_function=code)
    if activation != "none":
        graph = s.substitute(
            "The oracle refuses a fused activation here, so it ran the concatenation and then "
            "the activation as an operator of its own."
        )
        graph.apply(activation.upper(), [graph.apply(kind, parts, like(output), axis=axis)], output)


def _pack(s: ModelBuilder, kind: str, dtype: str) -> None:
    shape, quant, count = s.shape(0, 5, 30), s.quant(dtype), s.integer(1, 4)
    parts: list[Tensor | None] = [s.input(dtype, shape, quant) for _ in range(count)]
    axis = s.axis(len(shape) + 1)
    s.graph.apply(kind, parts, Tensor(dtype, None, quant), values_count=count, axis=axis)


def _split(s: ModelBuilder, kind: str, dtype: str) -> None:
    shape, count = s.shape(1, 5, 40), s.integer(2, 4)
    axis = s.axis(len(shape))
    sizes = {
        "UNPACK": [1] * count,
        "SPLIT": [s.integer(1, 4)] * count,
        "SPLIT_V": [s.integer(1, 4) for _ in range(count)],
    }[kind]
    x = s.any_input(dtype, _with_side(shape, axis, sum(sizes)))
    operator = Operator(kind, [constant(axis), x], [like(x) for _ in sizes], {"num_splits": count})
    if kind == "UNPACK":
        operator.inputs, operator.options = [x], {"num": count, "axis": axis}
    elif kind == "SPLIT_V":
        if s.flag("inferred_size"):
            sizes[s.axis(count)] = -1
        operator.inputs = [x, constant(sizes), constant(axis)]
    s.graph.operators.append(operator)


def _pad(s: ModelBuilder, kind: str, dtype: str) -> None:
    x = s.any_input(dtype, s.shape(1, 6, 40))
    widest = 2 if len(x.dims) < 4 else 1
    widths = s.rng.integers(0, widest, (len(x.dims), 2), endpoint=True)
    value = [constant(s.values(dtype, s.any_of([(), (1,)])), dtype, x.quant)] * (kind == "PADV2")
    width_type = s.any_of(["int32", "int32", "int64"])
    output = s.graph.apply(kind, [x, constant(widths, width_type), *value], like(x))
    if len(x.dims) < 6:
        return
    graph = s.substitute(
        "The oracle pads at most five dimensions, so it padded the last four and then the first "
        "two, each time with the other dimensions merged into one."
    )
    padded = [int(side) for side in x.dims + widths.sum(axis=1)]
    for sides, part in (
        ([-1, *x.dims[2:]], [[0, 0], *widths[2:].tolist()]),
        ([*x.dims[:2], -1], [*widths[:2].tolist(), [0, 0]]),
    ):
        source = graph.operators[-1].outputs[0] if graph.operators else x
        merged = graph.apply("RESHAPE", [source, constant(sides)], like(x))
        result = graph.apply(kind, [merged, constant(part), *value], like(x))
    graph.apply("RESHAPE", [result, constant(padded)], output)


def _mirror_pad(s: ModelBuilder, kind: str, dtype: str) -> None:
    x = s.any_input(dtype, s.shape(1, 4, 40))
    symmetric = s.flag("symmetric")
    widest = [min(3, side if symmetric else side - 1) for side in x.dims]
    widths = [[s.integer(0, most), s.integer(0, most)] for most in widest]
    s.graph.apply(kind, [x, constant(widths)], like(x), mode=int(symmetric))


def _depth_blocks(s: ModelBuilder, kind: str, dtype: str) -> None:
    block = s.integer(2, 3)
    batch, height, width, depth = (s.integer(1, 3) for _ in range(4))
    if kind == "SPACE_TO_DEPTH":
        x = s.any_input(dtype, (batch, height * block, width * block, depth))
    else:
        x = s.any_input(dtype, (batch, height, width, depth * block * block))
    s.graph.apply(kind, [x], like(x), block_size=block)
    if kind == "DEPTH_TO_SPACE" and dtype == "int8" and s.flag("version2"):
        graph = s.substitute(
            "The oracle refuses operator version 2, which its converter writes for int8, so it "
            "ran the same model marked as version 1."
        )
        graph.operators.append(replace(s.graph.operators[0]))
        s.graph.operators[0].version = 2


def _batch_blocks(s: ModelBuilder, kind: str, dtype: str) -> None:
    blocks = [s.integer(1, 3) for _ in range(s.pick("spatial_rank", [1, 2, 2]))]
    margins = [[s.integer(0, block - 1), s.integer(0, block)] for block in blocks]
    counts = [s.integer(2, 4) for _ in blocks]
    batch = s.integer(1, 2)
    if kind == "SPACE_TO_BATCH_ND":
        sides = [n * b - sum(m) for n, b, m in zip(counts, blocks, margins, strict=True)]
    else:
        batch, sides = batch * math.prod(blocks), counts
    x = s.any_input(dtype, (batch, *sides, s.integer(1, 4)))
    s.graph.apply(kind, [x, constant(blocks), constant(margins)], like(x))


_RANK6 = variants("int8", rank6={"rank": 6})

RECIPES = [
    Recipe(
        "RESHAPE",
        _reshape,
        variants=variants("int8", shape_in_options={"shape_in_options": True}),
        committed_types=("int8", "int32"),
        plain={"shape_in_options": False},
    ),
    Recipe("SQUEEZE", _squeeze, committed_types=("int8", "float32")),
    Recipe("EXPAND_DIMS", _expand_dims, committed_types=("int8", "bool")),
    Recipe("TRANSPOSE", _transpose, variants=_RANK6, committed_types=("int8", "int32")),
    Recipe("REVERSE_V2", _reverse, committed_types=("int8", "int16")),
    Recipe("TILE", _tile, committed_types=("int8", "int64")),
    Recipe("BROADCAST_TO", _broadcast_to, committed_types=("int8", "float32")),
    Recipe("BROADCAST_ARGS", _broadcast_args, ("int32", "int64")),
    Recipe("FILL", _fill, committed_types=("int8", "float32")),
    Recipe("ZEROS_LIKE", _zeros_like, committed_types=("int32", "float32")),
    Recipe("SHAPE", _shape, committed_types=("int8",)),
    Recipe("SHAPE_CHAIN", _shape_chain, committed_types=("int8", "float32")),
    Recipe(
        "CONCATENATION",
        _concatenation,
        variants=[
            *variants("uint8", rescaled={"rescaled": True, "power_of_two": False}),
            *variants("uint8", rescaled_ties={"rescaled": True, "power_of_two": True}),
            *variants("int8", relu6={"activation": "relu6"}),
        ],
        committed_types=("int8", "int16", "int32"),
        plain={"activation": "none"},
    ),
    Recipe("PACK", _pack, committed_types=("int8", "int32")),
    Recipe("UNPACK", _split, committed_types=("int8", "float32")),
    Recipe("SPLIT", _split, committed_types=("int8", "int16")),
    Recipe("SPLIT_V", _split, committed_types=("int8", "int32"), plain={"inferred_size": True}),
    Recipe(
        "PAD",
        _pad,
        variants=_RANK6 + variants("int8", rank5={"rank": 5}),
        committed_types=("int8", "uint8", "int32"),
        plain={"rank": 4},
    ),
    Recipe("PADV2", _pad, committed_types=("int8", "float32"), plain={"rank": 3}),
    Recipe(
        "MIRROR_PAD",
        _mirror_pad,
        variants=variants("int8", symmetric={"symmetric": True}),
        committed_types=("int8", "int16"),
        plain={"symmetric": False},
    ),
    Recipe("SPACE_TO_DEPTH", _depth_blocks, committed_types=("int8", "float32")),
    Recipe(
        "DEPTH_TO_SPACE",
        _depth_blocks,
        variants=variants("int8", version2={"version2": True}),
        committed_types=("int8", "uint8"),
    ),
    *(
        Recipe(
            kind,
            _batch_blocks,
            variants=variants("int8", rank3={"spatial_rank": 1}),
            committed_types=("int8", "float32"),
            plain={"spatial_rank": 2},
        )
        for kind in ("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")
    ),
]
