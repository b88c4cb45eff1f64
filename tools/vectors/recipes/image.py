"""Pooling and resizing."""

from ..graph import Tensor
from ..model_builder import QUANTISED, ModelBuilder, constant, like
from .recipe import Recipe, variants
from .window import draw_window

_WITH_FLOAT = (*QUANTISED, "float32")


def pool_layer(s: ModelBuilder, kind: str, x: Tensor) -> Tensor:
    window = draw_window(s, x.dims, dilatable=False)
    return s.graph.apply(
        kind,
        [x],
        like(x, (x.dims[0], *window.output_size, x.dims[3])),
        filter_height=window.size[0],
        filter_width=window.size[1],
        fused_activation_function=s.activation(),
        **window.options,
    )


def _pool(s: ModelBuilder, kind: str, dtype: str) -> None:
    pool_layer(s, kind, s.any_input(dtype, s.image_shape(min_side=3)))


def _resize(s: ModelBuilder, kind: str, dtype: str) -> None:
    shape = (s.integer(1, 2), s.integer(1, 7), s.integer(1, 7), s.integer(1, 19 if s.large else 3))
    x = s.any_input(dtype, shape)
    size = s.any_of([(2 * shape[1], 2 * shape[2]), *[(s.integer(1, 14), s.integer(1, 14))] * 3])
    modes = ["legacy", "align_corners", "half_pixel"]
    mode = s.pick("mode", modes if kind == "RESIZE_BILINEAR" else [*modes, "both"])
    s.graph.apply(
        kind,
        [x, constant(size)],
        like(x),
        align_corners=mode in ("align_corners", "both"),
        half_pixel_centers=mode in ("half_pixel", "both"),
    )


_PLAIN_POOL = {"window": (3, 2), "padding": "same", "activation": "none"}
_POOLS = variants("int8", relu6={"window": (2, 2), "padding": "valid", "activation": "relu6"})
_MODES = {"align_corners": {"mode": "align_corners"}, "half_pixel": {"mode": "half_pixel"}}

RECIPES = [
    Recipe("AVERAGE_POOL_2D", _pool, _WITH_FLOAT, _POOLS, plain=_PLAIN_POOL),
    Recipe("MAX_POOL_2D", _pool, _WITH_FLOAT, _POOLS, plain=_PLAIN_POOL),
    Recipe("L2_POOL_2D", _pool, _WITH_FLOAT, plain=_PLAIN_POOL),
    Recipe(
        "RESIZE_BILINEAR",
        _resize,
        _WITH_FLOAT,
        variants("int8 uint8 int16 float32", **_MODES),
        plain={"mode": "legacy"},
    ),
    Recipe(
        "RESIZE_NEAREST_NEIGHBOR",
        _resize,
        _WITH_FLOAT,
        variants("int8", both_flags={"mode": "both"}, **_MODES),
        plain={"mode": "legacy"},
    ),
]
