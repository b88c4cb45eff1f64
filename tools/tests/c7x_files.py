"""Writes C7x nets, descriptors, folders and traces, for the tests and for tools/vectors/c7x."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

V8, V9, V9_2, V10_0, V10 = 0x20211201, 0x20230802, 0x20240401, 0x20240719, 0x20241120
V11_0, V11_0_8, V11_1, V11_2 = 0x20250429, 0x20250630, 0x20250821, 0x20251208
UNKNOWN = 0x20260423  # A release whose layout is not known.
U8, S8, U16, S16, F32 = 0, 1, 2, 3, 6
CODES = {U8: "B", S8: "b", U16: "H", S16: "h", F32: "f"}
DATA, CONVOLUTION, POOLING, SUM, INNER_PRODUCT, SOFTMAX, BATCH_NORM = 0, 1, 2, 5, 6, 7, 8
DECONVOLUTION, CONCAT, SLICE, CROP, FLATTEN, ARGMAX, RESIZE = 11, 12, 14, 15, 16, 18, 21
DEPTH_TO_SPACE, PAD, CONVERT, SQUEEZE, RESHAPE, CONSTANT, TRANSPOSE = 24, 26, 29, 34, 38, 39, 41
ELEMENT_WISE = SUM
CHANNELS, HEIGHT, WIDTH = -3, -2, -1


@dataclass
class Layer:
    kind: int
    inputs: list[int]
    id: int
    name: str
    shape: tuple[int, ...]  # N, C, H, W, or N, D1, D2, C, H, W.
    type: int = S8
    scale: float = 1.0
    shift: int = 0
    activation: int = 0
    zero_point: int = 0
    kernel_kind: int = 1
    # By the names of `fields`, or by offset in the record. Bytes are stored apart, and their
    # offset here. An "axis" counts from the last dimension.
    parameters: dict[Any, Any] = field(default_factory=dict)
    weight_bits: int = 8
    is_output: bool = False  # If no layer is one, the last is.

    @property
    def dims(self) -> tuple[int, ...]:
        return self.shape if len(self.shape) == 6 else (self.shape[0], 1, 1, *self.shape[1:])


class Record(NamedTuple):
    """A layer record's size, and the offsets of its parts."""

    size: int
    activation: int
    table: int
    kind: int
    inputs: int  # Of the input count. The output count and the data ids follow.
    tensor: int
    weight_bits: int
    shift: int  # From the tensor, as are the dimensions.
    dimensions: int
    rank: int


_RECORDS = {
    V8: Record(4532, 1540, 0, 1560, 1564, 3044, 4524, 60, 76, 4),
    V9: Record(1800, 1540, 0, 1560, 1568, 1672, 1792, 68, 84, 4),
    **dict.fromkeys((V9_2, V10_0, V10), Record(1824, 1544, 0, 1564, 1572, 1676, 1808, 68, 92, 6)),
    **dict.fromkeys(
        (V11_0, V11_0_8, V11_1), Record(1848, 1544, 1564, 1584, 1592, 1696, 1832, 68, 92, 6)
    ),
    V11_2: Record(1848, 1544, 1568, 1588, 1596, 1700, 1832, 68, 92, 6),
}


@dataclass(frozen=True)
class Header:
    version: int = V9
    style: int = 2
    cores: int = 1  # The SoC's, which decide the layout.
    cores_in_use: int = 0  # By default all.
    device: int = 0
    calibration: int = 0
    records_of: int = 0  # Another release, as 10.1 may have the records of 10.0 or of 11.0.

    @property
    def record(self) -> Record:
        return _RECORDS.get(self.records_of or self.version, _RECORDS[V9])

    @property
    def places(self) -> tuple[int, int, int, int]:
        """Of the statistics flag, the inference mode, the section table and the first layer."""
        if self.version == V8:
            return 68, 0, 0, 80
        if self.version < V10_0:
            return 72, 88, 96, 160
        return {1: (76, 92, 104, 176), 2: (80, 96, 104, 176), 4: (88, 104, 112, 184)}[self.cores]

    @property
    def descriptor_size(self) -> int:
        by_release = {V8: 37256, V9: 37272, V9_2: 24 + 93952 * self.cores, V11_2: 378392}
        return by_release.get(self.version, 24 + 94592 * self.cores)


# Each word is "name:offset", for an int32, or "name:offset:code", with a format of `struct` or
# "block" for the offset of data. A name with no offset follows its predecessor.
_WINDOW = "groups kernel_w kernel_h stride_w stride_h dilation_w dilation_h pad_w pad_h"
_STAGE = "offsets:24:block multipliers:28:block shifts:32:block"
_CONVOLUTION = (
    f"weights:0:block bias:4:block weight_scales:8:block {_STAGE} depthwise_scales:36:block "
    f"in_channels:44 out_channels {_WINDOW} left right top bottom weight_scale:104:f "
    "bias_scale:108:f has_bias:140 lowest:232 highest"
)
_FIELDS = {
    CONVOLUTION: _CONVOLUTION,
    DECONVOLUTION: _CONVOLUTION,
    POOLING: "average:4 kernel_w kernel_h stride_w stride_h pad_w pad_h top bottom left right",
    ELEMENT_WISE: "operation:8 multiplier:120:B shift:121:B offset:124 weights:136:block",
    INNER_PRODUCT: f"weights:0:block bias:4:block {_STAGE} rows:44 depth columns weight_scale:60:f "
    "bias_scale:64:f has_bias:92 first_transposed second_transposed constant_operand",
    SOFTMAX: "axis:12",
    BATCH_NORM: "weights:0:block bias:4:block common_bias:12 gain:16 intercept:24 "
    "weight_scale:28:f bias_scale:32:f",
    CONCAT: "axis:0 offsets:8:block multipliers:12:block shifts:16:block",
    SLICE: "start:0 end axis:68 step",
    CROP: "left:12 top",
    ARGMAX: "last_of_equals:8 maximum",
    RESIZE: "mode:0 ratios:4:6f insertion:28",
    DEPTH_TO_SPACE: "block:0",
    PAD: "top:0 bottom left right mode:20 values:24:block",
    CONVERT: "role:0 layout second_layout in_zero_point out_zero_point",
    CONSTANT: "data:0:block",
    TRANSPOSE: "axes:4:6i",
}
_FIELDS_8_2 = {
    CONVOLUTION: f"weights:0:block bias:4:block in_channels:16 out_channels {_WINDOW} "
    "weight_scale:60:f bias_scale:64:f has_bias:96",
    POOLING: "average:4 kernel_w kernel_h stride_w stride_h pad_w pad_h",
    INNER_PRODUCT: "weights:0:block bias:4:block depth:12 columns weight_scale:24:f "
    "bias_scale:28:f",
}


def fields(header: Header, kind: int) -> dict[str, tuple[int, str]]:
    """The offset and the format of each parameter that this release has for this kind of layer."""
    record, version = header.record, header.version
    words = (_FIELDS | _FIELDS_8_2 if version == V8 else _FIELDS).get(kind, "")
    at = record.activation
    words += f" slopes:{at}:block slope_scale:{at + 4}:f clip:{at + 8}:2f"
    words += f" alignment:{record.weight_bits + 4}"
    if record.table:
        words += f" slope_exponent:{record.table} result_exponent table:{record.table + 8}:block"
        words += " table_size method"
    found, offset = {}, 0
    for name, *rest in (word.split(":") for word in words.split()):
        offset = int(rest[0]) if rest else offset + 4
        moved = kind == INNER_PRODUCT and version == V11_2 and 60 <= offset < at
        found[name] = (offset + 4 * moved, rest[1] if rest[1:] else "i")
    if kind == RESIZE and record.rank == 4:
        found["ratios"] = (4, "4f")
    for name, first in (("common_bias", V11_0), ("last_of_equals", V11_1), ("maximum", V11_2)):
        if version < first:
            found.pop(name, None)
    return found


def put(data: bytearray, offset: int, *values: float) -> None:
    for k, value in enumerate(values):
        struct.pack_into("<f" if isinstance(value, float) else "<i", data, offset + 4 * k, value)


def outputs_of(layers: list[Layer]) -> list[Layer]:
    return [layer for layer in layers if layer.is_output] or layers[-1:]


def _aligned(size: int) -> int:
    return -(-size // 64) * 64


def _record_bytes(layer: Layer, header: Header, blocks: bytearray, blocks_at: int) -> bytearray:
    record, named = header.record, fields(header, layer.kind)
    data = bytearray(record.size)
    put(data, record.activation + 16, layer.activation)
    put(data, record.kind, layer.kind, layer.kernel_kind)
    put(data, record.inputs, len(layer.inputs) or -1, 1)
    for k, source in enumerate(layer.inputs):
        put(data, record.inputs + 8 + k * (92 if header.version == V8 else 4), source)
    put(data, record.tensor, layer.id, layer.type)
    put(data, record.tensor + 32, float(layer.scale), layer.zero_point)
    put(data, record.tensor + record.shift, layer.shift)
    put(data, record.tensor + record.dimensions, *(layer.dims if record.rank == 6 else layer.shape))
    put(data, record.weight_bits, layer.weight_bits)
    defaults = {"axis": WIDTH if layer.kind == SOFTMAX else CHANNELS, "maximum": 1, "step": 1}
    for key, value in (
        {k: v for k, v in defaults.items() if k in named} | layer.parameters
    ).items():
        plain = "f" if isinstance(value, float) else "i"
        offset, code = named[key] if isinstance(key, str) else (key, plain)
        if isinstance(value, bytes):
            put(data, offset, blocks_at + len(blocks))
            blocks += value.ljust(_aligned(len(value)), b"\0")
        elif isinstance(value, tuple):
            struct.pack_into(f"<{code}", data, offset, *value[-int(code[0]) :])
        else:
            struct.pack_into(f"<{code}", data, offset, value + record.rank * (key == "axis"))
    return data


def pack_net(layers: list[Layer], header: Header) -> bytes:
    """The memory plan and the graph compiler's data are blank, so no device can load it."""
    record, outputs = header.record, outputs_of(layers)
    statistics, mode, sections, first = header.places
    count = len(layers) + len(outputs)
    structure = _aligned(first + count * record.size)
    blocks, blocks_at = bytearray(), structure + 64 * (1 if header.version >= V10_0 else 2)
    data = bytearray(first)
    for layer in layers:
        data += _record_bytes(layer, header, blocks, blocks_at)
    for layer in outputs:
        closing = bytearray(record.size)
        put(closing, record.kind, DATA, 1)
        put(closing, record.inputs, 1, -1, layer.id)
        data += closing
    data = data.ljust(blocks_at, b"\0") + blocks
    is_wide = all(layer.weight_bits == 16 for layer in layers if layer.inputs)
    put(data, 0, header.version, header.device, count, 1 + is_wide)
    put(data, 32, header.style, header.calibration)
    put(data, statistics, 1)
    if header.version == V8:
        put(data, 64, len(data))
        return bytes(data) + bytes(536720 + 4776 * count)
    graph = len(data) if header.version >= V10_0 else structure + 64
    data = data.ljust(graph + 64, b"\0")
    put(data, 64, structure)
    put(data, mode, 0, header.cores_in_use or header.cores)
    for k, section in enumerate(
        [(structure, 0), (len(blocks), blocks_at), (64, structure), (64, graph)]
    ):
        put(data, sections + 16 * k + 8, *section)
    return bytes(data)


def net_bytes(layers: list[Layer], version: int = V9, style: int = 2, cores: int = 1) -> bytes:
    return pack_net(layers, Header(version, style, cores))


def _descriptor_places(size: int) -> list[dict[str, int]]:
    """Where each array starts, for the inputs and for the outputs."""
    names = [
        "width",
        "height",
        "channels",
        "pitch",
        "batch",
        "type",
        "zero_point",
        "layout",
        "id",
        "scale",
        "name",
        "d2",
        "d1",
    ]
    if size < 40000:
        inputs = (520, 648, 776, 904, 1032, 1928, 2056, 2184, 2312, 2440, 2568)
        outputs = (18952, 19080, 19208, 19336, 19464, 20232, 37000, 37128, 20360, 36872, 20488)
        sides = [[at + size - 37256 for at in side] for side in (inputs, outputs)]
    else:
        row = 128 * (size // 93952)
        # Release 9.2 lacks the array of buffer sizes that ends the inputs.
        second = 24 + row * (150 if (size - 24) % 93952 == 0 else 151)
        sides = [
            [24 + row * k for k in (4, 5, 6, 9, 10, 17, 18, 19, 20, 21, 22, 7, 8)],
            [second + 4 * row * k for k in (0, 1, 4, 5, 6, 12, 143, 144, 13, 142, 14, 2, 3)],
        ]
    return [dict(zip(names, side, strict=False)) for side in sides]


def descriptor_bytes(layers: list[Layer], size: int = 37272) -> bytes:
    sides = [layer for layer in layers if layer.kind == DATA], outputs_of(layers)
    data = bytearray(size)
    put(data, 0, *map(len, sides), *([1, 1, 1] if size > 37256 else []))
    # The caller's layout is in the conversion beside an input or output.
    layouts = {
        layer.id if layer.parameters["role"] else layer.inputs[0]: layer.parameters.get("layout", 0)
        for layer in layers
        if layer.parameters.get("role") in (0, 1)
    }
    for side, places in zip(sides, _descriptor_places(size), strict=True):
        for k, layer in enumerate(side):
            batch, d1, d2, channels, height, width = layer.dims
            values = (width, height, channels, width * height, batch, layer.type, layer.zero_point)
            rest = (layouts.get(layer.id, 0), layer.id, float(layer.scale), 0, d2, d1)
            for (name, at), value in zip(places.items(), (*values, *rest), strict=False):
                if name == "name":
                    struct.pack_into("511s", data, at + 512 * k, layer.name.encode())
                else:
                    put(data, at + 4 * k, value)
    return bytes(data)


def layer_info(layers: list[Layer], split_mode: str = "") -> str:
    rows = [(layer.id, layer.name) for layer in layers]
    rows += [(0, layers[0].name)] * len(outputs_of(layers))
    return "".join(f"{k} {id_} {split_mode}{name} \n" for k, (id_, name) in enumerate(rows))


def allowed_nodes(subgraphs: list[list[int]]) -> str:
    numbers = [len(subgraphs), *(k for nodes in subgraphs for k in (len(nodes), *nodes))]
    return "".join(f"{number}\n" for number in numbers)


def write_subgraph(
    folder: Path, name: str, layers: list[Layer], version: int | Header = V9
) -> None:
    header = version if isinstance(version, Header) else Header(version)
    (folder / "tempDir").mkdir(parents=True, exist_ok=True)
    (folder / f"{name}_tidl_net.bin").write_bytes(pack_net(layers, header))
    (folder / f"{name}_tidl_io_1.bin").write_bytes(descriptor_bytes(layers, header.descriptor_size))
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
    channels, height, width = layer.shape[-3:]
    code = "f" if floats else CODES[layer.type]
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
