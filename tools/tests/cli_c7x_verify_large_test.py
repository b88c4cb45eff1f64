"""`verify` on whole C7x nets: the iResNet, spoiled in many ways, and TI's builds of Zero-DCE."""

import os
import shutil
import struct
import unittest
import xml.etree.ElementTree as ET
from pathlib import Path

import c7x_files as c7x
from c7x_source_fixture import standings
from cli_test import MODEL, ROOT, CommandTest

IRESNET = ROOT / "vectors/c7x/iresnet"
ZERO_DCE = (
    Path(os.environ.get("BITTRUE_DATA", "absent")) / "tidl-c7x-networks/tflite-zerodce-sdk100"
)
# Layers of the net, each with the operator of the source that it ends in.
CONVOLUTION, BATCH_NORM, PRELU, SUM, INNER_PRODUCT = (
    (13, 14),
    (10, 11),
    (12, 13),
    (14, 15),
    (52, 61),
)


class Net:
    """A net of release 11.0 for four cores, to be altered in place."""

    HEADER = c7x.Header(c7x.V11_0, cores=4)

    def __init__(self, path):
        self.path, self.data = path, bytearray(path.read_bytes())

    def place(self, index, field, element, code):
        record = self.HEADER.places[3] + index * self.HEADER.record.size
        (kind,) = struct.unpack_from("<i", self.data, record + self.HEADER.record.kind)
        offset, form = c7x.fields(self.HEADER, kind)[field]
        if form != "block":
            return record + offset
        return struct.unpack_from("<i", self.data, record + offset)[0] + element * struct.calcsize(
            code
        )

    def get(self, index, field, element, code):
        return struct.unpack_from(f"<{code}", self.data, self.place(index, field, element, code))[0]

    def shift(self, index, field, element, code, by):
        """Towards 0, so that the value stays in its type. Returns the change."""
        value = self.get(index, field, element, code)
        change = -by if value > 0 else by
        struct.pack_into(
            f"<{code}", self.data, self.place(index, field, element, code), value + change
        )
        self.path.write_bytes(self.data)
        return change

    def shift_stored_bias(self, index, channel, steps):
        unit = self.get(index, "multipliers", channel, "B") / 2 ** self.get(
            index, "shifts", channel, "B"
        )
        return self.shift(index, "offsets", channel, "i", round(steps / unit)) * unit


class IResNet(CommandTest):
    def setUp(self):
        super().setUp()
        self.artifacts = shutil.copytree(IRESNET / "artifacts", self.folder / "artifacts")
        self.models = (IRESNET / "model.tflite", self.artifacts)
        self.input = ("-i", IRESNET / "input_0.bin")
        self.net = Net(next(self.artifacts.glob("*_net.bin")))

    def require_only(self, layer):
        """With and without the names of the layers."""
        for more in (self.input, ("--frames", "1")):
            report = self.report(1, "verify", *self.models, *more)
            self.assertEqual(report["faulty_layers"], [layer[1]])
            noise = report["first_mismatch"]["noise"]
            self.assertEqual([each["index"] for each in noise["compiled_layers"]], [layer[0]])
            self.assertGreater(noise["error"], noise["allowance"])
            shutil.rmtree(self.artifacts / "tempDir", ignore_errors=True)
        return report

    def test_it_passes_with_room_to_spare(self):
        for more in (self.input, ("--frames", "2", "--seed", "5", "--threads", "2")):
            report = self.report(0, "verify", *self.models, *more)
            self.assertTrue(report["within_noise"])
            self.assertEqual(set(standings(report)), {"within", "fused"})
            self.assertEqual(len(report["layers"]), 62)
            self.assertLess(max(row["noise"]["used"] or 0 for row in report["layers"]), 0.7)
            self.assertIn("not equal to the bit", " ".join(report["notes"]))
            shutil.rmtree(self.artifacts / "tempDir", ignore_errors=True)

    def test_a_bias_that_is_off_by_half_a_step(self):
        steps = self.net.shift_stored_bias(CONVOLUTION[0], 5, 0.5)
        (cause,) = self.require_only(CONVOLUTION)["causes"]
        self.assertFalse(cause["confirmed"])
        words = cause["summary"].split()
        self.assertEqual(words[:2], ["channel", "5"])
        self.assertAlmostEqual(float(words[5]), steps, delta=0.1)
        self.call(0, "verify", *self.models, *self.input, "--tolerance", f"{CONVOLUTION[1]}=1")

    def test_a_bias_of_the_inner_product(self):
        self.net.shift_stored_bias(INNER_PRODUCT[0], 70, 1)
        self.require_only(INNER_PRODUCT)

    def test_a_bias_of_a_batch_norm(self):
        self.net.shift(BATCH_NORM[0], "bias", 3, "h", 20)
        report = self.require_only(BATCH_NORM)
        self.assertEqual(report["layers"][BATCH_NORM[1] - 1]["proof"]["judged_with"], BATCH_NORM[1])

    def test_a_weight(self):
        self.net.shift(CONVOLUTION[0], "weights", 1000, "b", 40)
        self.assertEqual(
            self.require_only(CONVOLUTION)["causes"][0]["summary"], "the error is in channel 6"
        )

    def test_a_multiplier(self):
        self.net.shift(CONVOLUTION[0], "multipliers", 2, "B", 25)
        self.require_only(CONVOLUTION)

    def test_a_shift_does_not_widen_its_own_allowance(self):
        self.net.shift(
            CONVOLUTION[0], "shifts", 3, "B", self.net.get(CONVOLUTION[0], "shifts", 3, "B")
        )
        self.require_only(CONVOLUTION)

    def test_a_limit_that_the_frames_do_not_reach(self):
        self.net.shift(CONVOLUTION[0], "highest", 0, "i", 37)
        self.require_only(CONVOLUTION)

    def test_a_slope(self):
        self.net.shift(PRELU[0], "slopes", 4, "b", 20)
        self.require_only(PRELU)

    def test_a_weight_of_a_sum(self):
        self.net.shift(SUM[0], "weights", 0, "b", 8)
        self.require_only(SUM)

    def test_biases_that_calibration_may_have_moved(self):
        for index in (4, 6, 8):
            self.net.shift_stored_bias(index, 1, 1)
        notes = self.report(0, "verify", *self.models, *self.input)["notes"]
        self.assertIn("moves biases", " ".join(notes))
        self.net.shift_stored_bias(CONVOLUTION[0], 5, 5)
        self.assertIn("calibration", self.call(3, "verify", *self.models, *self.input).stderr)
        self.net.shift_stored_bias(CONVOLUTION[0], 6, 25)
        self.require_only(CONVOLUTION)
        struct.pack_into("<i", self.net.data, 36, 0)  # The compiler was not told to.
        self.net.path.write_bytes(self.net.data)
        self.assertEqual(
            len(self.report(1, "verify", *self.models, *self.input)["faulty_layers"]), 4
        )

    def test_report_files(self):
        self.net.shift_stored_bias(CONVOLUTION[0], 5, 3)
        page, junit = self.folder / "report.html", self.folder / "report.xml"
        text = self.call(
            1, "verify", *self.models, *self.input, "--html", page, "--junit", junit
        ).stdout
        self.assertIn(f"First mismatch: layer {CONVOLUTION[1]} (CONV_2D)", text)
        self.assertIn("Beyond the allowance", page.read_text())
        cases = ET.parse(junit).findall(".//testcase[failure]")
        self.assertIn(f"layer {CONVOLUTION[1]} (CONV_2D)", [case.get("name") for case in cases])
        self.assertEqual(
            self.report(1, "verify", *self.models, *self.input, "--no-diagnosis")["causes"], []
        )

    def test_another_model(self):
        report = self.report(1, "verify", MODEL, self.artifacts)
        self.assertEqual([hazard["kind"] for hazard in report["hazards"]], ["different_ends"])

    def test_options_that_do_not_apply(self):
        for option in (
            ("--arithmetic", "tflm"),
            ("--witness", self.folder / "case"),
            ("--npu", "ethos-u55-128"),
            ("--source", self.models[0]),
            ("--group", "1"),
            ("--frames", "0"),
            ("--frames", "2", *self.input),
        ):
            self.call(2, "verify", *self.models, *option)


@unittest.skipUnless(
    ZERO_DCE.is_dir() or os.environ.get("BITTRUE_REQUIRE_DATA"), "BITTRUE_DATA has no Zero-DCE"
)
class RealNets(CommandTest):
    def require_subtractions(self, compilation, artifacts, *more):
        source = ZERO_DCE / compilation / "model/zero_dce_model.tflite"
        report = self.report(1, "verify", source, artifacts, "--threads", "2", *more)
        subtractions = [row["index"] for row in report["layers"] if row["op"] == "SUB"]
        self.assertEqual(len(subtractions), 8)
        self.assertEqual(report["first_mismatch"]["index"], subtractions[0])
        self.assertEqual(standings(report).count("within"), 43)
        causes = [(each["id"], each["layers"], each["confirmed"]) for each in report["causes"]]
        self.assertEqual(causes, [("c7x-sub-as-sum", subtractions, True)])

    def test_on_a_photograph(self):
        self.require_subtractions(
            "first", ZERO_DCE / "first/artifacts", "-i", ZERO_DCE / "input.f32"
        )

    def test_on_a_made_up_frame_and_without_names(self):
        net = shutil.copy(ZERO_DCE / "second/artifacts/74_tidl_net.bin", self.folder)
        self.require_subtractions("second", net)


if __name__ == "__main__":
    unittest.main()
