"""The includes of the C++ sources, against the layering in docs/architecture.md."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ORDER = ["base", "quant", "layers", "formats", "sim", "conformance", "include", "commands"]
ORDER += ["tools", "benchmarks"]
TARGETS = "(tflite|ethosu|tidl|c7x)"
# Files that match the first pattern may include none that matches the second.
FORBIDDEN = [
    ("formats/", "layers/"),
    ("quant/|layers/", "base/files"),
    ("(?!layers/|benchmarks/)", "layers/simd/"),
    ("conformance/(accuracy|compare|device|diagnose|narrow|report)/", rf"\w+/{TARGETS}/"),
]


def includes():
    for folder in ORDER:
        for file in [*ROOT.glob(f"{folder}/**/*.cc"), *ROOT.glob(f"{folder}/**/*.h")]:
            for header in re.findall(r'^#include "(\w+/.*)"', file.read_text(), re.MULTILINE):
                yield file.relative_to(ROOT).as_posix(), header


def is_allowed(file, header):
    own, other = file.split("/")[0], header.split("/")[0]
    if file.endswith("_test.cc") and other == "testing":
        return True
    if other not in ORDER[: ORDER.index(own) + 1]:
        return False
    return file.endswith("_test.cc") or not any(
        re.match(user, file) and re.match(used, header) for user, used in FORBIDDEN
    )


class Layering(unittest.TestCase):
    def test_no_include_goes_against_it(self):
        pairs = list(includes())
        self.assertGreater(len(pairs), 1000)
        self.assertEqual([pair for pair in pairs if not is_allowed(*pair)], [])

    def test_the_rules_bite(self):
        self.assertFalse(is_allowed("layers/a.cc", "formats/b.h"))
        self.assertFalse(is_allowed("formats/a.cc", "layers/b.h"))
        self.assertFalse(is_allowed("sim/a.cc", "testing/b.h"))
        self.assertFalse(is_allowed("conformance/report/a.cc", "sim/tidl/b.h"))


if __name__ == "__main__":
    unittest.main()
