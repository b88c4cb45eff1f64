"""ExecuTorch's delegates: their TOSA sources against Vela's streams and the reference's values."""

import os
import struct
import unittest
import zipfile
from pathlib import Path

from cli_test import CommandTest

DATA = Path(os.environ.get("BITTRUE_DATA", "absent")) / "executorch"
MOBILENET = DATA / "mbv2_u55_int8_io/delegate_0"
needs_data = unittest.skipUnless(
    DATA.is_dir() or os.environ.get("BITTRUE_REQUIRE_DATA"), "BITTRUE_DATA has no executorch"
)


class Table:
    """A FlatBuffer's table, whose fields are numbered as in formats/tosa/schema.fbs."""

    def __init__(self, data, pointer):
        self.data = data
        self.start = self.follow(pointer)

    def follow(self, pointer):
        return pointer + struct.unpack_from("<I", self.data, pointer)[0]

    def field(self, number):
        layout = self.start - struct.unpack_from("<i", self.data, self.start)[0]
        return self.start + struct.unpack_from("<H", self.data, layout + 4 + 2 * number)[0]

    def items(self, pointer):
        """Where a vector's or a string's items start, and how many there are."""
        start = self.follow(pointer)
        return start + 4, struct.unpack_from("<I", self.data, start)[0]

    def text(self, pointer):
        start, count = self.items(pointer)
        return bytes(self.data[start : start + count])

    def pointers(self, number):
        start, count = self.items(self.field(number))
        return [start + 4 * k for k in range(count)]

    def tables(self, number):
        return [Table(self.data, pointer) for pointer in self.pointers(number)]


class Source:
    """A .tosa file whose parameters can be changed in place."""

    def __init__(self, path):
        self.data = bytearray(path.read_bytes())
        self.block = Table(self.data, 0).tables(1)[0].tables(1)[0]

    def constant(self, operator, operand):
        op = self.block.tables(1)[operator]
        name = op.text(op.pointers(3)[operand])
        tensor = next(each for each in self.block.tables(2) if each.text(each.field(0)) == name)
        return tensor.items(tensor.field(3))[0]

    def attribute(self, operator, number):
        settings = Table(self.data, self.block.tables(1)[operator].field(2))
        return settings.items(settings.field(number))[0]


@needs_data
class Verify(CommandTest):
    def test_every_delegate(self):
        faults = {"two_outputs_u55_miscompiled": "lost_output", "fusion_u55_hazard": "blockdep_RAW"}
        wide_results = ("autoencoder_u55", "resnet_u55_16x8")
        folders = sorted(DATA.glob("*/delegate_*"))
        self.assertGreaterEqual(len(folders), 20)
        for folder in folders:
            with self.subTest(str(folder)):
                fault = faults.get(folder.parent.name)
                models = folder / "model.tosa", folder / "out_vela.npz"
                report = self.report(1 if fault else 0, "verify", *models)
                self.assertEqual(
                    [each["kind"] for each in report["hazards"]], [fault] * bool(fault)
                )
                for row in report["layers"]:
                    if "CONV2D" in row["op"] and folder.parent.name not in wide_results:
                        self.assertEqual(row["proof"]["standing"], "proved", row)
                    self.assertIn(row["proof"]["standing"], ("proved", "tested"), row)
                if fault == "lost_output":
                    self.assertIn("'tosa_transpose_default_1'", report["hazards"][0]["message"])

    def expect_wrong(self, folder, source, layer):
        changed = self.write("model.tosa", source.data)
        report = self.report(1, "verify", changed, folder / "out_vela.npz")
        self.assertIn(layer, report["faulty_layers"])

    def test_one_changed_constant(self):
        mbv3, kws = DATA / "mbv3_u85_locations/delegate_0", DATA / "kws_u85_16x8/delegate_0"
        for what, folder, operator, operand, byte, layer in [
            ("weight", MOBILENET, 38, 1, 17, 38),
            ("bias", MOBILENET, 42, 2, 8, 42),
            ("bias of 48 bits", kws, 30, 2, 6, 30),
            ("multiplier", MOBILENET, 41, 1, 6, 38),
            ("table entry", mbv3, 34, 1, 200, 34),
        ]:
            with self.subTest(what):
                source = Source(folder / "model.tosa")
                source.data[source.constant(operator, operand) + byte] ^= 1
                self.expect_wrong(folder, source, layer)

    def test_a_changed_clamp(self):
        folder = DATA / "kws_u85_16x8/delegate_0"
        source = Source(folder / "model.tosa")
        source.data[source.attribute(29, 0)] ^= 1
        self.expect_wrong(folder, source, 25)

    def test_a_changed_permutation(self):
        folder = DATA / "unet_u85_cpu_argmax/delegate_0"
        source = Source(folder / "model.tosa")
        struct.pack_into("<4i", source.data, source.attribute(8, 0), 0, 3, 2, 1)
        self.expect_wrong(folder, source, 8)

    def test_modules_are_reported(self):
        models = MOBILENET / "model.tosa", MOBILENET / "out_vela.npz"
        text = self.call(0, "verify", *models, "--modules", MOBILENET / "debug.json").stdout
        self.assertRegex(text, r"42 +DEPTHWISE_CONV2D .* proved, in features\.1\.conv\.1\.0\n")


@needs_data
class Compare(CommandTest):
    def compare(self, status, names, damaged=None):
        with zipfile.ZipFile(MOBILENET / "tosa_layers.npz") as archive:
            for name in names:
                content = bytearray(archive.read(f"{name}.npy"))
                content[-4] ^= name == damaged
                self.write(f"{name}.npy", content)
        model, frames = MOBILENET / "model.tosa", MOBILENET / "input_0.bin"
        return self.report(status, "compare", model, self.folder, "-i", frames, "--partial")

    def test_layers_stay_folded_without_inner_dumps(self):
        report = self.compare(0, ["tosa_rescale_default"])
        self.assertNotIn("RESCALE", [row["op"] for row in report["layers"]])

    def test_a_dump_of_sums_is_compared(self):
        names = ["tosa_rescale_default", "tosa_conv2d_default"]
        self.compare(0, names)
        report = self.compare(1, names, damaged="tosa_conv2d_default")
        self.assertEqual(report["first_mismatch"]["name"], "tosa_conv2d_default")


if __name__ == "__main__":
    unittest.main()
