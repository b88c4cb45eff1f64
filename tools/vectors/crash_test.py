"""Each check here must fail when bittrue crashes. Mocks stand in for the oracles' packages."""

import importlib
import importlib.machinery
import shutil
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path
from unittest import mock

HERE = Path(__file__).resolve().parent
ORACLES = {"ai_edge_litert", "ethosu", "flatbuffers", "numpy", "tensorflow", "tflite_micro"}

# Lines of a shell script in bittrue's place.
CRASHES = {
    "signal": "kill -SEGV $$",
    "signal after the report": """echo '{"layers": [], "findings": []}'; kill -ABRT $$""",
    "sanitizer": "echo 'ERROR: AddressSanitizer' >&2; exit 1",
    "exception": "echo 'bittrue: map::at' >&2; exit 2",
    "silence": "exit 0",
}


class Anything:
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return Anything()

    def __call__(self, *_arguments, **_keywords):
        return Anything()

    __getitem__ = __or__ = __ror__ = __call__


class MockImporter:
    def find_spec(self, name, _path, _target=None):
        mocked = name.partition(".")[0] in ORACLES
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if mocked else None

    def create_module(self, _spec):
        return Anything()

    def exec_module(self, _module):
        pass


def script(name):
    with mock.patch("importlib.metadata.version"):
        return importlib.import_module(f"tools.vectors.{name}")


class Crashes(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.program = self.folder / "bittrue"

    def play(self, line):
        self.program.write_text(f"#!/bin/sh\nulimit -c 0\n{line}\n")
        self.program.chmod(0o755)

    def checks(self):
        program, folder = self.program, self.folder
        (folder / "debug.xml").write_text("ext_key")
        case = mock.MagicMock(inputs=[], expected=[], profile="tflm")
        narrowing = script("narrowing").Checker(program, folder, folder, Counter())
        vela = script("vela_differential")
        arrays = script("npy_differential")
        arrays.PROGRAM = program
        return {
            "extract": lambda: narrowing.check_extractions("litert", ["0"], assumed=True),
            "probe": lambda: narrowing.check_probes("litert", {}, 0),
            "bisect": lambda: narrowing.check_bisection(None, 1),
            "inspect": lambda: narrowing.check(bisect=False),
            "verify": lambda: vela._verify(program, folder),
            "names": lambda: vela._check_names(program, folder),
            "outputs": lambda: vela._check_outputs(program, folder, case),
            "differential": lambda: script("differential").failure_of(program, case),
            "bounds": lambda: script("bounds")._holds(program, case, script("bounds").Row()),
            "check": lambda: script("check_differential").Tally(program).judge(folder, {}),
            "spoiled": lambda: (
                script("spoiled_differential").Tally("", program).judge(folder, "", "")
            ),
            "arena": lambda: script("arena_differential")._check(program, folder, b""),
            "suite": lambda: script("suite_oracles").judge(program, [], None),
            "c7x": lambda: script("c7x.differential").first_difference(program, folder, "auto"),
            "imports": lambda: script("c7x.imports").is_accepted(program, folder, folder, folder),
            "exports and TOSA": lambda: script("outputs").difference(program, folder, []),
            "npy": lambda: arrays.call("compare"),
            "corpus": lambda: self.corpus(["synth_buffer_offset_i8"]),
        }

    def corpus(self, names):
        corpus = script("corpus")
        case = mock.MagicMock(inputs=[], expected=[], profile="tflm")
        with (
            mock.patch.object(corpus, "_on_runtime", return_value=case),
            mock.patch.object(corpus.oracle.Runtime, "describe"),
        ):
            return corpus._holds(self.program, [Path(name) for name in names], "tflm")

    def test_no_check_survives_a_crash(self):
        checks = self.checks()
        for crash, line in CRASHES.items():
            self.play(line)
            for name, check in checks.items():
                with self.subTest(crash=crash, check=name):
                    self.assertRaises(script("program").ProgramError, check)

    def test_only_listed_refusals_are_accepted(self):
        self.play("echo 'bittrue: m.tflite: anything is not supported' >&2; exit 3")
        self.assertRaises(script("program").ProgramError, self.checks()["extract"])
        self.assertIsNone(script("program").call(self.program, refusal="3: .*anything").report)

    def test_a_hang_is_a_failure(self):
        self.play("exec sleep 60")
        with self.assertRaisesRegex(script("program").ProgramError, "no result"):
            script("program").call(self.program, seconds=0.01)

    def test_only_listed_models_may_differ(self):
        equal = [f"model_{k}" for k in range(50)]
        listed = "synth_buffer_offset_i8"
        for last, failure, holds in (
            (listed, "differs", True),
            (listed, None, False),
            ("other", "differs", False),
        ):
            outcomes = [None] * len(equal) + [failure]
            with mock.patch.object(script("corpus"), "failure_of", side_effect=outcomes):
                self.assertEqual(self.corpus([*equal, last]), holds)

    def test_only_one_module_starts_bittrue(self):
        starters = [path.name for path in HERE.rglob("*.py") if "subprocess" in path.read_text()]
        self.assertEqual(sorted(starters), ["arm.py", "crash_test.py", "program.py", "vela.py"])


if __name__ == "__main__":
    sys.path[0] = str(HERE.parents[1])
    sys.meta_path.insert(0, MockImporter())
    unittest.main(buffer=True)
