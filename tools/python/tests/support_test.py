"""What the tests of the package share, and the tests of the package as a whole."""

import json
import os
import subprocess
import sys
from pathlib import Path

import bittrue
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import Builder

ROOT = Path(__file__).resolve().parents[3]
PROGRAM = os.environ.get("BITTRUE_PROGRAM", ROOT / "build/bittrue")
DEMO = ROOT / "examples/xnnpack_divergence"
MODEL, INPUT, DEVICE = DEMO / "model.tflite", DEMO / "input_0.bin", DEMO / "device"
VECTORS = ROOT / "vectors"
VISION = VECTORS / "accuracy/vision"


def outside_data(name):
    folder = Path(os.environ.get("BITTRUE_DATA", ROOT / "absent")) / name
    if not folder.exists():
        assert not os.environ.get("BITTRUE_REQUIRE_DATA"), f"{folder} is missing"
        pytest.skip(f"BITTRUE_DATA has no {name}")
    return folder


def command_json(*arguments):
    result = subprocess.run([PROGRAM, *arguments, "--json"], capture_output=True, check=False)
    return json.loads(result.stdout), result.returncode


def frames_of(folder, stem, tensors):
    """The stacked frames of a case's input_<k>.bin or expected_<k>.bin."""
    return [
        np.fromfile(folder / f"{stem}_{k}.bin", tensor.dtype).reshape(-1, *tensor.shape)
        for k, tensor in enumerate(tensors)
    ]


def unpack(path):
    return schema.ModelT.InitFromPackedBuf(bytearray(path.read_bytes()))


def pack(model):
    builder = Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def test_the_version_is_the_command_s():
    text = subprocess.check_output([PROGRAM, "--version"], text=True)
    assert text.startswith(f"bittrue {bittrue.__version__} (")


def test_the_example_runs():
    script = ROOT / "examples/python/find_divergence.py"
    lines = subprocess.check_output([sys.executable, "-B", script], text=True).splitlines()
    assert lines[1:] == [
        "The first mismatch is in layer 1 from rounding-float",
        "Every layer matches as xnnpack",
    ]


def test_the_manual_s_examples_run(monkeypatch, tmp_path):
    for name in ("examples", "vectors"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    blocks = (ROOT / "docs/python.md").read_text().split("```python\n")[1:]
    assert len(blocks) >= 4
    script = "".join(block.split("```")[0] for block in blocks if "Client(" not in block)
    exec(script, {})
