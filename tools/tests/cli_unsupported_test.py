"""Models with a layer that cannot run, made by renaming an operator of one that can."""

import struct
import unittest

from cli_test import DEVICE, INPUT, MODEL, ROOT, CommandTest

DEPTHWISE_CONV_2D, LSH_PROJECTION, NEG = 4, 15, 59
COMPILED = ROOT / "vectors/ethosu_releases/cpu_in_the_middle_int8_3.10_u55-128_legacy"


def with_unknown(path, builtin):
    """The model's bytes, with LSH_PROJECTION in place of an operator."""
    data = bytearray(path.read_bytes())

    def follow(at):
        return at + struct.unpack_from("<I", data, at)[0]

    def field(table, number):
        fields = table - struct.unpack_from("<i", data, table)[0]
        size, *offsets = struct.unpack_from("<7H", data, fields)
        offset = offsets[number + 1] if 4 + 2 * number < size else 0
        return offset and table + offset

    codes = follow(field(follow(0), 1))
    for k in range(struct.unpack_from("<I", data, codes)[0]):
        code = follow(codes + 4 + 4 * k)
        for at in (field(code, 0), field(code, 3)):
            if at and data[at] == builtin:
                data[at] = LSH_PROJECTION
    return data


def flip_last_byte(path):
    data = bytearray(path.read_bytes())
    data[-1] ^= 0x40
    path.write_bytes(data)


class UnknownLayerTest(CommandTest):
    def prepare(self, model, builtin, frames):
        self.model = self.write("m.tflite", with_unknown(model, builtin))
        self.input = self.write("in.bin", frames)
        self.healthy = self.report(0, "run", model, "-i", self.input, "--layers", "-o", self.folder)
        self.dumps = self.folder / "layers"

    def dump(self, layer):
        (path,) = self.dumps.glob(f"layer_{layer:03}*")
        return path

    def compare(self, status, *arguments):
        dumps = arguments or [self.dumps]
        return self.report(status, "compare", self.model, *dumps, "-i", self.input)

    def compared(self, report):
        return [row["index"] for row in report["layers"] if row["compared"]]


class InTheMiddle(UnknownLayerTest):
    def setUp(self):
        super().setUp()
        self.prepare(MODEL, DEPTHWISE_CONV_2D, INPUT.read_bytes() + INPUT.read_bytes()[::-1])

    def test_inspect_marks_it(self):
        layers = self.report(0, "inspect", self.model)["layers"]
        self.assertEqual([row["index"] for row in layers if "not_simulated" in row], [2])
        self.assertEqual((layers[2]["basis"], len(layers)), ("unsupported", 10))
        self.assertIn("Cannot run layer 2", self.call(0, "inspect", self.model).stdout)

    def test_run_gives_the_layers_before_it(self):
        out = self.folder / "out"
        report = self.report(3, "run", self.model, "-i", self.input, "-o", out)
        self.assertEqual(report["layers"], self.healthy["layers"][:2])
        self.assertEqual((report["outputs"], list(out.glob("output*"))), ([], []))

    def test_compare_goes_on_from_its_dump_and_never_passes_it(self):
        for options in ([], ["--partial"], ["--tolerance", "255"]):
            report = self.compare(3, self.dumps, *options)
            self.assertEqual(self.compared(report), [0, 1, *range(3, 10)])

    def test_a_fault_on_either_side_is_found(self):
        for layer in (6, 1):
            flip_last_byte(self.dump(layer))
            self.assertEqual(self.compare(1)["first_mismatch"]["index"], layer)

    def test_without_its_dump_the_next_whole_one_serves(self):
        self.dump(2).unlink()
        self.assertEqual(self.compared(self.compare(3)), [0, 1, *range(4, 10)])

    def test_the_layers_before_it_can_pass_on_their_own(self):
        self.compare(3, self.dump(0), self.dump(1))
        self.compare(0, self.dump(0), self.dump(1), "--partial")
        self.compare(3, self.dump(0), self.dump(9), "--partial")

    def test_diagnosis_names_the_same_cause_as_with_the_operator(self):
        causes = [
            self.report(1, "compare", model, DEVICE, "-i", INPUT)["causes"]
            for model in (MODEL, self.model)
        ]
        self.assertEqual(*([(c["id"], c["confirmed"]) for c in found] for found in causes))

    def test_explain_takes_the_layers_before_it(self):
        for layer, status in (("1", 0), ("3", 3)):
            self.call(status, "explain", self.model, "-i", self.input, "--layer", layer, "--at=0")

    def test_a_suite_does_not_pass_over_a_dump_that_it_cannot_judge(self):
        output = (self.folder / "output_0.bin").read_bytes()
        for name in ("suite/a", "results/a"):
            (self.folder / name).mkdir(parents=True)
        self.write("suite/a/case.json", b'{"schema": 1, "target": "tflite", "model": "m.tflite"}')
        self.write("suite/a/m.tflite", self.model.read_bytes())
        self.write("suite/a/input_0.bin", self.input.read_bytes())
        self.write("suite/a/expected_0.bin", output)
        self.write("results/a/output_0.bin", output)
        call = ["suite", "run", self.folder / "suite", "--results", self.folder / "results"]
        self.call(0, *call)
        self.write("results/a/layer_0.bin", bytes(len(output)))
        self.call(3, *call)

    def test_commands_that_need_all_layers_refuse_it(self):
        self.assertIn("LSH_PROJECTION", self.call(3, "verify", self.model, self.model).stderr)


class BetweenCommandStreams(UnknownLayerTest):
    def setUp(self):
        super().setUp()
        self.prepare(COMPILED / "model.tflite", NEG, (COMPILED / "input_0.bin").read_bytes())
        self.layers = [row["index"] for row in self.healthy["layers"]]

    def test_the_npu_goes_on_from_its_dump(self):
        self.assertEqual(self.compared(self.compare(3)), [k for k in self.layers if k != 3])
        flip_last_byte(self.dump(6))
        self.assertEqual(self.compare(1)["first_mismatch"]["index"], 6)

    def test_without_its_dump_nothing_after_it_is_judged(self):
        self.dump(3).unlink()
        self.assertEqual(self.compared(self.compare(3)), [0, 1, 2])

    def test_the_source_names_the_layers_up_to_it(self):
        source = self.write("source.tflite", with_unknown(COMPILED / "source.tflite", NEG))
        layers = self.report(0, "inspect", self.model, "--source", source)["layers"]
        self.assertEqual(layers[0]["op"], "CONV_2D")


class OneRuntimeOnly(CommandTest):
    """An int16 LSTM, which the default arithmetic refuses."""

    model = ROOT / "vectors/runtimes/tflm/lstm_16x8_int16/model.tflite"

    def test_verify_runs_both_models_in_the_arithmetic_that_it_is_given(self):
        call = ("verify", self.model, self.model)
        self.assertIn("Try --arithmetic tflm", self.call(3, *call).stderr)
        self.call(0, *call, "--arithmetic", "tflm")

    def test_a_suite_is_made_from_it_for_that_runtime_only(self):
        call = ("suite", "make", "--from", self.model, "-o", self.folder / "suite", "--target")
        self.call(3, *call, "tflite")
        self.assertEqual(len(self.report(0, *call, "tflm")["cases"]), 1)


if __name__ == "__main__":
    unittest.main()
