"""`verify` and `accuracy` on C7x nets, which only come near their source."""

import shutil
import struct
import unittest
from dataclasses import replace

import c7x_files as c7x
from c7x_files import F32, S8, Layer
from c7x_source_fixture import PLANES, doubling, standings, write_source
from cli_test import CommandTest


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


if __name__ == "__main__":
    unittest.main()
