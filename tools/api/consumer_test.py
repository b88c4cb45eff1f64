"""What `cmake --install` gives: a library for other projects, a manual page and completions."""

import ast
import gzip
import os
import re
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BITTRUE_BUILD", ROOT / "build"))
DEMO = ROOT / "examples/xnnpack_divergence"


def output_of(*command, status=0):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def int8_values(path):
    content = path.read_bytes()
    start = 10 + struct.unpack_from("<H", content, 8)[0]
    assert ast.literal_eval(content[10:start].decode())["descr"] == "|i1"
    return memoryview(content[start:]).cast("b")


class Installed(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="bittrue é ")))
        cls.prefix, cls.build = folder / "moved", folder / "build"
        output_of("cmake", "--install", BUILD, "--prefix", folder / "prefix")
        (folder / "prefix").rename(cls.prefix)
        project, path = ROOT / "tools/api/consumer", f"-DCMAKE_PREFIX_PATH={cls.prefix}"
        output_of("cmake", "-S", project, "-B", cls.build, "-G", "Ninja", path)
        output_of("cmake", "--build", cls.build)

    def test_the_headers_need_only_the_standard_library(self):
        headers = list(self.prefix.glob("include/bittrue/*.h"))
        self.assertGreater(len(headers), 4)
        for header in headers:
            for name in re.findall(r"#include (.*)", header.read_text()):
                is_own = (header.parent / name.strip('"')) in headers
                self.assertTrue(is_own or re.fullmatch(r"<\w+>", name), f"{header}: {name}")

    def test_the_library_exports_no_internals(self):
        library = next(self.prefix.glob("lib*/**/libbittrue.so"))
        symbols = output_of("nm", "--dynamic", "--defined-only", "--demangle", library)
        self.assertIn("bittrue::api::Session::Trace()", symbols)
        self.assertEqual(re.findall(r"^\w+ \w (bittrue::(?!api::).*)", symbols, re.MULTILINE), [])

    def test_the_example_reads_each_layer(self):
        program = self.build / "examples/print_layers"
        lines = output_of(program, DEMO / "model.tflite", DEMO / "input_0.bin").splitlines()
        self.assertEqual(len(lines), 10)
        # XNNPACK's dump equals the reference kernels in this layer.
        self.assertEqual(lines[0], f"0 CONV_2D {sum(int8_values(DEMO / 'device/tensor_3.npy'))}")

    def test_the_example_judges_as_the_command_does(self):
        model, frame, dumps = DEMO / "model.tflite", DEMO / "input_0.bin", DEMO / "device"
        text = output_of(self.build / "examples/judge_device", model, frame, dumps, status=1)
        self.assertIn("First mismatch: layer 1", text)
        program = self.prefix / "bin/bittrue"
        self.assertEqual(text, output_of(program, "compare", model, dumps, "-i", frame, status=1))

    def test_errors_and_arrays(self):
        expected = [
            r"bittrue \d+\.\d+\.\d+ \([a-z0-9.-]+\)",
            r"input 0: expected int8 (1x\w+), found uint8 \1",
            r"input 0: expected int8 1x\w+, found int8 2x3",
            r"input 0: expected \d+ bytes for its own type and shape, found 5",
            "there is no output 1: the model has 1 output",
            "tensor 3 is an inner one, which only a traced frame keeps",
            "expected float32, found int8",
            r".*absent\.tflite: .*",
            "1",
            "0",
            "## bittrue compare",
        ]
        lines = output_of(self.build / "calls", DEMO).splitlines()
        for pattern, line in zip(expected, lines, strict=True):
            self.assertRegex(line, f"^{pattern}$")

    def test_the_manual_page_has_the_options_of_the_help(self):
        page = gzip.decompress((self.prefix / "share/man/man1/bittrue.1.gz").read_bytes()).decode()
        page = page.replace("\\-", "-").replace("\\&", "")
        for command in ("compare", "check", "suite run"):
            section = page.split(f".SS bittrue {command} ")[1].split("\n.SS ")[0]
            text = output_of(self.prefix / "bin/bittrue", *command.split(), "--help")
            options = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE)) - {"--help"}
            self.assertGreater(len(options), 10)
            self.assertLessEqual(options, set(re.findall(r"--[\w-]+", section)))

    def test_bash_completes(self):
        script = self.prefix / "share/bash-completion/completions/bittrue"
        complete = """. "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                      _bittrue; echo "${COMPREPLY[@]}" """
        for line, offers in [
            ("com", "compare completion"),
            ("--v", "--version"),
            ("suite m", "make merge"),
            ("suite run cases --sh", "--shard"),
            ("run suite --board", "--board-names"),
            ("compare model dumps --match ", "auto op tensor name"),
            ("completion z", "zsh"),
            ("compare ", ""),
        ]:
            words = ["bittrue", *line.split(" ")]
            self.assertEqual(output_of("bash", "-c", complete, "-", script, *words).strip(), offers)


if __name__ == "__main__":
    unittest.main()
