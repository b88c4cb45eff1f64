"""TI's nets from ONNX models, against sources that are rebuilt from their weights and names."""

import os
import shutil
import sys
import unittest
from pathlib import Path

import c7x_files as c7x
from c7x_onnx_fixture import Source
from c7x_source_fixture import standings
from cli_test import ROOT, CommandTest

sys.path.append(str(ROOT))
from tools.vectors.c7x.reader import read_net

DATA = Path(os.environ.get("BITTRUE_DATA", "absent"))
TEXT = DATA / "tidl-c7x/onnx-3sub-sdk90/artifacts"
SEGNET = DATA / "tidl-c7x-networks/segnet-sdk111/j722s"


def text_reader():
    """The nodes are those of graphvizInfo.txt. The middle net is not at hand."""
    source, x = Source("input", [1, 1, 32, 100]), "input"
    first, last = (
        [each for each in read_net((TEXT / name).read_bytes())[0] if each.kind == c7x.CONVOLUTION]
        for name in (
            "_cnn_cnn.5_relu_Relu_output_0_tidl_net.bin",
            "_Transpose_output_0_tidl_net.bin",
        )
    )
    layers = dict(zip((0, 2, 4, 5, 10), first + last, strict=True))
    for k in range(11):
        block = f"/cnn/cnn.{k}"
        if k in (1, 3, 6, 9):
            size = [2, 2 if k < 6 else 1]
            x = source.add(
                "MaxPool", [x], f"{block}/MaxPool_output_0", kernel_shape=size, strides=size
            )
            continue
        sums = f"{block}/conv/Conv_output_0"
        if k in layers:
            source.convolution(layers[k], x, sums)
        else:
            shape = [512, 256 if k == 7 else 512, 1, 1]
            weights = ((i * i % 251 - 125) / 50000 for i in range(shape[0] * shape[1]))
            source.add("Conv", [x, source.constant(f"{sums}/w", shape, weights)], sums)
        x = source.add("Relu", [sums], f"{block}/relu/Relu_output_0")
    x = source.add(
        "Reshape", [x, source.constant("sizes", [3], [1, 512, 24], "int64")], "/Reshape_output_0"
    )
    x = source.add("Transpose", [x], "/Transpose_output_0", perm=[2, 0, 1])
    x = source.add("MatMul", [x, source.constant("dense", [512, 2], [0.5] * 1024)], "products")
    source.add("Add", [x, source.constant("bias", [2], [1, 2])], "output")
    return source


def segmenter():
    layers = read_net(next(SEGNET.glob("tidl_net*")).read_bytes())[0]
    source = Source("input.1", [1, 3, 384, 768], "uint8")
    source.add("Cast", ["input.1"], "t0", to=1)
    for layer in layers[1:]:
        inputs, name = [f"t{k}" for k in layer.inputs], f"t{layer.id}"
        if layer.kind == c7x.ARGMAX:
            source.add("ArgMax", inputs, "740", axis=1)
        elif layer.kind == c7x.RESIZE:
            scales = source.constant("scales", [4], [1, 1, 4, 4])
            source.add("Resize", [*inputs, "", scales], name, mode="linear")
        else:
            if layer.kind == c7x.CONVOLUTION:
                source.convolution(layer, *inputs, f"{name}/sums")
            elif layer.kind == c7x.SUM:
                source.add("Add", inputs, f"{name}/sums")
            else:
                source.add("Concat", inputs, f"{name}/sums", axis=1)
            ends = (0, 256) if layer.type == c7x.U8 else (-128, 128)
            limits = [source.constant(f"{name}/{end}", [], [end / layer.scale]) for end in ends]
            source.add("Clip", [f"{name}/sums", *limits], name)
    return source


@unittest.skipUnless(TEXT.is_dir(), "BITTRUE_DATA does not hold TI's nets")
class RebuiltSources(CommandTest):
    def test_check_finds_the_compilers_partition(self):
        path = text_reader().write(self.folder / "model.onnx")
        report = self.report(1, "check", TEXT, "--model", path)
        errors = [each["id"] for each in report["findings"] if each["severity"] == "error"]
        self.assertEqual(errors, ["c7x-net-missing"])
        expected = [0] * 10 + [None] + [1] * 4 + [None] + [2] * 4 + [None] * 2
        self.assertEqual([row["subgraph"] for row in report["placement"]], expected)

    def test_verify_on_two_subgraphs(self):
        artifacts = shutil.copytree(TEXT, self.folder / "artifacts", copy_function=shutil.copyfile)
        lines = (TEXT / "onnxrtMetaData.txt").read_text().splitlines()
        kept = [line.replace("2:", "1:") for line in lines if not line.startswith("1:")]
        (artifacts / "onnxrtMetaData.txt").write_text("\n".join(kept))
        (artifacts / "allowedNode.txt").write_text(c7x.allowed_nodes([range(10), range(16, 20)]))
        source, path = text_reader(), self.folder / "model.onnx"
        # The last convolution has such coarse inputs that noise could explain any result.
        found = standings(self.report(3, "verify", source.write(path), artifacts))
        self.assertEqual(
            found[10:], ["on-cpu"] * 6 + ["not-judged"] * 3 + ["within"] + ["on-cpu"] * 2
        )
        (artifacts / "onnxrtMetaData.txt").write_text("\n".join(x for x in kept if x[0] != "1"))
        (artifacts / "allowedNode.txt").write_text(c7x.allowed_nodes([range(10)]))
        self.call(0, "verify", path, artifacts)
        for name, index in (("2/conv/Conv_output_0/w", 4), ("0/conv/Conv_output_0/b", 1)):
            source = text_reader()
            source.constants[f"/cnn/cnn.{name}"][2][5] += 2
            report = self.report(1, "verify", source.write(path), artifacts)
            self.assertEqual(report["first_mismatch"]["index"], index)

    def test_verify_on_a_bare_net(self):
        self.call(0, "verify", segmenter().write(self.folder / "model.onnx"), SEGNET)


if __name__ == "__main__":
    unittest.main()
