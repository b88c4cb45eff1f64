"""The Cortex-M arithmetics and findings, against what firmware in an emulator recorded."""

import csv
import json
import os
import subprocess
import tarfile
import unittest
from functools import cache, partial
from pathlib import Path

from cli_test import PROGRAM, CommandTest

DATA = Path(os.environ.get("BITTRUE_DATA", "absent"))
RECORDS = DATA / "devices/cortex-m"
CORPUS = DATA / "tflite/corpus"
ARITHMETICS = {
    "reference": "tflm-2025",
    "cmsis-dsp": "cmsis-nn",
    "cmsis-mve-clang14": "cmsis-nn",
    "cmsis-dsp-single": "cmsis-nn-single-rounding",
}


def read_table(path):
    with path.open() as lines:
        return list(csv.DictReader(lines, delimiter="\t"))


def any_report(*arguments):
    result = subprocess.run([PROGRAM, *arguments, "--json"], capture_output=True, check=False)
    return json.loads(result.stdout)


@cache
def findings_of(model):
    return any_report("check", model, "--target", "tflm")["findings"]


def inputs_of(folder):
    return [word for path in sorted(folder.glob("input_*.bin")) for word in ("-i", path)]


def foretells(finding, build):
    """Whether it says that this build goes wrong. Only the reference's assertions are notes."""
    if finding["id"].startswith("cmsis-nn-"):
        fits = "mve" in build or "on Helium" not in finding["message"]
        return build != "reference" and fits and finding["severity"] == "warning"
    if finding["id"] == "tflm-assertion" and build == "reference":
        return True
    return finding["id"].startswith("tflm-") and finding["severity"] != "note"


@unittest.skipUnless(
    RECORDS.is_dir() or os.environ.get("BITTRUE_REQUIRE_DATA"),
    "BITTRUE_DATA has no devices/cortex-m",
)
class Firmware(CommandTest):
    def unpack(self, name):
        with tarfile.open(RECORDS / name / "cases-and-outputs.tar.gz") as archive:
            for member in archive:
                source = archive.extractfile(member) if member.isfile() else None
                if source is not None and ".." not in Path(member.name).parts:
                    path = self.folder / name / member.name.lstrip("/")
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(source.read())
        return self.folder / name

    def simulate(self, case, arithmetic):
        out = self.folder / "simulated"
        options = ("--arithmetic", arithmetic, "-o", out)
        self.call(0, "run", case / "model.tflite", *inputs_of(case), *options)
        return (out / "output_0.bin").read_bytes()

    def check_case(self, root, row):
        case = root / "cases" / row["case"]
        findings = findings_of(case / "model.tflite")
        if row["cmsis-dsp"] == row["cmsis-mve-clang14"] == "equal":
            alarms = [one for one in findings if foretells(one, "cmsis-mve-clang14")]
            self.assertEqual(alarms, [])
        simulate = cache(partial(self.simulate, case))
        for build, arithmetic in ARITHMETICS.items():
            foretold = {one["id"] for one in findings if foretells(one, build)}
            # What the arithmetic simulates must be reproduced, even though it is foretold too.
            if row[build] != "equal" and foretold - {"cmsis-nn-activation"}:
                continue
            self.assertIn(row[build], ("equal", "different"), build)
            recorded = root / "outputs" / build / row["case"] / "output_0.bin"
            device = case / "expected_0.bin" if row[build] == "equal" else recorded
            self.assertTrue(simulate(arithmetic) == device.read_bytes(), build)

    def test_each_case_is_reproduced_or_foretold(self):
        for name, least in (("paths", 214), ("suite", 250)):
            root = self.unpack(name)
            rows = read_table(RECORDS / name / "results.tsv")
            rows = [row for row in rows if (root / "cases" / row["case"]).is_dir()]
            self.assertGreaterEqual(len(rows), least)
            for row in rows:
                with self.subTest(row["case"]):
                    self.check_case(root, row)

    def test_recurrent_layers_of_the_rarer_types(self):
        cases = sorted((RECORDS / "unsupported/cases").iterdir())
        self.assertEqual(len(cases), 8)
        for case in cases:
            with self.subTest(case.name):
                device = RECORDS / "unsupported/outputs/cmsis-dsp" / case.name / "output_0.bin"
                self.assertEqual(self.simulate(case, "cmsis-nn"), device.read_bytes())
                reference = (case / "expected_0.bin").read_bytes()
                self.assertEqual(self.simulate(case, "tflm-2025"), reference)

    def check_model(self, build, name, rows):
        model = CORPUS / name / "model.tflite"
        if rows[0]["sha256"] == "did not run":
            self.assertTrue([one for one in findings_of(model) if foretells(one, build)])
            return
        options = ("--arithmetic", ARITHMETICS[build], "--layers")
        layers = self.report(0, "run", model, *inputs_of(CORPUS / name), *options)["layers"]
        hashes = {str(layer["tensor"]): layer["sha256"] for layer in layers}
        compared = [row for row in rows if row["tensor_index"] in hashes]
        self.assertEqual(len(compared), len(hashes))
        wrong = [row for row in compared if hashes[row["tensor_index"]] != row["sha256"]]
        self.assertEqual(wrong, [])

    def test_corpus(self):
        for build in ("reference", "cmsis-dsp", "cmsis-dsp-single"):
            models = {}
            for row in read_table(RECORDS / "corpus" / f"{build}.tsv"):
                models.setdefault(row["model"], []).append(row)
            self.assertGreater(len(models), 20)
            for name, rows in models.items():
                with self.subTest(build=build, model=name):
                    self.check_model(build, name, rows)

    def compare(self, status, name, evidence, arithmetic):
        frames = RECORDS / "frames" / name
        inputs = inputs_of(frames if frames.is_dir() else CORPUS / name)
        model = CORPUS / name / "model.tflite"
        return self.call(status, "compare", model, evidence, *inputs, "--arithmetic", arithmetic)

    def test_frames_tell_each_arithmetic_from_its_base(self):
        for name, build, right, base in (
            ("dtln_lstm_i8", "reference", "tflm-2025", "cmsis-nn"),
            ("dtln_lstm_i8", "cmsis-dsp", "cmsis-nn", "tflm-2025"),
            ("mlperf_anomaly_i8", "cmsis-dsp", "cmsis-nn", "tflm"),
        ):
            self.compare(0, name, RECORDS / "frames" / name / build, right)
            self.compare(1, name, RECORDS / "frames" / name / build, base)

    def test_logs(self):
        logs = RECORDS / "logs"
        kws, single = "mlperf_kws_i8", logs / "mlperf_kws_i8.cmsis-mve-single.log"
        self.compare(0, kws, logs / "mlperf_kws_i8.cmsis-dsp.log", "cmsis-nn")
        self.compare(0, kws, single, "cmsis-nn-single-rounding")
        self.assertNotIn("known defect", self.compare(1, kws, single, "cmsis-nn").stdout)

    def test_a_defect_is_named_whether_or_not_it_is_simulated(self):
        for name, build, finding in (
            ("dtln_lstm_i8", "cmsis-dsp", "cmsis-nn-lstm-state"),
            ("synth_unet_i8", "cmsis-mve", "cmsis-nn-activation"),
        ):
            log = RECORDS / "logs" / f"{name}.{build}.log"
            self.assertIn(finding, self.compare(1, name, log, "tflm").stdout)
            result = self.compare(0, name, log, "cmsis-nn")
            self.assertIn("reproduces that defect", result.stdout + result.stderr)

    def test_uninitialised_padding_is_no_mismatch(self):
        root = self.unpack("suite")
        cases = sorted((root / "cases").glob("space_to_batch_nd_*"))
        self.assertTrue(cases)
        for case in cases:
            results = root / "outputs/cmsis-dsp"
            compare = ("compare", case / "model.tflite", results / case.name / "output_0.bin")
            self.call(0, *compare, *inputs_of(case), "--arithmetic", "cmsis-nn")
            by_default = self.call(1, *compare, *inputs_of(case)).stdout
            self.assertIn("tflm-space-to-batch-padding", by_default)
            self.call(0, "suite", "run", case, "--results", results)


if __name__ == "__main__":
    unittest.main()
