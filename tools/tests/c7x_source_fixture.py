"""Small float TFLite models, with nets for some of their operators."""

import json
import subprocess
from pathlib import Path

import c7x_files as c7x
from c7x_files import F32, S8, Layer

ROOT = Path(__file__).resolve().parents[2]
SHAPE, PLANES = [1, 4, 6, 2], (1, 2, 4, 6)


def write_source(
    path: Path,
    operators: list[tuple[str, list[int]]],
    outputs: list[int] | None = None,
    changes: dict[int, dict[str, object]] | None = None,
) -> Path:
    """Tensor k is called t<k>. Tensor 0 is the input, and operator k writes tensor k + 1."""
    tensors = [
        {"name": f"t{k}", "type": "FLOAT32", "shape": SHAPE} | (changes or {}).get(k, {})
        for k in range(len(operators) + 1)
    ]
    graph = {
        "tensors": tensors,
        "inputs": [0],
        "outputs": outputs or [len(operators)],
        "operators": [
            {"code": k, "inputs": inputs, "outputs": [k + 1]}
            for k, (_, inputs) in enumerate(operators)
        ],
    }
    codes = [{"builtin": name} for name, _ in operators]
    text = path.with_suffix(".json")
    text.write_text(
        json.dumps({"version": 3, "codes": codes, "subgraphs": [graph], "buffers": [{}]})
    )
    schema = ROOT / "formats/tflite/schema.fbs"
    subprocess.run(["flatc", "--binary", "-o", path.parent, schema, text], check=True)
    text.unlink()
    return path.with_suffix(".bin").replace(path)


def doubling(first: int, last: int, scale: float, channels_last: bool = True) -> list[Layer]:
    """The net of t<last> = t<first> + t<first>. It halves the scale, so the integers stay."""
    first_end, last_end = ({"role": role, "layout": int(channels_last)} for role in (0, 1))
    return [
        Layer(c7x.DATA, [], 0, f"t{first}", PLANES, F32),
        Layer(c7x.CONVERT, [0], 1, f"t{first}_netFormat", PLANES, S8, scale, parameters=first_end),
        Layer(
            c7x.SUM, [1, 1], 2, f"t{last}_netFormat", PLANES, S8, scale / 2, 6, parameters={8: 1}
        ),
        Layer(c7x.CONVERT, [2], 3, f"t{last}", PLANES, F32, parameters=last_end),
    ]


def rename_as_sdk(folder: Path, name: str, to: str) -> Path:
    """Leaves only the two binaries and the layers' names, as TI's SDK has them."""
    net = (folder / f"{name}_tidl_net.bin").rename(folder / f"tidl_net_{to}.bin")
    (folder / f"{name}_tidl_io_1.bin").rename(folder / f"tidl_io_{to}_1.bin")
    (folder / f"tempDir/{name}_tidl_net.bin.layer_info.txt").rename(f"{net}.layer_info.txt")
    (folder / "tempDir").rmdir()
    (folder / "allowedNode.txt").unlink(missing_ok=True)
    return net


def planar(values: list[float]) -> list[float]:
    return values[0::2] + values[1::2]


def standings(report):
    return [row["noise"]["standing"] for row in report["layers"]]
