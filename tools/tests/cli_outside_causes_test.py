"""Causes that lie outside the layers, on recordings of the real TFLite Micro and LiteRT."""

import shutil
import unittest

from cli_test import DEVICE, INPUT, MODEL, ROOT, CommandTest
from dump_fixture import NETWORK, unread

REUSE = ROOT / "vectors/reuse"
INT8 = REUSE / "int8"
CHANNELS = (4, 8, 6)  # Of the layers that give pictures.


def standings(report):
    return [(cause["id"], cause["standing"]) for cause in report["causes"]]


def channels_first(data, channels):
    return b"".join(data[channel::channels] for channel in range(channels))


class RecordingTest(CommandTest):
    def arguments(self, dump, *options, case=INT8, frames=1):
        inputs = self.write("input.bin", (case / "input.bin").read_bytes() * frames)
        return ["compare", case / "model.tflite", dump, "-i", inputs, *options]

    def compare(self, status, dump, *options, **job):
        return self.report(status, *self.arguments(dump, *options, **job))

    def text(self, status, dump, *options):
        return self.call(status, *self.arguments(dump, *options)).stdout

    def copy(self, name):
        return shutil.copytree(INT8 / name, self.folder / name)

    def change(self, file, change):
        file.write_bytes(change(file.read_bytes()))


class OverwrittenInput(RecordingTest):
    CONFIRMED = (("input-overwritten", "confirmed"),)

    def setUp(self):
        super().setUp()
        self.lines = (INT8 / "set_once.log").read_text().splitlines()

    def log(self, lines):
        return self.write("uart.log", "\n".join([*lines, ""]).encode())

    def assert_confirmed(self, report):
        self.assertEqual(tuple(standings(report)), self.CONFIRMED)
        self.assertEqual(unread(report), [])

    def test_the_memory_plan_reproduces_the_later_inferences(self):
        for case in (INT8, REUSE / "float32"):
            report = self.compare(1, case / "set_once.log", case=case)
            self.assert_confirmed(report)
            self.assertRegex(report["causes"][0]["summary"], "inference 1 matches.*inferences 2-4")
            self.assertIn("before every Invoke", report["causes"][0]["advice"])

    def test_the_verdict_needs_no_diagnosis(self):
        self.assertEqual(self.compare(1, INT8 / "set_once.log", "--no-diagnosis")["causes"], [])

    def test_other_forms_of_the_same_inferences(self):
        self.assert_confirmed(self.compare(1, INT8 / "set_once.log", frames=4))
        outputs = [bytes(int(word) & 255 for word in line.split()[2:]) for line in self.lines]
        self.assert_confirmed(self.compare(1, self.write("output.bin", b"".join(outputs))))
        (self.folder / "runs").mkdir()
        for k, output in enumerate(outputs):
            self.write(f"runs/output_0_frame_{k}.bin", output)
        self.assert_confirmed(self.compare(1, self.folder / "runs"))

    def test_an_npu_overwrites_its_input_too(self):
        frames = (NETWORK / "input_0.bin").read_bytes()
        first = self.write("input.bin", frames[: len(frames) // 2])
        call = ["compare", NETWORK / "model.tflite", REUSE / "npu_set_once.log", "-i", first]
        self.assert_confirmed(self.report(1, *call))

    def test_a_right_device_on_other_inputs_gets_no_verdict(self):
        report = self.compare(3, INT8 / "other_inputs.log")
        (item,) = unread(report)
        self.assertEqual((item["line"], item["last_line"], report["causes"]), (2, 4, []))
        self.assertRegex(item["reason"], "first inference matches.*overwritten")

    def test_an_inference_that_is_only_near_may_be_of_another_input(self):
        values = [int(word) for word in self.lines[0].split()[2:]]
        near = " ".join(str(value - 1 if value > 0 else value + 1) for value in values)
        self.compare(3, self.log([self.lines[0], f"output 0: {near}"]))

    def test_every_inference_must_be_reproduced(self):
        self.compare(3, self.log([*self.lines[:2], self.lines[3], self.lines[2]]))

    def test_two_values_may_be_chance(self):
        case = REUSE / "float32"
        words = [line.split()[2:4] for line in (case / "set_once.log").read_text().splitlines()]
        lines = [f"output 0 (first 2): {' '.join(values)}" for values in words[:2]]
        report = self.compare(3, self.log(lines), case=case)
        self.assertIn("too few to rule out chance", " ".join(report["notes"]))


class OverwrittenDumps(RecordingTest):
    def overwritten(self, kernels):
        late, kept = INT8 / f"late_{kernels}", INT8 / f"kept_{kernels}"
        names = [f"layer_{index}.bin" for index in range(5)]
        return [
            k for k, n in enumerate(names) if (late / n).read_bytes() != (kept / n).read_bytes()
        ]

    def test_dumps_that_were_read_after_invoke(self):
        for kernels in ("reference", "optimized"):
            cause, *others = self.compare(1, INT8 / f"late_{kernels}")["causes"]
            self.assertEqual(
                (cause["id"], cause["confirmed"], cause["layers"]),
                ("dump-overwritten", True, self.overwritten(kernels)),
            )
            self.assertIn("experimental_preserve_all_tensors", cause["advice"])
            self.assertTrue(all(other["runtimes"] for other in others))
        text = self.text(1, INT8 / "late_reference")
        self.assertNotRegex(text, "(?i)vendor|faulty")
        self.assertIn("Output 0 is unchanged", text)

    def test_bytes_of_no_tensor_are_not_confirmed(self):
        dumps = self.copy("kept_reference")
        self.change(dumps / "layer_1.bin", lambda data: bytes(range(144)) * 2)
        self.assertEqual(standings(self.compare(1, dumps)), [("dump-overwritten", "possible")])

    def test_a_wrong_output_is_not_explained_away(self):
        dumps = self.copy("late_reference")
        self.change(dumps / "layer_4.bin", lambda data: bytes(byte ^ 0x35 for byte in data))
        causes = self.compare(1, dumps)["causes"]
        self.assertEqual([c["layers"] for c in causes if c["id"] != "dump-overwritten"], [[4]])
        self.assertIn("Faulty layers: 4\n", self.text(1, dumps))

    def test_a_fault_behind_an_overwritten_dump_is_still_reported(self):
        dumps = self.copy("misread")
        self.change(dumps / "layer_0.bin", lambda _: (dumps / "layer_2.bin").read_bytes()[:144])
        found = standings(self.compare(1, dumps))
        self.assertEqual(found[0], ("dump-overwritten", "possible"))
        self.assertGreater(len(found), 1)

    def test_a_few_wrong_values_are_not_this_cause(self):
        dumps = self.copy("kept_reference")
        self.change(dumps / "layer_1.bin", lambda data: bytes([data[0] ^ 0x40]) + data[1:])
        self.assertNotIn("dump-overwritten", dict(standings(self.compare(1, dumps))))


class Sides(RecordingTest):
    FIRST, SECOND = INT8 / "kept_reference", INT8 / "kept_optimized"

    def test_each_side_is_named(self):
        first, second = self.compare(1, self.FIRST, "--against", self.SECOND)["sides"]
        self.assertEqual((first["dumps"], second["dumps"]), ([str(self.FIRST)], [str(self.SECOND)]))
        self.assertIn("litert-2.4", first["arithmetics"])
        self.assertIn("tflite-optimized", second["arithmetics"])
        self.assertFalse(set(first["arithmetics"]) & set(second["arithmetics"]))
        page = self.folder / "report.html"
        text = self.text(1, self.FIRST, "--against", self.SECOND, "--html", page)
        for shown in (text, page.read_text()):
            self.assertRegex(shown, "kept_optimized: fits .*tflite-optimized")

    def test_a_side_that_fits_none(self):
        self.assertRegex(
            self.text(1, INT8 / "misread", "--against", self.SECOND),
            "misread: no arithmetic .* compare it alone",
        )

    def test_a_match_names_them_too(self):
        copy = shutil.copytree(DEVICE, self.folder / "copy")
        report = self.report(0, "compare", MODEL, DEVICE, "--against", copy, "-i", INPUT)
        self.assertEqual([side["arithmetics"][0] for side in report["sides"]], ["xnnpack"] * 2)

    def test_it_takes_an_input_and_a_diagnosis(self):
        quiet = self.compare(1, self.FIRST, "--against", self.SECOND, "--no-diagnosis")
        self.assertEqual(quiet["sides"], [])
        call = ["compare", INT8 / "model.tflite", self.FIRST, "--against", self.SECOND]
        self.assertIn("Give the input with -i", self.call(1, *call).stdout)


class TransposedLayer(RecordingTest):
    def keep_only(self, dumps, layers):
        for index in set(range(5)) - set(layers):
            (dumps / f"layer_{index}.bin").unlink()

    def compare(self, status, dump, *options, **job):
        return super().compare(status, dump, "--arithmetic", "litert-2.4", *options, **job)

    def test_the_layer_is_blamed_if_the_next_read_its_bytes_as_they_lie(self):
        dumps = self.copy("misread")
        report = self.compare(1, dumps)
        self.assertEqual((report["faulty_layers"], report["dumps_transposed"]), ([0], False))
        self.keep_only(dumps, (0, 4))
        report = self.compare(1, dumps)
        self.assertEqual(
            (report["first_mismatch"]["index"], report["dumps_transposed"]), (0, False)
        )

    def test_the_dumps_are_transposed_if_the_device_went_on_from_the_right_order(self):
        dumps = self.copy("kept_reference")
        for index, channels in enumerate(CHANNELS):
            file = dumps / f"layer_{index}.bin"
            file.write_bytes(channels_first(file.read_bytes(), channels))
        self.assertTrue(self.compare(0, dumps)["dumps_transposed"])
        self.keep_only(dumps, (0, 4))
        self.assertTrue(self.compare(0, dumps)["dumps_transposed"])

    def test_no_match_where_nothing_shows_the_order(self):
        dumps = self.copy("misread")
        self.keep_only(dumps, (0,))
        self.assertIn("another axis", self.compare(3, dumps, "--partial")["inconclusive_reason"])


if __name__ == "__main__":
    unittest.main()
