"""`verify` and `accuracy` on C7x nets, which only come near their source."""

import os
import shutil
import struct
import unittest
import xml.etree.ElementTree as ET
from dataclasses import replace
from pathlib import Path

import c7x_files as c7x
from c7x_files import F32, S8, Layer
from c7x_source_fixture import PLANES, doubling, write_source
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


def standings(report):
    return [row["noise"]["standing"] for row in report["layers"]]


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


class SmallNets(CommandTest):
    def build(self, operators, nets, allowed="1 1 0", version=c7x.V10_0):
        artifacts = self.folder / "artifacts"
        shutil.rmtree(artifacts, ignore_errors=True)
        for name, layers in nets.items():
            c7x.write_subgraph(artifacts, name, layers, version)
        (artifacts / "allowedNode.txt").write_text(allowed)
        return write_source(self.folder / "source.tflite", operators), artifacts

    def with_square(self, operator, kind):
        """t1 = t0 * t0, and t2 is `operator` of both, for which the net has this `kind`."""
        first, last = doubling(0, 2, 64)[:2], doubling(0, 2, 64)[3]
        layers = [
            *first,
            Layer(c7x.SUM, [1, 1], 2, "t1", PLANES, S8, 32, 7, parameters={"operation": 0}),
            Layer(
                c7x.SUM,
                [2, 1],
                3,
                "t2_netFormat",
                PLANES,
                S8,
                16,
                7,
                parameters={"operation": kind},
            ),
            replace(last, inputs=[3], id=4),
        ]
        return self.build([("MUL", [0, 0]), (operator, [1, 0])], {"2": layers}, "1 2 0 1")

    def test_sub_as_a_sum_is_confirmed_only_by_a_sum(self):
        self.call(0, "verify", *self.with_square("ADD", 1))
        for kind, cause in ((1, ("c7x-sub-as-sum", True)), (2, ("unknown", False))):
            models = self.with_square("SUB", kind)
            for _ in range(2):
                report = self.report(1, "verify", *models)
                self.assertEqual(report["first_mismatch"]["op"], "SUB")
                self.assertEqual(
                    [(each["id"], each["confirmed"]) for each in report["causes"]], [cause]
                )
                shutil.rmtree(models[1] / "tempDir", ignore_errors=True)

    def test_saturation_is_reported(self):
        models = self.build([("ADD", [0, 0])], {"1": doubling(0, 1, 32)})
        loud = self.write("loud.bin", struct.pack("<48f", *range(-24, 24)))
        self.assertIn(
            "DataConvert", self.report(3, "verify", *models, "-i", loud)["inconclusive_reason"]
        )
        layers = doubling(0, 1, 32)
        layers[2] = replace(layers[2], scale=64, shift=5)
        models = self.build([("ADD", [0, 0])], {"1": layers})
        self.assertIn("saturate.", " ".join(self.report(0, "verify", *models)["notes"]))
        report = self.report(3, "verify", *models, "-i", loud)
        self.assertGreater(report["layers"][0]["noise"]["saturated"], 0.9)
        self.assertIn("saturate on the given input", report["inconclusive_reason"])

    def test_an_activation_that_the_source_lacks(self):
        # Unsigned alone may be what calibration saw. ReLU and ReLU6 are not.
        for source, activation, status in ((0, 0, 3), (0, 1, 1), (1, 1, 0), (1, 3, 1)):
            layers = doubling(0, 1 + source, 16)
            layers[2] = replace(layers[2], type=c7x.U8, scale=256 / 6, activation=activation)
            operators = [("ADD", [0, 0]), ("RELU", [1])][: 1 + source]
            allowed = "1 2 0 1" if source else "1 1 0"
            self.call(status, "verify", *self.build(operators, {str(1 + source): layers}, allowed))

    def test_outputs_go_by_their_names(self):
        first, convert, double, last = doubling(0, 1, 32)
        again = replace(double, inputs=[2, 2], id=3, name="t2_netFormat", scale=8)
        for status, (a, b) in ((0, (2, 3)), (1, (3, 2))):
            ends = [
                replace(last, inputs=[source], id=4 + k, name=f"t{k + 1}", is_output=True)
                for k, source in enumerate((a, b))
            ]
            operators = [("ADD", [0, 0]), ("ADD", [1, 1])]
            nets = {"2": [first, convert, double, again, *ends]}
            source, artifacts = self.build(operators, nets, "1 2 0 1")
            self.call(status, "verify", write_source(source, operators, [1, 2]), artifacts)

    def test_a_layer_that_always_saturates_does_not_pass(self):
        layers = doubling(0, 1, 1)
        layers[2] = replace(layers[2], scale=127, shift=0)
        report = self.report(
            3, "verify", *self.build([("ADD", [0, 0])], {"1": layers}), "--frames", "1"
        )
        self.assertEqual(standings(report), ["not-judged"])

    def test_a_layer_that_cannot_run_does_not_pass(self):
        layers = doubling(0, 2, 32)
        unknown = Layer(c7x.BATCH_NORM, [1], 4, "t1", PLANES, S8, 32, activation=9)
        layers[2:3] = [unknown, replace(layers[2], inputs=[4, 4])]
        report = self.report(
            3, "verify", *self.build([("TANH", [0]), ("ADD", [1, 1])], {"2": layers}, "1 2 0 1")
        )
        self.assertEqual(standings(report), ["not-judged", "within"])
        self.assertIn("cannot run", report["inconclusive_reason"])

    def test_an_operator_that_the_net_lacks_does_not_pass(self):
        source, artifacts = self.build([("ADD", [0, 0]), ("NEG", [1])], {"1": doubling(0, 1, 32)})
        self.assertEqual(
            standings(self.report(0, "verify", source, artifacts)), ["within", "on-cpu"]
        )
        report = self.report(3, "verify", source, artifacts / "1_tidl_net.bin")
        self.assertEqual(standings(report), ["within", "not-judged"])

    def test_an_output_in_the_wrong_order_fails(self):
        layers = doubling(0, 1, 32)
        flat = Layer(c7x.RESHAPE, [2], 4, "flat", (1, 4, 6, 2), S8, 16)
        layers[3:] = [
            flat,
            Layer(c7x.CONVERT, [4], 3, "t1", (1, 4, 6, 2), F32, parameters={"role": 1}),
        ]
        source, artifacts = self.build([("ADD", [0, 0])], {"1": layers})
        self.call(1, "verify", source, artifacts / "1_tidl_net.bin")

    def several(self, shift=6):
        second = doubling(2, 3, 16, channels_last=False)
        second[2].scale = 8 if shift == 6 else 16
        second[2].parameters = {"operation": 1 if shift == 6 else 2}
        operators = [("ADD", [0, 0]), ("NEG", [1]), ("ADD", [2, 2])]
        return self.build(operators, {"1": doubling(0, 1, 32), "3": second}, "2 1 0 1 2")

    def test_several_subgraphs(self):
        self.assertEqual(
            standings(self.report(0, "verify", *self.several())), ["within", "on-cpu", "within"]
        )
        wrong = self.report(1, "verify", *self.several(5))["first_mismatch"]
        self.assertEqual((wrong["index"], wrong["noise"]["compiled_layers"][0]["index"]), (2, 2002))

    def test_accuracy(self):
        frame = self.write(
            "frame.bin", struct.pack("<48f", *(k * k % 47 / 13 - 1.7 for k in range(48)))
        )
        for models in (self.several, lambda: self.with_square("ADD", 1)):
            report = self.report(0, "accuracy", *models(), "-i", frame)
            self.assertTrue(all(row["float_op"] for row in report["layers"]))
            self.assertGreater(min(row["cumulative"]["sqnr_db"] for row in report["layers"]), 30)
        report = self.report(0, "accuracy", *self.with_square("SUB", 1), "-i", frame)
        worst = min(report["layers"], key=lambda row: row["isolated"]["sqnr_db"])
        self.assertEqual((worst["index"], worst["float_op"]), (3, "SUB"))


@unittest.skipUnless(
    ZERO_DCE.is_dir() or os.environ.get("BITTRUE_REQUIRE_DATA"), "BITTRUE_DATA has no Zero-DCE"
)
@unittest.skipIf("ASAN_OPTIONS" in os.environ, "these take ten minutes under the sanitizers")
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
