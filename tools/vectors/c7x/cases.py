"""A net as a case on disk, with the hash of each layer in `layers.tsv`."""

import json
from pathlib import Path

from tools.tests import c7x_files as c7x
from tools.tests.c7x_files import Header, Layer

from . import model

ORACLE = (
    "None: a regression case. The net was written by this project, not by TI's compiler, and its "
    "values come from a NumPy model of our reading of TI's rules, not from a board."
)


def write_case(
    folder: Path, layers: list[Layer], header: Header, frame: bytes, note: str, net: str = ""
) -> None:
    """`net` names a net file that is in the folder already."""
    folder.mkdir(parents=True, exist_ok=True)
    if not net:
        (folder / "net.bin").write_bytes(c7x.pack_net(layers, header))
    values = model.run(layers, header, [frame])
    (folder / "input_0.bin").write_bytes(frame)
    for k, layer in enumerate(c7x.outputs_of(layers)):
        (folder / f"expected_{k}.bin").write_bytes(model.trace_bytes(layer, values[layer.id]))
    rows = [
        f"{layer.id}\t{layer.kind}\t{model.digest(layer, values[layer.id])}\n"
        for layer in layers
        if layer.inputs
    ]
    (folder / "layers.tsv").write_text("".join(["data_id\tlayer_type\tsha256\n", *rows]))
    description = {"schema": 1, "target": "tidl-c7x", "model": net or "net.bin"}
    description |= {"oracle": ORACLE, "note": note}
    (folder / "case.json").write_text(json.dumps(description, indent=2) + "\n")
