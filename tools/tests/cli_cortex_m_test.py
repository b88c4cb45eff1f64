"""What the commands say of CMSIS-NN's defects, on the outputs of firmware that has them."""

import unittest

from cli_test import ROOT, CommandTest

CASES = ROOT / "vectors/runtimes/cmsis-nn"
FINDINGS = {
    "transpose_conv_int8": "cmsis-nn-activation",
    "lstm_int8": "cmsis-nn-lstm-state",
    "svdf_int8": "cmsis-nn-svdf-state",
}


class Defects(CommandTest):
    def compare(self, status, name, arithmetic):
        case = CASES / name
        device = self.write("output_0.bin", (case / "expected_0.bin").read_bytes())
        options = ("-i", case / "input_0.bin", "--arithmetic", arithmetic, "--no-diagnosis")
        return self.call(status, "compare", case / "model.tflite", device, *options).stdout

    def test_check_foretells_them_and_compare_points_there(self):
        for name, finding in FINDINGS.items():
            report = self.report(0, "check", CASES / name / "model.tflite", "--target", "tflm")
            self.assertIn(finding, [one["id"] for one in report["findings"]])
            self.assertIn(finding, self.compare(1, name, "tflm-2025"))

    def test_a_match_that_rests_on_one_says_so(self):
        for name in FINDINGS:
            self.assertIn("reproduces that defect", self.compare(0, name, "cmsis-nn"))
        self.assertNotIn("defect", self.compare(0, "conv_2d_int16", "cmsis-nn"))

    def test_only_a_runtime_that_may_have_cmsis_gets_the_hint(self):
        self.assertIn("CMSIS-NN", self.compare(1, "transpose_conv_int8", "tflite"))
        self.assertNotIn("CMSIS-NN", self.compare(1, "transpose_conv_int8", "xnnpack"))


if __name__ == "__main__":
    unittest.main()
