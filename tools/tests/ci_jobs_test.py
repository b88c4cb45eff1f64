"""The scripts of the jobs in docs/ci.md and of the action, in the repository that they expect."""

import math
import os
import re
import shutil
import subprocess
import textwrap
import unittest
from pathlib import Path

from cli_test import PROGRAM, ROOT, CommandTest

PAGE, ACTION = (ROOT / "docs/ci.md").read_text(), (ROOT / "action.yml").read_text()
MODELS = ROOT / "vectors/accuracy/faults"
SOURCE, BUILD = MODELS / "spread_per_tensor.tflite", MODELS / "spread_per_tensor_vela.tflite"
BOARD = """#!/bin/sh
exec bittrue run "$1/model.tflite" -i "$1"/input_*.bin --arithmetic {} -o "$2"
"""


def scripts(text):
    blocks = re.findall(r"[-:] \|\n(( +).*\n(?:\2.*\n)*)", text)
    return [textwrap.dedent(block) for block, _ in blocks]


ACCURACY, GITHUB_BOARD, GITLAB_MODEL, GITLAB_BOARD, GITLAB_MERGE = scripts(PAGE)
KEY, INSTALL, GATE = scripts(ACTION)


def variables_of_the_action(given):
    """As GitHub sets them from a step's inputs."""
    defaults = dict(re.findall(r"^  ([\w-]+):\n.*\n    default: (.*)", ACTION, re.MULTILINE))
    names = re.findall(r"([A-Z_]+): \${{ inputs\.([\w-]+) }}", ACTION)
    assert given.keys() <= {name for _, name in names}
    return {variable: (defaults | given).get(name, "") for variable, name in names}


def inputs_of_the_recipe():
    block = re.search(r"uses: ./bittrue\n +with:\n((?: {10}.*\n)+)", PAGE)[1]
    return dict(re.findall(r"([\w-]+): (.*)", block))


class JobTest(CommandTest):
    def job(self, script, **variables):
        path = f"{self.folder}/bin:{Path(PROGRAM).parent}:{os.environ['PATH']}"
        return subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=self.folder,
            env={"PATH": path, "GITHUB_STEP_SUMMARY": "summary.md", **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )

    def assert_job(self, status, script, says="", **variables):
        result = self.job(script, **variables)
        self.assertEqual(result.returncode, status, result.stdout)
        self.assertIn(says, result.stdout)

    def summaries(self):
        return re.findall("## bittrue (.*): (.)", (self.folder / "summary.md").read_text())


class Model(JobTest):
    def setUp(self):
        super().setUp()
        for name in ("models", "data", "ci"):
            (self.folder / name).mkdir()
        shutil.copy(MODELS / "input_0.npy", self.folder / "data")
        self.use(float=MODELS / "spread.tflite", int8=SOURCE, vela=BUILD)
        self.assert_job(0, "bittrue accuracy models/[fi]*.tflite -i data -o ci/accuracy.json")

    def use(self, **models):
        for name, file in models.items():
            shutil.copy(file, self.folder / f"models/{name}.tflite")

    def assert_both(self, status, says, old="", new=""):
        inputs = {name: text.replace(old, new) for name, text in inputs_of_the_recipe().items()}
        self.assert_job(status, GATE, says, **variables_of_the_action(inputs))
        self.assert_job(status, GITLAB_MODEL.replace(old, new), says)

    def test_a_right_build_passes(self):
        self.assert_both(0, "Verdict: match")
        self.assert_job(0, ACCURACY)
        self.assertEqual(self.summaries(), [("check", "✅"), ("verify", "✅")])

    def test_a_build_for_another_npu_fails(self):
        self.assert_both(1, "error npu-configuration", "u55-128", "u55-256")

    def test_a_file_that_was_never_compiled_fails(self):
        self.use(vela=SOURCE)
        self.assert_both(1, "need a compiled model")
        self.assertEqual(self.summaries()[0], ("check", "❌"))

    def test_an_earlier_report_is_not_shown(self):
        self.assert_both(0, "")
        self.write("summary.md", b"")
        self.write("models/vela.tflite", BUILD.read_bytes()[:999])
        self.assert_both(1, "truncated")
        self.assertEqual(self.summaries(), [("check", "❌"), ("verify", "❌")])

    def test_an_npu_s_build_fails_on_a_chip_without_one(self):
        inputs = {"model": "models/vela.tflite", "target": "tflm", "fail-on": ""}
        self.assert_job(1, GATE, "error tflm-needs-npu", **variables_of_the_action(inputs))
        inputs = {"model": "models/int8.tflite", "target": "tflm"}
        self.assert_job(0, GATE, **variables_of_the_action(inputs))

    def test_dedicated_sram_must_be_given_and_be_enough(self):
        case = ROOT / "vectors/ethosu/network_u65-512_size"
        self.use(int8=case / "source.tflite", vela=case / "model.tflite")
        inputs = inputs_of_the_recipe() | {"target": "ethos-u65-512", "fail-on": "warning"}
        for status, sram in ((2, ""), (1, "16"), (0, "384K")):
            self.assert_job(status, GATE, **variables_of_the_action(inputs | {"sram": sram}))

    def test_a_flipped_bias_fails(self):
        explain = ["explain", SOURCE, "-i", self.write("zeros", bytes(self.input_bytes()))]
        bias = self.report(0, *explain, "--layer", "0", "--at", "0")["workings"][0]["bias"]
        record = bias.to_bytes(5, "little", signed=True)  # Vela stores 40 bits.
        content = bytearray(BUILD.read_bytes())
        self.assertEqual(content.count(record), 1)
        content[content.index(record)] ^= 16
        self.write("models/vela.tflite", content)
        self.assert_both(1, "the bias of channel 0")

    def input_bytes(self):
        return math.prod(self.report(0, "inspect", SOURCE)["inputs"][0]["shape"])

    def test_a_small_arena_fails(self):
        self.assert_both(1, "error arena", "128K", "1K")

    def test_a_layer_on_the_cpu_fails(self):
        vision = ROOT / "vectors/accuracy/vision"
        self.use(int8=vision / "int8.tflite", vela=vision / "int8_vela.tflite")
        self.assert_both(1, "error cpu-operator")

    def test_a_loss_of_accuracy_fails(self):
        self.use(int8=MODELS / "spread_sound.tflite")
        self.assert_job(0, "bittrue accuracy models/[fi]*.tflite -i data -o ci/accuracy.json")
        self.use(int8=SOURCE)
        self.assert_job(1, ACCURACY)
        self.assert_job(1, GITLAB_MODEL, "Verdict: match")

    def test_the_action_refuses_inputs_that_would_let_a_wrong_file_pass(self):
        self.use(vela=SOURCE)
        changes = [{name: ""} for name in ("model", "target", "source", "arena")]
        changes += [{"target": "ethos-u"}, {"target": "am69a", "arena": ""}, {"source": str(BUILD)}]
        for change in changes:
            variables = variables_of_the_action(inputs_of_the_recipe() | change)
            self.assert_job(2, GATE, "::error::", **variables)
        self.assert_job(0, GATE, **variables_of_the_action({}))


class Board(JobTest):
    def test_a_wrong_board_fails(self):
        # A few cases that need no compiler stand in for the suite.
        github, gitlab = (
            script.replace("ethos-u55-128", "tflm --filter fully_connected_int8")
            for script in (GITHUB_BOARD, GITLAB_BOARD)
        )
        (self.folder / "ci").mkdir()
        self.write("ci/known-failures.txt", b"")
        for status, arithmetic in enumerate(["tflm", "xnnpack"]):
            self.write("ci/run-on-board", BOARD.format(arithmetic).encode()).chmod(0o755)
            self.assert_job(status, github)
            for index in "12":
                self.assert_job(0, gitlab, CI_NODE_INDEX=index, CI_NODE_TOTAL="2")
            self.assert_job(status, GITLAB_MERGE)
        self.assertEqual(self.summaries(), [("suite run", "✅"), ("suite run", "❌")])


class Cache(JobTest):
    """With stand-ins for the build and for apt. `make test-install` has the real ones."""

    def setUp(self):
        super().setUp()
        self.copy = self.folder / "bittrue"
        for name in ("base", "cmake", "conformance", "formats", "layers", "quant", "sim", "tools"):
            (self.copy / name).mkdir(parents=True)
        (self.folder / "bin").mkdir()
        shutil.copy(ROOT / "tools/install_cached.sh", self.copy / "tools")
        build = 'mkdir -p "$2/build/dist"; echo 1 >>made; cp made "$2/build/dist/bittrue_1.deb"'
        for name, text in {
            "bittrue/CMakeLists.txt": "",
            "bittrue/CMakePresets.json": "",
            "bittrue/tools/install_packages.sh": "",
            "bin/make": build,
            "bin/sudo": '"$@"',
            "bin/apt-get": 'for word; do [ ! -f "$word" ] || cp "$word" installed; done',
        }.items():
            self.write(name, f"#!/bin/sh\n{text}\n".encode()).chmod(0o755)

    def install(self):
        """The cache's key, and the number of the build that is installed."""
        variables = {"GITHUB_ACTION_PATH": str(self.copy), "HOME": str(self.folder)}
        self.assert_job(0, KEY + INSTALL, GITHUB_OUTPUT="output", **variables)
        shutil.rmtree(self.copy / "build", ignore_errors=True)
        key = (self.folder / "output").read_text().split()[-1]
        return key, len((self.folder / "installed").read_text().split())

    def test_it_builds_again_only_for_other_sources(self):
        key, build = self.install()
        self.assertEqual(self.install(), (key, build))
        self.write("bittrue/sim/new.cc", b"")
        other_key, other_build = self.install()
        self.assertNotEqual(other_key, key)
        self.assertEqual((build, other_build), (1, 2))


if __name__ == "__main__":
    unittest.main()
