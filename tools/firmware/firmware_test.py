"""The capture headers and the suite's runner as bare-metal Cortex-M4 firmware, run in QEMU.

bittrue judges each serial log. TFLite Micro's place is taken by the double in this folder.
"""

import re
import struct
import subprocess
import unittest
from pathlib import Path

from tools.tests.cli_test import DEMO, ROOT, CommandTest

HERE = Path(__file__).parent
VECTORS = ROOT / "vectors"
COMPILER = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-Os"]
COMPILER += ["-mfpu=fpv4-sp-d16", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic"]
COMPILER += ["-Werror", f"-I{HERE}", f"-I{HERE}/double", f"-I{ROOT}/tools/capture"]
LANGUAGES = {
    ".c": ["-std=c99"],
    ".cc": ["-std=c++11", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics"],
}
QEMU = ["qemu-system-arm", "-M", "mps2-an386", "-nic", "none", "-display", "none"]
QEMU += ["-monitor", "none", "-serial", "file:serial.log", "-kernel", "firmware.elf"]
QEMU += ["-semihosting-config", "enable=on,target=native"]
RELEASE = ["-DNDEBUG", "-DTF_LITE_STRIP_ERROR_STRINGS"]
FAULT_STATUS = 70  # In start.c.


class FirmwareTest(CommandTest):
    def tool(self, status, *command):
        result = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=60, check=False
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def build(self, sources, *flags):
        """It links neither a heap nor the C++ library."""
        sources = [HERE / "start.c", *sources]
        for source in sources:
            self.tool(0, *COMPILER, *LANGUAGES[source.suffix], *flags, "-c", source)
        objects = [f"{source.stem}.o" for source in sources]
        link = ["-nostartfiles", "--specs=nano.specs", f"-T{HERE}/mps2.ld", "-o", "firmware.elf"]
        self.tool(0, *COMPILER, *objects, *link)

    def boot(self, *options, status=0):
        self.tool(status, *QEMU, *options)
        return self.folder / "serial.log"


class Runner(FirmwareTest):
    def make(self, *filters):
        self.suite = self.folder / "suite"
        chosen = [word for each in filters for word in ("--filter", each)]
        self.call(0, "suite", "make", "--target", "tflm", "--c-arrays", "-o", self.suite, *chosen)
        self.cases = sorted(file.parent for file in self.suite.glob("*/case.json"))

    def setUp(self):
        super().setUp()
        self.make("reshape_int*")

    def log_of(self, main, *flags, status=0):
        board = self.suite / "board"
        self.build([HERE / main, *board.glob("*.c")], f"-I{board}", *flags)
        return self.boot(status=status)

    def judge(self, status, log, *options):
        """The kind of each case's failure."""
        report = self.report(status, "suite", "run", self.suite, "--results", log, *options)
        return [case["kind"] for case in report["cases"]]

    def test_with_own_board_functions(self):
        count = len(self.cases)
        self.assertEqual(self.judge(0, self.log_of("own_board.c")), [""] * count)
        wrong = self.log_of("own_board.c", "-DSPOIL=output[0] ^= 1")
        self.assertEqual(self.judge(1, wrong), ["mismatch"] * count)
        crashed = self.log_of("own_board.c", "-DSPOIL=__builtin_trap()", status=FAULT_STATUS)
        self.assertIn("crash", self.judge(1, crashed))

    def test_the_c_header_captures(self):
        self.make("reshape_int8_000")
        model, frames = self.cases[0] / "model.tflite", self.cases[0] / "input_0.bin"
        for status, spoil in enumerate(["", "output[0] ^= 1"]):
            log = self.log_of("own_board.c", "-DCAPTURE", f"-DSPOIL={spoil}")
            self.call(status, "compare", model, log, "-i", frames)

    def test_with_the_shipped_board_functions(self):
        self.judge(0, self.log_of("shipped_board.cc"))
        printing = "-DBITTRUE_BOARD_PRINT=SerialWrite"
        self.judge(0, self.log_of("shipped_board.cc", *RELEASE, printing))
        for own in ("-DBITTRUE_ARENA_BYTES=32", "-DBITTRUE_BOARD_RESOLVER=empty_resolver"):
            self.assertEqual(
                set(self.judge(3, self.log_of("shipped_board.cc", own))), {"unsupported"}
            )

    def test_a_release_build_must_say_how_to_print(self):
        flags = [*LANGUAGES[".cc"], *RELEASE, f"-I{self.suite}/board", "-c"]
        result = self.tool(1, *COMPILER, *flags, HERE / "shipped_board.cc")
        self.assertIn("define BITTRUE_BOARD_PRINT", result.stderr)

    def test_unwritten_bytes_show_the_pattern_in_every_case(self):
        log = self.log_of("shipped_board.cc", "-DUNWRITTEN=1")
        self.assertEqual(self.judge(1, log), ["mismatch"] * len(self.cases))
        last_bytes = re.findall(r"(..)\*\w+\s+@bt1,output", log.read_text())
        self.assertEqual(last_bytes, ["a5"] * len(self.cases))

    def test_a_part_registers_only_its_own_operators(self):
        """The double has no AddAbs()."""
        self.make("abs_int8_000", "reshape_int8*")
        order = re.findall(r'{"(\w+)"', (self.suite / "board/bittrue_cases.c").read_text())
        first, last = (1, len(order)) if order[0].startswith("abs") else (0, len(order) - 2)
        part = [f"-DBITTRUE_FIRST_CASE={first}", f"-DBITTRUE_LAST_CASE={last}"]
        self.judge(0, self.log_of("shipped_board.cc", *part), "--filter", "reshape*")


def recording(model, inputs, tensors, *settings):
    """The struct of capturing.cc, and behind it what it points to."""
    spans = [model, *(inputs + [b""] * 8)[:8], *(tensors.get(i, b"") for i in range(256))]
    head, body = struct.pack("<5i", *settings), b""
    start = 0x21000000 + 4096
    for data in spans:
        head += struct.pack("<2I", start + len(body), len(data))
        body += data + bytes(-len(data) % 16)
    return head.ljust(4096, b"\0") + body


class Resolver(FirmwareTest):
    def setUp(self):
        super().setUp()
        self.build([HERE / "capturing.cc"], *RELEASE)

    def use(self, case):
        """Records a right device."""
        self.model, self.inputs = case / "model.tflite", sorted(case.glob("input_*.bin"))
        out = self.folder / case.name
        self.run_report = self.report(
            0, "run", self.model, "-i", *self.inputs, "--layers", "-o", out
        )
        self.tensors = {}
        for file in out.glob("layers/*.npy"):
            data = file.read_bytes()
            self.tensors[int(file.stem.rpartition("_")[2])] = data[data.index(b"\n", 10) + 1 :]

    def log_of(self, wrong=None, whole=(1, 0), failure=(-1, 0), status=0):
        tensors = dict(self.tensors)
        if wrong is not None:  # In the last frame.
            tensors[wrong] = tensors[wrong][:-1] + bytes([tensors[wrong][-1] ^ 1])
        inputs = [file.read_bytes() for file in self.inputs]
        settings = (self.run_report["frames"], *whole, *failure)
        self.write("recording", recording(self.model.read_bytes(), inputs, tensors, *settings))
        return self.boot("-device", "loader,file=recording,addr=0x21000000", status=status)

    def compare(self, status, log, *options):
        return self.report(status, "compare", self.model, log, "-i", *self.inputs, *options)

    def test_a_right_device_matches_and_a_wrong_one_does_not(self):
        names = ["tflite/resource_variables_int8", "tflite/while_int8", "tflite/if_int8"]
        names += ["tflite/split_int8", "ethosu/while_int8_u55-32_size_legacy"]
        for case in [DEMO, *(VECTORS / name for name in names)]:
            with self.subTest(case.name):
                self.use(case)
                log, layers = self.log_of(), self.run_report["layers"]
                self.compare(0, log, "--require-all")
                # No handle is printed, and nothing from a subgraph.
                lines = self.run_report["frames"] * (len(self.inputs) + len(layers))
                self.assertEqual(log.read_text().count("\n"), lines)
                layer = layers[len(layers) // 2]
                report = self.compare(1, self.log_of(wrong=layer["tensor"]))
                self.assertEqual(report["first_mismatch"]["tensor"], layer["tensor"])

    def test_an_npu_operator_gives_the_layers_that_end_its_stream(self):
        names = [
            "ethosu/network_u55-128_size",
            "ethosu_releases/cpu_in_the_middle_int8_3.2_u65-512_legacy",
        ]
        for case in (VECTORS / name for name in names):
            self.use(case)
            for options in ([], ["--source", case / "source.tflite"]):
                self.compare(0, self.log_of(), *options)
                # The same output, by the index that these options give it.
                named = self.report(0, "inspect", self.model, *options)["outputs"][-1]["tensor"]
                log = self.log_of(wrong=self.run_report["outputs"][-1]["tensor"])
                self.assertEqual(self.compare(1, log, *options)["first_mismatch"]["tensor"], named)
                tagged = re.sub(b"(?m)^file", b"probe says file", self.log_of().read_bytes())
                self.compare(0, self.write("tagged.log", tagged), *options)

    def test_a_tensor_counts_only_once_its_last_stream_has_run(self):
        self.use(VECTORS / "ethosu_releases/concatenation_across_streams_5.2_u65-256")
        log = self.log_of().read_text()
        output = self.run_report["outputs"][0]["tensor"]
        for status, op in ((0, 0), (1, 2)):
            spoiled, count = re.subn(
                rf"(tensor {output} from operator {op} .*=0x)\w+", r"\g<1>12345678", log
            )
            self.assertEqual(count, self.run_report["frames"])
            self.compare(status, self.write("spoiled.log", spoiled.encode()))
        self.compare(3, self.write("other.log", log.replace("operator 1 ", "operator 9 ").encode()))

    def test_chosen_operators_are_printed_whole_in_every_frame(self):
        self.use(VECTORS / "tflite/resource_variables_int8")
        layer = self.run_report["layers"][1]
        log = self.log_of(whole=(layer["index"], layer["index"])).read_text()
        whole = re.findall(r"tensor (\d+) .* hex", log)
        self.assertEqual(whole, [str(layer["tensor"])] * self.run_report["frames"])

    def test_another_input_is_noticed(self):
        self.use(DEMO)
        right, self.inputs = self.inputs, [self.write("other", self.inputs[0].read_bytes()[::-1])]
        log, self.inputs = self.log_of(), right
        self.compare(1, log)

    def test_a_failure_is_reported_and_its_output_is_not(self):
        self.use(DEMO)
        layer = self.run_report["layers"][3]
        log = self.log_of(failure=(layer["tensor"], 1))
        self.assertIn("status 1 at operator 3\n", log.read_text())
        self.compare(3, log, "--partial")

    def test_waiting_for_more_input_is_no_failure(self):
        self.use(DEMO)
        log = self.log_of(failure=(self.run_report["layers"][3]["tensor"], 15))
        self.compare(0, log, "--partial")
        self.compare(3, log)

    def test_too_few_kinds_refuse_the_model(self):
        self.use(DEMO)
        self.build([HERE / "capturing.cc"], "-DKINDS=2")
        self.assertIn("too small", self.log_of(status=3).read_text())


if __name__ == "__main__":
    unittest.main()
