"""C7x nets against an ONNX source, and beside its other nodes."""

import random
import shutil
import struct
import unittest
from dataclasses import replace

import c7x_files as c7x
from c7x_files import F32, S8, U8, Layer
from c7x_onnx_fixture import Source, write_lists
from c7x_source_fixture import doubling, rename_as_sdk, standings, write_source
from cli_test import CommandTest

# With as many channels as rows and columns, no shape tells the layout.
CUBE = (1, 4, 4, 4)
RANDOM = random.Random(5)
PIXELS = [RANDOM.randint(-60, 60) / 64 for _ in range(64)]
FRAME = struct.pack("<64f", *PIXELS)


def convolution(source, data_id, name, scales, seed, **more):
    """`scales` are those of its input and its output. The weights have 256."""
    numbers = random.Random(seed)
    parameters = dict.fromkeys(("groups", "stride_h", "stride_w", "dilation_h", "dilation_w"), 1)
    parameters |= dict.fromkeys(("pad_h", "pad_w", "top", "left", "bottom", "right", "has_bias"), 1)
    parameters |= {"in_channels": 4, "out_channels": 4, "kernel_h": 3, "kernel_w": 3}
    parameters |= {
        "weights": struct.pack("144b", *(numbers.randint(-90, 90) for _ in range(144))),
        "bias": struct.pack("4h", *(numbers.randint(-120, 120) for _ in range(4))),
        "weight_scale": 256.0,
        "bias_scale": 16.0 * scales[0],
    }
    shift = (256 * scales[0] // scales[1]).bit_length() - 1
    layer = Layer(c7x.CONVOLUTION, [source], data_id, name, CUBE, S8, scales[1], shift)
    return replace(layer, parameters=parameters, **more)


def net(first, scale, layers, last):
    return [
        Layer(c7x.DATA, [], 0, first, CUBE, F32),
        Layer(c7x.CONVERT, [0], 1, f"{first}_netFormat", CUBE, S8, scale, parameters={"role": 0}),
        *layers,
        Layer(c7x.CONVERT, [layers[-1].id], 9, last, CUBE, F32, parameters={"role": 1}),
    ]


FIRST = convolution(1, 2, "a", (64, 32), 1, type=U8, activation=1)
SECOND = convolution(2, 3, "b_netFormat", (32, 16), 2)
THIRD = convolution(1, 2, "y_netFormat", (16, 8), 3)


def float_source(whole=True):
    """x, Conv, Relu, a, Conv, b; and then Neg, c, Conv, y."""
    source = Source("x", ["batch", *CUBE[1:]])
    source.add("Relu", [source.convolution(FIRST, "x", "sums")], "a")
    source.convolution(SECOND, "a", "b")
    if whole:
        source.convolution(THIRD, source.add("Neg", ["b"], "c"), "y")
    return source


def quantized_source(zero_point=0):
    """The same, in QDQ form. The range of its first layer takes the place of the Relu."""
    source = Source("x", CUBE)

    def quantized(layer, x, output, *grid):
        source.convolution(layer, x, f"{output}/real")
        name, node = f"{output}/real/w", source.nodes.pop(f"{output}/real")
        _, shape, reals = source.constants.pop(name)
        steps = source.constant(f"{name}/steps", shape, [round(w * 256) for w in reals], "int8")
        source.add("DequantizeLinear", [steps, *source.grid(name, 1 / 256)], name)
        source.nodes[f"{output}/real"] = node
        source.round(f"{output}/real", output, *grid)

    quantized(FIRST, source.round("x", "x/rounded", 1 / 64), "a", 1 / 32, zero_point, "uint8")
    quantized(SECOND, "a", "b", 1 / 16)
    quantized(THIRD, source.round(source.add("Neg", ["b"], "c/real"), "c", 1 / 16), "y", 1 / 8)
    return source


class OnnxSource(CommandTest):
    def setUp(self):
        super().setUp()
        self.artifacts, self.path = self.folder / "artifacts", self.folder / "model.onnx"
        self.nets = {"b": net("x", 64, [FIRST, SECOND], "b"), "y": net("c", 16, [THIRD], "y")}
        self.ends = {"b": (["x"], ["b"]), "y": (["c"], ["y"])}
        self.build()
        self.input = ("-i", self.write("in.bin", FRAME))
        self.model = (self.artifacts, "--source", float_source().write(self.path))

    def build(self, nodes=50):
        shutil.rmtree(self.artifacts, ignore_errors=True)
        for name, layers in self.nets.items():
            c7x.write_subgraph(self.artifacts, name, layers)
        write_lists(self.artifacts, self.ends, nodes)

    def keep_first(self, nodes=50):
        del self.nets["y"], self.ends["y"]
        self.build(nodes)

    def verify(self, status, source, artifacts=None):
        return self.report(status, "verify", source.write(self.path), artifacts or self.artifacts)

    def output(self, *model):
        self.call(0, "run", *model, *self.input, "-o", self.folder / "out", "--layers")
        return struct.unpack("<64f", (self.folder / "out/output_0.bin").read_bytes())

    def findings(self, status, *more):
        report = self.report(status, "check", self.artifacts, "--model", self.path, *more)
        return report, {each["id"]: each for each in report["findings"]}

    def test_a_right_source_passes_with_and_without_names(self):
        for _ in range(2):
            report = self.verify(0, float_source())
            self.assertEqual(standings(report), ["fused", "within", "within", "on-cpu", "within"])
            rows = self.verify(0, quantized_source())["layers"]
            found = [row["noise"]["standing"] for row in rows if row["op"] in ("Conv", "Neg")]
            self.assertEqual(found, ["within", "within", "on-cpu", "within"])
            shutil.rmtree(self.artifacts / "tempDir", ignore_errors=True)

    def test_a_changed_number_fails_in_its_layer(self):
        for make, name, change, index in (
            (float_source, "sums/w", 0.05, 1),
            (float_source, "b/w", 0.1, 2),
            (float_source, "y/b", 0.3, 4),
            (quantized_source, "b/real/w/steps", 25, 7),
            (quantized_source, "a/real/b", 0.1, 3),
        ):
            with self.subTest(name):
                source = make()
                source.constants[name][2][1] += change
                self.assertEqual(self.verify(1, source)["first_mismatch"]["index"], index)

    def test_only_a_weight_at_its_limit_was_cut_off(self):
        header = c7x.Header(c7x.V9, calibration=2)
        for stored, status in ((127, 0), (100, 1)):
            weights = bytes([stored]) + THIRD.parameters["weights"][1:]
            layer = replace(THIRD, parameters=THIRD.parameters | {"weights": weights})
            c7x.write_subgraph(self.artifacts, "y", net("c", 16, [layer], "y"), header)
            source = float_source()
            source.constants["y/w"][2][0] = 4.0
            self.verify(status, source)

    def test_other_layers_fail(self):
        swapped = float_source()
        swapped.convolution(SECOND, "x", "sums")
        swapped.convolution(FIRST, "a", "b")
        self.verify(1, swapped)
        for op in ("Identity", "Abs"):
            source = float_source()
            source.add(op, ["sums"], "a")
            self.verify(1, source)
        self.verify(1, quantized_source(zero_point=128))
        self.nets["b"][2] = replace(FIRST, type=S8, activation=0)
        self.build()
        self.verify(1, quantized_source())

    def test_the_cpu_hides_no_layer_that_a_net_lacks(self):
        source = float_source()
        source.convolution(SECOND, "a", "early")
        source.add("Relu", ["early"], "b")
        self.assertIn("not-judged", standings(self.verify(3, source)))

    def test_the_cpu_hides_no_outputs_that_are_mixed_up(self):
        self.keep_first()
        layers = self.nets["b"][:4]
        self.ends["b"] = (["x"], ["a", "b"])
        source = float_source(whole=False)
        source.add("Sub", ["a", "b"], "y")
        layers[2] = replace(FIRST, name="a_netFormat")
        for status, names in ((0, "ab"), (3, "ba")):
            self.nets["b"] = layers + [
                replace(self.nets["b"][-1], inputs=[2 + k], id=8 + k, name=name, is_output=True)
                for k, name in enumerate(names)
            ]
            self.build()
            self.verify(status, source)

    def test_one_net_for_the_whole_model(self):
        self.keep_first(nodes=1)
        self.verify(0, float_source(whole=False))
        self.verify(3, float_source())
        self.assertIn("every node", self.findings(1)[1]["c7x-other-model"]["message"])
        (self.artifacts / "onnxrtMetaData.txt").unlink()
        bare = rename_as_sdk(self.artifacts, "b", "model")
        for path in (self.artifacts, bare):
            source = float_source(whole=False)
            self.verify(0, source, path)
            self.call(0, "check", path, "--model", self.path)
            source.constants["b/b"][2][0] += 0.3
            self.verify(1, source, path)
        self.output(bare, "--source", float_source().write(self.path))

    def test_a_net_may_take_integers(self):
        first = Layer(c7x.DATA, [], 0, "x/rounded/steps", CUBE, S8, 64)
        self.nets["b"] = [first, replace(FIRST, inputs=[0]), replace(SECOND, name="b/steps")]
        self.ends["b"] = ([first.name], ["b/steps"])
        self.build()
        self.verify(0, quantized_source())

    def test_a_sub_that_became_a_sum(self):
        source = Source("t0", [1, 2, 4, 6])
        source.add("Sub", [source.add("Mul", ["t0", "t0"], "t1"), "t0"], "t2")
        first, convert, total, last = doubling(0, 2, 64, channels_last=False)
        square = replace(total, id=4, name="t1", shift=7, parameters={"operation": 0})
        total = replace(total, inputs=[4, 1], scale=16, shift=7)
        self.nets, self.ends = {"s": [first, convert, square, total, last]}, {"s": (["t0"], ["t2"])}
        self.build()
        (cause,) = self.verify(1, source)["causes"]
        self.assertEqual((cause["id"], cause["confirmed"]), ("c7x-sub-as-sum", True))
        self.assertIn("c7x-sub-as-sum", self.findings(1)[1])

    def test_the_nets_run_beside_the_other_nodes(self):
        for source in (float_source(), quantized_source()):
            expected = self.output(source.write(self.path))
            found = self.output(*self.model)
            self.assertLess(max(abs(a - b) for a, b in zip(expected, found, strict=True)), 0.3)
            self.assertGreater(max(map(abs, found)), 1)
            self.call(0, "compare", *self.model, self.folder / "out", *self.input)
        self.call(0, "accuracy", float_source().write(self.path), self.artifacts, *self.input)

    def test_a_shape_that_is_read_within_a_net_is_a_constant(self):
        source = float_source()
        source.add("Reshape", ["y", source.add("Shape", ["a"], "sizes")], "z")
        self.verify(0, source)

    def test_traces_against_the_source(self):
        source = Source("t0", CUBE)
        source.add("Add", ["t0", "t0"], "t1")
        layers = [replace(each, shape=CUBE) for each in doubling(0, 1, 64, channels_last=False)]
        self.nets, self.ends = {"s": layers}, {"s": (["t0"], ["t1"])}
        self.build()
        c7x.write_trace(self.folder / "board", layers[2], [round(x * 64) for x in PIXELS])
        options = (*self.input, "--artifacts", self.artifacts, "--tolerance", "0.01")
        self.call(0, "compare", source.write(self.path), self.folder / "board", *options)

    def test_check_places_the_files_own_nodes(self):
        remark = "1\n7 node/c Neg outputAdjNodes 0 c inputAdjNodes 0 b diagInfo too odd\n"
        (self.artifacts / "tempDir/graphvizInfo.txt").write_text(remark)
        report, found = self.findings(0, "--deny", "Neg")
        self.assertEqual([row["subgraph"] for row in report["placement"]], [0, 0, 0, None, 1])
        self.assertIn("too odd", found["c7x-cpu-operator"]["message"])
        self.assertNotIn("c7x-partition-differs", found)
        self.assertIn("c7x-partition-differs", self.findings(0)[1])

    def test_what_does_not_fit_is_refused(self):
        def error():
            return self.call(2, "run", *self.model, *self.input).stderr

        float_source(whole=False).write(self.path)
        self.assertIn("no tensor 'c'", error())
        self.assertIn("c7x-other-model", self.findings(1)[1])
        source = float_source()
        source.add("Add", ["c", "x"], "y")
        source.write(self.path)
        self.assertIn("inputs alone", error())
        source = float_source()
        source.inputs = Source("x", [1, 4, 2, 8]).inputs
        source.write(self.path)
        self.assertIn("1x4x2x8", error())
        tflite = write_source(self.folder / "source.tflite", [("NEG", [0])])
        self.assertIn("ONNX Runtime", self.call(2, "verify", tflite, self.artifacts).stderr)
        (self.artifacts / "onnxrtMetaData.txt").unlink()
        self.assertIn("onnxrtMetaData.txt", error())
        self.assertIn("c7x-metadata-missing", self.findings(1)[1])


if __name__ == "__main__":
    unittest.main()
