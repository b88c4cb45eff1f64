"""Report files as CI servers, spreadsheets and viewers read them."""

import csv
import json
import os
import resource
import shlex
import shutil
import struct
import subprocess
import tempfile
import unittest
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

from c7x_fixture import C7xTest, spoil, trace_of
from cli_test import DEVICE, INPUT, MODEL, PROGRAM, ROOT, CommandTest

FORMATS = ["html", "junit", "markdown", "csv", "model-explorer", "netron"]
MARKUP = '</script><b>=1+1"'
# As stored, and as a report must show it.
NAMES = [
    (MARKUP.encode(), MARKUP),
    (b"=1+1,\r\n|]]><!--\x00\x1b\xff\xc3\xa9", "=1+1,\\x0d\\x0a|]]><!--\\x00\\x1b\\xffé"),
]


def rename_tensor(model, old, new):
    """Appends a string to a FlatBuffer, and points what named `old` at it."""
    data = bytearray(model + bytes(-len(model) % 4))
    string = data.index(struct.pack("<I", len(old)) + old + b"\0")
    for place in range(0, string, 4):
        if place + struct.unpack_from("<I", data, place)[0] == string:
            struct.pack_into("<I", data, place, len(data) - place)
    return bytes(data) + struct.pack("<I", len(new)) + new + b"\0"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        if '"charts":' in data:
            self.data = json.loads(data)
        elif self.tags[-1:] not in (["script"], ["style"]):
            self.text += data


class ReportTest(CommandTest):
    def flags(self):
        return [word for name in FORMATS for word in (f"--{name}", self.folder / "out" / name)]

    def reports(self, status, *arguments, unjudged=None):
        """Runs a command with every report, and reads them all strictly.

        `unjudged` is the verdict's JUnit element where a status of 0 is no pass.
        """
        result = self.call(status, *arguments, *self.flags(), "--json")
        self.texts = {name: (self.folder / "out" / name).read_text("utf-8") for name in FORMATS}
        self.page = Page(self.texts["html"])
        self.rows = list(csv.DictReader(self.texts["csv"].splitlines(), strict=True))
        self.nodes = json.loads(self.texts["model-explorer"])["results"]
        self.metrics = json.loads(self.texts["netron"])["metrics"]
        junit = ElementTree.fromstring(self.texts["junit"])
        cases = junit.findall("testsuite/testcase")
        self.cases = {case.get("name"): case[0] for case in cases}
        self.assertEqual((len(self.cases), int(junit.get("tests"))), (len(cases), len(cases)))
        for count, tag in [("failures", "failure"), ("errors", "error"), ("skipped", "skipped")]:
            self.assertEqual(int(junit[0].get(count)), len(junit.findall(f".//{tag}")))
        expected = unjudged or {0: "system-out", 1: "failure", 3: "error"}[status]
        self.assertEqual(self.cases["verdict"].tag, expected)
        passes = status == 0 and not unjudged
        self.assertEqual("✅" in self.texts["markdown"], passes)
        self.assertEqual('<header class="pass">' in self.texts["html"], passes)
        return json.loads(result.stdout or "null")

    def model_with_name(self, name):
        """The demo, with the tensor that differs first renamed."""
        old = self.report(1, "compare", MODEL, DEVICE, "-i", INPUT)["first_mismatch"]["name"]
        return self.write("model.tflite", rename_tensor(MODEL.read_bytes(), old.encode(), name))

    def assert_no_markup(self):
        self.assertEqual(self.page.tags.count("script"), 2)
        self.assertNotIn("b", self.page.tags)
        for name, text in self.texts.items():
            self.assertTrue(name == "csv" or "<b>" not in text, name)
        self.assertFalse([v for row in self.rows for v in row.values() if v.startswith("=")])


class Comparisons(ReportTest):
    def test_every_format_agrees_with_the_json(self):
        report = self.reports(1, "compare", MODEL, DEVICE, "-i", INPUT)
        first = f"First mismatch: layer {report['first_mismatch']['index']} "
        for text in (self.page.text, self.texts["markdown"], self.cases["verdict"].text):
            self.assertLess(text.index("Cause: " + report["causes"][0]["id"]), text.index(first))
        self.assertEqual(len(self.rows), len(report["layers"]))
        for layer, row, drawn in zip(
            report["layers"], self.rows, self.page.data["rows"], strict=True
        ):
            for key in ("index", "op", "name", "errors", "max_abs", "isolated_errors"):
                self.assertEqual(row[key], str(layer[key]))
            self.assertEqual(self.cases[row["item"]].tag == "failure", layer["errors"] > 0)
            self.assertEqual(self.nodes[row["index"]]["value"], layer["errors"])
            metric = {"kind": "node", "identifier": row["index"], "name": "errors"}
            self.assertIn({**metric, "value": layer["errors"]}, self.metrics)
            counted = {
                view["title"]: sum(view["histogram"]["below"] + view["histogram"]["above"])
                for view in drawn["views"]
            }
            self.assertEqual(counted.get("Cumulative", 0), layer["errors"])
            self.assertEqual(counted.get("Isolated", 0), layer["isolated_errors"])

    def test_layers_that_were_not_compared_do_not_pass(self):
        self.call(0, "run", MODEL, "-i", INPUT, "-o", self.folder / "dump")
        call = ["compare", MODEL, self.folder / "dump", "-i", INPUT]
        self.reports(0, *call)
        self.assertEqual({row["status"] for row in self.rows[:-1]}, {"skipped"})
        self.assertEqual((self.rows[0]["errors"], self.rows[-1]["errors"]), ("", "0"))
        self.assertEqual(self.cases[self.rows[0]["item"]].tag, "skipped")
        self.assertEqual(self.nodes["0"]["value"], "not compared")
        self.reports(3, *call, "--require-all")
        self.assertEqual({row["verdict"] for row in self.rows}, {"inconclusive"})
        frames = self.write("frames.bin", INPUT.read_bytes() * 2)
        self.reports(0, *call[:-1], frames, "--partial")
        self.assertEqual(self.rows[-1]["result"], "compared in part")

    def test_the_reason_for_no_verdict_is_in_every_format(self):
        self.call(0, "run", MODEL, "-i", INPUT, "-o", self.folder / "dump")
        call = ["compare", MODEL, self.folder / "dump", "-i", INPUT]
        report = self.report(0, *call)
        self.assertIsNone(report["inconclusive_reason"])
        self.assertIs(report["device_is_assumed"], False)
        reason = self.reports(3, *call, "--require-all")["inconclusive_reason"]
        self.assertIn(reason, self.page.text)
        self.assertIn(reason, self.cases["verdict"].text)
        self.assertIn("No verdict", self.texts["markdown"])
        self.assertEqual((self.rows[-1]["kind"], self.rows[-1]["message"]), ("verdict", reason))
        *_, why, verdict = self.call(3, *call, "--require-all").stdout.splitlines()
        self.assertEqual(why, "No verdict: " + reason)
        self.assertTrue(verdict.startswith("Verdict: inconclusive. Compared 1 of 10 layers"))

    def test_noise_is_counted_for_people_and_listed_for_programs(self):
        dump = self.folder / "dump"
        self.call(0, "run", MODEL, "-i", INPUT, "-o", dump)
        for k in range(100):
            (dump / f"notes_{k}.md").write_text("Nothing to see")
        call = ["compare", MODEL, dump, "-i", INPUT]
        self.assertNotIn("notes_", self.call(0, *call).stdout)
        report = self.reports(0, *call)
        self.assertIn("Skipped as noise: 10", self.page.text)
        notes = [file for file in report["unused_files"] if "notes_" in file["file"]]
        self.assertEqual([file["use"] for file in notes], ["noise"] * 100)
        (used,) = [item for item in report["account"]["items"] if item["use"] == "used"]
        self.assertEqual(
            [used[key] for key in ("tensor", "first_frame", "frames", "line")],
            [report["layers"][-1]["tensor"], 0, 1, None],
        )

    def test_verify(self):
        case = ROOT / "vectors/ethosu/conv_2d_int8_dilated_u55-64_legacy"
        self.reports(0, "verify", case / "source.tflite", case / "model.tflite")
        self.assertEqual([row["result"] for row in self.rows], ["match"])

    def test_an_unsupported_model_replaces_an_earlier_pass(self):
        self.reports(0, "verify", MODEL, MODEL)
        case = ROOT / "vectors/tflite/detection_postprocess_float32"
        model = (case / "model.tflite").read_bytes()
        unknown = rename_tensor(model, b"TFLite_Detection_PostProcess", MARKUP.encode())
        self.reports(3, "verify", self.write("model.tflite", unknown), case / "model.tflite")
        self.assertIn(MARKUP, self.cases["verdict"].text)
        self.assertEqual([row["status"] for row in self.rows], ["no-verdict"])
        self.assert_no_markup()

    def test_names_stay_text(self):
        for stored, shown in NAMES:
            self.reports(1, "compare", self.model_with_name(stored), DEVICE, "-i", INPUT)
            self.assert_no_markup()
            self.assertIn(shown, self.page.text)
            self.assertIn(shown, self.cases["verdict"].text)
            self.assertIn(shown, [row["name"].removeprefix("'") for row in self.rows])


class OtherCommands(ReportTest):
    def test_accuracy_and_its_baseline(self):
        case = ROOT / "vectors/accuracy/vision"
        models = [case / "float.tflite", case / "int8.tflite"]
        call = ["accuracy", *models, "-i", case / "input_0.npy"]
        report = self.reports(0, *call, unjudged="system-out")
        layer = report["layers"][2]
        self.assertEqual(float(self.rows[2]["sqnr_db"]), layer["cumulative"]["sqnr_db"])
        self.assertEqual(self.nodes["2"], {"value": layer["isolated"]["sqnr_db"]})
        self.assertEqual(len(self.page.data["rows"][2]["views"]), 2)

        layer["isolated"]["sqnr_db"] += 10
        baseline = self.write("baseline.json", json.dumps(report).encode())
        self.call(2, *call, "--baseline", baseline, "--netron", baseline)
        self.call(2, *call, "-o", self.folder / "new", "--netron", self.folder / "new")
        renamed = rename_tensor(models[1].read_bytes(), layer["name"].encode(), MARKUP.encode())
        call[2] = self.write("model.tflite", renamed)
        self.reports(1, *call, "--baseline", baseline)
        self.assertEqual([row["index"] for row in self.rows if row["status"] == "fail"], ["2"])
        self.assertIn(MARKUP, self.cases[self.rows[2]["item"]].text)
        self.assert_no_markup()

    def test_suite_with_failures_a_baseline_and_shards(self):
        suite, results = self.folder / "suite", self.folder / "results"
        case = ROOT / "vectors/tflite/rsqrt_int8"
        expected = (case / "expected_0.bin").read_bytes()
        outputs = {"good": expected, "=1+1<b>": bytes([expected[0] ^ 1]) + expected[1:]}
        for name, output in outputs.items():
            shutil.copytree(case, suite / name)
            (results / name).mkdir(parents=True)
            (results / name / "output_0.bin").write_bytes(output)
        call = ["suite", "run", suite, "--results", results]
        baseline = self.folder / "known.txt"
        self.reports(1, *call, "--write-baseline", baseline)
        self.assertEqual(self.cases["good"].tag, "system-out")
        self.assertEqual(self.cases["=1+1<b>"].tag, "failure")
        self.assert_no_markup()
        self.reports(0, *call, "--baseline", baseline, unjudged="skipped")
        self.assertEqual(self.cases["=1+1<b>"].tag, "skipped")
        shard = json.dumps(self.report(0, "suite", "run", suite, "--shard", "1/2"))
        self.reports(3, "suite", "merge", self.write("shard.json", shard.encode()))

        outside = shutil.move(suite / "good/model.tflite", self.folder / "own.tflite")
        (suite / "good/model.tflite").symlink_to(outside)
        for path in (suite / "new.xml", results / "good/output_0.bin", baseline, outside):
            self.call(2, *call, "--baseline", baseline, "--junit", path)

    def test_suite_score(self):
        call = ["suite", "score", ROOT / "vectors/tflite/conv_2d_int8_pointwise"]
        mutants = self.reports(0, *call, unjudged="skipped")["mutants"]
        self.assertEqual(
            [(row["item"], row["result"]) for row in self.rows],
            [(mutant["id"], mutant["status"]) for mutant in mutants],
        )
        self.reports(1, *call, "--strict")

    def test_check(self):
        self.reports(0, "check", MODEL, "--target", "tflm")
        case = next((ROOT / "vectors/tflite").glob("detection_postprocess*"))
        model = (case / "model.tflite").read_bytes()
        unknown = rename_tensor(model, b"TFLite_Detection_PostProcess", MARKUP.encode())
        report = self.reports(1, "check", self.write("model.tflite", unknown), "--target", "tflm")
        self.assertEqual(
            [(row["id"], row["result"]) for row in self.rows if row["kind"] == "finding"],
            [(finding["id"], finding["severity"]) for finding in report["findings"]],
        )
        self.assertIn(MARKUP, self.page.text)
        self.assert_no_markup()


class Files(ReportTest):
    def test_an_input_is_never_replaced(self):
        dump = shutil.copytree(DEVICE, self.folder / "dump")
        model = self.write("model.tflite", MODEL.read_bytes())
        frame = self.write("input.bin", INPUT.read_bytes())
        (self.folder / "link").symlink_to(model)
        call = ["compare", model, dump, "-i", frame]
        for path in (model, frame, dump / "tensor_3.npy", self.folder / "link"):
            before = path.read_bytes()
            self.assertIn("would overwrite an input", self.call(2, *call, "--csv", path).stderr)
            self.assertEqual(path.read_bytes(), before)
        self.call(2, "verify", MODEL, model, "--html", model)

    def test_reports_among_the_dumps_are_replaced_and_are_no_evidence(self):
        dump = shutil.copytree(DEVICE, self.folder / "dump")
        names = ["a.html", "a.xml", "a.md", "a.csv", "a.json", "b.json"]
        flags = [w for f, name in zip(FORMATS, names, strict=True) for w in (f"--{f}", dump / name)]
        first, second = (self.report(1, "compare", MODEL, dump, "-i", INPUT, *flags) for _ in "12")
        self.assertEqual(first["layers"], second["layers"])

    def test_a_bad_path_fails_before_the_model_is_read(self):
        os.mkfifo(self.folder / "pipe")
        call = ["compare", self.folder / "absent.tflite", DEVICE, "-i", INPUT]
        for path, cause in [
            (self.folder, "it is a folder"),
            (self.write("file", b"") / "a.xml", "cannot make the folder"),
            (self.folder / "pipe", "expected a regular file"),
        ]:
            self.assertIn(cause, self.call(2, *call, "--junit", path).stderr)
        twice = ["--junit", self.folder / "a", "--csv", self.folder / "b/../a"]
        self.assertIn("name the same file", self.call(2, *call, *twice).stderr)
        self.call(2, *call, *self.flags())
        self.assertEqual(list((self.folder / "out").iterdir()), [])

    def test_a_failed_write_keeps_the_earlier_reports(self):
        self.reports(0, "verify", MODEL, MODEL)

        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        call = [PROGRAM, "compare", MODEL, DEVICE, "-i", INPUT, *self.flags()]
        result = subprocess.run(call, capture_output=True, preexec_fn=limit_files, check=False)
        self.assertEqual(result.returncode, 2)
        for name, text in self.texts.items():
            self.assertEqual((self.folder / "out" / name).read_text("utf-8"), text)


class Maps(C7xTest):
    def test_a_c7x_layer_is_drawn_by_its_planes(self):
        traces, page = self.traces("traces"), self.folder / "page.html"
        spoil(trace_of(traces, 3))
        report = self.report(1, "compare", self.net, traces, "--html", page)
        self.assertEqual(report["first_mismatch"]["shape"][-3:], [3, 4, 6])
        view = next(row for row in Page(page.read_text()).data["rows"] if row["views"])["views"][0]
        self.assertEqual((view["channels"]["height"], view["plane"]["width"]), (3, 6))


class Probes(CommandTest):
    def compare_as_told(self, model, inputs, *options):
        """Runs a probe in the simulator, and then the call that `probe` printed."""
        probe, out = self.folder / "probe.tflite", Path(tempfile.mkdtemp(dir=self.folder))
        report = self.report(0, "probe", model, *options, "-o", probe)
        text = self.call(0, "probe", model, *options, "-o", probe).stdout
        self.assertIn(report["compare_call"], text)
        self.call(0, "run", probe, "-i", inputs, "-o", out)
        shutil.copy(inputs, out / "input_0.bin")
        for k, row in enumerate(report["outputs"]):
            (out / f"output_{k}.bin").rename(out / f"tensor_{row['tensor']}.bin")
        call = report["compare_call"].replace("bittrue", shlex.quote(str(PROGRAM)), 1)
        subprocess.run(["sh", "-c", call], cwd=out, check=True, stdout=subprocess.DEVNULL)
        return shlex.split(report["compare_call"])

    def test_partial_is_named_only_where_an_output_is_missing(self):
        model = self.write("it's $(a) model.tflite", MODEL.read_bytes())
        for options, partial in [(["2"], False), (["2", "--stop"], True), (["9", "--stop"], False)]:
            words = self.compare_as_told(model, INPUT, "--layer", *options)
            self.assertEqual((words[2], "--partial" in words), (str(model), partial))

    def test_the_options_that_name_the_tensors_are_repeated(self):
        case = ROOT / "vectors/ethosu/network_u55-128_size"
        source = ["--source", str(case / "source.tflite")]
        words = self.compare_as_told(
            case / "model.tflite", case / "input_0.bin", "--layer", "0", *source
        )
        self.assertEqual(words[-3:], [*source, "--partial"])


if __name__ == "__main__":
    unittest.main()
