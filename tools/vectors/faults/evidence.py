"""What a device saves or prints, in each form."""

import io
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from .network import Network, Values, stored_bytes

Files = dict[str, bytes]  # By relative path.


def _whole(network: Network, values: Values) -> Files:
    files = {}
    for layer in network.layers:
        content = io.BytesIO()
        stored = np.ascontiguousarray(values[layer.output], layer.dtype)
        np.save(content, stored.reshape(layer.file_shape))
        files[f"dump/tensor_{layer.output}.npy"] = content.getvalue()
    return files


def _first_64(network: Network, values: Values) -> Files:
    lines = []
    for layer in network.layers:
        shown = [str(value) for value in values[layer.output].reshape(-1)[:64]]
        lines.append(f"layer {layer.index} {layer.kind} first {len(shown)}\n")
        lines += [" ".join(shown[at : at + 16]) + "\n" for at in range(0, len(shown), 16)]
    return {"first64.log": "".join(lines).encode()}


def _checksums(network: Network, values: Values) -> Files:
    text = ""
    for layer in network.layers:
        data = stored_bytes(layer, values)
        text += f"layer {layer.index} output 0 bytes={len(data)} crc32={zlib.crc32(data):#010x}\n"
    return {"crc32.log": text.encode()}


def _final(network: Network, values: Values) -> Files:
    # Without these names, an output that is far from the right one gets no verdict.
    outputs = enumerate(network.outputs)
    return {f"final/output_{k}.bin": stored_bytes(layer, values) for k, layer in outputs}


FORMS: dict[str, Callable[[Network, Values], Files]] = {
    "whole": _whole,
    "first64": _first_64,
    "crc32": _checksums,
    "final": _final,
}


def write(files: Files, folder: Path) -> Path:
    """Returns the file or folder to give to `compare`."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder / Path(next(iter(files))).parts[0]
