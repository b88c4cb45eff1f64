"""The TIDL commands as a user meets them."""

import json
import shutil
import unittest
from xml.etree import ElementTree

from cli_test import MODEL, ROOT, CommandTest

CASE = ROOT / "vectors/tidl/every_layer"
CONFIG = (CASE / "config.txt", "--root", CASE)
ONE_FRAME = (*CONFIG, "--frames", "1")
LOG = """\
1,EOP:PFSA:Start,5400
1,EOP:PFW:End,9000
1,EO1:PFSA:Start,5500,1,1
1,EO1:PFW:End,8500
0,EOP:PFSA:Start,5000
0,EOP:PFSA:End,5200
0,EOP:PFW:End,8000
0,EO1:PFSA:Start,5100,1,0
0,EO1:PFW:End,7100
0,EO2:PFSA:Start,7200,0,0
0,EO2:PFW:End,7900
"""


class Traces(CommandTest):
    def trace(self, *model):
        self.call(0, "run", *model, "--board-names", "-o", self.folder / "out")
        return self.folder / "out/layers"

    def spoil(self, path):
        path.write_bytes(bytes(byte ^ 0x40 for byte in path.read_bytes()))

    def test_board_dumps_hold_the_last_frame(self):
        dumps = self.trace(*CONFIG)
        self.assertIn("1 of 12 frames", self.call(3, "compare", *CONFIG, dumps).stderr)
        report = self.report(0, "compare", *CONFIG, dumps, "--partial")
        self.assertEqual(report["coverage"]["layers"], report["coverage"]["of_layers"])
        self.assertEqual([(f["frame"], f["basis"]) for f in report["per_frame"]], [(11, "assumed")])
        self.assertEqual({row["outcome"] for row in report["scales"]}, {"equal"})

    def test_a_faulty_layer_is_isolated_in_a_partial_dump(self):
        dumps = self.trace(*ONE_FRAME)
        (dumps / "trace_dump_1_12x16.bin").unlink()
        self.spoil(dumps / "trace_dump_8_3x4.bin")
        report = self.report(1, "compare", *ONE_FRAME, dumps)
        self.assertEqual(report["first_mismatch"]["index"], 6)
        isolated = {row["index"]: row["isolated_errors"] for row in report["layers"]}
        self.assertEqual((isolated[2], isolated[4], isolated[6]), (None, 0, 144))

    def test_importer_dumps_offset_signed_values(self):
        signed = (self.trace(*ONE_FRAME) / "trace_dump_1_12x16.bin").read_bytes()
        dump = self.write("trace_dump_1_12x16.y", bytes(byte ^ 0x80 for byte in signed))
        self.call(0, "compare", *ONE_FRAME, dump, "--partial")
        dump.write_bytes(signed)
        self.call(1, "compare", *ONE_FRAME, dump)

    def test_info_files_can_fail_a_comparison_but_not_pass_one(self):
        dumps = self.trace(*ONE_FRAME)
        info = dumps / "trace_dump_2_3x4.info"
        self.call(3, "compare", *ONE_FRAME, info)
        text = info.read_text()
        for key, subject in (("dataQ: ", "scale"), ("maxValue: ", "range")):
            info.write_text(text.replace(key, key + "1"))
            first = self.report(1, "compare", *ONE_FRAME, dumps)["first_mismatch"]
            self.assertEqual((first["index"], first["subject"]), (2, subject))

    def test_an_output_file_is_reported_by_frame(self):
        self.call(0, "run", *CONFIG, "-o", self.folder)
        packed = bytearray((self.folder / "packed_outputs.bin").read_bytes())
        packed[3 * len(packed) // 12] ^= 1
        report = self.report(1, "compare", *CONFIG, self.write("000100_ref.bin", packed))
        self.assertEqual([f["errors"] for f in report["per_frame"]], [0, 0, 0, 1] + [0] * 8)
        self.call(2, "compare", *CONFIG, self.write("short_ref.bin", packed[:-1]))

    def test_stored_ranges_match_only_the_calibration_frame(self):
        self.assertRegex(
            self.call(0, "compare", *ONE_FRAME, "--stored-ranges").stdout, r"(\d+) of \1 stored"
        )
        other = self.write("other.y", (CASE / "input_0.bin").read_bytes()[-576:])
        report = self.report(1, "compare", *CONFIG, "-i", other, "--stored-ranges")
        self.assertEqual(report["first_mismatch"]["index"], 1)
        self.call(2, "compare", *CONFIG)


class Files(CommandTest):
    def test_messages_say_what_to_do(self):
        net = (CASE / "net.bin").read_bytes()
        short = self.write("short.bin", (CASE / "params.bin").read_bytes()[:-5])
        for arguments, message in (
            ([CASE / "config.txt"], "netBinFile.*working directory.*--root"),
            ([self.write("cut.bin", net[:-4])], "483364.*484384.*found 484380"),
            ([CASE / "net.bin", "-i", CASE / "input_0.bin"], "--params"),
            ([*CONFIG, "--params", short], r"short.bin: layer 23 \(InnerProduct\).*5 bytes short"),
            ([*CONFIG, "--group", "3"], r"groups \(1, 2\), found 3"),
            ([*CONFIG, "--group", "2"], "inData is not the input"),
            ([*CONFIG, "--execution-objects", "4,2"], "--pipeline"),
            ([MODEL, "--group", "1"], "TIDL"),
        ):
            self.assertRegex(self.call(2, "run", *arguments).stderr, message)
        self.call(0, "run", *CONFIG, "--pipeline", "--execution-objects", "4,2")

    def test_fixed_quantisation_is_inspected_but_not_run(self):
        net = bytearray((CASE / "net.bin").read_bytes())
        net[24] = 0
        model = (self.write("net.bin", net), "--params", CASE / "params.bin")
        self.assertIn("cannot be simulated", self.call(0, "inspect", *model).stdout)
        self.call(3, "run", *model, "-i", CASE / "input_0.bin")

    def test_inspect_needs_no_parameters(self):
        report = self.report(0, "inspect", CASE / "net.bin")
        self.assertEqual([report["layers"][k]["op"] for k in (0, -1)], ["Data", "Data"])
        self.assertEqual(report["memory"]["parameter_file"], (CASE / "params.bin").stat().st_size)
        graph = self.call(0, "inspect", "--dot", CASE / "net.bin").stdout
        self.assertEqual(graph.count("subgraph cluster"), 2)
        self.assertEqual(graph.count("->"), sum(len(row["inputs"]) for row in report["layers"]))

    def test_names_stay_text_in_a_graph(self):
        name = self.report(0, "inspect", MODEL)["inputs"][0]["name"].encode()
        model = self.write("m.tflite", MODEL.read_bytes().replace(name, name[:-4] + b'"\\&\n'))
        self.call(0, "inspect", model, "--dot", self.folder / "m.dot")
        self.assertIn(r'\"\\&amp;\\x0a"', (self.folder / "m.dot").read_text())

    def test_converting_never_overwrites_its_input(self):
        old = shutil.copy(ROOT / "vectors/tidl/early_layout/net.bin", self.folder)
        self.call(2, "inspect", old, "--convert", old)
        before = self.report(0, "inspect", old, "--convert", self.folder / "new.bin")
        after = self.report(0, "inspect", self.folder / "new.bin")
        self.assertEqual((before["layout"], after["layout"]), ("1.2", "1.3"))
        self.assertEqual(before["layers"], after["layers"])


class Timeline(CommandTest):
    def times(self, text):
        return self.report(0, "timeline", self.write("timestamp.log", text.encode()))

    def test_times_and_lanes(self):
        report = self.times(LOG)
        self.assertEqual(report["time_per_frame_us"], 2000)
        self.assertEqual(report["frames"][0]["devices"], "EVE1+DSP1")
        means = {row["component"]: row["mean_us"] for row in report["components"]}
        self.assertEqual((means["EO1"], means["EO1 on EVE2"], means["EOP"]), (2500, 3000, 3300))
        chart = self.folder / "chart.svg"
        self.call(0, "timeline", self.folder / "timestamp.log", "-o", chart)
        self.assertEqual(len(ElementTree.parse(chart).findall("{*}g")), 5)

    def test_logs_as_people_save_them(self):
        saved = "\ufeffRun 3\n\n" + LOG.lower().replace(",", ";").replace("\n", ";;\r\n")
        report = self.times(saved)
        self.assertIn("Run 3", json.dumps(report["warnings"]))
        self.assertEqual(report | {"warnings": []}, self.times(LOG))

    def test_damaged_logs_are_refused(self):
        for text, message in (
            ("", "no such event"),
            (LOG.replace("9000", "9E+3"), "line 2: expected microseconds"),
            (LOG[:-3], "EO2 finishes before"),
            (LOG + "0,EOP:PFW:End,8001", "twice"),
        ):
            log = self.write("timestamp.log", text.encode())
            self.assertIn(message, self.call(2, "timeline", log).stderr)


if __name__ == "__main__":
    unittest.main()
