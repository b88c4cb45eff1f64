"""One frame of int8 values, of height x width x 3, in the forms in which users hold an input."""

import json
import struct
from collections.abc import Iterable, Sequence


def _rows(words: Iterable[object], width: int, separator: str) -> list[str]:
    cells = [str(word) for word in words]
    return [separator.join(cells[at : at + width]) for at in range(0, len(cells), width)]


def _lines(*parts: str | list[str], end: str = "\n") -> bytes:
    lines = [line for part in parts for line in ([part] if isinstance(part, str) else part)]
    return "".join(line + end for line in lines).encode()


def array_file(code: str, shape: Sequence[int], values: Sequence[float]) -> bytes:
    header = repr({"descr": "<" + code, "fortran_order": False, "shape": tuple(shape)}) + "\n"
    data = struct.pack(f"<{len(values)}{code}", *values)
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + data


def intel_hex(data: bytes) -> bytes:
    records = [
        struct.pack(">BHB", len(data[at : at + 16]), at, 0) + data[at : at + 16]
        for at in range(0, len(data), 16)
    ]
    lines = [f":{record.hex()}{-sum(record) & 255:02x}".upper() for record in records]
    return _lines(":020000042000DA", lines, ":00000001FF")


def s_records(data: bytes) -> bytes:
    records = [
        struct.pack(">BH", len(data[at : at + 16]) + 3, at) + data[at : at + 16]
        for at in range(0, len(data), 16)
    ]
    lines = [f"S1{record.hex()}{~sum(record) & 255:02x}".upper() for record in records]
    return _lines(lines, "S9030000FC")


def bitmap(pixels: bytes, height: int, width: int, *, top_down: bool = False) -> bytes:
    """Blue comes first. Rows go from the bottom up, unless the height is stored as negative."""
    rows = [pixels[y * width * 3 :][: width * 3] for y in range(height)][:: 1 if top_down else -1]
    data = b"".join(
        b"".join(row[x : x + 3][::-1] for x in range(0, len(row), 3)) + bytes(-len(row) % 4)
        for row in rows
    )
    header = struct.pack("<IiiHH24x", 40, width, -height if top_down else height, 1, 24)
    return b"BM" + struct.pack("<III", 54 + len(data), 0, 54) + header + data


def stored_forms(values: Sequence[int], height: int, width: int) -> dict[str, bytes]:
    """By file name."""
    count, shape = len(values), (1, height, width, 3)
    data = struct.pack(f"{count}b", *values)
    pixels = bytes(value + 128 for value in values)
    triples = [list(values[at : at + 3]) for at in range(0, count, 3)]
    nested = [[triples[y * width :][:width] for y in range(height)]]
    indexed = [f"{index},{value}" for index, value in enumerate(values)]
    return {
        "image.bmp": bitmap(pixels, height, width),
        "top_down.bmp": bitmap(pixels, height, width, top_down=True),
        "image.PPM": b"P6\n# a comment\n%d %d\n255\n" % (width, height) + pixels,
        "plain.ppm": _lines("P3", f"{width} {height}", "255", _rows(pixels, 12, " ")),
        "xxd.c": _lines(
            "unsigned char input_0_bin[] = {",
            ",\n".join(_rows((f"0x{byte:02x}" for byte in data), 12, ", ")),
            "};",
            f"unsigned int input_0_bin_len = {count};",
        ),
        "firmware.h": _lines(
            "/* Generated, 2 x {1, 2}\n   by a script. */\n#ifndef X_H\n#include <stdint.h>",
            'extern "C" {\nconst int shape[4] = {1, 7, 7, 5};  // {1}',
            f'alignas(16) const int8_t x[{count}] __attribute__((section(".data"))) =\n{{',
            [row + ", // a row" for row in _rows((f"(int8_t){v}" for v in values), 9, ", ")],
            "};\n}\n#endif",
        ),
        "nested.cc": _lines(
            f"static const int16_t kInput[1][{height}][{width}][3] =",
            json.dumps(nested).replace("[", "{").replace("]", "}") + ";",
        ),
        "values.inc": _lines([row + "," for row in _rows(values, 16, ", ")]),
        "column.txt": _lines([f"{value:4}" for value in values]),
        "column.bin": _lines([f"{value:4}" for value in values]),
        "wide.txt": "\r\n".join(map(str, values)).encode("utf-16"),
        "savetxt.txt": _lines("# values", [f"{value:.18e}" for value in values]),
        "rows.dat": _lines(_rows(values, 7, " ")),
        "pixels.csv": _lines("\ufeffCamera 2", "", "r;g;b", _rows(values, 3, ";"), end="\r\n"),
        "indexed.csv": _lines(indexed),
        "sorted.csv": _lines("Index,Value", sorted(indexed)),
        "pandas.csv": _lines(",0,1,2", [f"{k},{r}" for k, r in enumerate(_rows(values, 3, ","))]),
        "series.csv": _lines("0", _rows(values, 1, "")),
        "r.csv": _lines('"","x"', [f'"{k + 1}",{value}' for k, value in enumerate(values)]),
        "list.json": json.dumps(nested, indent=1).encode(),
        "object.json": json.dumps({"shape": shape, "data": list(values)}).encode(),
        "print.txt": _lines(str(nested).replace("],", "]\n").replace(",", "")),
        "repr.txt": _lines(f"array({nested}, dtype=int8)"),
        "string.hex": data.hex().encode(),
        "xxd_plain.txt": _lines(_rows(data.hex(), 60, "")),
        "bytes.txt": _lines(_rows((f"{byte:02X}" for byte in data), 16, " ")),
        "printf.txt": _lines([f"{value & 0xFFFFFFFF:#x}" for value in values]),
        "intel.hex": intel_hex(data),
        "motorola.s19": s_records(data),
        "int64.npy": array_file("q", shape, values),
        "float32.npy": array_file("f", shape, values),
        "int32.bin": struct.pack(f"<{count}i", *values),
        "float32.bin": struct.pack(f"<{count}f", *values),
    }


def real_forms(reals: Sequence[float], height: int, width: int) -> dict[str, bytes]:
    return {
        "reals32.npy": array_file("f", (1, height, width, 3), reals),
        "reals64.npy": array_file("d", (height, width, 3), reals),
        "reals.txt": _lines([f"{real:.6e}" for real in reals]),
        "reals.csv": _lines(_rows((f"{real:.6f}".replace(".", ",") for real in reals), 3, ";")),
        "reals.c": _lines("const float x[] = {", ", ".join(f"{real:.6f}f" for real in reals), "};"),
    }
