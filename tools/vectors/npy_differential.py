"""Compares bittrue's reading and writing of .npy files with NumPy's, in every order and version."""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import program

PROGRAM = Path("build/bittrue")
BYTE_ORDERS: tuple[Literal["<", ">"], ...] = ("<", ">")
CASES = ("abs_int8", "add_uint8", "abs_int16", "add_int32", "add_int64", "add_float32")
DEMO = Path("examples/xnnpack_divergence")
PAIR = Path("vectors/accuracy/vision")


def call(*words: str | Path) -> Any:  # noqa: ANN401
    statuses = (0, 1, 3) if words[0] == "compare" else (0,)
    return program.call(PROGRAM, *words, statuses=statuses).report


def layouts(array: NDArray[Any], path: Path) -> Iterator[str]:
    """Saves the array in each way in turn."""
    for order, ends, version in itertools.product("CF", BYTE_ORDERS, (1, 2, 3)):
        stored = np.array(array, array.dtype.newbyteorder(ends), order="F" if order == "F" else "C")
        with path.open("wb") as file:
            np.lib.format.write_array(file, stored, (version, 0))  # type: ignore[no-untyped-call]
        yield f"{array.dtype} {array.shape}, order {order}{ends}, version {version}"


def tensors(case: Path, folder: Path) -> Iterator[tuple[str, bool]]:
    model, inputs = case / "model.tflite", sorted(case.glob("input_*.bin"))
    ends = call("inspect", model)
    flags: list[str | Path] = [word for path in inputs for word in ("-i", path)]

    def array(path: Path, row: dict[str, Any]) -> NDArray[Any]:
        return np.fromfile(path, row["dtype"]).reshape(-1, *row["shape"])

    expected = array(case / "expected_0.bin", ends["outputs"][0])
    for name in layouts(array(inputs[0], ends["inputs"][0]), folder / "in.npy"):
        call("run", model, "-i", folder / "in.npy", *flags[2:], "--layers", "-o", folder / "out")
        written = np.load(written_path := next((folder / "out/layers").iterdir()))
        written_path.unlink()
        yield f"input {name}", written.dtype == expected.dtype and (written == expected).all()
    for name in layouts(expected, folder / "output_0.npy"):
        report = call("compare", model, folder / "output_0.npy", *flags, "--require-all")
        yield f"dump {name}", report["verdict"] == "match"


def doubles(folder: Path) -> Iterator[tuple[str, bool]]:
    model, dump = DEMO / "model.tflite", folder / "layer_0.npy"
    row = call("inspect", model)["layers"][0]
    stored = np.load(DEMO / f"device/tensor_{row['tensor']}.npy").astype(float)
    for name in layouts((stored - row["zero_point"]) * row["scale"], dump):
        report = call("compare", model, dump, "-i", DEMO / "input_0.bin")
        compared = report["coverage"]["elements"] == stored.size
        yield f"dequantised {name}", compared and report["first_mismatch"] is None

    measure: list[str | Path] = ["accuracy", PAIR / "float.tflite", PAIR / "int8.tflite", "-i"]
    data, labels = PAIR / "input_0.npy", folder / "labels.npy"
    plain = call(*measure, data)["layers"]
    for name in layouts(np.load(data).astype(float), folder / "data.npy"):
        yield f"data set {name}", call(*measure, folder / "data.npy")["layers"] == plain
    classes = np.arange(20) * 7 % 10
    np.savetxt(folder / "labels.txt", classes)
    plain = call(*measure, data, "--labels", folder / "labels.txt")["outputs"]
    for name in layouts(np.eye(10)[classes], labels):
        yield f"labels {name}", call(*measure, data, "--labels", labels)["outputs"] == plain


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        results = [*doubles(Path(folder))]
        for case in (*CASES, "logical_not_bool"):
            results += tensors(Path("vectors/tflite") / case, Path(folder))
    wrong = [name for name, right in results if not right]
    print(*wrong, f"{len(results) - len(wrong)} of {len(results)} agree with NumPy", sep="\n")
    return 1 if wrong else 0


if __name__ == "__main__":
    raise SystemExit(main())
