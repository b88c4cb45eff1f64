"""The includes of the C++ sources, against the layering in docs/architecture.md."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ORDER = ["base", "quant", "layers", "formats", "sim", "conformance", "include", "commands"]
ORDER += ["tools", "benchmarks"]
# The folders of conformance/. Each includes only from those before it.
JUDGES = ["differences", "report", "case", "evidence", "compare", "diagnose", "verify", "device"]
JUDGES += ["narrow", "accuracy", "tidl", "check", "c7x", "suite"]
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


def follows_the_judges(file, header):
    own, other = file.split("/")[1], header.split("/")[1]
    if own.endswith("_test.cc"):  # It spans the folders.
        return other in JUDGES
    return own in JUDGES and other in JUDGES[: JUDGES.index(own) + 1]


def is_allowed(file, header):
    own, other = file.split("/")[0], header.split("/")[0]
    if file.endswith("_test.cc") and other == "testing":
        return True
    if other not in ORDER[: ORDER.index(own) + 1]:
        return False
    if own == other == "conformance" and not follows_the_judges(file, header):
        return False
    return file.endswith("_test.cc") or not any(
        re.match(user, file) and re.match(used, header) for user, used in FORBIDDEN
    )


class Layering(unittest.TestCase):
    def test_no_include_goes_against_it(self):
        pairs = list(includes())
        self.assertGreater(len(pairs), 1000)
        self.assertEqual([pair for pair in pairs if not is_allowed(*pair)], [])

    def test_every_folder_of_conformance_has_its_place(self):
        folders = [path.name for path in (ROOT / "conformance").iterdir() if path.is_dir()]
        self.assertCountEqual(folders, JUDGES)

    def test_the_rules_bite(self):
        self.assertFalse(is_allowed("layers/a.cc", "formats/b.h"))
        self.assertFalse(is_allowed("formats/a.cc", "layers/b.h"))
        self.assertFalse(is_allowed("sim/a.cc", "testing/b.h"))
        self.assertFalse(is_allowed("conformance/report/a.cc", "sim/tidl/b.h"))
        self.assertTrue(is_allowed("conformance/compare/a.cc", "conformance/report/b.h"))
        self.assertFalse(is_allowed("conformance/report/a.cc", "conformance/compare/b.h"))
        self.assertFalse(is_allowed("conformance/compare/a_test.cc", "conformance/diagnose/b.h"))
        self.assertFalse(is_allowed("conformance/new/a.cc", "conformance/report/b.h"))


if __name__ == "__main__":
    unittest.main()
