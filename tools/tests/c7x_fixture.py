"""A small C7x net, its values by the manual's rules, and a folder that holds it."""

import ast
import math
import random
import re
import struct
import subprocess

import c7x_files as c7x
from c7x_files import F32, S8, U8, Layer
from cli_test import PROGRAM, CommandTest

RANDOM = random.Random(7)
WEIGHTS = [RANDOM.randint(-128, 127) for _ in range(3 * 2 * 9)]
BIASES = [-100, 7, 120]
PIXELS = [RANDOM.randint(-300, 300) / 256 for _ in range(2 * 4 * 6)]
# Channels, groups, kernel, stride and dilation; pads; bias enabled.
GEOMETRY = dict(zip(range(44, 80, 4), (2, 3, 1, 3, 3, 1, 1, 1, 1), strict=True))
GEOMETRY |= {88: 1, 92: 1, 96: 1, 100: 1, 140: 1, 0: struct.pack("54b", *WEIGHTS)}
SYMMETRIC = GEOMETRY | {4: struct.pack("3h", *BIASES), 104: 5.0, 108: 50.0}
WINDOW = {8: 2, 12: 2, 16: 2, 20: 2}
LAYERS = [
    Layer(c7x.DATA, [], 0, "in", (1, 2, 4, 6), F32),
    Layer(c7x.CONVERT, [0], 1, "in_netFormat", (1, 2, 4, 6), S8, 128),
    Layer(c7x.CONVOLUTION, [1], 3, "conv", (1, 3, 4, 6), U8, 5, 7, 1, parameters=SYMMETRIC),
    Layer(c7x.CONCAT, [3, 1], 2, "concat", (1, 5, 4, 6), S8, 3, 7),
    Layer(c7x.SUM, [2, 2], 4, "sum", (1, 5, 4, 6), S8, 2, 6, parameters={8: 1}),
    Layer(c7x.POOLING, [4], 5, "max", (1, 5, 2, 3), S8, 2, parameters=WINDOW),
    Layer(c7x.POOLING, [5], 6, "out_netFormat", (1, 5, 1, 1), S8, 2, 12, parameters={4: 1}),
    Layer(c7x.CONVERT, [6], 7, "out", (1, 5, 1, 1), F32),
]


def shifted(value, shift, low=-128, high=127):
    return min(max((value + (1 << shift >> 1)) >> shift, low), high)


def sums(values, padding=0):
    def at(channel, y, x):
        return values[channel * 24 + y * 6 + x] if 0 <= y < 4 and 0 <= x < 6 else padding

    return [
        sum(WEIGHTS[o * 18 + k] * at(k // 9, y + k // 3 % 3 - 1, x + k % 3 - 1) for k in range(18))
        for o in range(3)
        for y in range(4)
        for x in range(6)
    ]


def expected_values():
    """By data id, from the rules in docs/tidl-c7x.md."""
    q = [shifted(int(math.copysign(abs(x) * 128 + 0.5, x)), 0) for x in PIXELS]
    conv = [shifted(s + BIASES[k // 24] * 12, 7, 0, 255) for k, s in enumerate(sums(q))]
    concat = [shifted(x * 76, 7) for x in conv] + [shifted(x * 3, 7) for x in q]
    total = [shifted(2 * x * 42, 6) for x in concat]
    corners = [c * 24 + y * 12 + x * 2 for c in range(5) for y in range(2) for x in range(3)]
    largest = [max(total[k + step] for step in (0, 1, 6, 7)) for k in corners]
    mean = [shifted(sum(largest[c * 6 : c * 6 + 6]) * 683, 12) for c in range(5)]
    out = [x / 2 for x in mean]
    return {0: PIXELS, 1: q, 3: conv, 2: concat, 4: total, 5: largest, 6: mean, 7: out}


VALUES = expected_values()


def read_npy(path):
    data = path.read_bytes()
    end = data.index(b"\n") + 1
    code = {"i1": "b", "u1": "B", "f4": "f"}[ast.literal_eval(data[10:end].decode())["descr"][1:]]
    return [value for (value,) in struct.iter_unpack(code, data[end:])]


def spoil(path, offset=0):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x20
    path.write_bytes(data)


def trace_of(folder, data_id):
    """The last core's."""
    pattern = rf"{data_id:04}_(0001_0001_)?00001_\d{{5}}_\d{{5}}x"
    return max(path for path in folder.glob("*.y") if re.search(pattern, path.name))


def patch(path, offset, value):
    data = bytearray(path.read_bytes())
    c7x.put(data, offset, value)
    path.write_bytes(data)


class C7xTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.artifacts = self.folder / "artifacts"
        c7x.write_subgraph(self.artifacts, "23", LAYERS)
        self.allowed = self.artifacts / "allowedNode.txt"
        self.allowed.write_text("1\n10\n" + "".join(f"{k}\n" for k in range(10)))
        self.net = self.artifacts / "23_tidl_net.bin"
        self.descriptor = self.artifacts / "23_tidl_io_1.bin"
        self.input = self.write("in.bin", struct.pack("48f", *PIXELS))

    def findings(self, status, *arguments, severity="error"):
        report = self.report(status, "check", *(arguments or [self.artifacts]))
        return {f["id"]: f["message"] for f in report["findings"] if f["severity"] == severity}

    def status(self, *arguments):
        return subprocess.run([PROGRAM, *arguments], capture_output=True, check=False).returncode

    def traces(self, name, layers=LAYERS, **form):
        for layer in layers:
            c7x.write_trace(self.folder / name, layer, VALUES[layer.id], **form)
        return self.folder / name
