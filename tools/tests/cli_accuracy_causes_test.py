"""The causes that `accuracy` names, on models that TensorFlow's converter quantised badly.

A promised cure is compared with TensorFlow's figures for the model that does not have the fault.
"""

import array
import csv
import json
import math
import re
import unittest

from cli_test import ROOT, CommandTest

FAULTS = ROOT / "vectors/accuracy/faults"
EXPECTED = json.loads((FAULTS / "expected.json").read_text())
# An input of -1 to 1, uniform, in 255 steps: 20 log10(255).
SOUND_INPUT_DB = 48.13
FRAME = 6 * 6 * 3
VALUES = array.array("f", (FAULTS / "input_0.npy").read_bytes()[-32 * FRAME * 4 :])
NEW_IN_ROWS = ("label", "range", "float_range", "weight_scales", "baseline", "cause", "if_exact")


def call_for(form, *options):
    models = FAULTS / f"{form.split('_')[0]}.tflite", FAULTS / f"{form}.tflite"
    return "accuracy", *models, "-i", FAULTS / "input_0.npy", *options


def causes(report):
    rows = report["inputs"] + report["layers"]
    return {row["index"]: row["cause"]["id"] for row in rows if row["cause"]}


class Causes(CommandTest):
    def measure(self, form, *options, status=0):
        return self.report(status, *call_for(form, *options))

    def call_on(self, form, values):
        return *call_for(form)[:-1], self.write("data.bin", bytes(array.array("f", values)))

    def measure_on(self, form, values):
        return self.report(0, *self.call_on(form, values))

    def baseline(self, form, as_first_release=False):
        report = self.measure(form)
        if as_first_release:
            for row in report["inputs"] + report["layers"]:
                for key in NEW_IN_ROWS:
                    del row[key]
            report["inputs"][0]["isolated"] = None
        return "--baseline", self.write("baseline.json", json.dumps(report).encode())

    def assert_output_is_cured(self, row, form, sound):
        (gain,) = row["if_exact"]
        self.assertAlmostEqual(gain["sqnr_db"], EXPECTED[form]["output"], delta=0.02)
        # An exact layer is a little better than a sound one.
        self.assertAlmostEqual(gain["sqnr_db_if_exact"], EXPECTED[sound]["output"], delta=0.5)

    def test_sound_models_have_no_cause(self):
        # In the first, one value of 192 is clipped, which costs its layer 13 dB.
        for form in ("plain_sound", "spread_sound"):
            self.assertEqual(causes(self.measure(form)), {})
            self.assertEqual(causes(self.measure(form, *self.baseline(form))), {})

    def test_a_clipped_input_is_blamed_on_the_input(self):
        alone = self.measure("plain_dim")
        self.assertRegex(alone["summary"], "^The largest loss is in input 0:")
        self.assertEqual((alone["worst"][0]["op"], alone["ranking"][0]), ("INPUT", 7))
        self.assertEqual(set(causes(alone).values()), {"range-missed"})
        cause = alone["inputs"][0]["cause"]
        self.assertIn(
            f"clipping {EXPECTED['plain_dim']['input_clipped']:.1%}", cause["description"]
        )
        self.assertAlmostEqual(cause["cured_sqnr_db"], SOUND_INPUT_DB, delta=0.4)
        self.assertEqual(alone["notes"], [])
        for as_first_release in (False, True):
            against = self.baseline("plain_sound", as_first_release)
            report = self.measure("plain_dim", *against, status=1)
            self.assertRegex(report["summary"], "most in input 0: .* The output got worse")
            self.assertEqual(report["baseline"]["largest_regression"]["op"], "INPUT")
            self.assertEqual(causes(report)[-1], "range-missed")

    def test_an_input_is_compared_where_it_is_quantised(self):
        report = self.measure("plain_dim_float_ends", *self.baseline("plain_sound"), status=1)
        self.assertIn("most in input 0, as layer 0 (QUANTIZE) stores it", report["summary"])
        self.assertEqual(causes(report)[0], "range-missed")
        # The baseline's float input is exact, and that is no fall.
        self.measure("plain_dim", *self.baseline("plain_dim_float_ends"))

    def test_an_outlier_in_calibration_wastes_the_range(self):
        alone = self.measure("plain_outlier")
        against = self.measure("plain_outlier", *self.baseline("plain_sound"), status=1)
        for report in (alone, against):
            self.assertEqual(set(causes(report).values()), {"range-wasted"})
            self.assertIn("outlier", report["inputs"][0]["cause"]["description"])
            cured = report["layers"][0]["cause"]["cured_sqnr_db"]
            self.assertAlmostEqual(cured, EXPECTED["plain_sound"]["isolated"][0], delta=2)

    def test_an_outlier_frame_in_the_data_itself(self):
        # As in that model's calibration, one frame is far larger than the others.
        report = self.measure_on("plain_outlier", [*VALUES * 4, *(28 * x for x in VALUES[:FRAME])])
        self.assertEqual(causes(report)[-1], "outliers")

    def test_scaled_calibration_data_is_blamed_on_the_input(self):
        for form in ("plain_dimmer", "plain_unscaled"):
            text = self.call(0, *call_for(form)).stdout
            self.assertRegex(text, r"^.* in input 0: ")
            self.assertEqual(re.findall(r"(?m)^Cause in (\w+ \d)", text), ["input 0"])
            self.assertRegex(text, r"Cure: .*preprocess.*\n  Also in layer")

    def test_an_input_that_loses_little_is_still_the_root(self):
        # The data lies near whole steps of the wide range, as pixels of few levels do.
        step = self.measure("plain_outlier")["inputs"][0]["scale"]
        values = (round(x / step) * step * 1.004 for x in VALUES)
        report = self.measure_on("plain_outlier", values)
        self.assertGreater(report["inputs"][0]["isolated"]["sqnr_db"], 45)
        self.assertRegex(report["summary"], "^The loss starts in input 0: calibration made")

    def test_a_cure_names_the_input_that_feeds_the_layer(self):
        # Two paths that never meet. Their calibration data was 30 and 100 times too large.
        call = call_for("paths_wide", "-i", FAULTS / "input_0.npy")
        report = self.report(0, *call)
        number = {row["name"]: k for k, row in enumerate(report["inputs"])}
        cures = {row["shape"][-1]: row["cause"]["cure"] for row in report["layers"] if row["cause"]}
        for units, name, end in ((6, "left", 30), (4, "right", 100)):
            found = re.match(r"input (\d) is quantised for \S+ to ([\d.]+),", cures[units])
            self.assertEqual(int(found[1]), number[name])
            self.assertAlmostEqual(float(found[2]), end, delta=end / 100)
        text = self.call(0, *call).stdout
        self.assertEqual(sorted(re.findall(r" INPUT (\d) ", text)), ["0", "0", "1", "1"])

    def test_calibration_is_not_blamed_behind_wrong_weights(self):
        for form, gain in (("plain_halved", 0.5), ("plain_enlarged", 8)):
            for against in ((), self.baseline("plain_sound")):
                report = self.measure(form, *against, status=1 if against else 0)
                self.assertEqual(causes(report), {0: "wrong-gain"})
                cause = report["layers"][0]["cause"]
                self.assertIn(f"are {gain} times", cause["description"])
                sound = EXPECTED["plain_sound"]["isolated"][0]
                self.assertAlmostEqual(cause["cured_sqnr_db"], sound, delta=2)

    def test_clipping_that_costs_the_outputs_nothing_is_no_cause(self):
        clipped, sound = EXPECTED["decision_clipped"], EXPECTED["decision_sound"]
        self.assertLess(clipped["isolated"][1], 10)
        self.assertGreater(clipped["output"], sound["output"])
        self.assertEqual(causes(self.measure("decision_clipped")), {})

    def test_one_large_feature_of_an_input(self):
        values = (x * (1 if k % 3 else 1000) for k, x in enumerate(VALUES))
        report = self.measure_on("features_unlike", values)
        self.assertEqual(causes(report), {-1: "outliers"})
        self.assertIn("2 of its 3 lie within -", report["inputs"][0]["cause"]["description"])

    def test_the_sample_sees_every_phase_of_periodic_data(self):
        for phase in range(4):
            period = [x * (4 if k // FRAME % 4 == phase else 1) for k, x in enumerate(VALUES)]
            report = self.measure_on("plain_sound", period * 64)
            self.assertEqual(report["sampled_frames"], 512)
            (gain,) = report["inputs"][0]["if_exact"]
            whole = report["outputs"][0]["cumulative"]["sqnr_db"]
            self.assertAlmostEqual(gain["sqnr_db"], whole, delta=1)

    def test_a_sample_that_is_unlike_the_data_is_said_to_be(self):
        # One frame in 2,048 has nearly all of the error, so no sample can have its share of it.
        values = [*(300 * x for x in VALUES[:FRAME]), *(VALUES * 64)[FRAME:]]
        text = self.call(0, *self.call_on("plain_sound", values)).stdout
        self.assertIn("over 512 frames, which are not typical of the data", text)

    def test_the_first_bad_frame_is_named_once(self):
        for first in (0, 3):
            values = [*VALUES[: first * FRAME], *[math.nan] * (64 - first) * FRAME]
            header = (FAULTS / "input_0.npy").read_bytes()[: -len(VALUES) * 4]
            data = self.write(
                "nan.npy", header.replace(b"(32,", b"(64,") + bytes(array.array("f", values))
            )
            error = self.call(2, *call_for("plain_sound")[:-1], data).stderr
            self.assertRegex(error, rf"nan.npy: frame {first}: expected .* found nan\n$")

    def test_a_baseline_that_shares_only_its_last_layer_gives_no_verdict(self):
        report = self.measure("plain_dim")
        for row in report["layers"][:-1]:
            row.update(float_op="ADD", float_name="another")
        against = ("--baseline", self.write("other.json", json.dumps(report).encode()))
        for form in ("plain_sound", "plain_dimmer"):
            text = self.call(3, *call_for(form, *against)).stdout
            self.assertRegex(text, "^No verdict: only 1 of the baseline's 8 layers")
            self.assertNotRegex(text, "better|worse")

    def test_weights_need_a_scale_per_channel(self):
        source = ("--source", FAULTS / "spread_per_tensor.tflite")
        reports = [
            self.measure("spread_per_tensor"),
            self.measure("spread_per_tensor_vela", *source),
        ]
        self.assertEqual(causes(reports[0]), {1: "per-tensor-weights"})
        for as_first_release in (False, True):
            against = self.baseline("spread_sound", as_first_release)
            reports.append(self.measure("spread_per_tensor", *against, status=1))
        for report in reports:
            row = report["layers"][1]
            self.assertEqual(set(causes(report).values()), {"per-tensor-weights"})
            cured = row["cause"]["cured_sqnr_db"]
            self.assertAlmostEqual(cured, EXPECTED["spread_sound"]["isolated"][1], delta=0.5)
            self.assert_output_is_cured(row, "spread_per_tensor", "spread_sound")

    def test_a_concatenation_forces_a_shared_scale(self):
        alone = self.measure("branch_shared")
        against = self.measure("branch_shared", *self.baseline("plain_sound"), status=1)
        for report in (alone, against):
            row = report["layers"][2]
            self.assertEqual(causes(report), {2: "shared-scale"})
            self.assertIn("layer 4 (CONCATENATION)", row["cause"]["description"])
            cured = row["cause"]["cured_sqnr_db"]
            self.assertAlmostEqual(cured, EXPECTED["plain_sound"]["isolated"][2], delta=1)
            self.assert_output_is_cured(row, "branch_shared", "plain_sound")
        # Compiled, the branches have no rows of their own.
        source = ("--source", FAULTS / "branch_shared.tflite")
        self.assertEqual(causes(self.measure("branch_shared_vela", *source)), {4: "shared-scale"})

    def test_one_large_channel_is_found_though_its_layer_looks_sound(self):
        report = self.measure("channel_outliers")
        self.assertNotEqual(report["ranking"][0], 0)
        self.assertRegex(report["summary"], r"^The outputs lose most in layer 0 ")
        self.assertEqual(causes(report), {0: "outliers"})
        self.assert_output_is_cured(report["layers"][0], "channel_outliers", "plain_sound")

    def test_fewer_bits_than_the_baseline(self):
        audio, baseline = FAULTS.parent / "audio", self.folder / "baseline.json"
        call = ("accuracy", audio / "float.tflite")
        data = ("-i", audio / "input_0.npy")
        self.call(0, *call, audio / "16x8.tflite", *data, "-o", baseline)
        narrow = audio / "int8_float_ends.tflite"
        report = self.report(1, *call, narrow, *data, "--baseline", baseline)
        self.assertEqual(set(causes(report).values()), {"fewer-bits"})

    def test_a_fall_that_nothing_explains_has_no_cause_and_a_better_output_is_told(self):
        report = self.measure("spread_sound")
        report["layers"][0]["isolated"]["sqnr_db"] += 3
        report["layers"][2]["isolated"]["sqnr_db"] += 9
        report["outputs"][0]["cumulative"]["sqnr_db"] -= 2
        against = ("--baseline", self.write("edited.json", json.dumps(report).encode()))
        text = self.call(1, *call_for("spread_sound", *against)).stdout
        self.assertRegex(text, r"^Worse than the baseline, most in layer 2 .* output got better")
        self.assertIn("no single cause", text)
        judged = self.measure("spread_sound", *against, status=1)
        self.assertEqual(causes(judged), {})
        self.assertEqual(judged["baseline"]["first_regression"]["index"], 0)
        self.assertEqual(judged["outputs"][0]["baseline"]["trend"], "better")

    def test_files_have_the_cause_and_the_baseline(self):
        table, page = self.folder / "report.csv", self.folder / "report.html"
        options = (*self.baseline("spread_sound"), "--csv", table, "--html", page)
        self.call(1, *call_for("spread_per_tensor", *options))
        row = list(csv.DictReader(table.read_text().splitlines()))[1]
        earlier = EXPECTED["spread_sound"]["isolated"][1]
        self.assertEqual(row["cause"], "per-tensor-weights")
        self.assertAlmostEqual(float(row["baseline_isolated_sqnr_db"]), earlier, delta=0.02)
        data = json.loads(re.search('id="data"[^>]*>(.*?)</script>', page.read_text(), re.S)[1])
        self.assertAlmostEqual(data["charts"][0]["baselineIsolated"][1], earlier, delta=0.02)

    def test_a_layer_is_named_by_the_first_part_of_its_tensors_name(self):
        name = self.measure("branch_shared")["layers"][2]["name"]
        first, _, rest = name.partition(";")
        self.assertTrue(rest)
        text = self.call(0, *call_for("branch_shared")).stdout
        self.assertRegex(text, rf"(?m)^ +1 +2 +CONV_2D .* {re.escape(first)}$")


if __name__ == "__main__":
    unittest.main()
