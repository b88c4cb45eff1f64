"""`check` as a user meets it, on compiled Ethos-U models and TIDL networks."""

import shutil
import struct
import unittest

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


class Ethosu(CheckTest):
    def test_the_configuration_is_compared_field_by_field(self):
        self.call(0, "check", NPU / "model.tflite", "--target", "ethos-u55-128")
        errors = self.errors(1, NPU / "model.tflite", "--target", "ethos-u65-512")
        self.assertEqual(
            [(error["value"], error["limit"]) for error in errors],
            [("ethos-u55", "ethos-u65"), ("128", "512"), ("1", "2"), ("24", "96")],
        )

    def test_memory_is_held_to_the_byte(self):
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

    def test_a_tensor_may_not_skip_a_group(self):
        config = (TIDL / "config.txt").read_bytes() + b"layerIndex2LayerGroupId = {{24, 3}}\n"
        found = self.on_eve(1, self.write("config.txt", config), "--root", TIDL)
        self.assertEqual(found, [("tidl-group-boundary", None)])


if __name__ == "__main__":
    unittest.main()
