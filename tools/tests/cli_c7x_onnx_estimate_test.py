"""`check model.onnx --target SOC`: which nodes TIDL is expected to take."""

import math
import unittest

from c7x_onnx_fixture import Source
from cli_test import CommandTest

IMAGE = [1, 4, 12, 12]


def ones(*shape):
    return "float32", shape, [1.0] * math.prod(shape)


def integers(*values):
    return "int64", [len(values)], values


def reals(*values):
    return "float32", [len(values)], values


def scalar(number):
    return "float32", [], [number]


WINDOW = {"kernel_shape": [2, 2], "strides": [2, 2]}
FLOOR = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
# The operator, its further inputs, its attributes, and a part of the reason for its rejection.
CASES = [
    ("Conv", [ones(4, 4, 3, 3)], {"strides": [2, 2]}, ""),
    ("Conv", [ones(4, 4, 3, 3)], {"strides": [2, 1]}, "unequal"),
    ("Conv", [ones(4, 4, 9, 9)], {"strides": [2, 2]}, "at most 7"),
    ("Conv", [ones(4, 1, 5, 5)], {"group": 4}, ""),
    ("Conv", [ones(4, 1, 9, 9)], {"group": 4}, "depthwise"),
    ("Conv", ["x"], {}, "not constant"),
    ("ConvTranspose", [ones(4, 4, 2, 2)], {"strides": [2, 2]}, ""),
    ("ConvTranspose", [ones(4, 4, 5, 5)], {"strides": [2, 2]}, "5x5"),
    ("MaxPool", [], WINDOW, ""),
    ("MaxPool", [], WINDOW | {"dilations": [2, 2]}, "dilated"),
    ("AveragePool", [], {"kernel_shape": [5, 5]}, "5x5"),
    ("GlobalAveragePool", [], {}, ""),
    ("Max", ["x", "x"], {}, "two inputs"),
    ("PRelu", [ones(4, 1, 1)], {}, ""),
    ("PRelu", [ones(12)], {}, "slope"),
    ("Clip", [scalar(0), scalar(6)], {}, ""),
    ("Clip", [scalar(1), scalar(6)], {}, "lower limit"),
    ("Pow", ["x"], {}, "exponent"),
    ("Erf", [], {}, "GELU"),
    ("Softmax", [], {}, ""),
    ("Softmax", [], {"axis": 1}, "last two"),
    ("ArgMax", [], {"axis": 1}, ""),
    ("ArgMax", [], {"axis": 1, "keepdims": 0}, "drops"),
    ("ReduceMax", [], {"axes": [2]}, ""),
    ("ReduceMax", [], {"axes": [1]}, "height"),
    ("Concat", ["x"], {"axis": 1}, ""),
    ("Concat", ["x"], {"axis": 0}, "axis 0"),
    ("Slice", [integers(0), integers(8), integers(2), integers(1)], {}, ""),
    ("Slice", [integers(0), integers(8), integers(2), integers(2)], {}, "steps"),
    ("Resize", ["", reals(1, 1, 2, 2)], FLOOR, ""),
    ("Resize", ["", reals(1, 1, 2, 2)], {"mode": "linear"}, ""),
    ("Resize", ["", reals(1, 1, 2, 2)], {}, "round_prefer_floor"),
    ("Resize", ["", reals(1, 1, 3, 3)], FLOOR, "power of two"),
    ("DepthToSpace", [], {"blocksize": 2}, ""),
    ("Pad", [integers(0, 0, 1, 1, 0, 0, 1, 1)], {}, ""),
    ("Pad", [integers(0, 0, 1, 1, 0, 1, 1, 1)], {}, "channels"),
    ("Pad", [integers(0, 0, 1, 1, 0, 0, 1, 1)], {"mode": "reflect"}, "zeros"),
    ("Reshape", [integers(4, -1)], {}, ""),
    ("Reshape", [integers(4, 144)], {"allowzero": 1}, "allowzero"),
    ("Transpose", [], {}, ""),
    ("Gather", [integers(0)], {"axis": 1}, ""),
    ("Gather", [integers(0)], {"axis": 2}, "larger than 1"),
    ("MatMul", [ones(12, 3)], {}, ""),
    ("LayerNormalization", [ones(12, 12)], {"axis": 2}, "last axis"),
    ("Softplus", [], {}, "does not have"),
    ("com.example.Relu", [], {}, "does not have"),
]


class Estimate(CommandTest):
    def check(self, status, source, *more, target="am69a", opset=17):
        path = source.write(self.folder / "model.onnx", opset=opset)
        report = self.report(status, "check", path, "--target", target, *more)
        self.found = {each["id"]: each for each in report["findings"]}
        return report["placement"]

    def test_each_rule(self):
        for op, operands, attributes, reason in CASES:
            with self.subTest(op=op, attributes=attributes, reason=reason):
                source = Source("in", IMAGE)
                inputs = [source.add("Relu", ["in"], "x")]
                for k, operand in enumerate(operands):
                    inputs.append(operand if isinstance(operand, str) else f"c{k}")
                    if not isinstance(operand, str):
                        source.constants[inputs[-1]] = operand
                source.add(op, inputs, "y", **attributes)
                path = source.write(self.folder / "model.onnx")
                # A node that bittrue does not know leaves its operands unchecked.
                status = 3 * ("example" in op)
                row = self.report(status, "check", path, "--target", "am69a")["placement"][1]
                self.assertEqual(row["unit"], "CPU" if reason else "C7x")
                self.assertIn(reason, row["reason"] or "")

    def test_nodes_keep_their_numbers_and_constants_run_nowhere(self):
        source = Source("x", IMAGE)
        source.add("Constant", [], "one", value_float=1.0)
        source.add("Softplus", [source.add("Add", ["x", "one"], "a")], "b")
        source.add("Reshape", ["b", source.add("Shape", ["a"], "sizes")], "y")
        rows = [(row["layer"], row["op"], row["subgraph"]) for row in self.check(0, source)]
        self.assertEqual(rows, [(1, "Add", 0), (2, "Softplus", None), (4, "Reshape", 1)])
        self.assertIn("estimate", self.found["c7x-estimate"]["message"])
        self.assertIn("node 2", self.found["c7x-several-subgraphs"]["message"])
        for options in (("--max-subgraphs", "1"), *(("--deny", x) for x in ("y", "node/y"))):
            self.assertEqual(self.check(0, source, *options)[2]["unit"], "CPU")
        self.check(1, source, "--deny", "Add", "--deny", "Reshape")
        self.check(0, source, opset=20)
        self.assertIn("c7x-opset", self.found)

    def test_the_soc_matters(self):
        source = Source("x", IMAGE)
        source.constants["w"] = ones(4, 4, 3, 3)
        source.add("Conv", ["x", "w"], "y", strides=[3, 3])
        self.check(0, source)
        self.check(1, source, target="am62a")
        for zero_point in (0, 1):
            source.round("y", "z", 0.5, zero_point)
            self.check(zero_point, source, target="tda4vm")
            self.assertEqual({row["unit"] for row in self.check(0, source)}, {"C7x"})
            self.assertIn("pre-quantised", self.found["c7x-estimate"]["message"])

    def test_open_sizes_follow_the_option(self):
        source = Source("x", [1, 4, "height", "width"])
        source.add("GlobalAveragePool", ["x"], "y")
        self.check(0, source, "--input-shape", "1x4x32x32")
        self.check(1, source, "--input-shape", "1x4x64x64")


if __name__ == "__main__":
    unittest.main()
