"""The C7x nets in vectors/c7x/: regression cases, whose values come from a NumPy model."""

import re
import shutil
import struct
import unittest

import c7x_files as c7x
from cli_test import INPUT, MODEL, ROOT, CommandTest

VECTORS = ROOT / "vectors/c7x"
CASES = sorted(path.parent for path in VECTORS.glob("*/layers.tsv"))


def hashes_of(case):
    rows = (line.split("\t") for line in (case / "layers.tsv").read_text().splitlines()[1:])
    return {int(data_id): digest for data_id, _, digest in rows}


class Vectors(CommandTest):
    def instruction_sets(self):
        error = self.call(2, "run", MODEL, "-i", INPUT, "--kernels", "none").stderr
        return re.search(r"\(auto, (.*)\)", error)[1].split(", ")

    def test_every_layer_has_its_hash_on_every_instruction_set(self):
        self.assertGreater(sum(len(hashes_of(case)) for case in CASES), 400)
        for case in CASES:
            (net,) = case.glob("**/*net.bin")
            for kernels in self.instruction_sets():
                with self.subTest(case=case.name, kernels=kernels):
                    options = ("--layers", "--kernels", kernels, "--threads", "2")
                    report = self.report(0, "run", net, "-i", case / "input_0.bin", *options)
                    found = {row["tensor"]: row["sha256"] for row in report["layers"]}
                    wrong = [k for k, digest in hashes_of(case).items() if found.get(k) != digest]
                    self.assertEqual(wrong, [], "these data ids differ")


class IResNet(CommandTest):
    """docs/iresnet.md has the calls that pass."""

    def test_verify_finds_a_spoiled_bias(self):
        case, header = VECTORS / "iresnet", c7x.Header(c7x.V11_0, cores=4)
        artifacts = shutil.copytree(case / "artifacts", self.folder / "artifacts")
        net = artifacts / "135_tidl_net.bin"
        good = net.read_bytes()
        # Channel 0 of a layer: a stored bias moves by about 15 steps, and a symmetric one is set.
        for layer, kind, name, code, change, operator in (
            (6, c7x.CONVOLUTION, "offsets", "<i", 15000, 5),
            (44, c7x.CONVOLUTION, "offsets", "<i", -15000, 54),
            (43, c7x.BATCH_NORM, "bias", "<h", 127, 53),
            (52, c7x.INNER_PRODUCT, "offsets", "<i", 25000, 61),
        ):
            record = header.places[3] + layer * header.record.size
            (at,) = struct.unpack_from("<i", good, record + c7x.fields(header, kind)[name][0])
            (value,), data = struct.unpack_from(code, good, at), bytearray(good)
            struct.pack_into(code, data, at, change if code == "<h" else value + change)
            net.write_bytes(data)
            arguments = (case / "model.tflite", artifacts, "-i", case / "input_0.bin")
            with self.subTest(layer=layer):
                self.assertIn(
                    f"Faulty layers: {operator}\n", self.call(1, "verify", *arguments).stdout
                )


if __name__ == "__main__":
    unittest.main()
