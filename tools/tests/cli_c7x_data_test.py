"""The C7x commands on real artifacts folders, which belong to others."""

import json
import os
import shutil
import struct
import unittest
from pathlib import Path

from c7x_fixture import read_npy
from cli_test import CommandTest

DATA = Path(os.environ.get("BITTRUE_DATA", "absent"))
CASES = DATA / "tidl-c7x"
TYPES = {0: "uint8", 1: "int8", 6: "float32"}


def float32(value):
    return struct.pack("f", value)


@unittest.skipUnless(
    CASES.is_dir() or os.environ.get("BITTRUE_REQUIRE_DATA"), "BITTRUE_DATA has no tidl-c7x"
)
class RealFolders(CommandTest):
    def cases(self):
        found = sorted(CASES.glob("*/case.json"))
        self.assertTrue(found)
        return [(path.parent, json.loads(path.read_text())) for path in found]

    def check(self, status, *arguments):
        findings = self.report(status, "check", *arguments)["findings"]
        return {(finding["id"], finding["layer"]): finding for finding in findings}

    def errors(self, *arguments):
        found = self.check(1, *arguments)
        return {key[0] for key, finding in found.items() if finding["severity"] == "error"}

    def test_tables(self):
        for folder, case in self.cases():
            report = self.report(0, "inspect", folder / "artifacts")
            self.assertEqual(
                [len(nodes) for nodes in report["allowed_nodes"]],
                case["allowed"]["nodes_per_subgraph"],
            )
            for part in report["parts"]:
                truth = case["subgraphs"][part["name"]]
                for side in ("inputs", "outputs"):
                    for found, row in zip(part[side], truth["io"][side], strict=True):
                        keys = ("name", "shape", "tensor", "channel_pitch", "pads", "scale")
                        wanted = ("name", "nchw", "data_id", "channel_pitch", "pad_ltrb", "scale")
                        self.assertEqual([found[k] for k in keys], [row[k] for k in wanted])
                        self.assertEqual(found["dtype"], TYPES[row["type"]])
                        self.assertEqual(found["layout"], ("NCHW", "NHWC")[row["layout"]])
                layers = [row for row in report["layers"] if row["subgraph"] == part["name"]]
                self.check_layers(layers, truth.get("net", {"layers": []})["layers"])

    def check_layers(self, layers, truth):
        for found, row in zip(layers, truth, strict=True):
            self.assertEqual((found["type"], found["inputs"]), (row["type"], row["inputs"]))
            if row["type"] == 0 and row["inputs"]:
                continue
            self.assertEqual(
                [found[key] for key in ("activation", "tensor", "shift", "shape", "dtype")],
                [row["act"], row["data_id"], row["shift"], row["nchw"], TYPES[row["element_type"]]],
            )
            self.assertEqual(float32(found["scale"]), float32(row["scale"]))

    def test_findings(self):
        for folder, case in self.cases():
            whole = all("net" in subgraph for subgraph in case["subgraphs"].values())
            report = self.report(0 if whole else 1, "check", folder / "artifacts")
            self.assertEqual(report["subgraphs"], case["allowed"]["subgraphs"])
            for finding in report["findings"]:
                if finding["severity"] == "error":
                    self.assertIn(finding["id"], ("c7x-net-missing", "c7x-pair-missing"))
        found = self.check(1, CASES / "onnx-3sub-sdk90/artifacts")
        on_cpu = {layer: f for (id_, layer), f in found.items() if id_ == "c7x-cpu-operator"}
        self.assertEqual(sorted(on_cpu), [10, 15, 20, 21])
        self.assertIn("kernel size 2x1", on_cpu[15]["message"])
        self.assertIn("3 calibration frames", found["c7x-calibration-frames", None]["message"])
        found = self.check(1, CASES / "onnx-2sub-sdk90/artifacts")
        self.assertIn("Div", found["c7x-cpu-operator", 119]["message"])
        self.assertIn(("c7x-erased-input", 4), found)
        yolox = CASES / "onnx-yolox-sdk86"
        found = self.check(1, yolox / "artifacts", "--log", yolox / "run.log")
        self.assertIn("263 of 263", found["c7x-log-offload", None]["message"])

    def test_damaged_copies(self):
        other = CASES / "onnx-2sub-sdk90/artifacts/625_tidl_io_1.bin"
        for name, stale in (("coins", "deeplab"), ("deeplab", "coins")):
            copy = self.folder / name
            copy.mkdir()
            for path in (CASES / f"tflite-{name}-sdk82/artifacts").iterdir():
                shutil.copyfile(path, copy / path.name)
            (net,), (descriptor,) = copy.glob("*_net.bin"), copy.glob("*_io_1.bin")
            whole = net.read_bytes()
            for size in (1000, len(whole) // 2, len(whole) * 9 // 10, len(whole) - 1):
                net.write_bytes(whole[:size])
                self.assertEqual(self.errors(copy), {"c7x-net-truncated"})
            net.write_bytes(whole)
            own = descriptor.read_bytes()
            descriptor.write_bytes(other.read_bytes())
            self.assertEqual(self.errors(copy), {"c7x-descriptor-size"})
            descriptor.write_bytes(own)
            for path in (CASES / f"tflite-{stale}-sdk82/artifacts").glob("*.bin"):
                shutil.copyfile(path, copy / path.name)
            self.assertEqual(self.errors(copy), {"c7x-stale-pair"})
            (copy / "allowedNode.txt").unlink()
            self.assertEqual(self.errors(copy), {"c7x-allowed-nodes-missing"})

    def replay(self, net, folder, replay, truth):
        out = self.folder / "out"
        shutil.rmtree(out, ignore_errors=True)
        self.call(0, "run", net, "-i", folder / replay["input"], "--layers", "-o", out)
        ours = memoryview((out / "output_0.bin").read_bytes()).cast("I")
        theirs = memoryview((folder / replay["output"]).read_bytes()).cast("I")
        size = replay["outputs_per_frame"]
        differs = [a != b for a, b in zip(ours, theirs, strict=True)]
        counts = [sum(differs[k : k + size]) for k in range(0, len(differs), size)]
        self.assertEqual(counts, truth["mismatching_outputs_per_frame"])
        for data_id, total in truth["frame0_integer_sum_by_data_id"].items():
            values = read_npy(next(out.glob(f"layers/*_tensor_{data_id}.npy")))
            self.assertEqual(sum(values[: len(values) // replay["frames"]]), total)

    def test_replay_as_stored_and_with_fitted_biases(self):
        replayed = 0
        for folder, case in self.cases():
            for name, subgraph in case["subgraphs"].items():
                if not (replay := subgraph.get("replay")):
                    continue
                net = folder / f"artifacts/{name}_tidl_net.bin"
                self.replay(net, folder, replay, replay["net_as_stored"])
                data = bytearray(net.read_bytes())
                for index, layer in enumerate(subgraph["net"]["layers"]):
                    (biases,) = struct.unpack_from("i", data, 160 + 1800 * index + 4)
                    for channel, step in replay.get("bias_patch", {}).get(
                        str(layer["data_id"]), []
                    ):
                        (bias,) = struct.unpack_from("h", data, biases + 2 * channel)
                        struct.pack_into("h", data, biases + 2 * channel, bias + step)
                fitted = replay.get("with_bias_patch", replay["net_as_stored"])
                self.replay(self.write("fitted.bin", data), folder, replay, fitted)
                self.assertFalse(any(fitted["mismatching_outputs_per_frame"]))
                replayed += 1
        self.assertEqual(replayed, 3)

    def test_source_models_on_am69a(self):
        corpus = DATA / "tflite/corpus"
        found = self.check(1, corpus / "synth_pad_rank3_i8/model.tflite", "--target", "am69a")
        on_cpu = [f for (id_, _), f in found.items() if id_ == "c7x-cpu-operator"]
        self.assertTrue(any("rank 3" in finding["message"] for finding in on_cpu))
        model = corpus / "synth_iresnet_112_i8/model.tflite"
        self.assertEqual(self.report(0, "check", model, "--target", "am69a")["subgraphs"], 1)


if __name__ == "__main__":
    unittest.main()
