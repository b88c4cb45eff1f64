"""The folders and the includes of the C++ sources, against the layering in docs/architecture.md.

Each rule is a function from a tree, which maps paths to texts, to the places that break it.
"""

import re
import subprocess
import unittest
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parents[2]
# Each includes only from those before it.
ORDER = ["base", "quant", "layers", "formats", "sim", "conformance", "tools", "benchmarks"]
TOP_LEVEL = {*ORDER, "cmake", "docs", "examples", "vectors"}
# The same for the folders of conformance/.
JUDGES = ["differences", "report", "case", "evidence", "compare", "faults", "diagnose", "steering"]
JUDGES += ["verify", "device", "narrow", "accuracy", "noise", "check", "suite", "targets"]

FAMILIES = "(tflite|ethosu|tidl|c7x)"
NEUTRAL = "conformance/(accuracy|compare|diagnose|faults|report)/"
# Files that match the first pattern may include none that matches the second.
FORBIDDEN = [
    ("", "base/testing/"),
    ("formats/", "layers/"),
    ("quant/|layers/", "base/files"),
    ("(?!layers/|benchmarks/)", "layers/simd/"),
    ("sim/graph/", rf"\w+/{FAMILIES}/|sim/arithmetics/"),
    (f"{NEUTRAL}|conformance/(device|narrow|verify)/", rf"\w+/{FAMILIES}/"),
    (r"tools/api/commands/(?!timeline\.cc)", rf"\w+/(targets/)?{FAMILIES}/"),
]

RUNTIMES = "xnnpack|litert|tflm|micro(?!soft)|optimi[sz]ed|c7x|cmsis|ruy"
TARGETS = "tflite|tensorflow|litert|tflm|ethos|vela|tidl|c7x|am57|am6[0-9]a|tda4|xnnpack|cmsis"
SOURCES = (".cc", ".h", ".c", ".in", ".js", ".css")


def tracked_files():
    """What git knows of, or without git all but the builds."""
    if (ROOT / ".git").exists():
        command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
        return [name for name in names if (ROOT / name).is_file()]
    folders = [path for path in ROOT.iterdir() if not re.match(r"build|dist$|\.", path.name)]
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return [path.relative_to(ROOT).as_posix() for path in files]


def read_tree():
    return {
        name: (ROOT / name).read_text() if name.endswith(SOURCES) else ""
        for name in tracked_files()
    }


def operator_names():
    schema = (ROOT / "formats/tflite/schema.fbs").read_text()
    members = schema.split("enum Builtin", 1)[1].split("{", 1)[1].split("}", 1)[0]
    return re.findall(r"\b[A-Z][A-Z0-9_]+\b", re.sub("//.*", "", members))


def is_test(file):
    return file.endswith(("_test.cc", "_testing.h")) or file.startswith("base/testing/")


def includes(tree):
    for file, text in tree.items():
        if file.split("/")[0] in ORDER:
            for header in re.findall(r'^#\s*include "(.*/.*)"', text, re.MULTILINE):
                yield file, header


def wrong_folders(tree, parent, expected):
    """The folders directly under `parent` that are missing, or that should not be there."""
    paths = [file.removeprefix(parent) for file in tree if file.startswith(parent)]
    found = {path.split("/")[0] for path in paths if "/" in path and not path.startswith(".")}
    return sorted(found ^ set(expected))


def comes_no_later(other, own, order):
    return own in order and other in order[: order.index(own) + 1]


def is_allowed(file, header):
    own, other = file.split("/"), header.split("/")
    if file.startswith("base/testing/"):  # Tests of any folder use it.
        return True
    if not comes_no_later(other[0], own[0], ORDER):
        return False
    if own[0] == other[0] == "conformance":
        # A judge's test may need a real target, and a test beside the folders spans them.
        is_free = is_test(file) and (other[1] == "targets" or len(own) == 2)
        if not is_free and not comes_no_later(other[1], own[1], JUDGES):
            return False
    return is_test(file) or not any(
        re.match(user, file) and re.match(used, header) for user, used in FORBIDDEN
    )


def wrong_includes(tree):
    return [pair for pair in includes(tree) if not is_allowed(*pair)]


def groupings(file, header):
    """The pairs of folders that an include joins: their own, and the two that hold them apart."""
    own, other = PurePosixPath(file).parent.parts, PurePosixPath(header).parent.parts
    if own != other:
        yield ("alone", *own), ("alone", *other)
    for depth, (mine, theirs) in enumerate(zip(own, other, strict=False)):
        if mine != theirs:
            yield ("whole", *own[: depth + 1]), ("whole", *other[: depth + 1])
            return


def circles(tree):
    """The includes that lie on a circle of folders, each taken alone or with its subfolders."""
    edges = {}
    for file, header in includes(tree):
        if not is_test(file):
            for own, other in groupings(file, header):
                edges.setdefault(own, {}).setdefault(other, (file, header))

    def reachable(start):
        seen, left = set(), [start]
        while left:
            new = edges.get(left.pop(), {}).keys() - seen
            seen |= new
            left += new
        return seen

    return sorted(
        {pair for own in edges for other, pair in edges[own].items() if own in reachable(other)}
    )


def mentions(tree, folders, pattern):
    """The lines of code, strings and comments in those folders that match, tests apart."""
    return [
        f"{file}:{number}: {line.strip()}"
        for file, text in tree.items()
        if re.match(folders, file) and not is_test(file)
        for number, line in enumerate([file, *text.splitlines()])
        if re.search(pattern, line)
    ]


def runtimes_in_the_lowering(tree):
    return mentions(tree, "sim/graph/", f"(?i){RUNTIMES}")


def targets_in_the_judges(tree):
    return mentions(tree, NEUTRAL, f"(?i){TARGETS}")


def operators_in_the_judges(tree):
    return mentions(tree, NEUTRAL, rf"\b({'|'.join(operator_names())})\b")


class Layering(unittest.TestCase):
    maxDiff = None
    tree = read_tree()

    def test_the_tree_was_read(self):
        self.assertGreater(len(list(includes(self.tree))), 1000)
        self.assertGreater(len(mentions(self.tree, "sim/graph/", "#include")), 20)
        self.assertGreater(len(mentions(self.tree, NEUTRAL, "#include")), 100)
        self.assertGreater(len(operator_names()), 150)

    def test_the_top_level_has_these_folders(self):
        self.assertEqual(wrong_folders(self.tree, "", TOP_LEVEL), [])

    def test_every_folder_of_conformance_has_its_place(self):
        self.assertEqual(wrong_folders(self.tree, "conformance/", JUDGES), [])

    def test_no_include_goes_against_the_order(self):
        self.assertEqual(wrong_includes(self.tree), [])

    def test_no_folders_include_each_other(self):
        self.assertEqual(circles(self.tree), [])

    def test_the_shared_lowering_names_no_runtime(self):
        self.assertEqual(runtimes_in_the_lowering(self.tree), [])

    def test_the_neutral_judges_name_no_target(self):
        self.assertEqual(targets_in_the_judges(self.tree), [])

    def test_the_neutral_judges_name_no_operator(self):
        self.assertEqual(operators_in_the_judges(self.tree), [])


def tree_of(*pairs):
    """From "file header" for each include."""
    return {pair.split()[0]: f'#include "{pair.split()[1]}"\n' for pair in pairs}


class TheRulesBite(unittest.TestCase):
    def test_folders(self):
        tree = {"a/x.h": "", "b/c/x.h": "", ".ci/run": "", "Makefile": ""}
        self.assertEqual(wrong_folders(tree, "", ["a", "b"]), [])
        self.assertEqual(wrong_folders(tree, "", ["a"]), ["b"])
        self.assertEqual(wrong_folders(tree, "", ["a", "b", "d"]), ["d"])
        self.assertEqual(wrong_folders(tree, "b/", []), ["c"])

    def test_order(self):
        for pair in [
            "layers/a.cc formats/b.h",
            "formats/a.cc layers/b.h",
            "layers/a.cc base/files.h",
            "sim/a.cc base/testing/b.h",
            "sim/a.cc layers/simd/b.h",
            "sim/a.cc ../conformance/b.h",
            "sim/a_test.cc conformance/case/b.h",
            "sim/graph/a.cc sim/arithmetics/b.h",
            "sim/graph/a.h formats/tflite/b.h",
            "sim/graph/a.cc sim/ethosu/b.h",
            "conformance/report/a.cc sim/tidl/b.h",
            "conformance/report/a.cc conformance/compare/b.h",
            "conformance/compare/a_test.cc conformance/diagnose/b.h",
            "conformance/suite/make/a.cc conformance/targets/target.h",
            "conformance/new/a.cc conformance/report/b.h",
            "tools/api/commands/inspect.cc conformance/targets/tidl/b.h",
            "tools/api/commands/run.cc sim/c7x/b.h",
        ]:
            self.assertEqual(len(wrong_includes(tree_of(pair))), 1, pair)
        for pair in [
            "conformance/compare/a.cc conformance/report/b.h",
            "conformance/check/a_test.cc conformance/targets/table/table.h",
            "tools/api/commands/timeline.cc conformance/targets/tidl/b.h",
        ]:
            self.assertEqual(wrong_includes(tree_of(pair)), [], pair)

    def test_circles(self):
        for pairs in [
            ["sim/a/x.cc sim/b/x.h", "sim/b/x.cc sim/a/x.h"],
            ["sim/x.cc sim/a/x.h", "sim/a/x.cc sim/x.h"],
            ["sim/a/b/x.cc sim/a/b/c/x.h", "sim/a/b/c/x.cc sim/a/b/x.h"],
            ["sim/a/x.cc sim/b/x.h", "sim/b/x.cc sim/c/x.h", "sim/c/x.cc sim/a/x.h"],
            ["tools/a/x.cc tools/b/c/x.h", "tools/b/x.cc tools/a/d/x.h"],
        ]:
            self.assertEqual(len(circles(tree_of(*pairs))), len(pairs), pairs)
            self.assertEqual(circles(tree_of(*pairs[1:])), [], pairs)
        self.assertEqual(circles(tree_of("sim/x_test.cc sim/a/x.h", "sim/a/x.cc sim/x.h")), [])

    def test_runtimes(self):
        for text in ["// XNNPACK", "kLiteRt", '"tflm"', "IsMicro()", "optimised", "kOptimized"]:
            self.assertTrue(runtimes_in_the_lowering({"sim/graph/a.cc": text}), text)
        for text in ["on_c7x", "CMSIS-NN", "as ruy does"]:
            self.assertTrue(runtimes_in_the_lowering({"sim/graph/a.h": text}), text)
        self.assertTrue(runtimes_in_the_lowering({"sim/graph/xnnpack.cc": ""}))
        self.assertFalse(runtimes_in_the_lowering({"sim/graph/a_test.cc": "xnnpack"}))
        self.assertFalse(runtimes_in_the_lowering({"sim/arithmetics/a.cc": "xnnpack"}))

    def test_targets_and_operators(self):
        for folder in ["accuracy", "compare", "diagnose", "report"]:
            file = f"conformance/{folder}/a.cc"
            for text in ['target == "tflite"', "// As TIDL does.", "kEthosU", "Vela's", "am69a"]:
                self.assertTrue(targets_in_the_judges({file: text}), text)
            for text in ['op == "ADD"', "// As in ARG_MAX.", "STABLEHLO_COMPOSITE"]:
                self.assertTrue(operators_in_the_judges({file: text}), text)
            self.assertFalse(operators_in_the_judges({file: "Add(sum, PADDING);"}))
        self.assertFalse(targets_in_the_judges({"conformance/compare/a_test.cc": "tflite"}))


if __name__ == "__main__":
    unittest.main()
