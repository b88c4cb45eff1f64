"""ExecuTorch programs, from the command line."""

import shutil
import struct
import unittest

from cli_test import PROGRAM, ROOT, CommandTest
from cli_tosa_data_test import DATA, needs_data

VECTORS = ROOT / "vectors/executorch"
TUTORIAL, TWINS = VECTORS / "float_ends_u55", VECTORS / "twin_delegates_u55"


def inputs(case):
    return ["-i", *sorted(case.glob("input_*.bin"))]


def findings(report):
    return {finding["id"]: finding["severity"] for finding in report["findings"]}


class ProgramTest(CommandTest):
    def patched(self, case, old, new):
        content = (case / "model.pte").read_bytes()
        self.assertIn(old, content)
        return self.write("model.pte", content.replace(old, new))


class Verifying(ProgramTest):
    def test_every_program_equals_its_sources(self):
        sources = [*VECTORS.glob("*/source.tosa"), *VECTORS.glob("*/sources")]
        self.assertGreaterEqual(len(sources), 8)
        for source in sources:
            self.call(0, "verify", source, next(source.parent.glob("model.*pte")))

    def test_sources_of_one_shape_are_told_apart_by_their_values(self):
        for number, name in enumerate(["b.tosa", "a.tosa"]):
            shutil.copy(TWINS / f"sources/delegate_{number}.tosa", self.folder / name)
        shutil.copy(self.folder / "a.tosa", self.folder / "out.tosa")
        text = self.call(0, "verify", self.folder, TWINS / "model.pte").stdout
        self.assertRegex(text, r"delegate 0 is .*b\.tosa")

    def test_a_missing_or_surplus_source_is_no_verdict_on_the_program(self):
        first = TWINS / "sources/delegate_0.tosa"
        error = self.call(2, "verify", first, TWINS / "model.pte").stderr
        self.assertIn("expected a source for delegate 1", error)
        shutil.copytree(TWINS / "sources", self.folder / "all")
        shutil.copy(TUTORIAL / "source.tosa", self.folder / "all/stale.tosa")
        error = self.call(2, "verify", self.folder / "all", TWINS / "model.pte").stderr
        self.assertIn("stale.tosa", error)

    def test_another_networks_source_fails(self):
        self.call(1, "verify", VECTORS / "bundled_u55/source.tosa", TUTORIAL / "model.pte")

    def test_an_unknown_kernel_leaves_the_delegates_to_verify(self):
        case = VECTORS / "two_delegates_u55"
        model = self.patched(case, b"aten::avg_pool2d", b"aten::odd_pool2d")
        self.assertIn("aten::odd_pool2d", self.call(3, "run", model, *inputs(case)).stderr)
        self.assertIn("inputs of its own", self.call(0, "verify", case / "sources", model).stdout)

    def test_a_convolution_behind_a_transpose_has_its_name_and_stands_alone(self):
        naming = ["--source", TUTORIAL / "source.tosa"]
        layers = self.report(0, "inspect", TUTORIAL / "model.pte", *naming)["layers"]
        self.assertEqual([layer["op"] for layer in layers[1:3]], ["TRANSPOSE", "CONV2D"])
        call = [TUTORIAL / "model.pte", *naming, *inputs(TUTORIAL), "--layer"]
        self.call(0, "explain", *call, str(layers[2]["index"]), "--at", "0")
        self.call(0, "extract", *call, str(layers[2]["index"]), "-o", self.folder / "case")
        self.assertEqual((self.folder / "case/model.pte").read_bytes()[4:8], b"ET12")
        self.call(0, "suite", "run", self.folder / "case")

    @needs_data
    def test_the_exports_verify_but_for_velas_faults(self):
        for case in {source.parent for source in DATA.glob("*/delegate_0")}:
            is_faulty = case.name.endswith(("_miscompiled", "_hazard"))
            text = self.call(int(is_faulty), "verify", case, case / "model.pte").stdout
            self.assertIn("0 not compared", text)
            if case.name.endswith("_miscompiled"):
                self.assertIn("output 0, 'tosa_transpose_default_1'", text)
                self.call(1, "check", case / "model.pte")


class Checking(ProgramTest):
    def test_fallbacks_are_listed(self):
        report = self.report(0, "check", VECTORS / "two_delegates_u55/model.pte")
        on_cpu = [finding["op"] for finding in report["findings"]]
        self.assertIn("aten::avg_pool2d", on_cpu)

    def test_state_without_a_first_value(self):
        found = findings(self.report(0, "check", VECTORS / "state_u55/model.pte"))
        self.assertEqual(found["state-without-first-value"], "warning")
        found = findings(self.report(0, "check", VECTORS / "first_state_u85/model.pte"))
        self.assertNotIn("state-without-first-value", found)

    def test_a_kernel_that_fails_on_channels_last(self):
        order = struct.pack("<I4B", 4, 0, 1, 2, 3)
        model = self.patched(VECTORS / "cpu_averages", order, order[:5] + bytes([2, 3, 1]))
        self.assertEqual(findings(self.report(1, "check", model))["dim-order"], "error")

    def test_another_backend_is_not_checked(self):
        self.call(3, "check", self.patched(TUTORIAL, b"EthosUBackend", b"VulkanBackend"))

    def test_a_delegate_that_outgrows_its_scratch(self):
        content = (TUTORIAL / "model.pte").read_bytes()
        size = content.index(b"scratch_size") + 32
        model = self.write(
            "model.pte", content[:size] + struct.pack("<I", 16) + content[size + 4 :]
        )
        self.assertIn("delegate_call", self.call(1, "check", model).stdout)
        self.call(1, "run", model, *inputs(TUTORIAL))


class Files(ProgramTest):
    def test_external_data_is_found_named_or_missed(self):
        case = VECTORS / "external_data_u55"
        model = shutil.copy(case / "model.pte", self.folder)
        call = [
            "compare",
            model,
            self.write("output_0.bin", (case / "expected_0.bin").read_bytes()),
        ]
        self.assertIn("--weights", self.call(2, *call, *inputs(case)).stderr)
        self.call(0, *call, *inputs(case), "--weights", case / "weights.ptd")
        shutil.copy(case / "weights.ptd", self.folder / "any.PTD")
        self.call(0, *call, *inputs(case))
        self.assertIn(".pte", self.call(2, "inspect", case / "weights.ptd").stderr)

    def test_a_bundle_is_a_case_and_has_inputs(self):
        case = VECTORS / "bundled_u55"
        bundle = shutil.copy(case / "model.bpte", self.folder)
        self.call(0, "suite", "run", bundle)
        self.call(0, "suite", "run", self.folder)
        expected = (case / "expected_0.bin").read_bytes()
        self.call(0, "compare", bundle, self.write("output_0.bin", expected))
        content = (case / "model.bpte").read_bytes()
        self.assertIn(expected[:20], content)
        self.write("model.bpte", content.replace(expected[:20], bytes(20)))
        self.call(1, "suite", "run", bundle)

    def test_a_method_is_chosen_or_refused(self):
        self.call(0, "inspect", TUTORIAL / "model.pte", "--method", "forward")
        error = self.call(2, "inspect", TUTORIAL / "model.pte", "--method", "back").stderr
        self.assertIn("it has forward", error)
        self.call(2, "check", TUTORIAL / "source.tosa", "--method", "forward")


class Boards(ProgramTest):
    def test_each_output_is_a_tensor_of_its_own(self):
        case = VECTORS / "cpu_arithmetic"
        outputs = self.report(0, "inspect", case / "model.pte")["outputs"]
        self.assertEqual(len({output["tensor"] for output in outputs}), len(outputs))
        self.call(0, "suite", "run", case)

    def test_a_runners_log_must_be_whole(self):
        values = struct.unpack_from("<5f", (TUTORIAL / "expected_0.bin").read_bytes())
        log = "".join(f"Output[0][{k}]: (float) {value:f}\n" for k, value in enumerate(values))
        frame = self.write("frame.bin", (TUTORIAL / "input_0.bin").read_bytes()[: 3 * 6 * 6 * 4])
        for lost in range(8):
            path = self.write("uart.log", log[: len(log) - lost].encode())
            self.call(0 if lost < 2 else 3, "compare", TUTORIAL / "model.pte", path, "-i", frame)

    def test_bisect_gives_a_device_programs(self):
        device = f"'{PROGRAM}' run {{case}}/model.pte -i {{case}}/input_0.bin -o {{out}}"
        report = self.report(0, "bisect", TWINS / "model.pte", *inputs(TWINS), "--device", device)
        self.assertEqual(report["verdict"], "match")


if __name__ == "__main__":
    unittest.main()
