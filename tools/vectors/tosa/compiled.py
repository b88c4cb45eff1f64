"""Rewrites vectors/ethosu_tosa/: Vela's builds, with NPU modes that no TFLite model needs."""

import json
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import tosa_serializer
from ethosu.vela import vela

from . import reference
from .cases import solve
from .sketch import FRAMES, Sketch
from .writer import BITS, PROPAGATE, Tensor, limits

FOLDER = Path(__file__).resolve().parents[3] / "vectors/ethosu_tosa"
_NPU = "ethos-u85-256"
_SEED = 5
_SHAPE = (1, 2, 3, 5)
_TYPES = ("INT8", "INT16", "INT32")


def _any(sketch: Sketch, dtype: str, shape: tuple[int, ...] = _SHAPE) -> Tensor:
    return sketch.input(dtype, shape, limits(dtype))


def _rescale(
    sketch: Sketch, x: Tensor, dtype: str, multipliers: list[int], shifts: list[int]
) -> Tensor:
    """By channel it rounds twice, and otherwise once."""
    per_channel = len(multipliers) > 1
    modes = tosa_serializer.RoundingMode
    rounding = modes.DOUBLE_ROUND if per_channel else modes.SINGLE_ROUND
    constants = (("INT32", multipliers), ("INT8", shifts), (x.dtype, [0]), (dtype, [0]))
    operands = [x, *(sketch.constant(*each) for each in constants)]
    return sketch.add("RESCALE", operands, dtype, _SHAPE, True, rounding, per_channel, False, False)


def _wrapping(sketch: Sketch) -> None:
    half, word = _any(sketch, "INT16"), _any(sketch, "INT32")
    for x, dtype in ((half, "INT8"), (word, "INT8"), (word, "INT16")):
        sketch.add("CAST", [x], dtype, _SHAPE)
    sketch.add("MUL", [word, _any(sketch, "INT32"), sketch.constant("INT8", [0])], "INT32", _SHAPE)


def _shifts(sketch: Sketch) -> None:
    for dtype in _TYPES:
        x, count = _any(sketch, dtype), sketch.input(dtype, _SHAPE, (0, BITS[dtype] - 1))
        sketch.add("LOGICAL_LEFT_SHIFT", [x, count], dtype, _SHAPE)
        sketch.add("LOGICAL_RIGHT_SHIFT", [x, count], dtype, _SHAPE)
        scalar = sketch.constant(dtype, np.full((1, 1, 1, 1), -77))
        sketch.add("LOGICAL_RIGHT_SHIFT", [scalar, count], dtype, _SHAPE)
        sketch.add("ARITHMETIC_RIGHT_SHIFT", [x, count], dtype, _SHAPE, dtype != "INT16")


def _bits(sketch: Sketch) -> None:
    for dtype in _TYPES:
        x = _any(sketch, dtype)
        sketch.add("BITWISE_XOR", [x, _any(sketch, dtype)], dtype, _SHAPE)
        sketch.add("BITWISE_NOT", [x], dtype, _SHAPE)
        sketch.add("REDUCE_MIN", [x], dtype, (1, 2, 1, 5), 2, PROPAGATE)


def _scaled_bits(sketch: Sketch) -> None:
    def widened(x: Tensor, shift: int = 18) -> Tensor:
        return _rescale(sketch, x, "INT32", [1302819826], [shift])

    sketch.add("CLZ", [widened(_any(sketch, "INT16"))], "INT32", _SHAPE)
    a, b = _any(sketch, "INT8"), _any(sketch, "INT8")
    sketch.add("BITWISE_NOT", [widened(a)], "INT32", _SHAPE)
    for kind in ("BITWISE_AND", "BITWISE_OR", "BITWISE_XOR"):
        sketch.add(kind, [widened(a), widened(b, 20)], "INT32", _SHAPE)


def _rescale_table_scatter(sketch: Sketch) -> None:
    for dtype, result in (("INT16", "INT32"), ("INT32", "INT8")):
        x = sketch.input(dtype, _SHAPE, (-30000, 30000))
        multipliers = sketch.random.integers(2**30, 2**31, _SHAPE[-1]).tolist()
        _rescale(
            sketch, x, result, multipliers, sketch.random.integers(38, 41, _SHAPE[-1]).tolist()
        )
    x = _any(sketch, "INT16")
    table = sketch.constant("INT16", sketch.values("INT16", (513,), (-16384, 16383)))
    sketch.add("TABLE", [x, table], "INT32", _SHAPE)
    whole, rows = _any(sketch, "INT8", (2, 5, 3)), sketch.constant("INT32", [[4, 0], [1, 3]])
    sketch.add("SCATTER", [whole, rows, _any(sketch, "INT8", (2, 2, 3))], "INT8", (2, 5, 3))


def _max_pool_stride_4(sketch: Sketch) -> None:
    for dtype in _TYPES[:2]:
        x = _any(sketch, dtype, (1, 2, 5, 4))
        sketch.add("MAX_POOL2D", [x], dtype, (1, 2, 2, 4), [2, 3], [1, 4], [1, 0, 0, 2], PROPAGATE)


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    options = ["--accelerator-config", _NPU, "--output-format", "raw"]
    graphs = (_bits, _max_pool_stride_4, _rescale_table_scatter, _scaled_bits, _shifts, _wrapping)
    for draw in graphs:
        name = draw.__name__.lstrip("_")
        sketch = Sketch([_SEED, *name.encode()], size=60)
        draw(sketch)
        case, folder = solve(sketch, exposed=0), FOLDER / f"{name}_{_NPU.removeprefix('ethos-')}"
        case.write(folder)
        source = (folder / "model.tosa").rename(folder / "source.tosa")
        with tempfile.TemporaryDirectory() as scratch:
            vela.main([*options, "--output-dir", scratch, str(source)])
            shutil.copy(Path(scratch) / "source_vela.npz", folder / "model.npz")
        description = {
            "schema": 1,
            "target": _NPU,
            "model": "model.npz",
            "source": source.name,
            "frames": FRAMES,
            "oracle": reference.describe(),
            "compiler": " ".join(["Vela", version("ethos-u-vela"), *options]),
            "note": ", ".join(dict.fromkeys(case.kinds)),
        }
        (folder / "case.json").write_text(json.dumps(description, indent=2) + "\n")


if __name__ == "__main__":
    main()
