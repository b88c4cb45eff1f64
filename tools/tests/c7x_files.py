"""Writes small C7x nets, descriptors, folders and traces for the tests."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

V8, V9, V10, V11_1, V11_2 = 0x20211201, 0x20230802, 0x20241120, 0x20250821, 0x20251208
U8, S8, F32 = 0, 1, 6
DATA, CONVOLUTION, POOLING, SUM, SOFTMAX, CONCAT, CONVERT, RESHAPE = 0, 1, 2, 5, 7, 12, 29, 38


@dataclass
class Layer:
    kind: int
    inputs: list[int]
    id: int
    name: str
    shape: tuple[int, int, int, int]
    type: int = S8
    scale: float = 1.0
    shift: int = 0
    activation: int = 0
    zero_point: int = 0
    kernel_kind: int = 1
    # By their offsets in the record. Bytes go to the file's end, and their offset here.
    parameters: dict[int, int | float | bytes] = field(default_factory=dict)


def put(data: bytearray, offset: int, *values: float) -> None:
    for k, value in enumerate(values):
        struct.pack_into("<f" if isinstance(value, float) else "<i", data, offset + 4 * k, value)


def net_bytes(layers: list[Layer], version: int = V9, style: int = 2, cores: int = 1) -> bytes:
    """The last layer is the output."""
    # Statistics flag, inference mode, sections, first layer.
    header = {1: (76, 92, 104, 176), 2: (80, 96, 104, 176), 4: (88, 104, 112, 184)}[cores]
    # Size, activation, type, tensor, dimensions, weight bits.
    size, activation, kind, tensor, dimensions, bits = {
        V11_1: (1848, 1560, 1584, 1696, 92, 1832),
        V11_2: (1848, 1560, 1588, 1700, 92, 1832),
    }.get(version, (1800, 1556, 1560, 1672, 84, 1792))
    statistics, mode, sections, first = header if size == 1848 else (72, 88, 96, 160)
    plan = first + size * (len(layers) + 1)
    data = bytearray(plan + 64)
    put(data, 0, version, 0, len(layers) + 1, 1)
    put(data, 32, style)
    put(data, 64, plan)
    put(data, statistics, 1)
    put(data, mode, 0, cores)
    for index, layer in enumerate(layers):
        at = first + index * size
        put(data, at + activation, layer.activation)
        put(data, at + kind, layer.kind, layer.kernel_kind, len(layer.inputs) or -1, 1)
        put(data, at + kind + 16, *layer.inputs)
        put(data, at + tensor, layer.id, layer.type)
        put(data, at + tensor + 32, float(layer.scale), layer.zero_point)
        put(data, at + tensor + 68, layer.shift)
        inner = (1, 1) if size == 1848 else ()
        put(data, at + tensor + dimensions, layer.shape[0], *inner, *layer.shape[1:])
        put(data, at + bits, 8)
        for offset, value in layer.parameters.items():
            put(data, at + offset, len(data) if isinstance(value, bytes) else value)
            data += value if isinstance(value, bytes) else b""
    put(data, plan - size + kind, DATA, 1, 1, -1, layers[-1].id)
    for k, section in enumerate([(plan, 0), (len(data) - plan - 64, plan + 64), (64, plan)]):
        put(data, sections + 16 * k + 8, *section)
    return bytes(data)


def descriptor_bytes(layers: list[Layer], size: int = 37272) -> bytes:
    """Of one input, the first layer, and one output, the last."""
    data = bytearray(size)
    put(data, 0, 1, 1)
    # Width, height, channels, batch, type, data id, scale, name; then D2 and D1.
    if size < 40000:
        shift = size - 37256
        sides = [
            [shift + at for at in (520, 648, 776, 1032, 1928, 2312, 2440, 2568)],
            [shift + at for at in (18952, 19080, 19208, 19464, 20232, 20360, 36872, 20488)],
        ]
    else:
        row = 128 * (size // 94592)
        outputs = 24 + row * (23 + 128)
        sides = [
            [24 + row * k for k in (4, 5, 6, 10, 17, 20, 21, 22, 7, 8)],
            [outputs + 4 * row * k for k in (0, 1, 4, 6, 12, 13, 14 + 128, 14, 2, 3)],
        ]
    for layer, offsets in zip((layers[0], layers[-1]), sides, strict=True):
        values = (*layer.shape[::-1], layer.type, layer.id, float(layer.scale), 0, 1, 1)
        for offset, value in zip(offsets, values, strict=False):
            put(data, offset, value)
        data[offsets[7] : offsets[7] + len(layer.name)] = layer.name.encode()
    return bytes(data)


def layer_info(layers: list[Layer], split_mode: str = "") -> str:
    rows = [(layer.id, layer.name) for layer in layers] + [(0, layers[0].name)]
    return "".join(f"{k} {id_} {split_mode}{name} \n" for k, (id_, name) in enumerate(rows))


def write_subgraph(folder: Path, name: str, layers: list[Layer], version: int = V9) -> None:
    (folder / "tempDir").mkdir(parents=True, exist_ok=True)
    (folder / f"{name}_tidl_net.bin").write_bytes(net_bytes(layers, version))
    size = 37272 if version == V9 else 378392
    (folder / f"{name}_tidl_io_1.bin").write_bytes(descriptor_bytes(layers, size))
    (folder / f"tempDir/{name}_tidl_net.bin.layer_info.txt").write_text(layer_info(layers))


def write_trace(
    folder: Path,
    layer: Layer,
    values: Sequence[float],
    base: str = "tidl_trace",
    cores: int = 0,
    floats: bool = False,
) -> list[Path]:
    """The default base has the short form of name, and any other the long one."""
    folder.mkdir(exist_ok=True)
    _, channels, height, width = layer.shape
    code = "f" if floats else {U8: "B", S8: "b", F32: "f"}[layer.type]
    paths = []
    for core in range(max(cores, 1)):
        rows = range(height * core // max(cores, 1), height * (core + 1) // max(cores, 1))
        band = [value for k, value in enumerate(values) if k // width % height in rows]
        batch = "00001" if base == "tidl_trace" else "0001_0001_00001"
        name = f"{base}{layer.id:04}_{batch}_{channels:05}_{width:05}x{len(rows):05}"
        prefix = f"C7x_{core + 1}_" if cores else ""
        if band:
            paths.append(folder / (prefix + name + ("_float.bin" if code == "f" else ".y")))
            paths[-1].write_bytes(struct.pack(f"<{len(band)}{code}", *band))
    return paths
