"""The program as a user meets it: exit statuses, messages, files and JSON."""

import hashlib
import json
import os
import pty
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("BITTRUE_PROGRAM", ROOT / "build/bittrue")
DEMO = ROOT / "examples/xnnpack_divergence"
MODEL, INPUT, DEVICE = DEMO / "model.tflite", DEMO / "input_0.bin", DEMO / "device"


class CommandTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="bittrue é "))
        self.addCleanup(shutil.rmtree, self.folder)

    def call(self, status, *arguments):
        result = subprocess.run(
            [PROGRAM, *arguments], capture_output=True, text=True, errors="replace", check=False
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        if status >= 2:
            self.assertTrue(result.stderr)
        return result

    def report(self, status, *arguments):
        return json.loads(self.call(status, *arguments, "--json").stdout)

    def write(self, name, data):
        (self.folder / name).write_bytes(data)
        return self.folder / name


class Run(CommandTest):
    def test_frames_are_joined_and_layers_are_hashed(self):
        frames = self.write("frames.bin", INPUT.read_bytes() * 3)
        report = self.report(0, "run", MODEL, "-i", frames, "-o", self.folder / "out", "--layers")
        output = (self.folder / "out/output_0.bin").read_bytes()
        first = output[: len(output) // 3]
        self.assertEqual(output, first * 3)
        self.assertEqual((report["schema"], report["hazards"]), (1, []))
        last = report["layers"][-1]
        self.assertEqual(last["sha256"], hashlib.sha256(first).hexdigest())
        self.assertLessEqual(
            {"index", "op", "tensor", "name", "dtype", "shape", "basis"}, set(last)
        )
        self.assertEqual(len(list((self.folder / "out/layers").iterdir())), len(report["layers"]))
        self.call(0, "compare", MODEL, self.folder / "out", "-i", frames, "--require-all")

    def test_wrong_input_size_writes_nothing(self):
        short = self.write("short.bin", b"123")
        error = self.call(2, "run", MODEL, "-i", short, "-o", self.folder / "out").stderr
        self.assertRegex(
            error, rf"short.bin: input 0: expected {INPUT.stat().st_size} bytes.*found 3"
        )
        self.assertFalse((self.folder / "out").exists())

    def test_failure_midway_keeps_the_earlier_output(self):
        case = ROOT / "vectors/tflite/rsqrt_int8"
        size = (case / "input_0.bin").stat().st_size
        frames = self.write("frames.bin", (case / "input_0.bin").read_bytes() + b"\x80" * size)
        earlier = self.write("output_0.bin", b"earlier")
        self.call(2, "run", case / "model.tflite", "-i", frames, "-o", self.folder)
        self.assertEqual(earlier.read_bytes(), b"earlier")
        self.assertEqual(sorted(self.folder.iterdir()), [frames, earlier])

    def test_an_input_is_never_overwritten(self):
        both = self.write("output_0.bin", INPUT.read_bytes())
        self.assertIn("overwrite", self.call(2, "run", MODEL, "-i", both, "-o", self.folder).stderr)
        self.assertEqual(both.read_bytes(), INPUT.read_bytes())

    def test_wrong_calls(self):
        self.call(2)
        self.call(2, "run", MODEL)
        self.call(2, "run", MODEL, "-i", INPUT, "--kernels", "z80")
        self.call(2, "run", MODEL, "-i", INPUT, "--arithmetic", "roman")
        text = self.call(0, "run", "--help").stdout
        self.assertRegex(text, "(?s)Usage.*Examples.*Common options.*More options")
        self.assertEqual(self.call(0, "help", "run").stdout, text)
        self.assertIn("one of the commands check, verify", self.call(2, "comapre").stderr)


class Inspect(CommandTest):
    def test_lists_each_layer(self):
        layers = self.report(0, "inspect", MODEL)["layers"]
        self.assertEqual([row["index"] for row in layers], list(range(10)))
        self.assertIn("CONV_2D", self.call(0, "inspect", MODEL).stdout)

    def test_bad_files(self):
        for data, words in [
            (MODEL.read_bytes()[:999], "truncated"),
            (b"", "0 bytes"),
            (b"plain text here", "TFL3"),
        ]:
            error = self.call(2, "inspect", self.write("bad.tflite", data)).stderr
            self.assertRegex(error, f"bad.tflite: expected .*{words}")
        self.assertIn("missing", self.call(2, "inspect", self.folder / "missing").stderr)
        self.assertIn("folder", self.call(2, "inspect", self.folder).stderr)

    def test_names_stay_text(self):
        name = self.report(0, "inspect", MODEL)["layers"][0]["name"].encode()
        hostile = b'\x1b"\xff' + name[3:]
        model = self.write("m.tflite", MODEL.read_bytes().replace(name, hostile))
        self.assertNotIn("\x1b", self.call(0, "inspect", model).stdout)
        self.assertTrue(self.report(0, "inspect", model)["layers"][0]["name"].startswith('\x1b"'))


class Compare(CommandTest):
    def test_report_of_a_mismatch(self):
        truth = json.loads((DEMO / "truth.json").read_text())["layers"]
        first = next(row for row in truth if row["errors"])
        report = self.report(1, "compare", MODEL, DEVICE, "-i", INPUT)
        self.assertEqual(report["verdict"], "mismatch")
        self.assertLessEqual(first.items(), report["first_mismatch"].items())
        self.assertEqual(
            report["faulty_layers"], [r["index"] for r in truth if r["isolated_errors"]]
        )
        self.assertEqual(len(report["first_mismatch"]["differences"]), 10)

        text = self.call(1, "compare", MODEL, DEVICE, "-i", INPUT).stdout
        self.assertIn(f"First mismatch: layer {first['index']} ", text)
        self.assertIn(
            f"{first['errors']} errors out of {report['first_mismatch']['compared']}", text
        )
        self.assertNotIn("\x1b", text)

    def test_a_match_under_a_tolerance_says_so(self):
        text = self.call(0, "compare", "--tolerance", "99", MODEL, DEVICE, "-i", INPUT).stdout
        self.assertRegex(text, "Verdict: match.*tolerance let")

    def test_partial_evidence(self):
        first = self.report(0, "inspect", MODEL)["layers"][0]["tensor"]
        arguments = ["compare", MODEL, DEVICE / f"tensor_{first}.npy", "-i", INPUT]
        self.assertIn("--partial", self.call(3, *arguments).stderr)
        text = self.call(0, *arguments, "--partial").stdout
        self.assertIn("Not compared: outputs of layers 1-9", text)
        self.call(2, *arguments, "--partial", "--require-all")
        report = self.report(3, *arguments, "--require-all")
        self.assertEqual((report["coverage"]["layers"], report["coverage"]["of_layers"]), (1, 10))
        self.assertIsNone(report["layers"][1]["errors"])

    def test_nothing_to_compare_is_no_match(self):
        arguments = ["compare", MODEL, self.folder, "-i", INPUT]
        self.assertEqual(self.report(3, *arguments)["verdict"], "inconclusive")
        self.write("mystery.bin", bytes(512))
        self.assertRegex(self.call(3, *arguments).stdout, "Not used: .*mystery.bin")

    def test_wrong_dump_size(self):
        dump = self.write("layer_0.bin", b"12345")
        error = self.call(2, "compare", MODEL, dump, "-i", INPUT).stderr
        self.assertRegex(error, r"layer_0.bin: dump of layer 0.*expected \d+ bytes.*found 5 bytes")

    def test_colour_on_a_terminal(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        command = [PROGRAM, "compare", MODEL, DEVICE, "-i", INPUT]
        with subprocess.Popen(command, stdout=terminal, env={"TERM": "xterm"}):
            self.assertIn(b"\x1b[", os.read(screen, 4096))


if __name__ == "__main__":
    unittest.main()
