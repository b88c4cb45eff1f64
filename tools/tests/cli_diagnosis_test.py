"""Causes and `explain`, as a user meets them."""

import re
import shutil
import unittest

from cli_test import DEVICE, INPUT, MODEL, ROOT, CommandTest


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

    def test_a_healthy_runtime_comes_first_and_no_layer_is_called_faulty(self):
        text = self.call(1, "compare", MODEL, DEVICE, "-i", INPUT).stdout
        self.assertEqual(text.splitlines()[0], "The device computes as xnnpack does")
        self.assertLess(text.index("add --arithmetic xnnpack"), text.index("First mismatch"))
        self.assertNotIn("faulty", text.lower())
        report = self.report(1, "compare", MODEL, DEVICE, "-i", INPUT)
        self.assertEqual(report["runtimes"], report["causes"][0]["runtimes"])

    def test_a_fault_beside_a_runtime_is_not_healthy(self):
        dumps = shutil.copytree(DEVICE, self.folder / "dumps")
        last = self.report(1, "compare", MODEL, dumps, "-i", INPUT)["layers"][-1]
        (dump,) = dumps.glob(f"*_{last['tensor']}.*")
        dump.write_bytes(dump.read_bytes()[:-1] + bytes([dump.read_bytes()[-1] ^ 0x40]))
        self.assertEqual(self.report(1, "compare", MODEL, dumps, "-i", INPUT)["runtimes"], [])
        text = self.call(1, "compare", MODEL, dumps, "-i", INPUT).stdout
        self.assertNotIn("The device computes as", text)
        self.assertRegex(text, rf"Faulty layers: .*\b{last['index']}\n")

    def test_a_runtime_that_no_run_confirmed_is_not_called_healthy(self):
        out = self.folder / "out"
        self.call(0, "run", MODEL, "-i", INPUT, "--arithmetic", "tidl-c7x", "--layers", "-o", out)
        text = self.call(1, "compare", MODEL, out, "-i", INPUT).stdout
        self.assertIn("--arithmetic tidl-c7x", text)
        self.assertNotIn("othing is broken", text)
        self.assertIn("Faulty layers", text)

    def test_the_defect_of_a_runtime_is_not_healthy(self):
        for name in ("transpose_conv_int8", "svdf_int8"):
            case = ROOT / "vectors/runtimes/cmsis-nn" / name
            output = self.write("output_0.bin", (case / "expected_0.bin").read_bytes())
            call = ["compare", case / "model.tflite", output, "-i", case / "input_0.bin"]
            report = self.report(1, *call, "--arithmetic", "tflm")
            (cause,) = report["causes"]
            self.assertEqual((report["runtimes"], cause["runtimes"]), ([], []))
            self.assertIn(cause["id"], ("activation-dropped", "runtime-defect"))
            self.assertRegex(cause["advice"], "CMSIS-NN.*--arithmetic cmsis-nn")

    def test_a_runtime_that_differs_by_more_than_rounding_is_not_healthy(self):
        case = ROOT / "vectors/runtimes/tflm/relu6_int8"  # It does not rescale.
        output = self.write("output_0.bin", (case / "expected_0.bin").read_bytes())
        report = self.report(
            1, "compare", case / "model.tflite", output, "-i", case / "input_0.bin"
        )
        (cause,) = report["causes"]
        self.assertEqual((report["runtimes"], cause["runtimes"][0]), ([], "tflm"))
        self.assertIn("more than rounding", cause["advice"])

    def test_a_runtime_has_the_layers_that_only_later_frames_show(self):
        blank = bytes(len(INPUT.read_bytes()))
        frames = self.write("frames.bin", INPUT.read_bytes() + blank + INPUT.read_bytes()[::-1])
        out = self.folder / "out"
        arithmetic = ["--arithmetic", "litert-2.4-xnnpack-arm64"]
        self.call(0, "run", MODEL, "-i", frames, *arithmetic, "--layers", "-o", out)
        report = self.report(1, "compare", MODEL, out, "-i", frames)
        self.assertEqual(report["causes"][0]["layers"], report["faulty_layers"])
        self.assertTrue(report["runtimes"])

    def test_no_fault_is_confirmed_where_check_foretells_a_defect(self):
        suite = self.folder / "suite"
        self.call(0, "suite", "make", "--target", "tflm", "--filter", "conv_2d_wide", "-o", suite)
        # CMSIS-NN's DSP kernel gets this one wrong.
        case = suite / "conv_2d_wide_int16_001"
        findings = self.report(0, "check", case / "model.tflite", "--target", "tflm")["findings"]
        self.assertIn("cmsis-nn-wide-sum", [finding["id"] for finding in findings])
        wrong = b"\x55" * len((case / "expected_0.bin").read_bytes())
        (self.folder / "results" / case.name).mkdir(parents=True)
        output = self.write(f"results/{case.name}/output_0.bin", wrong)
        call = ["compare", case / "model.tflite", output, "-i", case / "input_0.bin"]
        run = ["suite", "run", suite, "--filter", case.name, "--results", self.folder / "results"]
        for report, confirmed in (
            (self.report(1, *call, "--arithmetic", "litert"), True),
            (self.report(1, *call), False),
            (self.report(1, *run)["cases"][0], False),
        ):
            causes = [(cause["id"], cause["confirmed"]) for cause in report["causes"]]
            self.assertEqual(causes, [("buffer-unwritten", confirmed)])

    def test_a_suite_has_no_case_with_uninitialised_cells(self):
        call = ["suite", "make", "--target", "tflite", "--filter", "space_to", "-o"]
        self.call(0, *call, self.folder / "all")
        text = self.call(0, *call, self.folder / "some", "--arithmetic", "tflm").stdout
        self.assertIn("leaves cells uninitialised", text)
        counts = [len(list(self.folder.glob(f"{name}/*/case.json"))) for name in ("some", "all")]
        self.assertLess(*counts)

    def test_every_listed_arithmetic_can_be_named(self):
        listed = self.report(0, "arithmetics")["arithmetics"]
        names = [row["name"] for row in listed if "TFLite" in row["models"]]
        refusal = self.call(2, "run", MODEL, "-i", INPUT, "--arithmetic", "other").stderr
        self.assertIn(f"({', '.join(names)})", refusal)
        text = self.call(0, "arithmetics").stdout
        for row in listed:
            cells = (re.escape(row[key]) for key in ("name", "runtime", "releases", "evidence"))
            self.assertRegex(text, "  +".join(cells))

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
