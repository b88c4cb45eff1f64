"""Seeds for the reader of TOSA: our vectors, and a small graph with ExecuTorch's debug records."""

import json
from collections.abc import Iterator
from pathlib import Path

from tools.fuzz.seed import VECTORS, Seed, flatbuffer, input_options, read_files

MODEL = "model.tosa"


def named_seed() -> Seed:
    stack = {"a": ["", "Net"], "b": ["features.0", "ReLU"]}
    record = {
        "tosa_info": {"node_name": "y", "operator_name": "Op.CLAMP"},
        "torch_info": {"stack_trace": ["forward"], "nn_module_stack": stack},
    }
    clamp = {
        "code": "CLAMP",
        "settings_type": "CLAMP",
        "settings": {"low": [0], "high": [99]},
        "inputs": ["x"],
        "outputs": ["y"],
        "location": {"text": json.dumps(record)},
    }
    tensors = [{"name": name, "shape": [2, 3], "type": "INT8"} for name in "xy"]
    block = {"operators": [clamp], "tensors": tensors, "inputs": ["x"], "outputs": ["y"]}
    root = {"version": {"first": 1, "second": 0, "third": 0}, "regions": [{"blocks": [block]}]}
    files = {
        MODEL: flatbuffer("formats/tosa/schema.fbs", root),
        "debug.json": json.dumps([record]).encode(),
    }
    return Seed("modules", files, [["inspect", MODEL, "--modules", "debug.json"]])


def tosa_seeds(_program: Path) -> Iterator[Seed]:
    yield named_seed()
    for path in sorted(VECTORS.glob(f"tosa/*/{MODEL}")):
        commands = [
            ["run", MODEL, *input_options(path.parent), "--layers", "--json", "-o", "out"],
            ["inspect", MODEL],
        ]
        yield Seed(path.parent.name, read_files(path.parent, MODEL), commands)
