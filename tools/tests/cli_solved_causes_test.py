"""Causes that take several frames, several inputs or a table, as a user meets them."""

import math
import random
import unittest

from cli_test import ROOT, CommandTest


def signed(data):
    return [byte - 256 * (byte > 127) for byte in data]


def stored(values):
    return bytes(max(-128, min(127, value)) % 256 for value in values)


class Case(CommandTest):
    def open(self, name):
        self.case = ROOT / "vectors" / name
        self.model = self.case / "model.tflite"
        self.ends = self.report(0, "inspect", self.model)

    def frames(self, count, seed=0):
        size = math.prod(self.ends["inputs"][0]["shape"])
        return [random.Random(seed + k).randbytes(size) for k in range(count)]

    def files(self, stem, inputs):
        return [self.write(f"{stem}_{k}.bin", data) for k, data in enumerate(inputs)]

    def output(self, *inputs, options=()):
        out = self.folder / "out"
        self.call(0, "run", self.model, "-i", *self.files("fed", inputs), "-o", out, *options)
        return (out / "output_0.bin").read_bytes()

    def compare(self, output, *inputs, options=()):
        dump = self.write("output_0.bin", output)
        files = self.files("given", inputs)
        return self.report(1, "compare", self.model, dump, "-i", *files, *options)

    def cause(self, expected, *arguments):
        (cause,) = self.compare(*arguments)["causes"]
        self.assertEqual((cause["id"], cause["standing"]), (expected, "confirmed"), cause)
        return cause


class Frames(Case):
    def test_an_input_that_lags_by_a_frame(self):
        self.open("tflite/conv_2d_int8")
        frames = self.frames(4)
        output = self.output(b"".join([frames[0], *frames[:-1]]))
        cause = self.cause("input-stale", output, b"".join(frames))
        self.assertIn("output-stale", cause["alternatives"])

    def test_state_that_is_reset(self):
        self.open("tflite/svdf_int8")
        frames = self.frames(6)
        self.cause("state-reset", b"".join(map(self.output, frames)), b"".join(frames))

    def test_a_solution_fits_every_frame(self):
        """With few values a frame, the first leaves the bias wide open."""
        self.open("tflite/fully_connected_int8")
        frames = b"".join(self.frames(30))
        explain = ["explain", self.model, "-i", self.write("x.bin", frames), "--layer", "0"]
        bias = self.report(0, *explain, "--at", "4")["workings"][0]["bias"]
        old, new = (value.to_bytes(4, "little", signed=True) for value in (bias, bias + 777))
        sound = self.model
        self.assertEqual(sound.read_bytes().count(old), 1)
        self.model = self.write("patched.tflite", sound.read_bytes().replace(old, new))
        output = self.output(frames)
        self.model = sound
        summary = self.cause("bias-differs", output, frames)["summary"]
        self.assertAlmostEqual(int(summary.split("about ")[1].split(",")[0]), bias + 777, delta=20)
        self.assertIn("in channel 4", summary)


class Layers(Case):
    def test_a_table_is_solved(self):
        self.open("tflite/logistic_int8")
        data = b"".join(self.frames(8))
        late = self.output(stored(value + 3 for value in signed(data)))
        self.assertIn("3 entries late", self.cause("table-differs", late, data)["summary"])
        right = signed(self.output(data))
        wrong = stored(y - 9 * (x == 50) for x, y in zip(signed(data), right, strict=True))
        summary = self.cause("table-differs", wrong, data)["summary"]
        self.assertRegex(summary, r"in 1 value and by up to 9: 50 gives -?\d+")

    def test_a_runtime_of_another_kind_of_device_is_not_healthy(self):
        self.open("tflite/conv_2d_int8_ties")
        data = b"".join(self.frames(20))
        output = self.output(data, options=("--arithmetic", "xnnpack"))
        self.assertIn("xnnpack", self.compare(output, data)["runtimes"])
        report = self.compare(output, data, options=("--arithmetic", "cmsis-nn"))
        self.assertEqual(report["runtimes"], [])
        self.assertIn("application processors", report["causes"][0]["advice"])

    def test_an_output_of_zeros_is_unwritten(self):
        self.open("tflite/fully_connected_int8")
        data = self.frames(1)[0]
        self.cause("buffer-unwritten", bytes(len(self.output(data))), data)


class Inputs(Case):
    def test_two_inputs_in_the_other_order(self):
        self.open("tflite/add_int8")
        first, second = (b"".join(self.frames(2, seed)) for seed in (0, 10))
        cause = self.cause("inputs-swapped", self.output(second, first), first, second)
        self.assertEqual(cause["summary"], "inputs 0 and 1 are swapped")


if __name__ == "__main__":
    unittest.main()
