"""`check` as a user meets it, on compiled Ethos-U models and TIDL networks."""

import re
import shutil
import struct
import unittest
from xml.etree import ElementTree

from cli_test import MODEL, ROOT, CommandTest

NPU = ROOT / "vectors/ethosu/network_u55-128_size"
DIFFERENCES = ROOT / "vectors/ethosu_differences"
TIDL = ROOT / "vectors/tidl/every_layer"


class CheckTest(CommandTest):
    def errors(self, status, *arguments):
        findings = self.report(status, "check", *arguments)["findings"]
        return [finding for finding in findings if finding["severity"] == "error"]

    def ids(self, status, *arguments):
        return [(finding["id"], finding["layer"]) for finding in self.errors(status, *arguments)]


class Calls(CheckTest):
    def test_the_report_has_its_fields(self):
        report = self.report(0, "check", MODEL, "--target", "ethos-u55-128")
        self.assertEqual((report["schema"], report["subgraphs"]), (1, 1))
        fields = {"id", "severity", "layer", "message", "value", "limit", "advice"}
        self.assertLessEqual(fields, report["findings"][0].keys())
        self.assertEqual({row["unit"] for row in report["placement"]}, {"NPU"})
        self.assertIn("impossible", self.call(0, "check", MODEL, "--layers").stdout)

    def test_wrong_calls(self):
        for arguments, cause in (
            ((MODEL, "--target", "ethos-u55-100"), "ethos-u55-128"),
            ((MODEL, "--target", "tidl-eve"), "expected a TIDL"),
            ((MODEL, "--arena", "1K"), "compiled Ethos-U"),
            ((MODEL, "--target", "ethos-u55-128", "--sram", "1K"), "compiled model"),
            ((NPU / "model.tflite", "--arena", "-1"), "expected a size"),
            ((TIDL / "net.bin", "--target", "tflm"), "expected a TFLite model"),
            ((self.write("cut.tflite", MODEL.read_bytes()[:500]),), "truncated"),
            ((self.write("empty", b""),), "expected a"),
        ):
            self.assertIn(cause, self.call(2, "check", *arguments).stderr)

    def test_a_report_never_replaces_what_is_checked(self):
        copy = shutil.copytree(TIDL, self.folder / "net")
        self.call(2, "check", copy / "config.txt", "--root", copy, "--junit", copy / "net.bin")
        self.assertEqual((copy / "net.bin").read_bytes(), (TIDL / "net.bin").read_bytes())


class FailOn(CheckTest):
    VISION = ROOT / "vectors/accuracy/vision"
    SOURCE = (VISION / "int8.tflite", "--target", "ethos-u55-128")

    def test_every_form_of_the_report_agrees(self):
        junit = self.folder / "check.xml"
        for status, words in ((0, "npu-subgraphs,error"), (1, "CPU-Fallback"), (1, "Warning")):
            report = self.report(
                status, "check", *self.SOURCE, "--fail-on", words, "--junit", junit
            )
            self.assertEqual(report["verdict"], "fail" if status else "pass")
            raised = [(f["id"], f["severity"]) for f in report["findings"] if "raised_from" in f]
            self.assertEqual(raised, [("cpu-fallback", "error")] * status)
            # The verdict is a case of its own.
            self.assertEqual(ElementTree.parse(junit).getroot().get("failures"), str(2 * status))

    def test_it_may_be_repeated(self):
        self.call(1, "check", *self.SOURCE, "--fail-on", "cpu-fallback", "--fail-on", "hazard")

    def test_a_fallback_is_also_found_in_the_compiled_model(self):
        found = self.ids(1, self.VISION / "int8_vela.tflite", "--fail-on", "cpu-fallback")
        self.assertEqual([name for name, _ in found], ["cpu-operator"])
        self.call(0, "check", NPU / "model.tflite", "--fail-on", "cpu-fallback")

    def test_unknown_and_empty_values_are_refused(self):
        for word, cause in (("cpu-falback", "'cpu-falback'"), ("", "empty"), ("note,", "empty")):
            self.assertIn(cause, self.call(2, "check", MODEL, "--fail-on", word).stderr)

    def test_it_knows_every_id_in_the_sources(self):
        finding = re.compile(
            r'"([a-z0-9]+(?:-[a-z0-9]+)*)",\s+(?:Severity::)?k(?:Error|Warning|Note)\b'
        )
        ids = {
            name
            for path in ROOT.glob("conformance/**/*.cc")
            for name in finding.findall(path.read_text())
        }
        self.assertGreater(len(ids), 100)
        self.call(1, "check", MODEL, "--fail-on", ",".join(ids))


class Runs(CheckTest):
    def test_run_warns_if_the_runtime_of_its_arithmetic_refuses(self):
        case = ROOT / "vectors/tflite/conv_2d_int8_no_bias"
        arguments = ("run", case / "model.tflite", "-i", case / "input_0.bin", "--arithmetic")
        (warning,) = self.report(0, *arguments, "litert-2.4")["warnings"]
        self.assertIn("LiteRT's CONV_2D needs a bias", warning)
        self.assertEqual(self.report(0, *arguments, "tflm")["warnings"], [])

    def test_compare_warns_too(self):
        case = ROOT / "vectors/tflite/conv_2d_int8_no_bias"
        dump = self.write("output_0.bin", (case / "expected_0.bin").read_bytes())
        result = self.call(0, "compare", case / "model.tflite", dump, "-i", case / "input_0.bin")
        self.assertIn("needs a bias", result.stdout)


class Ethosu(CheckTest):
    def test_the_configuration_is_compared_field_by_field(self):
        self.call(0, "check", NPU / "model.tflite", "--target", "ethos-u55-128")
        errors = self.errors(1, NPU / "model.tflite", "--target", "ethos-u65-512")
        self.assertEqual(
            [(error["value"], error["limit"]) for error in errors],
            [("ethos-u55", "ethos-u65"), ("128", "512"), ("1", "2"), ("24", "96")],
        )

    def test_memory_is_checked_to_the_byte(self):
        model = NPU / "model.tflite"
        needed = self.report(0, "inspect", model)["arena_bytes"]
        for flag in ("arena", "sram"):
            self.call(0, "check", model, f"--{flag}", hex(needed))
            found = self.ids(1, model, f"--{flag}", str(needed - 1))
            self.assertEqual(found, [(f"{flag}-too-small", None)])
        self.call(0, "check", model, "--arena", "1 MiB")

    def test_faults_of_the_compiler(self):
        errors = self.errors(1, DIFFERENCES / "batch_wait/model.tflite")
        self.assertEqual((errors[0]["id"], errors[0]["value"]), ("hazard", "kernel_wait_WAR"))
        found = self.ids(1, DIFFERENCES / "lost_output/model.tflite")
        self.assertIn(("unwritten-tensor", None), found)

    def test_a_stale_memory_plan(self):
        content = bytearray((NPU / "model.tflite").read_bytes())
        # The plan's length in bytes, a version, a subgraph and the count of offsets.
        (start,) = (
            at
            for at in range(0, len(content) - 16, 4)
            if (words := struct.unpack_from("<4I", content, at))[0] == 12 + 4 * words[3]
            and words[1] < 2
            and words[2] == 1
            and words[3] > 3
        )
        content[start + 12] += 1
        (error,) = self.errors(1, self.write("stale.tflite", content))
        self.assertEqual(error["id"], "memory-plan-count")
        self.assertIn("from the source", error["advice"])

    def test_a_damaged_payload(self):
        damaged = (NPU / "model.tflite").read_bytes().replace(b"COP1", b"COP9")
        found = self.ids(1, self.write("damaged.tflite", damaged))
        self.assertEqual(found, [("invalid-command-stream", None)])


class Tidl(CheckTest):
    def patched(self, *changes):
        network = bytearray((TIDL / "net.bin").read_bytes())
        for layer, offset, value in changes:
            struct.pack_into("<i", network, 32 + 1892 * layer + offset, value)
        return self.write("net.bin", network)

    def on_eve(self, status, *arguments):
        return self.ids(status, *arguments, "--target", "tidl-eve")

    def test_only_the_dsp_needs_a_multiple_of_eight(self):
        self.assertEqual(self.on_eve(0, TIDL / "net.bin"), [])
        found = self.ids(1, TIDL / "net.bin", "--target", "tidl-dsp")
        self.assertEqual(found, [("tidl-dsp-inner-product", 23)])
        self.call(0, "check", TIDL / "net.bin", "--target", "tidl-dsp", "--group", "1")

    def test_all_faulty_layers_are_named(self):
        dense, weight_bits, input_channels, kind = 116, 1884, 36, 200
        network = self.patched(
            (2, dense, 1), (4, weight_bits, 16), (6, input_channels, 5), (12, kind, 255)
        )
        expected = ["dense-kernel", "weight-bits", "invalid-layer", "unsupported-layer"]
        self.assertEqual(
            self.on_eve(1, network),
            [(f"tidl-{name}", layer) for name, layer in zip(expected, (2, 4, 6, 12), strict=True)],
        )

    def test_the_parameter_heap_that_is_needed(self):
        self.call(0, "check", TIDL / "net.bin", "--param-heap", "8768")
        (error,) = self.errors(1, TIDL / "net.bin", "--param-heap", "8K")
        self.assertEqual((error["id"], error["value"]), ("tidl-parameter-heap", "8768"))

    def test_a_short_parameter_file(self):
        short = self.write("params.bin", (TIDL / "params.bin").read_bytes()[:-1])
        found = self.on_eve(1, TIDL / "net.bin", "--params", short)
        self.assertEqual(found, [("tidl-parameter-file", None)])

    def test_what_a_board_refuses_in_a_configuration(self):
        text = (TIDL / "config.txt").read_bytes()
        for config in (
            text + b"rawImage = 1\n",
            text.replace(b'"', b"").replace(b"\n", b"\r\n"),
            re.sub(rb"paramsBinFile.*\n", b"", text),
        ):
            found = self.on_eve(1, self.write("config.txt", config), "--root", TIDL)
            self.assertEqual(set(found), {("tidl-configuration", None)})

    def test_a_tensor_may_not_skip_a_group(self):
        config = (TIDL / "config.txt").read_bytes() + b"layerIndex2LayerGroupId = {{24, 3}}\n"
        found = self.on_eve(1, self.write("config.txt", config), "--root", TIDL)
        self.assertEqual(found, [("tidl-group-boundary", None)])


if __name__ == "__main__":
    unittest.main()
