"""What the tests of dumps share: the simulator as a device, and checks on the report."""

import json
import struct
import subprocess
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import log_styles as styles
from cli_test import DEMO, PROGRAM, ROOT, CommandTest

CODES = {"int8": "b", "uint8": "B", "int16": "h", "int32": "i", "float32": "f"}
NETWORK = ROOT / "vectors/ethosu/network_u55-128_size"


def npy(code, shape, data):
    header = f"{{'descr': '{code}', 'fortran_order': False, 'shape': {tuple(shape)}}}\n".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + data


def job(case):
    return [case / "model.tflite", "-i", *sorted(case.glob("input_*.bin"))]


@cache
def simulate(*arguments):
    """The tensors of each frame. These tests are of reading, so the simulator plays the device."""
    with tempfile.TemporaryDirectory() as folder:
        command = [PROGRAM, "run", *arguments, "--layers", "--json", "-o", folder]
        report = json.loads(subprocess.check_output(command))
        frames = [[] for _ in range(report["frames"])]
        for row in report["layers"]:
            data = next(Path(folder).glob(f"layers/*_tensor_{row['tensor']}.npy")).read_bytes()
            code = CODES[row["dtype"]]
            values = [v for (v,) in struct.iter_unpack(code, data[data.index(b"\n", 10) + 1 :])]
            for tensors, (_, part) in zip(
                frames, styles.chunks(values, len(values) // len(frames)), strict=True
            ):
                fields = [row[key] for key in ("index", "op", "tensor", "name")]
                affine = row.get("scale", 1), row.get("zero_point", 0)
                tensors.append(
                    styles.Tensor(
                        *fields, tuple(row["shape"]), *affine, struct.calcsize(code), tuple(part)
                    )
                )
    return frames


def unread(report):
    return [item for item in report["account"]["items"] if item["use"] == "unread"]


def channels_first(t):
    channels = t.shape[-1] if len(t.shape) == 4 else 1
    return replace(t, values=tuple(v for c in range(channels) for v in t.values[c::channels]))


class DumpTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.use(DEMO)

    def use(self, case):
        self.job = job(case)
        self.layers = simulate(*self.job)[0]

    def compare(self, status, dump, *options):
        if isinstance(dump, list):
            dump = self.write("uart.log", "\r\n".join([*dump, ""]).encode())
        return self.report(
            status, "compare", self.job[0], dump, *self.job[1:], "--no-diagnosis", *options
        )

    def faulty(self, layer=3):
        return [t.damaged(0, 1, 2) if t.index == layer else t for t in self.layers]

    def assert_found(self, report, errors=3, layer=3):
        self.assertEqual(
            (report["first_mismatch"]["index"], report["first_mismatch"]["errors"]), (layer, errors)
        )

    def assert_reads(self, write, errors=3, whole=True):
        """The one damaged layer is found, and every other one is compared and right."""
        report = self.compare(1, write(self.faulty()))
        self.assert_found(report, errors)
        self.assertEqual(
            [r["index"] for r in report["layers"] if r["errors"] or r["wrong_checksum"]], [3]
        )
        self.assertEqual((report["coverage"]["layers"], report["gaps"]), (len(self.layers), []))
        if whole:
            self.assertEqual(report["coverage"]["elements"], sum(t.size for t in self.layers))
