"""Ways in which people print tensors, for the tests of reading them back."""

import base64
import json
import textwrap
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Tensor:
    index: int
    op: str
    tensor: int
    name: str
    shape: tuple[int, ...]
    scale: float
    zero_point: int
    width: int  # Of an element, in bytes.
    values: tuple[int, ...]

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def data(self) -> bytes:
        mask = 256**self.width - 1
        return b"".join((v & mask).to_bytes(self.width, "little") for v in self.values)

    @property
    def crc(self) -> int:
        return zlib.crc32(self.data)

    @property
    def reals(self) -> list[float]:
        return [self.scale * (v - self.zero_point) for v in self.values]

    def damaged(self, *elements: int) -> "Tensor":
        return replace(
            self, values=tuple(v ^ 8 * (i in elements) for i, v in enumerate(self.values))
        )


Lines = list[str]
Body = Callable[[Tensor], Lines]


def chunks(items: Sequence[T], width: int) -> Iterable[tuple[int, Sequence[T]]]:
    return ((at, items[at : at + width]) for at in range(0, len(items), width))


def rows(
    items: Sequence[object],
    form: str = "{}",
    between: str = " ",
    width: int = 16,
    lead: str = "",
    end: str = "",
) -> Lines:
    return [
        lead.format(at=at, row=at // width, to=at + len(part) - 1, address=0x20004A30 + at)
        + between.join(form.format(item) for item in part)
        + end
        for at, part in chunks(items, width)
    ]


def gutter(data: Sequence[int]) -> str:
    return "".join(chr(byte) if 32 <= byte < 127 else "." for byte in data)


def hexdump(t: Tensor) -> Lines:
    lines: Lines = []
    previous = None
    for at, part in chunks(t.data, 16):
        halves = f"{bytes(part[:8]).hex(' '):23}  {bytes(part[8:]).hex(' '):23}"
        if part != previous:
            lines.append(f"{at:08x}  {halves}  |{gutter(part)}|")
        elif lines[-1] != "*":
            lines.append("*")
        previous = part
    return [*lines, f"{len(t.data):08x}"]


def nested(
    items: Sequence[str], shape: Sequence[int], elide: bool, comma: str = "", depth: int = 1
) -> str:
    """As NumPy prints an array."""
    step = prod(shape[1:])
    parts = [
        nested(part, shape[1:], elide, comma, depth + 1) if shape[1:] else part[0]
        for _, part in chunks(items, step)
    ]
    if elide and len(parts) > 6:
        parts = [*parts[:3], "...", *parts[-3:]]
    if shape[1:]:
        return "[" + (comma + "\n" * (len(shape) - 1) + " " * depth).join(parts) + "]"
    lines = [(comma + " ").join(part) for _, part in chunks(parts, 13)]
    return "[" + (comma + "\n" + " " * depth).join(lines) + "]"


def printout(t: Tensor, elide: bool = False, comma: str = "") -> str:
    return nested([f"{v:4}" for v in t.values], t.shape, elide, comma)


def repeats(t: Tensor) -> Lines:
    """As gdb prints an array."""
    runs: list[list[int]] = []
    for value in t.values:
        if not runs or runs[-1][0] != value:
            runs.append([])
        runs[-1].append(value)
    parts = [f"{r[0]} <repeats {len(r)} times>" if len(r) > 3 else str(r)[1:-1] for r in runs]
    return [f"${t.index + 1} = {{{', '.join(parts)}}}"]


BODIES: dict[str, Body] = {
    "decimal": lambda t: rows(t.values),
    "commas": lambda t: rows(t.values, between=", ", end=","),
    "aligned": lambda t: rows(t.values, "{:7}", "", 12),
    "tabs": lambda t: rows(t.values, between="\t", width=10),
    "one a line": lambda t: rows(t.values, width=1),
    "one line": lambda t: [str(list(t.values))],
    "filled": lambda t: textwrap.wrap(" ".join(map(str, t.values)), 70, break_on_hyphens=False),
    "unsigned": lambda t: rows([v % 256**t.width for v in t.values]),
    "decimal bytes": lambda t: rows(t.data, width=20),
    "hex": lambda t: rows(t.data, "{:02x}"),
    "upper hex": lambda t: rows(t.data, "0x{:02X}", ", ", 12, "\t", ", "),
    "promoted hex": lambda t: rows([v % 2**32 for v in t.values], "{:02x}"),
    "hex strings": lambda t: rows(t.data, "{:02x}", "", 32),
    "offsets": lambda t: rows(t.values, lead="{at:5}: "),
    "bracketed offsets": lambda t: rows(t.values, width=8, lead="[{at:04}] "),
    "ranges": lambda t: rows(t.values, lead="  [{at}..{to}] "),
    "row numbers": lambda t: rows(t.values, lead="row {row}: "),
    "labelled": lambda t: rows(t.values, between=",", lead="DATA,"),
    "elements": lambda t: rows(t.values, width=1, lead="  buf[{at}] = "),
    "hex offsets": lambda t: rows(t.data, "{:02x}", lead="0x{at:04x}: "),
    "J-Link": lambda t: rows(t.data, "{:02X}", lead="{address:08X} = "),
    "gdb x": lambda t: rows(t.data, "0x{:02x}", "\t", 8, "{address:#x} <arena+{at}>:\t"),
    "gdb print": repeats,
    "hexdump": hexdump,
    "xxd": lambda t: [
        f"{at:08x}: {bytes(p).hex(' ', -2):39}  {gutter(p)}" for at, p in chunks(t.data, 16)
    ],
    "od": lambda t: rows(t.data, "{:02x}", lead="{at:07o} "),
    "ESP hexdump": lambda t: [
        f"{0x3FFB4280 + at:#x}   {bytes(p).hex(' '):48} |{gutter(p)}|"
        for at, p in chunks(t.data, 16)
    ],
    "Zephyr hexdump": lambda t: [
        f"    {bytes(p).hex(' '):48} |{gutter(p[:8])} {gutter(p[8:])}"
        for _, p in chunks(t.data, 16)
    ],
    "NumPy": lambda t: printout(t).split("\n"),
    "NumPy repr": lambda t: f"array({printout(t, comma=',')}, dtype=int8)".split("\n"),
    "fixed floats": lambda t: rows(t.reals, "{:.7f}", width=8),
    "shortest floats": lambda t: rows(t.reals, "{:g}", ", ", 8),
    "exponents": lambda t: rows(t.reals, "{:.6e}", width=8),
    "decimal commas": lambda t: [r.replace(".", ",") for r in rows(t.reals, "{:.7f}", ";", 100)],
    "integers as floats": lambda t: rows(t.values, "{:.18e}", width=4),
}

HEADINGS: dict[str, Callable[[Tensor], str]] = {
    "layer": lambda t: f"Layer {t.index}:",
    "banner": lambda t: f"===== Node #{t.index} ({t.op}) =====",
    "from 1": lambda t: f"--- layer {t.index + 1}/99 ---",
    "from 1 with kinds": lambda t: f"Operator {t.index + 1}: {t.op.title()}, {len(t.data)} bytes",
    "pairs": lambda t: (
        f"op_idx={t.index} type={t.op} len={t.size} scale={t.scale:g} zp={t.zero_point}"
    ),
    "camel": lambda t: f"dumpLayer({t.index}) -> {'x'.join(map(str, t.shape))}",
    "layer and shape": lambda t: f"layer {t.index} {list(t.shape)}",
    "layer and tensor": lambda t: (
        f"node {t.index} out tensor {t.tensor} dims: {' '.join(map(str, t.shape))}"
    ),
    "tensor": lambda t: f"TENSOR[{t.tensor}] ({t.size} elements)",
    "t": lambda t: f"t{t.tensor} {t.op.lower()}",
    "name": lambda t: t.name,
    "quoted name": lambda t: f"Dumping '{t.name}' shape={t.shape}",
    "kind": lambda t: f"{t.op} output:",
    "kind alone": lambda t: f">> {t.op.title().replace('_', '')}",
    "number and kind": lambda t: f"[{t.index:02}] {t.op}",
    "L": lambda t: f"L{t.index:02} n={t.size}",
    "another word": lambda t: f"after stage {t.index}",
    "another language": lambda t: f"Schicht {t.index + 1} ({t.size} Werte)",
    "numbered outputs": lambda t: f"out_{t.index}:",
    "several lines": lambda t: (
        f"Layer {t.index}\n  type: {t.op}\n  shape: {list(t.shape)}\n  data:"
    ),
    "roles": lambda t: f"Layer {t.index} took {t.size * 3 + 1} us\nweights: 1 2 3 4 5 6\noutput:",
}

# Those that say which tensor they mean even where the log has only one.
PLAIN_HEADINGS = [
    "layer",
    "banner",
    "pairs",
    "layer and shape",
    "layer and tensor",
    "tensor",
    "name",
]

# Each takes a line and its time in milliseconds.
STAMPS: dict[str, Callable[[str, int], str]] = {
    "none": lambda s, _: s,
    "ESP-IDF": lambda s, ms: f"\x1b[0;32mI ({ms}) tensor: {s}\x1b[0m",
    "Zephyr": lambda s, ms: f"[00:00:{ms // 1000 % 60:02}.{ms % 1000:03},244] <dbg> ml.dump: {s}",
    "logcat": lambda s, ms: (
        f"03-14 09:26:{ms // 1000 % 60:02}.{ms % 1000:03}  4711  4730 D tflite  : {s}"
    ),
    "logcat brief": lambda s, _: f"I/Inference( 4711): {s}",
    "minicom": lambda s, ms: f"[2025-03-14 09:26:{ms // 1000 % 60:02}] {s}",
    "Arduino": lambda s, ms: f"09:26:{ms // 1000 % 60:02}.{ms % 1000:03} -> {s}",
    "syslog": lambda s, ms: f"Mar 14 09:26:{ms // 1000 % 60:02} imx93 infer[412]: {s}",
    "dmesg": lambda s, ms: f"[{ms / 1000:12.6f}] {s}",
    "ticks": lambda s, ms: f"{ms} [ml] {s}",
    "RTT": lambda s, _: f"00> <info> app: {s}",
    "level": lambda s, _: f"INFO - {s}",
    "Python": lambda s, ms: f"2025-03-14 09:26:{ms // 1000 % 60:02},{ms % 1000:03} - INFO - {s}",
    "Python with a name": lambda s, ms: f"2025-03-14 09:26:01,{ms % 1000:03} - uart - INFO - {s}",
    "pyserial": lambda s, _: repr(f"{s}\r\n".encode()),
    "Renode": lambda s, ms: f"09:26:01.{ms % 10000:04} [INFO] uart0: [host: 0.5s|virt: {ms}ms] {s}",
    "glog": lambda s, ms: f"I0314 09:26:01.{ms:06} 4711 main.cc:88] {s}",
}

NOISE = [
    "wifi: rssi -67, channel 11",
    "free heap 18344",
    "imu: 3 -2 981",
    "watchdog fed late by 12 ms",
    "mqtt: connection failed, retrying in 5 s",
    "battery 3712 mV, 41 C",
    "i2c errors: 0",
]

BANNERS = [
    "*** Booting Zephyr OS build v3.7.0 ***",
    "rst:0x1 (POWERON),boot:0x8 (SPI_FAST_FLASH_BOOT)",
    "Last reset cause: watchdog",
    "HardFault handler installed",
    "Task watchdog initialized, timeout: 5000 ms",
    "AllocateTensors() ok, status 0",
    "Model has 10 operators, no errors",
    "Input shape: 1 32 32 3",
    "Output size: 10",
    "output scale: 0.0517 zero point: 0",
    "MAC: 24:6f:28:a1:b2:c3",
    "firmware crc32: 1a2b3c4d",
    "CPU 240 MHz, flash 8 MB",
    "labels: cat dog bird",
]

CRASHES = [
    "*** HardFault ***",
    "Guru Meditation Error: Core  0 panic'ed (LoadProhibited). Exception was unhandled.",
    "E: ***** MPU FAULT *****",
    ">>> ZEPHYR FATAL ERROR 2: Stack overflow on CPU 0",
    "Node CONV_2D (number 6) failed to invoke with status 1",
    "Invoke() returned 1",
    "AllocateTensors() failed",
    "Didn't find op for builtin opcode 'SOFTMAX'",
    "abort() was called at PC 0x400d1234 on core 0",
    'assertion "n > 0" failed: file "main.c", line 12',
    "Segmentation fault (core dumped)",
    "Fatal signal 11 (SIGSEGV), code 1, fault addr 0x0",
    "terminate called after throwing an instance of 'std::bad_alloc'",
    "Task watchdog got triggered",
    "NPU error: inference timed out",
    "Execution of method forward failed with status 0x23",
    "Application exit code: 1",
    "Kernel panic - not syncing",
    "rst:0x7 (TG0WDT_SYS_RESET),boot:0x13",  # Before a run, it would tell of an earlier one.
]


def log(
    tensors: Iterable[Tensor],
    heading: str = "layer",
    body: str = "decimal",
    stamp: str = "none",
    noisy: bool = False,
) -> Lines:
    lines = ["Booting, reset cause 3", "arena: 81920 bytes at 0x20004a30"]
    for t in tensors:
        lines += [*HEADINGS[heading](t).split("\n"), *BODIES[body](t)]
    for at in range(len(lines) - 1, 0, -37) if noisy else ():
        lines.insert(at, NOISE[at % len(NOISE)])
    lines.append("Inference done in 37 ms")
    return [STAMPS[stamp](line, 400 + 16 * i) for i, line in enumerate(lines)]


def runner_list(tensors: Iterable[Tensor], old: bool = False, limit: int | None = None) -> Lines:
    """The Ethos-U runner's blocks, in today's form or that of 2021."""
    lines = ["output_begin", "["]
    for t in tensors:
        lines += [
            "{",
            f'"dims": [{len(t.shape)},{",".join(map(str, t.shape))}],',
            '"data_address": "2100f850",',
        ]
        if old:
            data = ",\n".join(rows(t.data[:limit], "0x{:02x}", ",", 20))
        else:
            lines += [f'"data_bytes": {len(t.data)},', f'"crc32": "{t.crc:08x}",']
            data = base64.b64encode(t.data[:limit]).decode()
        lines += [*(f'"data":"{data}"'.split("\n") if data else []), "},"]
    return [*lines, "]", "output_end"]


def each(form: Callable[[Tensor], str], *header: str) -> Callable[[list[Tensor]], Lines]:
    return lambda tensors: [*header, *"\n".join(map(form, tensors)).split("\n")]


def joined(items: Iterable[object], between: str = " ") -> str:
    return between.join(map(str, items))


# Whole logs that show each tensor's values, or at least its first four.
LOGS: dict[str, Callable[[list[Tensor]], Lines]] = {
    "inline": each(lambda t: f"layer {t.index}: {joined(t.values)}"),
    "inline list": each(lambda t: f"{t.name} = {list(t.values)}"),
    "inline hex": each(lambda t: f"op {t.index} hex: {t.data.hex()}"),
    "base64": each(lambda t: f"layer {t.index} base64:\n{base64.encodebytes(t.data).decode()}"),
    "heading on each row": each(
        lambda t: "\n".join(rows(t.values, lead=f"layer {t.index} +{{at}}: "))
    ),
    "element by element": each(
        lambda t: "\n".join(rows(t.values, width=1, lead=f"layer_{t.index}[{{at}}]="))
    ),
    "chunks": each(
        lambda t: "\n".join(rows(t.values, width=64, lead=f"layer {t.index} offset={{at}}\n"))
    ),
    "prefix": each(lambda t: f"L{t.index}: {joined(t.values[:8])} ..."),
    "counted prefix": each(
        lambda t: f"layer {t.index} ({min(t.size, 24)} of {t.size}): {joined(t.values[:24], ',')}"
    ),
    "both ends": each(
        lambda t: f"layer {t.index}: {joined(t.values[:4])} ... {joined(t.values[4:][-4:])}"
    ),
    "elided": each(lambda t: f"{t.index} {t.op}\n{printout(t, elide=t.size > 100)}"),
    "printouts alone": each(printout),
    "C": each(
        lambda t: (
            f"// {t.op}\nstatic const int8_t kLayer{t.index}Output[{t.size}] = {{\n"
            + "\n".join(rows(t.values, between=", ", end=","))
            + "\n};"
        ),
        "#include <stdint.h>",
    ),
    "xxd -i": each(
        lambda t: (
            f"unsigned char tensor_{t.tensor}_bin[] = {{\n"
            + ",\n".join(rows(t.data, "0x{:02x}", ", ", 12))
            + f"\n}};\nunsigned int tensor_{t.tensor}_bin_len = {t.size};"
        )
    ),
    "JSON lines": each(
        lambda t: json.dumps({"layer": t.index, "op": t.op, "shape": t.shape, "data": t.values})
    ),
    "wide table": each(lambda t: f"{t.index},{t.op},{joined(t.values, ',')}", "layer,op,values"),
    "long table": each(
        lambda t: "\n".join(rows(t.values, width=1, lead=f"{t.index};{{at}};")), "Layer;Index;Value"
    ),
    "runner": runner_list,
    "runner, prefixes": lambda tensors: runner_list(tensors, limit=32),
    "old runner": lambda tensors: runner_list(tensors, old=True),
    "old runner, prefixes": lambda tensors: runner_list(tensors, old=True, limit=50),
}


def elements(form: str, *header: str) -> Callable[[list[Tensor]], Lines]:
    def write(t: Tensor) -> str:
        cells = enumerate(zip(t.values, t.reals, strict=True))
        return "\n".join(form.format(i=i, n=i + 1, v=v, real=real) for i, (v, real) in cells)

    return each(write, *header)


# Whole logs of a model's one output.
OUTPUTS: dict[str, Callable[[list[Tensor]], Lines]] = {
    "scores": each(lambda t: f"scores: {joined(t.values)}"),
    "with a remark": each(lambda t: f"Output 0: {list(t.values)} (took 12 ms)"),
    "within a line": each(lambda t: f"clip 4: rms=0.3 out={list(t.values)} (2210 ms)"),
    "elements": elements("output[{i}] = {v}"),
    "elements and reals": elements("out[{i}]: {v} ({real:.7f})"),
    "elements and expected": elements("output[{i}] = {v} (expected 5)"),
    "ExecuTorch": elements("Output[0][{i}]: (int) {v}"),
    "evaluation kit": each(
        lambda t: "\n".join(["INFO - output tensors post inference", "", *BODIES["upper hex"](t)])
    ),
    "CSV": elements("{i},{v}", "index,value"),
    "CSV from 1": elements('"{n}",{v}', '"","x"'),
    "CSV with expected values": elements("{i};7;{v}", "Index;Expected;Device"),
    "CSV of rows": each(lambda t: joined(t.values, ",")),
}


def intel_hex(data: bytes) -> str:
    def record(address: int, kind: int, part: bytes) -> str:
        body = bytes([len(part), address >> 8, address & 255, kind, *part])
        return f":{body.hex()}{-sum(body) & 255:02x}\n".upper()

    return "".join(record(at, 0, bytes(p)) for at, p in chunks(data, 16)) + record(0, 1, b"")


def s_records(data: bytes) -> str:
    def record(kind: int, address: int, part: bytes) -> str:
        body = bytes([len(part) + 3, address >> 8, address & 255, *part])
        return f"S{kind}{body.hex()}{~sum(body) & 255:02x}\n".upper()

    return "".join(record(1, at, bytes(p)) for at, p in chunks(data, 16)) + record(9, 0, b"")


CHECKSUMS: dict[str, Callable[[list[Tensor]], Lines]] = {
    "short": each(lambda t: f"L{t.index} crc={t.crc:08X}"),
    "decimal": each(lambda t: f"op {t.index} ({t.op}): CRC32 = {t.crc}"),
    "first": each(lambda t: f"CRC-32 of tensor {t.tensor}: {t.crc:#x}"),
    "next line": each(lambda t: f"layer {t.index + 1} {t.op}\n  crc: {t.crc:08x}"),
    "kinds": each(lambda t: f"{t.op} crc32 0x{t.crc:08x}"),
    "unnumbered": each(lambda t: f"Output CRC32: 0x{t.crc:X}"),
    "checksum": each(lambda t: f"{t.name} checksum=0x{t.crc:08x}"),
    "table": each(lambda t: f"{t.index},{t.op},{len(t.data)},{t.crc:08x}", "layer,op,bytes,crc32"),
    "runner": lambda tensors: runner_list(tensors, limit=0),
}
