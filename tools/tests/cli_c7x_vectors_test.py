"""The C7x nets in vectors/c7x/: regression cases, whose values come from a NumPy model."""

import re
import unittest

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


if __name__ == "__main__":
    unittest.main()
