"""Causes and `explain`, as a user meets them."""

import unittest

from cli_test import DEVICE, INPUT, MODEL, CommandTest


class Causes(CommandTest):
    def output_for(self, data):
        self.call(0, "run", MODEL, "-i", self.write("fed.bin", data), "-o", self.folder / "out")
        return self.folder / "out/output_0.bin"

    def test_a_runtime_is_named_and_then_matches(self):
        report = self.report(1, "compare", MODEL, DEVICE, "-i", INPUT)
        (cause,) = report["causes"]
        self.assertEqual((cause["confirmed"], cause["layers"]), (True, report["faulty_layers"]))
        self.assertEqual(cause["id"], "rounding-float")
        self.assertIn("xnnpack", cause["runtimes"])
        (effect,) = report["effects"]
        self.assertEqual(effect["source"], "dumped")
        self.assertEqual(effect["errors"], report["layers"][-1]["errors"])
        for runtime in cause["runtimes"]:
            again = self.report(0, "compare", MODEL, DEVICE, "-i", INPUT, "--arithmetic", runtime)
            self.assertEqual(again["causes"], [])

    def test_diagnosis_can_be_left_out(self):
        report = self.report(1, "compare", MODEL, DEVICE, "-i", INPUT, "--no-diagnosis")
        self.assertEqual((report["causes"], report["effects"]), ([], []))

    def test_a_final_output_shows_a_wrong_input(self):
        output = self.output_for(bytes(byte ^ 0x80 for byte in INPUT.read_bytes()))
        report = self.report(1, "compare", MODEL, output, "-i", INPUT)
        self.assertEqual([cause["id"] for cause in report["causes"]], ["input-sign"])

    def test_another_input_is_not_blamed_on_a_layer(self):
        output = self.output_for(INPUT.read_bytes()[::-1])
        result = self.call(1, "compare", MODEL, output, "-i", INPUT)
        self.assertIn("unexplained", result.stdout)
        self.assertNotIn("confirmed", result.stdout)
        dumped = self.write("input_0.bin", INPUT.read_bytes()[::-1])
        report = self.report(1, "compare", MODEL, output, dumped, "-i", INPUT)
        self.assertEqual([cause["id"] for cause in report["causes"]], ["input-differs"])


class Explain(CommandTest):
    def test_the_steps_lead_to_the_devices_value_under_its_rounding(self):
        first = self.report(1, "compare", MODEL, DEVICE, "-i", INPUT)["first_mismatch"]
        difference = first["differences"][0]
        at = ",".join(map(str, difference["coordinates"]))
        call = ["explain", MODEL, "-i", INPUT, "--layer", str(first["index"]), "--at", at]
        report = self.report(0, *call)
        (working,) = report["workings"]
        self.assertEqual(report["value"], difference["expected"])
        self.assertEqual(working["other_roundings"]["float"], difference["actual"])
        self.assertEqual(working["sum"], sum(t["value"] * t["weight"] for t in working["window"]))
        exact = working["accumulator"] * working["multiplier"] / 2 ** working["shift"]
        self.assertLess(abs(working["rescaled"] - exact), 0.51)
        self.assertIn(f"Result: {report['value']}", self.call(0, *call).stdout)

    def test_what_cannot_be_shown_is_refused(self):
        call = ["explain", MODEL, "-i", INPUT, "--layer"]
        self.assertIn("no layer 99", self.call(2, *call, "99", "--at", "0").stderr)
        self.assertIn("coordinates inside", self.call(2, *call, "0", "--at", "0,99,0,0").stderr)
        self.assertIn("frame", self.call(2, *call, "0", "--at", "0", "--frame", "1").stderr)
        layers = self.report(0, "inspect", MODEL)["layers"]
        reshape = next(row for row in layers if row["op"] in ("RESHAPE", "MEAN", "SOFTMAX"))
        self.assertIn(reshape["op"], self.call(3, *call, str(reshape["index"]), "--at", "0").stderr)


if __name__ == "__main__":
    unittest.main()
