"""The commands on models that Vela compiled."""

import re
import unittest

from cli_test import ROOT, CommandTest

CASE = ROOT / "vectors/ethosu/network_u55-128_size"
SOURCE, MODEL, DATABASE = CASE / "source.tflite", CASE / "model.tflite", CASE / "debug.xml"
RELEASES = ROOT / "vectors/ethosu_releases"
INPUTS = ("-i", *sorted(CASE.glob("input_*.bin")))


class Ethosu(CommandTest):
    def hashes(self, *arguments):
        rows = self.report(0, "run", *arguments, "--layers", *INPUTS)["layers"]
        return {(row["index"], row["op"], row["sha256"]) for row in rows}

    def test_layers_take_the_names_of_their_source(self):
        source = self.hashes(SOURCE)
        indices = {index for index, _, _ in source}
        for naming in (("--source", SOURCE), ("--debug-db", DATABASE)):
            named = {row for row in self.hashes(MODEL, *naming) if row[0] in indices}
            self.assertGreater(len(named), 2)
            self.assertLessEqual(named, source)

    def test_a_database_gives_no_name_to_booleans_in_the_form_of_the_npu(self):
        case = RELEASES / "reverse_v2_bool_5.2_u85-2048_size"
        report = self.report(0, "inspect", case / "model.tflite", "--debug-db", case / "debug.xml")
        self.assertEqual([layer["op"] for layer in report["layers"]], ["AND"])

    def test_a_database_as_editors_save_it(self):
        text = DATABASE.read_text()
        clean = self.hashes(MODEL, "--debug-db", DATABASE)
        for saved in (text.replace("\n", "\r\n").encode(), text.encode("utf-8-sig")):
            self.assertEqual(self.hashes(MODEL, "--debug-db", self.write("db.xml", saved)), clean)

    def test_a_database_of_another_build_is_refused(self):
        other = ROOT / "vectors/ethosu/network_u85-256_size/debug.xml"
        self.assertIn("another build", self.call(2, "inspect", MODEL, "--debug-db", other).stderr)

    def test_dumps_of_the_source_are_compared_with_the_compiled_model(self):
        self.call(0, "run", SOURCE, "--layers", "-o", self.folder, *INPUTS)
        # The compiler has fused some of the source's layers away, so their dumps are unread.
        report = self.report(3, "compare", MODEL, self.folder, "--source", SOURCE, *INPUTS)
        self.assertIn("there is no layer", report["inconclusive_reason"])
        self.assertGreater(report["coverage"]["layers"], 2)

    def test_verify(self):
        self.assertEqual(self.report(0, "verify", SOURCE, MODEL)["verdict"], "match")
        self.assertEqual(self.report(0, "verify", SOURCE, MODEL, *INPUTS)["hazards"], [])
        wrong = ROOT / "vectors/ethosu_differences/nearest_fractional_ratio"
        report = self.report(1, "verify", wrong / "source.tflite", wrong / "model.tflite")
        self.assertEqual(report["first_mismatch"]["op"], "RESIZE_NEAREST_NEIGHBOR")

    def test_verify_finds_a_table_entry_that_no_frame_shows_and_writes_a_case(self):
        vision = ROOT / "vectors/accuracy/vision"
        flipped = bytearray((vision / "int8_vela.tflite").read_bytes())
        flipped[4024] ^= 128
        models = (vision / "int8.tflite", self.write("flipped.tflite", flipped))
        case = self.folder / "case"
        report = self.report(1, "verify", *models, "--frames", "2", "--witness", case)
        self.assertEqual(report["frames"], 2)
        self.assertEqual(
            report["proofs"], {"proved": 15, "tested": 6, "wrong": 2, "not_compared": 0}
        )
        first = report["first_mismatch"]
        witness = first["proof"]["witness"]
        self.assertEqual((first["op"], first["differences"][0]["frame"]), ("LOGISTIC", None))
        self.assertEqual(
            witness["parameter"], "the result for the value 24 is -103 and should be 25"
        )
        values = bytes(value % 256 for value in witness["inputs"][0]["values"])
        self.assertEqual((case / "input_0.bin").read_bytes(), values)
        self.call(1, "suite", "run", case)
        self.call(2, "verify", *models, "--frames", "0")

    def test_verify_says_when_only_the_runtimes_differ(self):
        case = ROOT / "vectors/ethosu_differences/lstm"
        models = (case / "source.tflite", case / "model.tflite")
        self.assertIn("--arithmetic tflm", self.call(1, "verify", *models).stdout)
        self.call(0, "verify", *models, "--arithmetic", "tflm")

    def test_a_mismatch_stands_where_tflite_micro_cannot_run_the_source(self):
        case = ROOT / "vectors/ethosu_differences/int16_int32_bias_transposed"
        models = (case / "source.tflite", case / "model.tflite")
        self.call(3, "verify", *models, "--arithmetic", "tflm")
        self.assertEqual(self.report(1, "verify", *models)["verdict"], "mismatch")

    def test_a_tensor_that_several_streams_write_is_diagnosed_and_probed(self):
        for case in RELEASES.glob("concatenation_across_streams_*"):
            model, frame = case / "model.tflite", (case / "input_0.bin").read_bytes()
            self.assertEqual(self.report(0, "check", model)["unchecked"], [])
            flipped = self.write("flipped.bin", bytes(byte ^ 0x80 for byte in frame))
            device = self.folder / case.name
            self.call(0, "run", case / "source.tflite", "-i", flipped, "-o", device)
            report = self.report(1, "compare", model, device, "-i", case / "input_0.bin")
            self.assertEqual([cause["id"] for cause in report["causes"]], ["input-sign"])
            last = str(self.report(0, "inspect", model)["layers"][-1]["index"])
            self.call(0, "probe", model, "--layer", last, "-o", self.folder / f"{case.name}.tflite")

    def test_a_softmax_is_diagnosed_without_its_source(self):
        case = RELEASES / "softmax_5.2_u55-128"
        frame = (case / "input_0.bin").read_bytes()
        flipped = self.write("flipped.bin", bytes(byte ^ 0x80 for byte in frame))
        self.call(0, "run", case / "source.tflite", "-i", flipped, "-o", self.folder / "out")
        call = ("compare", case / "model.tflite", self.folder / "out", "-i", case / "input_0.bin")
        self.assertEqual(self.report(1, *call)["causes"][0]["id"], "input-sign")

    def test_a_late_initialiser_is_warned_of(self):
        model = RELEASES / "late_call_once_5.2_u55-128/model.tflite"
        self.assertIn("late-initialiser", self.call(0, "check", model).stdout)
        self.assertIn("read before it is assigned", self.call(0, "inspect", model).stdout)

    def test_variables_of_raw_output_come_from_the_source(self):
        source, model = (
            ROOT / "vectors/ethosu_raw/lstm" / n for n in ("source.tflite", "model.npz")
        )
        self.call(0, "verify", source, model, "--arithmetic", "tflm")
        self.call(0, "inspect", model)
        inputs = ("-i", self.write("input.bin", bytes(range(16))))
        self.assertIn("--source", self.call(3, "run", model, *inputs).stderr)
        self.call(0, "run", model, "--source", source, *inputs)

    def test_raw_output_in_an_order_of_its_own(self):
        case = ROOT / "vectors/ethosu_raw/two_inputs"
        result = self.call(0, "verify", case / "source.tflite", case / "model.npz")
        self.assertIn("the source's inputs are its inputs 1, 0", result.stdout)

    def test_a_known_fault_is_named_with_its_releases_and_no_rival(self):
        case = ROOT / "vectors/ethosu_differences/uint8_dilation"
        [cause] = self.report(1, "verify", case / "source.tflite", case / "model.tflite")["causes"]
        self.assertEqual((cause["id"], cause["confirmed"]), ("vela:uint8_dilation", False))
        self.assertIn("3.6 to 4.4 with the Python core", cause["advice"])

    def test_a_transfer_over_a_feature_map_is_the_cause(self):
        case = ROOT / "vectors/ethosu_differences/weight_buffer_overrun"
        self.assertIn("weight_buffer_overrun", self.call(1, "check", case / "model.tflite").stdout)
        report = self.report(1, "verify", case / "source.tflite", case / "model.tflite")
        self.assertEqual(report["causes"][0]["id"], "hazard")

    def test_the_output_lies_where_inspect_says(self):
        text = self.call(0, "inspect", MODEL, "--commands").stdout
        self.assertRegex(text, r"(?s)NPU: +ethos-u55-128.*OFM_BASE0.*STOP")
        size = int(re.search(r"Arena bytes \(region 1\): +(\d+)", text)[1])
        offset = int(re.search(r"output 0: region 1, offset (\d+)", text)[1])
        report = self.report(0, "run", MODEL, "--source", SOURCE, *INPUTS)
        expected = (CASE / "expected_0.bin").read_bytes()
        last_frame = expected[len(expected) - len(expected) // report["frames"] :]
        arena = bytearray(size)
        arena[offset : offset + len(last_frame)] = last_frame
        # The rest of the arena is blank, so only the output's layer can match.
        dump = self.write("arena.bin", arena)
        rows = self.report(1, "compare", MODEL, dump, "--source", SOURCE, *INPUTS)["layers"]
        output = next(row for row in rows if row["tensor"] == report["outputs"][0]["tensor"])
        self.assertEqual(output["errors"], 0)
        self.assertGreater(output["compared"], 0)

    def test_a_defect_on_the_cpu_leaves_the_layers_their_numbers(self):
        board = ROOT / "examples/ethosu_board"
        call = ("compare", board / "model_vela.tflite", board / "uart.log")
        call += ("-i", board / "input.bin", "--source", board / "model.tflite")
        [cause] = self.report(1, *call)["causes"]
        self.assertEqual((cause["layers"], cause["confirmed"]), ([4], True))
        self.assertIn("in layer 4, CMSIS-NN", cause["advice"])
        report = self.report(0, *call, "--arithmetic", "cmsis-nn")
        self.assertEqual([row["index"] for row in report["layers"]], list(range(7)))
        self.assertRegex(report["warnings"][0], r"^layer 4 \(TRANSPOSE_CONV\)")

    def test_a_layer_that_is_right_for_the_true_input_is_not_called_faulty(self):
        board = ROOT / "examples/ethosu_board"
        job = ("-i", board / "input.bin")
        self.call(0, "run", board / "model.tflite", *job, "--layers", "-o", self.folder)
        [file] = self.folder.glob("layers/layer_*3_CONV*")
        content = bytearray(file.read_bytes())
        content[-40] ^= 0x35
        content[-91] ^= 0x16
        file.write_bytes(content)
        text = self.call(1, "compare", board / "model.tflite", file.parent, *job).stdout
        self.assertRegex(text, "TRANSPOSE_CONV .* input's dump differs")
        self.assertIn("Faulty layers: 3\n", text)

    def test_verify_speaks_of_models(self):
        for name in ("uint8_transpose", "mean_scaled_twice"):
            case = ROOT / "vectors/ethosu_differences" / name
            for source in (case / "source.tflite", SOURCE):
                text = self.call(1, "verify", source, case / "model.tflite").stdout
                self.assertNotRegex(text, "(?i)device|dump|bisect")
        self.assertIn("the source model", self.call(0, "verify", SOURCE, MODEL).stdout)


if __name__ == "__main__":
    unittest.main()
