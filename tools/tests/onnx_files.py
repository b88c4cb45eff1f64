"""Writes ONNX files with the standard library alone.

model(
    [node("Add", ["x", "c"], ["y"])],
    [value("x", "float32", [1, 2])],
    ["y"],
    [tensor("c", "float32", [2], [1.0, 2.0])],
)
"""

import struct
from collections.abc import Iterable, Sequence

# The number in TensorProto.DataType, and the format of `struct`.
TYPES = {
    "float32": (1, "f"),
    "uint8": (2, "B"),
    "int8": (3, "b"),
    "uint16": (4, "H"),
    "int16": (5, "h"),
    "int32": (6, "i"),
    "int64": (7, "q"),
    "bool": (9, "?"),
    "float16": (10, "e"),
    "float64": (11, "d"),
}

# Bytes are a `tensor`.
Attribute = int | float | str | bytes | Sequence[int] | Sequence[float] | Sequence[str]


def _varint(number: int) -> bytes:
    number &= (1 << 64) - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number: int, *items: float | str | bytes) -> bytes:
    encoded = []
    for item in items:
        if isinstance(item, int):
            encoded += [_varint(number << 3), _varint(item)]
        elif isinstance(item, float):
            encoded += [_varint(number << 3 | 5), struct.pack("<f", item)]
        else:
            data = item.encode() if isinstance(item, str) else item
            encoded += [_varint(number << 3 | 2), _varint(len(data)), data]
    return b"".join(encoded)


def _attribute(name: str, given: Attribute) -> bytes:
    if isinstance(given, int | float | str | bytes):
        code = {float: 1, int: 2, bool: 2, str: 3, bytes: 4}[type(given)]
        return _field(1, name) + _field(code + 1, given) + _field(20, code)
    code = {float: 6, int: 7, str: 8}[type(given[0]) if given else int]
    return _field(1, name) + _field(code + 1, *given) + _field(20, code)


def node(
    op: str, inputs: Iterable[str], outputs: Iterable[str], name: str = "", **attributes: Attribute
) -> bytes:
    """An operator of another domain has that in front, as in "com.microsoft.QGemm"."""
    domain, _, op = op.rpartition(".")
    ends = _field(1, *inputs) + _field(2, *outputs)
    stated = _field(5, *(_attribute(*each) for each in attributes.items()))
    return ends + _field(3, name) + _field(4, op) + stated + _field(7, domain)


def tensor(name: str, dtype: str, shape: Sequence[int], values: Sequence[float]) -> bytes:
    code, form = TYPES[dtype]
    data = struct.pack(f"<{len(values)}{form}", *values)
    return _field(1, *shape) + _field(2, code) + _field(8, name) + _field(9, data)


def external(name: str, dtype: str, shape: Sequence[int], **fields: str) -> bytes:
    """A tensor whose data is in another file. The fields are location, offset and length."""
    entries = _field(13, *(_field(1, key) + _field(2, text) for key, text in fields.items()))
    return (
        _field(1, *shape) + _field(2, TYPES[dtype][0]) + _field(8, name) + entries + _field(14, 1)
    )


def value(name: str, dtype: str, shape: Sequence[int | str]) -> bytes:
    """An input or an output. A size that is text is open."""
    axes = _field(1, *(_field(2 if isinstance(size, str) else 1, size) for size in shape))
    return _field(1, name) + _field(2, _field(1, _field(1, TYPES[dtype][0]) + _field(2, axes)))


def model(
    nodes: Iterable[bytes],
    inputs: Iterable[bytes],
    outputs: Iterable[bytes | str],
    initializers: Iterable[bytes] = (),
    opset: int = 17,
) -> bytes:
    """An output may be only a name, and then has no stated type."""
    results = [_field(1, each) if isinstance(each, str) else each for each in outputs]
    graph = _field(1, *nodes) + _field(2, "test") + _field(5, *initializers)
    graph += _field(11, *inputs) + _field(12, *results)
    sets = (_field(1, "") + _field(2, opset), _field(1, "com.microsoft") + _field(2, 1))
    return _field(1, 8) + _field(7, graph) + _field(8, *sets)
