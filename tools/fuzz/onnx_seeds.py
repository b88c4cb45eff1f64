"""Seeds for the reader of ONNX: our vectors."""

from collections.abc import Iterator
from pathlib import Path

from tools.fuzz.seed import VECTORS, Seed, input_options, read_files

MODEL = "model.onnx"


def onnx_seeds(_program: Path) -> Iterator[Seed]:
    for path in sorted(VECTORS.glob(f"onnx/*/{MODEL}")):
        run = ["run", MODEL, *input_options(path.parent), "--layers", "--json", "-o", "out"]
        commands = [run, [*run, "--arithmetic", "onnxruntime-unoptimized"], ["inspect", MODEL]]
        yield Seed(path.parent.name, read_files(path.parent, MODEL, "*.data"), commands)
