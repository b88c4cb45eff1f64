"""The scripts of the jobs in docs/ci.md, run in the repository that they expect."""

import os
import re
import shutil
import subprocess
import textwrap
import unittest
from pathlib import Path

from cli_test import PROGRAM, ROOT, CommandTest

BLOCK = re.compile(r"[-:] \|\n(( +).*\n(?:\2.*\n)*)")
SCRIPTS = [textwrap.dedent(text) for text, _ in BLOCK.findall((ROOT / "docs/ci.md").read_text())]
BOARD = """#!/bin/sh
exec bittrue run "$1/model.tflite" -i "$1"/input_*.bin --arithmetic {} -o "$2"
"""


class Jobs(CommandTest):
    def setUp(self):
        super().setUp()
        for name in ("models", "data", "ci"):
            (self.folder / name).mkdir()
        vision = ROOT / "vectors/accuracy/vision"
        shutil.copy(vision / "float.tflite", self.folder / "models")
        shutil.copy(vision / "input_0.npy", self.folder / "data")
        for name in ("int8", "vela"):  # A model stands in for its own compiled form.
            shutil.copy(vision / "int8.tflite", self.folder / f"models/{name}.tflite")
        self.write("ci/known-failures.txt", b"")

    def job(self, status, script, **variables):
        # A few cases stand in for the suite.
        script = script.replace("-o suite", "-o suite --filter fully_connected_int8")
        path = f"{Path(PROGRAM).parent}:{os.environ['PATH']}"
        environment = {"PATH": path, "GITHUB_STEP_SUMMARY": "summary.md", **variables}
        result = subprocess.run(
            ["sh", "-ec", script],
            cwd=self.folder,
            env=environment,
            capture_output=True,
            check=False,
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)

    def summaries(self):
        return re.findall("## bittrue (.*): (.)", (self.folder / "summary.md").read_text())

    def test_model(self):
        github, _, gitlab, _, _ = SCRIPTS
        self.job(0, "bittrue accuracy models/[fi]*.tflite -i data -o ci/accuracy.json")
        self.job(0, gitlab)
        self.job(0, github)
        self.assertEqual(self.summaries(), [("accuracy", "✅"), ("check", "✅"), ("verify", "✅")])
        self.write("models/vela.tflite", b"damaged")
        self.job(1, gitlab)
        self.job(1, github)

    def test_board(self):
        _, github, _, shard, merge = SCRIPTS
        for status, arithmetic in enumerate(["tflm", "xnnpack"]):
            self.write("ci/run-on-board", BOARD.format(arithmetic).encode()).chmod(0o755)
            self.job(status, github)
            for index in "12":
                self.job(0, shard, CI_NODE_INDEX=index, CI_NODE_TOTAL="2")
            self.job(status, merge)
        self.assertEqual(self.summaries(), [("suite run", "✅"), ("suite run", "❌")])


if __name__ == "__main__":
    unittest.main()
