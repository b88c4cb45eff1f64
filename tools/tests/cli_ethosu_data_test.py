"""Vendors' builds for Ethos-U, what devices printed for them, and every model gone wrong."""

import json
import math
import os
import re
import struct
import subprocess
import unittest
from pathlib import Path

from cli_test import PROGRAM, ROOT, CommandTest

DATA = Path(os.environ.get("BITTRUE_DATA", "absent"))
WILD = DATA / "ethosu-wild"
FORMATS = {"int8": "b", "uint8": "B", "float32": "f"}
# Diagnosing larger models is left to `make test-ethosu`.
LARGEST = math.inf if os.environ.get("BITTRUE_ALL_MODELS") else 4000
needs_data = unittest.skipUnless(
    WILD.is_dir() or os.environ.get("BITTRUE_REQUIRE_DATA"), "BITTRUE_DATA has no ethosu-wild"
)


def inputs_of(case):
    return ("-i", *sorted(case.glob("input_*.bin")))


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


@needs_data
class Wild(CommandTest):
    def run_case(self, name, status=0):
        """What the device printed, and for each output the values of each frame."""
        case, out = WILD / name, self.folder / name
        report = self.report(status, "run", case / "model.tflite", *inputs_of(case), "-o", out)
        outputs = []
        for k, tensor in enumerate(report["outputs"]):
            content = (out / f"output_{k}.bin").read_bytes()
            if (expected := case / f"expected_{k}.bin").exists():
                self.assertEqual(content, expected.read_bytes())
            values, size = (
                memoryview(content).cast(FORMATS[tensor["dtype"]]),
                math.prod(tensor["shape"]),
            )
            outputs.append([list(values[i : i + size]) for i in range(0, len(values), size)])
        self.tensors = self.report(status, "inspect", case / "model.tflite")["outputs"]
        return json.loads((case / "case.json").read_text()).get("printed"), outputs

    def reals(self, output, values):
        tensor = self.tensors[output]
        return [(value - tensor["zero_point"]) * tensor["scale"] for value in values]

    def test_every_case_has_a_test_here(self):
        kinds = "vendor_|raw_arm_driver|hazard_|fvp_(kws|openmv|yolo)|silicon_(imx93|rzg3e)"
        for case in WILD.glob("*/case.json"):
            self.assertRegex(case.parent.name, f"^({kinds})")

    def test_arms_vectors(self):
        cases = sorted(WILD.glob("vendor_*"))
        self.assertGreaterEqual(len(cases), 18)
        for case in cases:
            with self.subTest(case.name):
                self.assertTrue((case / "expected_0.bin").exists())
                self.run_case(case.name)

    def test_arms_driver_test_as_a_bare_stream(self):
        case = WILD / "raw_arm_driver_unit_conv"
        device = self.write("output_0.bin", (case / "expected_0.bin").read_bytes())
        bare = (
            *(case / "command_stream.bin", "--weights", case / "weights.bin"),
            *("--stream-input", "1x8x8x16,uint8,region=1,offset=0", "--region", "1=1232"),
            *("--stream-output", "1x8x8x2,uint8,region=1,offset=1024"),
        )
        for model, *options in (bare, [case / "model.npz"]):
            call = ("compare", model, device, *options, *inputs_of(case))
            self.assertIn("--npu", self.call(2, *call).stderr)
            self.assertIn("128 of", self.call(0, *call, "--npu", "ethos-u55-128").stdout)

    def test_a_stream_from_tvm(self):
        case = DATA / "problems/ethos-u/raw_tvm_vww_u55-256"
        bare = (
            *(case / "command_stream.bin", "--weights", case / "weights.bin"),
            *("--stream-input", "1x96x96x3,int8,region=3", "--stream-output", "1x2,int8,region=4"),
        )
        for model in (bare, [case / "model.npz"], [case / "regions_renumbered.npz"]):
            report = self.report(1, "verify", case / "source.tflite", *model, *inputs_of(case))
            self.assertIsNone(report["first_mismatch"])
            # The stream has no DMA_WAIT at all, and needs one.
            self.assertEqual([hazard["kind"] for hazard in report["hazards"]], ["dma_wait_RAW"])

    def test_a_shipped_race_is_named(self):
        name = "hazard_blockdep_bilinear_u65-256"
        self.run_case(name, status=1)
        self.assertIn("resize_blockdep", self.call(1, "check", WILD / name / "model.tflite").stdout)

    def test_top_five_on_an_imx93(self):
        printed, [[scores]] = self.run_case("silicon_imx93_mobilenet_v1_u65-256")
        ranked = sorted(((value, index) for index, value in enumerate(scores)), reverse=True)
        self.assertEqual(ranked[:5], [(row["value"], row["index"]) for row in printed])

    def test_top_five_on_an_rzg3e_and_on_the_fvp(self):
        printed, [frames] = self.run_case("silicon_rzg3e_mobilenet_v2_u55-256")
        self.assertEqual(len(printed), 2)
        for row in printed:
            scores, shown = frames[row["frame"]], row["values"]
            self.assertEqual({index: scores[int(index)] for index in shown}, shown)
            self.assertEqual(sorted(scores)[-5:], sorted(shown.values()))

    def test_keywords_on_the_fvp(self):
        printed, [frames] = self.run_case("fvp_kws_micronet_u55-128")
        found = {}
        for frame, values in enumerate(frames):
            powers = [math.exp(real) for real in self.reals(0, values)]
            if (score := max(powers) / sum(powers)) >= 0.7:
                found[frame] = (powers.index(max(powers)), score)
        self.assertEqual(list(found), [row["frame"] for row in printed])
        for row in printed:
            self.assertEqual(found[row["frame"]][0], row["index"])
            self.assertAlmostEqual(found[row["frame"]][1], row["score"], delta=1e-6)

    def test_faces_on_the_fvp(self):
        printed, outputs = self.run_case("fvp_yolo_face_u55-256")
        self.assertEqual(sum(len(row["scores"]) for row in printed), 7)
        for row in printed:
            reals = [
                x for k, frames in enumerate(outputs) for x in self.reals(k, frames[row["frame"]])
            ]
            scores = [
                sigmoid(a) * sigmoid(b) for a, b in zip(reals[4::6], reals[5::6], strict=True)
            ]
            for score in row["scores"]:
                self.assertLess(min(abs(score - own) for own in scores), 1e-6)

    def test_a_regression_on_the_fvp(self):
        [printed], [[[value]]] = self.run_case("fvp_openmv_regression_u55-256")
        self.assertAlmostEqual(value, printed["value"], delta=0.01)


class GoneWrong(CommandTest):
    """A wrong device or build ends in a report, whatever the model."""

    def judged(self, *arguments):
        result = subprocess.run([PROGRAM, *arguments, "--json"], capture_output=True, check=False)
        # A sanitizer exits 1 too, but prints no report.
        self.assertIn(result.returncode, (0, 1), result.stderr)
        return json.loads(result.stdout)["verdict"]

    def with_another_zero_point(self, model):
        """A second build, in which all operations of the first stream write other values."""
        listing = subprocess.run(
            [PROGRAM, "inspect", model, "--commands"], capture_output=True, check=False
        )
        content = bytearray(model.read_bytes())
        start = content.find(b"COP1") + 32
        for offset, value in re.findall(rb"(\d+)  OFM_ZERO_POINT +(\d+)", listing.stdout):
            at = start + int(offset)
            if content[at : at + 4] == struct.pack("<HH", 0x118, int(value)):
                content[at + 2] ^= 1
        return self.write("other" + model.suffix, content)

    def try_model(self, model):
        case = model.parent
        source = case / "source.tflite"
        if model.suffix != ".npz":  # An archive has checksums.
            other = self.with_another_zero_point(model)
            self.judged("verify", model, other)
            if source.exists():
                self.judged("verify", source, other)
        if len(inputs_of(case)) == 1:
            return
        out = self.folder / "-".join(model.parts[-2:])
        subprocess.run(
            [PROGRAM, "run", model, *inputs_of(case), "-o", out], capture_output=True, check=False
        )
        dumps = [
            self.write(path.name, path.read_bytes()) for path in sorted(out.glob("output_*.bin"))
        ]
        wrong = bytearray(dumps[0].read_bytes())
        wrong[len(wrong) // 8 * 4] ^= 1
        dumps[0].write_bytes(wrong)
        for naming in ([], ["--source", source])[: 1 + source.exists()]:
            verdict = self.judged("compare", model, *dumps, *inputs_of(case), *naming)
            self.assertEqual(verdict, "mismatch")

    def try_all(self, models, at_least):
        compiled = [path for path in models if b"COP" in path.read_bytes()]
        self.assertGreaterEqual(len(compiled), at_least)
        for model in compiled:
            files = [model, *inputs_of(model.parent)[1:]]
            if sum(path.stat().st_size for path in files) <= LARGEST:
                with self.subTest(model):
                    self.try_model(model)

    def test_our_own(self):
        folders = ("ethosu", "ethosu_releases")
        self.try_all([m for f in folders for m in sorted(ROOT.glob(f"vectors/{f}/*/model.*"))], 70)

    def test_a_build_that_another_arithmetic_cannot_run_whole(self):
        case = ROOT / "vectors/ethosu_releases/network_uint8_5.2_u55-128_legacy"
        self.try_model(case / "model.tflite")

    @needs_data
    def test_those_of_others(self):
        patterns = ("ethosu/*/model.*", "ethosu-wild/*/model.tflite", "problems/ethos-u/*/model.*")
        patterns += ("miscompiles/*/before.tflite", "miscompiles/*/after.tflite")
        self.try_all([m for pattern in patterns for m in sorted(DATA.glob(pattern))], 400)


if __name__ == "__main__":
    unittest.main()
