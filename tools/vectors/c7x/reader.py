"""Reads a net file back into the writer's layers, so that the model can run TI's own nets."""

import struct
from dataclasses import replace
from typing import Any

from tools.tests import c7x_files as c7x
from tools.tests.c7x_files import Header, Layer


def _read_header(data: bytes) -> Header:
    words = struct.unpack_from("<46i", data)
    cores = 1 if words[0] < c7x.V10_0 else 4 if words[28] == 0 else 2 if words[25] else 1
    header = Header(words[0], words[8], cores, device=words[1], calibration=words[9])
    _, _, sections, first = header.places
    if header.version == c7x.V10 and words[sections // 4 + 2] >= first + words[2] * 1848:
        return replace(header, records_of=c7x.V11_0)
    return header


def _read_layer(data: bytes, at: int, header: Header) -> Layer:
    def words(offset: int, code: str) -> tuple[Any, ...]:
        return struct.unpack_from(f"<{code}", data, at + offset)

    record, is_early = header.record, header.version == c7x.V8
    kind, kernel_kind = words(record.kind, "2i")
    step, (count,) = 92 if is_early else 4, words(record.inputs, "i")
    parameters: dict[str, Any] = {}
    for name, (offset, code) in c7x.fields(header, kind).items():
        values = words(offset, "i" if code == "block" else code)
        if code == "block":
            parameters[name] = memoryview(data)[values[0] :]
        else:
            parameters[name] = values if values[1:] else values[0] - record.rank * (name == "axis")
    return Layer(
        kind,
        [words(record.inputs + 8 + k * step, "i")[0] for k in range(count)],
        id=words(record.tensor, "i")[0],
        name="",
        shape=words(record.tensor + record.dimensions, f"{record.rank}i"),
        type=words(record.tensor + 4, "i")[0],
        scale=words(record.tensor + 32, "f")[0],
        shift=words(record.tensor + record.shift, "i")[0],
        activation=words(record.activation + 16, "i")[0],
        zero_point=0 if is_early else words(record.tensor + 36, "i")[0],
        kernel_kind=1 if is_early else kernel_kind,
        parameters=parameters,
        weight_bits=words(record.weight_bits, "i")[0],
    )


def read_net(data: bytes) -> tuple[list[Layer], Header]:
    """Trusts the file. Each block of data reaches to its end."""
    header = _read_header(data)
    (count,), first = struct.unpack_from("<i", data, 8), header.places[3]
    layers = [_read_layer(data, first + k * header.record.size, header) for k in range(count)]
    closing = [layer for layer in layers if layer.kind == c7x.DATA and layer.inputs]
    outputs = {layer.inputs[0] for layer in closing}
    kept = [layer for layer in layers if layer.kind != c7x.DATA or not layer.inputs]
    return [replace(layer, is_output=layer.id in outputs) for layer in kept], header
