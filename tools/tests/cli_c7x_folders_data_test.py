"""`check` and --source on real C7x folders of releases 10.0 to 11.1, which belong to others."""

import os
import shutil
import unittest
from pathlib import Path

from cli_test import CommandTest

CASES = Path(os.environ.get("BITTRUE_DATA", "absent")) / "tidl-c7x-networks"
DCE = CASES / "tflite-zerodce-sdk100"
SOCS = ("am62a", "am67a", "am68a", "am68pa", "am69a")
FOLDERS = {
    "kaze-sdk110/j742s2": "am69a",
    "segnet-sdk111/j722s": "am67a",
    "tflite-zerodce-sdk100/first/artifacts": "am62a",
    "tflite-zerodce-sdk100/second/artifacts": "am62a",
    "yolox-sdk11/j721e": "am68pa",
    "yolox-sdk11/j721s2": "am68a",
    "yolox-sdk11/j742s2": "am69a",
}


def source_of(name):
    return DCE / name / "model/zero_dce_model.tflite"


@unittest.skipUnless(
    CASES.is_dir() or os.environ.get("BITTRUE_REQUIRE_DATA"),
    "BITTRUE_DATA has no tidl-c7x-networks",
)
class RealFolders(CommandTest):
    def test_each_passes_for_its_own_soc_alone(self):
        for name, own in FOLDERS.items():
            self.call(0, "check", CASES / name, "--fail-on", "warning")
            for soc in SOCS:
                self.call(int(soc != own), "check", CASES / name, "--target", soc)

    def test_each_fails_without_its_last_byte(self):
        for k, name in enumerate(FOLDERS):
            copy = self.folder / str(k)
            copy.mkdir()
            for path in filter(Path.is_file, (CASES / name).iterdir()):
                data = path.read_bytes()
                (copy / path.name).write_bytes(data[:-1] if "tidl_net" in path.name else data)
            first = self.report(1, "check", copy, "--known-good", CASES / name)["findings"][0]
            self.assertEqual(first["id"], "c7x-net-truncated")

    def test_a_padded_descriptor(self):
        path = CASES / "segnet-sdk111/padded_tda4vm_tidl_io_1.bin"
        described = self.report(0, "inspect", path)["inputs"][0]
        self.assertEqual((described["pads"], described["channel_pitch"]), ([1, 1, 0, 2], 296835))

    def test_every_sub_became_a_sum(self):
        for name in ("first", "second"):
            layers = self.report(0, "inspect", source_of(name))["layers"]
            wanted = [("c7x-sub-as-sum", row["index"]) for row in layers if row["op"] == "SUB"]
            self.assertEqual(len(wanted), 8)
            nameless = self.folder / name
            nameless.mkdir()
            for path in filter(Path.is_file, (DCE / name / "artifacts").iterdir()):
                shutil.copy(path, nameless)
            for folder, why in ((DCE / name, "adds"), (nameless, "release alone")):
                report = self.report(1, "check", folder, "--model", source_of(name))
                errors = [f for f in report["findings"] if f["severity"] == "error"]
                self.assertEqual([(f["id"], f["layer"]) for f in errors], wanted)
                self.assertTrue(all(why in f["message"] for f in errors))

    def test_the_source_changes_no_value(self):
        run = ("run", DCE / "first", "-i", DCE / "input.f32", "-o")
        self.call(0, *run, self.folder / "alone")
        self.call(0, *run, self.folder / "both", "--source", source_of("first"))
        alone, both = ((self.folder / k / "output_0.bin").read_bytes() for k in ("alone", "both"))
        self.assertTrue(alone == both)
        error = self.call(2, "inspect", DCE / "first", "--source", source_of("second")).stderr
        self.assertIn("is not the one that was compiled", error)


if __name__ == "__main__":
    unittest.main()
