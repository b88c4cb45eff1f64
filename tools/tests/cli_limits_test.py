"""Limits as a user meets them."""

import os
import re
import unittest
from unittest import mock

from cli_test import INPUT, MODEL, ROOT, CommandTest

TIDL = ROOT / "vectors/tidl/early_layout"


class Limits(CommandTest):
    def test_the_flag_overrides_the_environment(self):
        with mock.patch.dict(os.environ, BITTRUE_LIMITS="work=1K,memory=1K"):
            self.assertIn("--limit memory=N", self.call(2, "inspect", MODEL).stderr)
            self.call(0, "run", MODEL, "--limit", "work=1G", "--limit", "memory=1G", "-i", INPUT)
            self.assertIn(
                "--limit work=N", self.call(2, "inspect", MODEL, "--limit=memory=1G").stderr
            )

    def test_a_wrong_setting_stops_any_command(self):
        self.assertIn("loop-work", self.call(2, "suite", "run", ROOT, "--limit", "loops=1").stderr)
        with mock.patch.dict(os.environ, BITTRUE_LIMITS="rank=many"):
            self.assertIn("BITTRUE_LIMITS: expected", self.call(2, "check", MODEL).stderr)

    def test_check_does_not_blame_a_model_for_a_limit(self):
        compiled = ROOT / "vectors/ethosu/network_u55-128_size/model.tflite"
        for model, limit in ((MODEL, "rank=3"), (compiled, "work=1K")):
            self.assertIn(
                "exceeds the limit", self.call(3, "check", model, "--limit", limit).stderr
            )

    def test_a_configuration_cannot_ask_for_endless_frames(self):
        text = re.sub(
            r"numFrames = \d+", "numFrames = 2000000000", (TIDL / "config.txt").read_text()
        )
        job = ("run", self.write("config.txt", text.encode()), "--root", TIDL)
        self.assertIn("--limit frames=N", self.call(2, *job).stderr)
        self.call(0, *job, "--frames", "2")

    def test_the_manual_lists_every_limit(self):
        message = self.call(2, "inspect", MODEL, "--limit", "?").stderr
        names = re.search("the limits (.*), found", message)[1].split(", ")
        listed = re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs/limits.md").read_text(), re.M)
        self.assertEqual(sorted(listed), names)


if __name__ == "__main__":
    unittest.main()
