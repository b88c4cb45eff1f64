"""Checks the NumPy model on TI's real nets, and on its recorded softmax outputs.

Usage: python -m tools.vectors.c7x.real_nets "$BITTRUE_DATA"

The nets' hashes are those of another NumPy model. Only the softmax outputs are TI's own.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from tools.tests import c7x_files as c7x
from tools.tests.c7x_files import Header, Layer

from . import model
from .reader import read_net


def _nets(case: Path) -> Iterator[tuple[Path, dict[int, str]]]:
    """Each net of a case, with its layers' hashes by data id."""
    facts = json.loads((case / "case.json").read_text())
    builds = facts.get("nets") or facts.get("compilations") or {"": facts}
    for name, build in builds.items():
        rows = build.get("prototype_layers", [])
        if hashes := {row["data_id"]: row["sha256"] for row in rows if row.get("sha256")}:
            if name:
                yield next((case / name).rglob("*net*.bin")), hashes
            else:
                yield case.parents[1] / "tidl-c7x" / facts["net"].removeprefix("../"), hashes


def check_net(net: Path, frame: bytes, hashes: dict[int, str]) -> list[bool]:
    layers, header = read_net(net.read_bytes())
    layers = [layer for layer in layers if layer.id in hashes or layer.kind == c7x.DATA]
    values = model.run(layers, header, [frame])
    found = {layer.id: model.digest(layer, values[layer.id]) for layer in layers}
    return [found.get(data_id) == wanted for data_id, wanted in hashes.items()]


def check_softmax(case: Path) -> Iterator[bool]:
    for row in json.loads((case / "case.json").read_text())["files"]:
        shape = (1, 1, 1, row["length"])
        layers = [
            Layer(c7x.DATA, [], 0, "", shape, scale=row["input_scale"]),
            Layer(c7x.SOFTMAX, [0], 1, "", shape, c7x.F32),
        ]
        frame = (case / f"{row['name']}_input.s8").read_bytes()
        values = model.run(layers, Header(device=4 if row["lanes"] == 8 else 1), [frame])
        yield values[1].tobytes() == (case / f"{row['name']}_output.f32").read_bytes()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "tidl-c7x-networks"
    results = {"softmax-recorded": list(check_softmax(folder / "softmax-recorded"))}
    for frame in sorted(folder.glob("*/input.*")):
        for net, hashes in _nets(frame.parent):
            results[str(net.relative_to(folder.parent))] = check_net(
                net, frame.read_bytes(), hashes
            )
    for name, equal in results.items():
        print(f"{name}: {sum(equal)} of {len(equal)} equal")
    return int(len(results) == 1 or not all(map(all, results.values())))


if __name__ == "__main__":
    sys.exit(main())
