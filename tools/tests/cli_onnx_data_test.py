"""Real ONNX exports, against the values that ONNX Runtime gave for them."""

import json
import os
import struct
import subprocess
import unittest
import zipfile
from pathlib import Path

from cli_test import PROGRAM, CommandTest

DATA = Path(os.environ.get("BITTRUE_DATA", "absent")) / "onnx"
CASES = sorted(DATA.glob("*/"))
INTEGER = ("QLinear", "QGemm")
UNOPTIMISED = "onnxruntime-unoptimized"


def is_integer(row):
    return any(part.startswith(INTEGER) for part in row["parts"])


def arrays_in(path):
    with zipfile.ZipFile(path) as archive:
        files = {name.removesuffix(".npy"): archive.read(name) for name in archive.namelist()}
    return {name: data[10 + struct.unpack_from("<H", data, 8)[0] :] for name, data in files.items()}


@unittest.skipUnless(CASES or os.environ.get("BITTRUE_REQUIRE_DATA"), "BITTRUE_DATA has no onnx")
class Exports(CommandTest):
    def compare(self, case, model, dumps, *options):
        """Float layers may be off within their bounds, which gives no verdict."""
        words = ("compare", case / model, dumps, "-i", case / "input_0.bin", *options)
        result = subprocess.run([PROGRAM, *words, "--json"], capture_output=True, check=False)
        self.assertIn(result.returncode, (0, 3), result.stderr)
        return json.loads(result.stdout)

    def test_the_outputs_are_equal_with_and_without_optimisation(self):
        self.assertGreaterEqual(len(CASES), 9)
        for case in CASES:
            for arithmetic, stem in (
                ("onnxruntime", "expected_optimised"),
                (UNOPTIMISED, "expected"),
            ):
                out = self.folder / case.name / arithmetic
                options = ("-i", case / "input_0.bin", "-o", out, "--arithmetic", arithmetic)
                self.call(0, "run", case / "model.onnx", *options)
                for k, path in enumerate(sorted(out.glob("output_*.bin"))):
                    expected = (case / f"{stem}_{k}.bin").read_bytes()
                    self.assertEqual(path.read_bytes(), expected, (case.name, arithmetic))

    def test_the_same_groups_form_and_give_the_same_bytes(self):
        count = 0
        for case in CASES:
            ours = self.report(0, "inspect", case / "model.onnx")["layers"]
            theirs = self.report(0, "inspect", case / "optimised.onnx")["layers"]
            kernels = [
                sorted(part for row in rows for part in row["parts"] if part.startswith(INTEGER))
                for rows in (ours, theirs)
            ]
            self.assertEqual(*kernels, case.name)

            # The runtime renames what it turns into uint8, so those nodes are paired by name.
            arrays, dumps = arrays_in(case / "layers_optimised.npz"), self.folder / case.name
            dumps.mkdir()
            by_node = {row.get("module"): row for row in theirs}
            for row in ours:
                other = row if row["name"] in arrays else by_node.get(row["module"])
                if other and "int" in other["dtype"] and other["shape"] == row["shape"]:
                    flip = 0 if other["dtype"] == row["dtype"] else 128
                    values = bytes(byte ^ flip for byte in arrays[other["name"]])
                    (dumps / f"tensor_{row['tensor']}.bin").write_bytes(values)
            for row in filter(is_integer, self.compare(case, "model.onnx", dumps)["layers"]):
                self.assertEqual(
                    (row["compared"], row["errors"], row["unmodelled"]),
                    (row["elements"], 0, 0),
                    row,
                )
                count += 1
        self.assertGreaterEqual(count, 84)

    def test_the_runtimes_own_graph_and_all_its_tensors_agree(self):
        for case in CASES:
            report = self.compare(
                case,
                "optimised.onnx",
                case / "layers_optimised.npz",
                "--tolerance=1",
                "--tolerance=1e-4",
            )
            self.assertEqual(report["verdict"], "match", case.name)

    def test_a_run_without_optimisation_is_recognised(self):
        for name in ("kws_qdq_s8", "transformer_qdq_u8s8"):
            case = DATA / name
            words = (
                case / "model.onnx",
                case / "layers_unoptimised.npz",
                "-i",
                case / "input_0.bin",
            )
            (cause,) = self.report(1, "compare", *words)["causes"]
            self.assertEqual(
                (cause["id"], cause["runtimes"]), ("runtime-arithmetic", [UNOPTIMISED])
            )
            self.assertTrue(cause["confirmed"])

    def test_outputs_alone_hint_at_it_where_float_layers_leave_a_doubt(self):
        case = DATA / "resnet_qdq_s8_symmetric"
        output = self.write("output_0.bin", (case / "expected_0.bin").read_bytes())
        text = self.call(
            3, "compare", case / "model.onnx", output, "-i", case / "input_0.bin"
        ).stdout
        self.assertIn(f"{UNOPTIMISED} gives exactly these values", text)

    def test_a_spoiled_scale_ranks_first(self):
        for case in CASES:
            if "s16" in case.name or "unet" in case.name:
                continue
            content = (case / "model.onnx").read_bytes()
            rows = self.report(0, "inspect", case / "model.onnx")["layers"]
            # A scale that no other tensor has, so that its bytes occur once.
            unique = [
                r
                for r in rows
                if r["macs"] and content.count(struct.pack("<f", r.get("scale", 0))) == 1
            ]
            for row, factor in ((unique[0], 16), (unique[len(unique) // 2], 1 / 8)):
                good, bad = (struct.pack("<f", row["scale"] * each) for each in (1, factor))
                spoiled = self.write("spoiled.onnx", content.replace(good, bad))
                report = self.report(
                    0, "accuracy", case / "float.onnx", spoiled, "-i", case / "input_0.bin"
                )
                self.assertEqual(report["ranking"][0], row["index"], (case.name, row["name"]))

    def test_every_layer_can_be_probed_and_extracted(self):
        for case in CASES:
            model, probe = case / "model.onnx", self.folder / f"{case.name}.onnx"
            rows = self.report(0, "inspect", model)["layers"]
            self.call(0, "probe", model, "--all", "-o", probe)
            probed = self.report(0, "inspect", probe)["layers"]
            self.assertEqual(*(sum(map(is_integer, each)) for each in (rows, probed)))
            for index in sorted({row["index"] for row in rows})[::3]:
                options = ("--layer", str(index), "-i", case / "input_0.bin")
                self.call(
                    0,
                    "extract",
                    model,
                    *options,
                    "-o",
                    self.folder / "cases" / f"{case.name}_{index}",
                )
        self.call(0, "suite", "run", self.folder / "cases")


if __name__ == "__main__":
    unittest.main()
