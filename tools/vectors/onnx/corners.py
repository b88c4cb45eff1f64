"""Graphs that no random draw reaches. The runtime gives their results, as for the others."""

from collections.abc import Iterator

import numpy as np
import onnx.parser

from ..graph import Array
from .cases import Case

_GRIDS = "float s = {0.02}, uint8 z = {128}, float t = {0.033}, uint8 u = {130}"


def _case(note: str, text: str, *inputs: Array, opset: int = 19, tolerance: float = 0) -> Case:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> g {text}')
    return Case(model, [each[np.newaxis] for each in inputs], note, tolerance=tolerance)


def _between_pairs(constants: str, node: str, more_inputs: str = "") -> str:
    return f"""(float[1,4,6,6] x{more_inputs}) => (float[1,4,6,6] y) <{_GRIDS}{constants}> {{
        a = QuantizeLinear(x, s, z)
        b = DequantizeLinear(a, s, z)
        c = {node}
        d = QuantizeLinear(c, t, u)
        y = DequantizeLinear(d, t, u)
    }}"""


def cases() -> Iterator[tuple[str, Case]]:
    random = np.random.default_rng(1)

    def normal(*shape: int, mean: float = 0) -> Array:
        return random.normal(mean, size=shape).astype(np.float32)

    weights = normal(256)
    listed = ", ".join(f"{each:.9f}" for each in weights - weights.mean())
    yield from {
        "idle_slice": _case(
            "The runtime drops the Slice, and merges the quantisers",
            _between_pairs(
                f", int64[1] first = {{0}}, int64[1] end = {{{2**63 - 1}}}, int64[1] axis = {{1}}",
                "Slice(b, first, end, axis)",
            ),
            normal(1, 4, 6, 6),
        ),
        "idle_expand": _case(
            "The runtime drops the Expand, and merges the quantisers",
            _between_pairs(", int64[4] shape = {1, 4, 6, 6}", "Expand(b, shape)"),
            normal(1, 4, 6, 6),
        ),
        "overridable_scales": _case(
            "Scales that are also inputs are no constants, so the quantisers stay apart",
            _between_pairs("", "Identity(b)", ", float s, uint8 z, float t, uint8 u"),
            normal(1, 4, 6, 6),
        ),
        "resize_tie": _case(
            "Column 4 lies half-way between two pixels",
            """(float[1,1,2,20] x) => (float[1,1,2,6] y) <int64[4] size = {1, 1, 2, 6}> {
                y = Resize<nearest_mode = "round_prefer_ceil">(x, "", "", size)
            }""",
            normal(1, 1, 2, 20),
        ),
        "wide_clip": _case(
            "Limits that no double holds",
            f"""(int64[3] x) => (int64[3] y) <int64 low = {{3}}, int64 high = {{{2**60 + 1}}}> {{
                y = Clip(x, low, high)
            }}""",
            np.array([2**60 + 3, 2**60 - 1, -5]),
        ),
        "dropout_mask": _case(
            "The mask before opset 12",
            "(float[6] x) => (float[6] y, bool[6] mask) { y, mask = Dropout(x) }",
            normal(6),
            opset=10,
        ),
        "cancelling_sum": _case(
            "Large terms leave a small sum",
            f"(float[1,256] x) => (float[1,1] y) <float[256,1] w = {{{listed}}}> "
            "{ y = MatMul(x, w) }",
            normal(1, 256, mean=1e4),
            tolerance=0.2,
        ),
        "offset_normalization": _case(
            "A mean far above the deviation",
            """(float[1,1,24,24] x) => (float[1,1,24,24] y) <float[1] g = {2}, float[1] b = {1}> {
                y = InstanceNormalization(x, g, b)
            }""",
            normal(1, 1, 24, 24, mean=1e4),
            tolerance=0.05,
        ),
        "reciprocal_product": _case(
            "The runtime divides once",
            """(float[40] x, float[40] w) => (float[40] y) <float one = {1}> {
                r = Div(one, x)
                y = Mul(r, w)
            }""",
            normal(40),
            normal(40),
            tolerance=1e-4,
        ),
    }.items()
