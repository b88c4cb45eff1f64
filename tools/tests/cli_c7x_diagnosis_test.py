"""Wrong traces of C7x layers: causes, arithmetic, and activations with no exact rule."""

import math
import random
import shutil
import struct
import unittest
from dataclasses import replace

import c7x_files as c7x
from c7x_files import S8, U8, Header, Layer
from c7x_fixture import read_npy, shifted
from cli_test import CommandTest

DICE = random.Random(3)
SHAPE = (1, 4, 16, 16)
PIXELS = [DICE.randint(-128, 127) for _ in range(math.prod(SHAPE))]
GAINS, BIASES, SLOPES = [90, -70, 127, 55], [100, -90, 60, -35], [77, 20, 127, 5]
INPUT = Layer(c7x.DATA, [], 0, "in", SHAPE, scale=32.0)
NORM = {
    "weights": struct.pack("4b", *GAINS),
    "bias": struct.pack("4h", *BIASES),
    "weight_scale": 64.0,
    "bias_scale": 128.0,
    "slopes": struct.pack("4b", *SLOPES),
    "slope_scale": 300.5,
}
PRELU = Layer(c7x.BATCH_NORM, [0], 1, "prelu", SHAPE, S8, 16.0, 7, 2, parameters=NORM)
STORED = {
    "operation": 1,
    "multiplier": 201,
    "shift": 15,
    "offset": 900,
    "weights": bytes([127, 40]),
}
SUM = Layer(c7x.SUM, [0, 1], 2, "sum", SHAPE, S8, 16.0, kernel_kind=0, parameters=STORED)
WINDOW = {"kernel_w": 3, "kernel_h": 3, "stride_w": 1, "stride_h": 1, "average": 1}
WINDOW |= dict.fromkeys(("pad_w", "pad_h", "top", "bottom", "left", "right"), 1)
AVERAGE = Layer(c7x.POOLING, [2], 3, "average", SHAPE, S8, 16.0, 12, parameters=WINDOW)


def prelu(biases=BIASES, slopes=SLOPES):
    def one(x, channel):
        a = x * GAINS[channel] + biases[channel] * 16
        return shifted(a if a >= 0 else a * int(slopes[channel] * 256 / 300.5) >> 8, 7)

    return [one(x, k // 256) for k, x in enumerate(PIXELS)]


class Net(CommandTest):
    def build(self, *layers):
        self.layers = [INPUT, *layers]
        self.net = self.write("net.bin", c7x.pack_net(self.layers, Header(c7x.V11_2, 6, device=1)))
        self.input = self.write("in.bin", struct.pack(f"{len(PIXELS)}b", *PIXELS))

    def simulated(self, data_id):
        out = self.folder / "out"
        self.call(0, "run", self.net, "-i", self.input, "--layers", "-o", out)
        return read_npy(next(out.glob(f"layers/*_tensor_{data_id}.npy")))

    def compare(self, status, *values, options=()):
        shutil.rmtree(self.folder / "traces", ignore_errors=True)
        for layer, own in zip(self.layers, [PIXELS, *values], strict=False):
            if own is not None:
                c7x.write_trace(self.folder / "traces", layer, own, "tidl_trace_net_")
        return self.report(status, "compare", self.net, self.folder / "traces", *options)

    def confirmed(self, report):
        return {cause["id"] for cause in report["causes"] if cause["confirmed"]}


class Causes(Net):
    def test_a_prelu_without_its_bias(self):
        self.build(PRELU)
        self.compare(0, prelu())
        page = self.folder / "page.html"
        report = self.compare(1, prelu([0] * 4), options=("--html", page))
        self.assertEqual(self.confirmed(report), {"bias-dropped"})
        self.assertIn("BatchNorm", page.read_text())

    def test_a_prelu_without_its_slopes(self):
        self.build(PRELU)
        report = self.compare(1, prelu(slopes=[300.5] * 4))
        self.assertEqual(self.confirmed(report), {"activation-dropped"})

    def test_whole_channels_and_rows_are_no_stale_lines(self):
        self.build(PRELU)
        places = {"channel 3": lambda k: k // 256 == 3, "rows 2-3": lambda k: k // 32 % 8 == 1}
        for place, is_wrong in places.items():
            report = self.compare(1, [x ^ 16 * is_wrong(k) for k, x in enumerate(prelu())])
            self.assertEqual(self.confirmed(report), set())
            self.assertIn(place, " ".join(report["causes"][0]["hints"]))
            self.assertNotIn("extract", report["causes"][0]["advice"])
        report = self.compare(1, [x ^ 16 * (k // 32 == 9) for k, x in enumerate(prelu())])
        causes = [(cause["id"], cause["confirmed"]) for cause in report["causes"]]
        self.assertEqual(causes, [("stale-cache-lines", False)])
        report = self.compare(1, [x ^ 16 * (k // 32 in (9, 20)) for k, x in enumerate(prelu())])
        self.assertEqual(self.confirmed(report), {"stale-cache-lines"})

    def test_an_output_beside_the_traces_is_judged(self):
        self.build(PRELU)
        self.compare(0, prelu())
        for status, values in ((0, prelu()), (1, prelu([0] * 4))):
            self.write("traces/output_0.bin", struct.pack("1024b", *values))
            self.call(status, "compare", self.net, self.folder / "traces")

    def test_a_sum_that_wraps(self):
        self.build(PRELU, SUM)
        sums = [(a * 127 + b * 40 + 900) * 201 for a, b in zip(PIXELS, prelu(), strict=True)]
        self.compare(0, prelu(), [shifted(s, 15) for s in sums])
        self.build(PRELU, replace(SUM, parameters=STORED | {"shift": 14}))
        wrapped = [(shifted(s, 14, -999, 999) + 128) % 256 - 128 for s in sums]
        report = self.compare(1, prelu(), wrapped)
        self.assertEqual(report["first_mismatch"]["index"], 2)
        self.assertEqual(self.confirmed(report), {"saturation-wrap"})

    def test_each_kind_is_explained(self):
        self.build(PRELU, SUM, AVERAGE)
        negative = next(k for k, x in enumerate(prelu()) if x < -3)
        for layer, element, step in (
            (1, negative, "sloped"),
            (2, 9, "bias"),
            (3, 15, "multiplier"),
        ):
            call = ("explain", self.net, "-i", self.input, "--layer", str(layer))
            report = self.report(0, *call, "--at", str(element))
            self.assertEqual(report["value"], self.simulated(layer)[element])
            working = report["workings"][0]
            self.assertIn(step, working)
            if layer == 2:
                self.assertEqual((working["multiplier"], working["shift"]), (201, 15))


class Activations(Net):
    def activation(self, kind, *later):
        self.build(Layer(c7x.BATCH_NORM, [0], 1, "f", SHAPE, S8, 128.0, activation=kind), *later)

    def test_an_approximation_goes_on_from_its_trace(self):
        halve = Layer(c7x.CONVERT, [1], 2, "half", SHAPE, S8, 64.0, 7, parameters={"role": 2})
        self.activation(6, halve)
        ours = self.simulated(1)
        for x, y in zip(PIXELS, ours, strict=True):
            self.assertAlmostEqual(y, min(128 * math.tanh(x / 32), 127), delta=1.3)
        device = [y - (x % 3 == 0 and y > -128) for x, y in zip(PIXELS, ours, strict=True)]
        halves = [shifted(y, 1) for y in device]
        report = self.compare(3, device, halves)
        self.assertEqual([row["errors"] for row in report["layers"]], [0, 0])
        self.compare(0, device, halves, options=("--tolerance", "1=1"))
        halves[5] ^= 1
        self.assertEqual(self.compare(1, device, halves)["first_mismatch"]["index"], 2)
        self.compare(1, [y // 2 for y in ours])

    def test_one_input_must_give_one_output(self):
        cell = next(k for k, x in enumerate(PIXELS) if PIXELS.count(x) > 4 and abs(x) < 20)
        for kind in (6, 32):  # An approximated tanh, and a SiLU that cannot run.
            self.activation(kind)
            device = self.simulated(1) if kind == 6 else [x // 2 for x in PIXELS]
            self.compare(0 if kind == 6 else 3, device)
            device[cell] += 1
            for options in ((), ("--tolerance", "2")):
                first = self.compare(1, device, options=options)["first_mismatch"]
                self.assertEqual((first["index"], first["errors"]), (1, 1))

    def test_the_simulated_input_serves_where_it_is_not_traced(self):
        halve = Layer(c7x.CONVERT, [0], 1, "half", SHAPE, S8, 16.0, 7, parameters={"role": 2})
        self.build(halve, Layer(c7x.BATCH_NORM, [1], 2, "f", SHAPE, S8, 128.0, activation=6))
        device = self.simulated(2)
        self.compare(0, None, device, options=("--tolerance", "2"))
        device[PIXELS.index(0)] += 1
        self.compare(1, None, device, options=("--tolerance", "2"))

    def test_an_untraced_approximation_may_grow(self):
        gain = Layer(c7x.CONVERT, [1], 2, "gain", SHAPE, S8, 128.0 * 20, parameters={"role": 2})
        self.activation(6, gain)
        device = [shifted(20 * (y + 1), 0) for y in self.simulated(1)]
        self.assertIn("layer 1", self.compare(3, None, device)["inconclusive_reason"])


class Files(Net):
    def test_check_passes_no_layer_that_run_rejects(self):
        for status, shift in ((0, 7), (3, 200)):
            self.build(replace(PRELU, shift=shift))
            self.call(status, "check", self.net)

    def test_a_picture_fills_a_planar_input(self):
        source = replace(INPUT, type=U8, scale=1.0, shape=(1, 3, 1, 5))
        layers = [source, replace(source, kind=c7x.RESHAPE, inputs=[0], id=1)]
        net = self.write("net.bin", c7x.net_bytes(layers, c7x.V11_1))
        picture = self.write("in.ppm", b"P6 5 1 255\n" + bytes(range(15)))
        self.call(0, "run", net, "-i", picture, "-o", self.folder / "o")
        planes = [3 * x + channel for channel in range(3) for x in range(5)]
        self.assertEqual(list((self.folder / "o/output_0.bin").read_bytes()), planes)

    def test_equal_scales_are_no_copy(self):
        source = replace(INPUT, type=U8, scale=1.0, shape=(1, 1, 1, 3))
        layers = [source, replace(source, kind=c7x.CONVERT, inputs=[0], id=1, shift=7)]
        net = self.write("net.bin", c7x.net_bytes(layers, c7x.V11_1))
        self.call(
            0, "run", net, "-i", self.write("in.bin", bytes([1, 128, 255])), "-o", self.folder / "o"
        )
        self.assertEqual(list((self.folder / "o/output_0.bin").read_bytes()), [1, 127, 253])


if __name__ == "__main__":
    unittest.main()
