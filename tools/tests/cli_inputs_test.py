"""Inputs as users hold them: each gives the raw input's results, or is refused with the cause."""

import random
import struct
import unittest

import input_forms as forms
from cli_accuracy_test import FLOAT, INT8
from cli_test import INPUT, MODEL, ROOT, CommandTest

VALUES = struct.unpack("3072b", INPUT.read_bytes())


class InputTest(CommandTest):
    model = (MODEL,)

    def run_on(self, name, data, *options):
        path = self.write(name, data)
        return self.report(0, "run", *self.model, "--layers", "-i", path, *options)

    def assert_reads(self, files, raw):
        """Returns the warnings of each."""
        expected, warnings = self.run_on("raw.bin", raw), {}
        for name, data in files.items():
            with self.subTest(name):
                report = self.run_on(name, data)
                self.assertEqual(report["frames"], expected["frames"])
                self.assertEqual(report["layers"], expected["layers"])
                warnings[name] = " ".join(report["warnings"])
        return warnings

    def assert_refused(self, name, data, cause, *options):
        path = self.write(name, data)
        error = self.call(2, "run", *self.model, "-i", path, *options).stderr
        self.assertRegex(error, f"{name}: .*{cause}")


class Forms(InputTest):
    def setUp(self):
        super().setUp()
        tensor = self.report(0, "inspect", MODEL)["inputs"][0]
        self.scale, self.zero_point = tensor["scale"], tensor["zero_point"]

    def test_stored_values(self):
        warnings = self.assert_reads(forms.stored_forms(VALUES, 32, 32), INPUT.read_bytes())
        self.assertRegex(warnings["firmware.h"], "only 'x' on line 8 .* fits")
        self.assertIn("taken as the stored ones", warnings["float32.npy"])
        self.assertIn("read as raw int32", warnings["int32.bin"])
        self.assertEqual(warnings["column.txt"] + warnings["int64.npy"], "")

    def test_constant_values(self):
        files = forms.stored_forms([5] * 3072, 32, 32)
        for name in ("int32.bin", "float32.bin"):
            self.assert_refused(name, files.pop(name), "frames of int8, but it seems to hold")
        self.assert_refused("bytes.txt", files.pop("bytes.txt"), "decimal or hexadecimal")
        self.assert_reads(files, bytes([5] * 3072))

    def test_real_values_are_quantised(self):
        dice = random.Random(1)
        reals = [(v - self.zero_point + dice.uniform(-0.4, 0.4)) * self.scale for v in VALUES]
        warnings = self.assert_reads(forms.real_forms(reals, 32, 32), INPUT.read_bytes())
        for warning in warnings.values():
            self.assertIn("quantised with the scale", warning)
        raw = struct.pack("<3072f", *reals)
        self.assert_refused("reals.bin", raw, "seems to hold float32 values. Save it as .npy")
        reals[VALUES.index(127)] = 1e9
        files = {"large.npy": forms.array_file("f", [3072], reals)}
        self.assertIn("1 of 3072 were", self.assert_reads(files, INPUT.read_bytes())["large.npy"])

    def test_floats_that_could_mean_two_things(self):
        bits = forms.array_file("f", [3072], [value & 1 for value in VALUES])
        self.assert_refused("bits.npy", bits, "could be stored values, or real ones")
        pixels = [value + 128 for value in VALUES]
        self.assert_refused("pixels.npy", forms.array_file("f", [3072], pixels), "give the image")
        self.assert_refused("pixels.npy", forms.array_file("B", [3072], pixels), "another zero")
        self.assert_refused("pixels.npy", forms.array_file("q", [3072], pixels), "175, which is no")
        nans = forms.array_file("f", [3072], [0.5, float("nan")] * 1536)
        self.assert_refused("nan.npy", nans, "element 1 is nan")

    def test_a_cut_file_is_refused(self):
        for name, data in forms.stored_forms(VALUES, 32, 32).items():
            with self.subTest(name):
                self.assert_refused(name, data[: len(data) * 9 // 10], "")

    def test_printable_raw_frames_stay_raw(self):
        dice = random.Random(2)
        for data in (b"5" * 6144, b"\n" * 6144, bytes(dice.choices(range(32, 127), k=6144))):
            for name in ("x.bin", "x"):
                self.assertEqual(self.run_on(name, data)["frames"], 2)

    def test_images(self):
        grey = bytes(value + 128 for value in VALUES[:1024])
        raw = bytes(pixel ^ 128 for pixel in grey for _ in range(3))
        self.assert_reads({"grey.pgm": b"P5 32 32 255\n" + grey}, raw)
        self.assert_refused("deep.pgm", b"P5 32 32 65535\n" + grey * 2, "go up to 255")
        self.assert_refused("two.pgm", (b"P5 32 32 255\n" + grey) * 2, "expected one image")
        odd = forms.bitmap(bytes([9] * 45), 3, 5)
        self.assert_refused("odd.bmp", odd, "--resize would fit it")
        self.assertEqual(
            self.run_on("odd.bmp", odd, "--resize", "nearest")["layers"],
            self.run_on("raw.bin", bytes([9 ^ 128] * 3072))["layers"],
        )

    def test_options_for_images_need_one(self):
        error = self.call(2, "run", MODEL, "-i", INPUT, "--mean", "128").stderr
        self.assertIn("are for images", error)


class OtherReaders(InputTest):
    def test_tidl(self):
        case = ROOT / "vectors/tidl/early_layout"
        self.model = (case / "config.txt", "--root", case)
        tensor = self.report(0, "inspect", *self.model)["inputs"][0]
        count = tensor["shape"][-3] * tensor["shape"][-2] * tensor["shape"][-1]
        raw = bytes(k * 7 % 128 for k in range(count))
        files = {"x.txt": " ".join(map(str, raw)).encode(), "x.hex": forms.intel_hex(raw)}
        self.assert_reads(files, raw)

    def test_accuracy(self):
        reals = [k * 37 % 256 / 256 for k in range(768)]
        files = forms.real_forms(reals, 16, 16)
        files["reals.txt"] = "\n".join(map(repr, reals)).encode()
        first, second = (
            self.report(0, "accuracy", FLOAT, INT8, "-i", self.write(name, files[name]))["layers"]
            for name in ("reals32.npy", "reals.txt")
        )
        self.assertEqual(first, second)


if __name__ == "__main__":
    unittest.main()
