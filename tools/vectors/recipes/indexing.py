"""Operators that slice, gather or scatter."""

from collections import Counter

import numpy as np

from ..graph import Array, Tensor
from ..model_builder import NUMERIC, ModelBuilder, constant, like
from .recipe import Recipe, variants

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def _indices(s: ModelBuilder, values: Array, dtype: str) -> Tensor:
    """Indices as a constant or as a model input."""
    if s.chance(0.5):
        return constant(values, dtype)
    tensor = s.input(dtype, values.shape)
    tensor.frames = np.stack([values] * s.model.frame_count).astype(dtype)
    return tensor


def _slice(s: ModelBuilder, kind: str, dtype: str) -> None:
    x = s.any_input(dtype, s.shape(1, 5))
    begin = [s.integer(0, side // 2) for side in x.dims]
    rest = [side - first for side, first in zip(x.dims, begin, strict=True)]
    size = [s.any_of([-1, s.integer((most + 1) // 2, most)]) for most in rest]
    index_type = s.any_of(["int32", "int64"])
    s.graph.apply(kind, [x, constant(begin, index_type), constant(size, index_type)], like(x))


def _range(s: ModelBuilder, side: int, backwards: bool) -> tuple[int, int, int]:
    """A begin, end and stride that select something, with negative and overshooting forms."""
    low = s.integer(0, (side - 1) // 2)
    high = s.integer(max(low, side // 2), side - 1)
    stride = s.any_of([1, 1, 2, 3])
    begin, end = (high, low - 1) if backwards else (low, high + 1)
    if end < 0:
        end = -side - s.integer(1, 3)
    elif end == side:
        end += s.integer(0, 3)
    else:
        end -= s.any_of([0, side])
    return begin - s.any_of([0, side]), end, -stride if backwards else stride


def _strided_slice(s: ModelBuilder, kind: str, dtype: str) -> None:
    offset = s.flag("offset", 0.08)
    wanted = {mask: s.flag(mask, 0 if offset else 0.3) for mask in _MASKS}
    x = s.any_input(dtype, s.shape(1, 4 if wanted["new_axis_mask"] else 5))
    reverse = s.flag("reverse", 0 if offset else 0.4)

    # Each entry is a begin, end and stride, and the masks whose bit is set for it.
    entries: list[tuple[tuple[int, int, int], list[str]]] = []
    special = s.integer(0, len(x.dims) - 1)
    for axis, side in enumerate(x.dims):
        certain = axis == special
        if offset:
            first = s.integer(0, side // 2)
            entries.append(((first, s.integer(1, side - first), s.integer(1, 2)), []))
        elif wanted["shrink_axis_mask"] and (certain or s.chance(0.2)):
            index = s.axis(side)
            entries.append(((index, index + 1, 1), ["shrink_axis_mask"]))
        else:
            masks = [m for m in _MASKS[:2] if wanted[m] and (certain or s.chance(0.5))]
            entries.append((_range(s, side, reverse and (certain or s.chance(0.5))), masks))
    if wanted["ellipsis_mask"]:
        first = s.integer(0, len(entries) - 1)
        entries[first : first + s.integer(1, 2)] = [((0, 0, 1), ["ellipsis_mask"])]
    if wanted["new_axis_mask"]:
        entries.insert(s.integer(0, len(entries)), ((0, 0, 1), ["new_axis_mask"]))

    bits: Counter[str] = Counter()
    for position, (_, masks) in enumerate(entries):
        bits.update(dict.fromkeys(masks, 1 << position))
    columns = np.array([bounds for bounds, _ in entries]).T
    s.graph.apply(kind, [x, *map(constant, columns)], like(x), offset=offset, **bits)


def _gather(s: ModelBuilder, kind: str, dtype: str) -> None:
    x = s.any_input(dtype, s.shape(1, 4, elements=80))
    batch_dims = s.pick("batch_dims", [0, 0, s.integer(0, len(x.dims) - 1)])
    axis = s.integer(batch_dims, len(x.dims) - 1)
    shape = (*x.dims[:batch_dims], *(s.integer(2, 4) for _ in range(s.integer(0, 2))))
    positions = np.asarray(s.rng.integers(0, x.dims[axis], shape))
    indices = _indices(s, positions, s.any_of(["int32", "int32", "int64", "int16"]))
    axis -= s.any_of([0, len(x.dims)])
    s.graph.apply(kind, [x, indices], like(x), axis=axis, batch_dims=batch_dims)


def _gather_nd(s: ModelBuilder, kind: str, dtype: str) -> None:
    x = s.any_input(dtype, s.shape(1, 5, elements=80))
    depth = s.integer(1, len(x.dims))
    outer = [s.integer(2, 5) for _ in range(s.integer(0, 2))]
    positions = s.rng.integers(0, x.dims[:depth], (*outer, depth))
    s.graph.apply(kind, [x, _indices(s, positions, s.any_of(["int32", "int64"]))], like(x))


def _scatter_nd(s: ModelBuilder, kind: str, dtype: str) -> None:
    shape = s.shape(1, 4, elements=60)
    depth, count = s.integer(1, len(shape)), s.integer(2, 8)
    positions = s.rng.integers(0, shape[:depth], (count, depth))  # Repeats accumulate.
    indices = _indices(s, positions, "int32")
    span = (0 if dtype == "uint8" else -15, 15)
    updates = s.input(dtype, (count, *shape[depth:]), s.quant(dtype), span)
    s.graph.apply(kind, [indices, updates, constant(shape)], like(updates))


def _embedding_lookup(s: ModelBuilder, kind: str, dtype: str) -> None:
    shape = s.shape(2, 4, elements=80)
    table = constant(s.values(dtype, shape), dtype, s.quant(dtype))
    rows = s.input("int32", (s.integer(2, 9),), span=(0, shape[0] - 1))
    s.graph.apply(kind, [rows, table], like(table))


def _dynamic_update_slice(s: ModelBuilder, kind: str, dtype: str) -> None:
    x = s.any_input(dtype, s.shape(1, 5, elements=80))
    update = s.input(dtype, tuple(s.integer(1, side) for side in x.dims), x.quant)
    starts = np.array([s.integer(-1, side) for side in x.dims])  # The operator clamps them.
    s.graph.apply(kind, [x, update, _indices(s, starts, "int32")], like(x))


_NO_MASKS = {**dict.fromkeys(_MASKS, False), "offset": False, "reverse": False}

RECIPES = [
    Recipe("SLICE", _slice, committed_types=("int8", "int32")),
    Recipe(
        "STRIDED_SLICE",
        _strided_slice,
        variants=variants(
            "int8",
            **{name: {**_NO_MASKS, "rank": 4, name: True} for name in _NO_MASKS},
            reverse_masked={"offset": False, "reverse": True, "begin_mask": True, "end_mask": True},
            all_masks={**dict.fromkeys(_MASKS, True), "offset": False, "rank": 4},
            rank5={**_NO_MASKS, "rank": 5},
        ),
        committed_types=("int8", "int32"),
    ),
    Recipe(
        "GATHER",
        _gather,
        variants=variants("int8", batch_dims={"batch_dims": 1, "rank": 3}),
        committed_types=("int8", "float32"),
    ),
    Recipe("GATHER_ND", _gather_nd, committed_types=("int8", "int16")),
    Recipe("SCATTER_ND", _scatter_nd, NUMERIC, committed_types=("int8", "float32")),
    Recipe("EMBEDDING_LOOKUP", _embedding_lookup, NUMERIC, committed_types=("int8", "float32")),
    Recipe("DYNAMIC_UPDATE_SLICE", _dynamic_update_slice, committed_types=("int8", "float32")),
]
