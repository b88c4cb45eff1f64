"""Whole C7x nets of releases 8.2 to 11.1, which belong to others.

The hashes of their layers are those of another program that follows the same rules, and no
recordings. The softmax outputs and DeepLab's labels are what TI's software recorded.
"""

import json
import math
import os
import struct
import subprocess
import unittest
from pathlib import Path

import c7x_files as c7x
from c7x_files import F32, Header, Layer
from cli_test import PROGRAM, CommandTest

DATA = Path(os.environ.get("BITTRUE_DATA", "absent"))
CASES = DATA / "tidl-c7x-networks"
SETS = ("sse4.1", "avx2", "avx-vnni", "avx512", "avx512-vnni", "neon", "neon-dot")
# Otherwise only the small nets run on more than the widest instruction set.
EVERY_SET = bool(os.environ.get("BITTRUE_ALL_MODELS"))


def real_nets():
    """Each net's file, input and table."""
    for path in sorted(CASES.glob("*/case.json")):
        folder, case = path.parent, json.loads(path.read_text())
        frame = next(folder.glob("input.*"), None)
        if "prototype_layers" in case:
            yield DATA / "tidl-c7x" / case["net"].removeprefix("../"), frame, case
        for name, part in (case.get("nets", {}) | case.get("compilations", {})).items():
            yield next((folder / name).rglob("*tidl_net*.bin")), frame, part


def values_of(path, code):
    data = path.read_bytes()
    return memoryview(data[data.index(b"\n") + 1 :]).cast(code)


@unittest.skipUnless(
    CASES.is_dir() or os.environ.get("BITTRUE_REQUIRE_DATA"),
    "BITTRUE_DATA has no tidl-c7x-networks",
)
class RealNets(CommandTest):
    def runs_here(self, kernels, net):
        command = [PROGRAM, "inspect", net, "--kernels", kernels]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    def test_every_layer_has_its_hash(self):
        nets = list(real_nets())
        self.assertGreaterEqual(len(nets), 9)
        small = DATA / "tflite/corpus/mlperf_kws_i8/model.tflite"
        sets = [name for name in SETS if self.runs_here(name, small)]
        self.assertTrue(sets)
        for net, frame, case in nets:
            wanted = {r["data_id"]: r["sha256"] for r in case["prototype_layers"] if "sha256" in r}
            stops = len(wanted) < len(case["prototype_layers"])
            is_small = frame.stat().st_size < 600_000
            chosen = ["reference", *sets] if EVERY_SET else sets if is_small else sets[-1:]
            for kernels in chosen:
                with self.subTest(net=net, kernels=kernels):
                    run = ("run", net, "-i", frame, "--layers", "--kernels", kernels)
                    layers = self.report(3 if stops else 0, *run, "--threads", "2")["layers"]
                    self.assertEqual({row["tensor"]: row["sha256"] for row in layers}, wanted)
                    self.assertNotIn("confirmed", {row["basis"] for row in layers})

    def test_scales_and_pads_fit_the_layout(self):
        checked = 0
        for net, _, _ in real_nets():
            layers = self.report(0, "inspect", net)["layers"]
            scales = {row["tensor"]: row["scale"] for row in layers}
            for row in layers:
                self.assertNotIn("stored pads", " ".join(row.get("assumptions", [])))
                if row["type"] == c7x.CONVOLUTION and row["kernel_kind"] == 1:
                    implied = row["weight_scale"] * scales[row["inputs"][0]] / 2 ** row["shift"]
                    self.assertAlmostEqual(implied / row["scale"], 1, delta=1e-5)
                    checked += 1
        self.assertGreater(checked, 300)

    def test_recorded_softmax_outputs_to_the_bit(self):
        folder, values = CASES / "softmax-recorded", 0
        for row in json.loads((folder / "case.json").read_text())["files"]:
            shape = (1, 1, 1, row["length"])
            layers = [
                Layer(c7x.DATA, [], 0, "logits", shape, scale=row["input_scale"]),
                Layer(c7x.SOFTMAX, [0], 1, "scores", shape, F32),
            ]
            recorded = memoryview((folder / f"{row['name']}_output.f32").read_bytes()).cast("I")
            for device, lanes in ((4, 8), (1, 16)):
                net = self.write("net.bin", c7x.pack_net(layers, Header(c7x.V10_0, device=device)))
                frame, out = folder / f"{row['name']}_input.s8", self.folder / "out"
                self.call(0, "run", net, "-i", frame, "-o", out)
                ours = memoryview((out / "output_0.bin").read_bytes()).cast("I")
                self.assertEqual(
                    sum(a != b for a, b in zip(ours, recorded, strict=True)),
                    0 if lanes == row["lanes"] else row["differing_with_the_other_lane_count"],
                )
            values += len(recorded)
        self.assertEqual(values, 13012)

    def test_deeplab_beside_the_labels_of_another_compilation(self):
        folder = CASES / "tflite-deeplab-sdk82-run"
        net = DATA / "tidl-c7x/tflite-deeplab-sdk82/artifacts"
        self.call(0, "run", net, "-i", folder / "input.u8", "-o", self.folder / "out")
        ours = (self.folder / "out/output_0.bin").read_bytes()
        recorded = (folder / "recorded_labels.u8").read_bytes()
        self.assertEqual(sum(a == b for a, b in zip(ours, recorded, strict=True)), 251789)

    def test_yolox_sees_the_bus(self):
        yolox = [net for net in real_nets() if "head_data_ids" in net[2]]
        self.assertTrue(yolox)
        for net, frame, case in yolox:
            out = self.folder / net.parent.name
            rows = self.report(3, "run", net, "-i", frame, "--layers", "-o", out)["layers"]
            found = []
            for row in (row for row in rows if row["tensor"] in case["head_data_ids"]):
                head = values_of(next(out.glob(f"layers/*_tensor_{row['tensor']}.npy")), "h")
                cells = len(head) // 85
                for cell in range(cells):
                    # Four values for the box, one for any object, and one for each class.
                    objectness, *classes = head[4 * cells + cell :: cells]
                    logits = (objectness * row["scale"], max(classes) * row["scale"])
                    score = math.prod(1 / (1 + math.exp(-logit)) for logit in logits)
                    found.append((round(score, 2), classes.index(max(classes))))
            score, best = max(found)
            self.assertEqual(best, 5)
            self.assertTrue(0.88 <= score <= 0.90, score)

    def test_a_wrong_size_of_the_structure_is_refused(self):
        for net, _, case in real_nets():
            if "net" not in case or isinstance(case["net"], str):
                continue  # Release 8.2 states no size.
            data = bytearray(net.read_bytes())
            struct.pack_into("<i", data, 8, case["net"]["layer_count"] - 1)
            error = self.call(2, "inspect", self.write("net.bin", data)).stderr
            self.assertIn("structure section", error)


if __name__ == "__main__":
    unittest.main()
