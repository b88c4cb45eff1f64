"""The arithmetics of 64-bit Arm against the checksums that LiteRT's wheel gave in QEMU."""

import json
import os
import subprocess
import unittest
from pathlib import Path

from cli_test import PROGRAM, CommandTest

DATA = Path(os.environ.get("BITTRUE_DATA", "absent"))
ARITHMETICS = {
    "arm64-optimized": "litert-2.4-optimized-arm64",
    "arm64-xnnpack": "litert-2.4-xnnpack-arm64",
    "arm64-xnnpack-a53": "litert-2.4-xnnpack-armv8.0",
}


def comparison(log):
    case = DATA / "tflite/corpus" / log.stem
    return ["compare", case / "model.tflite", log, "-i", *sorted(case.glob("input_*.bin"))]


@unittest.skipUnless(
    (DATA / "devices").is_dir() or os.environ.get("BITTRUE_REQUIRE_DATA"),
    "BITTRUE_DATA has no devices",
)
class Logs(CommandTest):
    def test_every_layer_matches(self):
        for folder, arithmetic in ARITHMETICS.items():
            logs = sorted((DATA / "devices" / folder).glob("*.log"))
            self.assertGreaterEqual(len(logs), 24)
            for log in logs:
                with self.subTest(folder=folder, model=log.stem):
                    self.call(0, *comparison(log), "--arithmetic", arithmetic, "--require-all")

    def test_no_healthy_device_is_given_a_fault(self):
        for log in sorted((DATA / "devices").glob("arm64-*/*.log")):
            if log.stem.startswith(("deeplab", "movenet", "mobilenet_v2", "synth_iresnet")):
                continue  # These take most of the time.
            result = subprocess.run(
                [PROGRAM, *comparison(log), "--json"], capture_output=True, check=False
            )
            for cause in json.loads(result.stdout)["causes"]:
                self.assertTrue(cause["runtimes"], (log, cause))

    def test_diagnosis_names_the_runtime(self):
        for folder, model in (
            ("arm64-optimized", "mlperf_resnet8_i8"),
            ("arm64-xnnpack", "mobilenet_v1_025_128_u8"),
            ("arm64-xnnpack-a53", "mobilenet_v1_025_128_u8"),
        ):
            call = comparison(DATA / "devices" / folder / f"{model}.log")
            runtimes = self.report(1, *call)["runtimes"]
            self.assertIn(ARITHMETICS[folder], runtimes)
            self.call(0, *call, "--arithmetic", runtimes[0])


if __name__ == "__main__":
    unittest.main()
