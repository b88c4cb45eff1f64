"""Writes the Ethos-U cases: a sample of the TFLite cases and some networks, compiled by Vela."""

import json
import shutil
import zlib
from pathlib import Path

import numpy as np

from . import vela
from .case import solve
from .oracle import RefusedError
from .program import call
from .recipes import RECIPES
from .vela_known import named_faults

_VECTORS = Path(__file__).resolve().parents[2] / "vectors"
_PROGRAM = _VECTORS.parent / "build/bittrue"
_ONE_IN = 2
_NETWORK_BYTES = range(4_000, 16_000)
_MAX_NETWORK_DATA_BYTES = 12_000


def _has_known_fault(folder: Path) -> bool:
    """Any other difference stays among the cases, and fails the tests."""
    models = (folder / "source.tflite", folder / "model.tflite")
    for inputs in ([], ["-i", *sorted(folder.glob("input_*.bin"))]):
        report = call(_PROGRAM, "verify", *models, *inputs, statuses=(0, 1)).report
        if named_faults(report):
            return True
    return False


def _compile_in_place(folder: Path, build: vela.Build) -> bool:
    """Turns a TFLite case into an Ethos-U one, or removes it if Vela gets it wrong."""
    source = (folder / "model.tflite").read_bytes()
    try:
        compiled, database = vela.compile_model(source, build)
    except vela.CompileError:
        compiled = database = b""
    (folder / "source.tflite").write_bytes(source)
    (folder / "model.tflite").write_bytes(compiled)
    if not vela.uses_npu(compiled) or _has_known_fault(folder):
        shutil.rmtree(folder)
        return False
    if folder.name.startswith("network"):
        (folder / "debug.xml").write_bytes(database)
    description = json.loads((folder / "case.json").read_text())
    description |= {
        "target": build.accelerator,
        "profile": "tflm",
        "source": "source.tflite",
        "compiler": build.description,
    }
    (folder / "case.json").write_text(json.dumps(description, indent=2) + "\n")
    return True


def _write_network(build: vela.Build) -> None:
    folder = _VECTORS / "ethosu" / f"network_{build.name}"
    rng = np.random.default_rng(zlib.crc32(build.name.encode()))
    while True:
        try:
            case = solve(RECIPES["NETWORK"].draw(rng, "int8", large=True))
        except RefusedError:
            continue
        data_bytes = sum(array.nbytes for array in (*case.inputs, *case.expected))
        if len(case.content) in _NETWORK_BYTES and data_bytes <= _MAX_NETWORK_DATA_BYTES:
            case.write(folder)
            if _compile_in_place(folder, build):
                return


def main() -> None:
    shutil.rmtree(_VECTORS / "ethosu", ignore_errors=True)
    for source in sorted((_VECTORS / "tflite").iterdir()):
        # Choosing by name keeps each case unchanged when others come and go.
        turn, skip = divmod(zlib.crc32(source.name.encode()), _ONE_IN)
        build = vela.BUILDS[turn % len(vela.BUILDS)]
        if not skip and "float" not in source.name:
            folder = _VECTORS / "ethosu" / f"{source.name}_{build.name}"
            _compile_in_place(shutil.copytree(source, folder), build)
    for accelerator in vela.ACCELERATORS:
        _write_network(vela.Build(accelerator, "Size"))


if __name__ == "__main__":
    main()
