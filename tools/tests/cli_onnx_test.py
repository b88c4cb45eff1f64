"""ONNX models: their files, their layers, and what is refused. The vectors cover the arithmetic."""

import json
import shlex
import shutil
import struct
import sys
import unittest

from cli_test import PROGRAM, ROOT, CommandTest
from dump_fixture import npy
from onnx_files import external, model, node, tensor, value

VECTORS = ROOT / "vectors/onnx"
X = value("x", "float32", [1, 2, 2, 2])


def floats(*values):
    return struct.pack(f"<{len(values)}f", *values)


def pair(source, name, scale="s", zero_point="z"):
    """Quantises to `name`_q, and dequantises to `name`."""
    return [
        node("QuantizeLinear", [source, scale, zero_point], [f"{name}_q"]),
        node("DequantizeLinear", [f"{name}_q", scale, zero_point], [name]),
    ]


def convolutions(dtype, count=2, branch=False):
    nodes, last = pair("x", "a0"), "a0"
    nodes.append(node("DequantizeLinear", ["w_q", "s"], ["w"]))
    for k in range(1, count + 1):
        nodes += [node("Conv", [last, "w"], [f"c{k}"], name=f"conv{k}"), *pair(f"c{k}", f"a{k}")]
        last = f"a{k}"
    if branch:
        nodes += [node("Add", [last, "a1"], ["sum"]), *pair("sum", "y")]
    constants = [
        tensor("s", "float32", [], [0.25]),
        tensor("z", dtype, [], [100 if dtype == "uint8" else -28]),
        tensor("w_q", "int8", [2, 2, 1, 1], [3, -1, 2, 5]),
    ]
    return model(nodes, [X], ["y" if branch else last], constants)


class OnnxTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.input = self.write("x.bin", floats(1, -2, 3.5, 0, 4, -1.25, 2, 7))

    def save(self, content):
        return self.write("m.onnx", content)

    def outputs(self, content, *inputs):
        words = [word for each in inputs or [self.input] for word in ("-i", each)]
        self.call(0, "run", self.save(content), *words, "-o", self.folder / "out", "--force")
        return [path.read_bytes() for path in sorted(self.folder.glob("out/output_*.bin"))]

    def error(self, status, content):
        return self.call(status, "run", self.save(content), "-i", self.input).stderr


class Vectors(CommandTest):
    def test_the_nodes_that_stay_in_float_are_the_runtimes(self):
        kinds = {"Conv", "Gemm", "MatMul", "Add", "Mul", "AveragePool"}
        cases = sorted(VECTORS.glob("rewrites_*"))
        self.assertGreater(len(cases), 40)
        for case in cases:
            stated = json.loads((case / "case.json").read_text())["note"].partition(": ")[2]
            rows = self.report(0, "inspect", case / "model.onnx")["layers"]
            parts = (
                part for each in {r["index"]: r["parts"] for r in rows}.values() for part in each
            )
            left = [
                kind
                for part in parts
                if (kind := part.removeprefix("Global").replace("HardSwish", "Mul")) in kinds
            ]
            self.assertEqual(", ".join(sorted(left)) or "nothing", stated, case.name)

    def test_observing_a_frame_and_the_choice_of_kernels_change_nothing(self):
        for case in sorted(VECTORS.glob("*"))[::2]:
            inputs = [word for path in sorted(case.glob("input_*")) for word in ("-i", path)]
            results = []
            for options in ([], ["--layers"], ["--kernels", "reference"]):
                out = self.folder / case.name / str(len(results))
                self.call(0, "run", case / "model.onnx", *inputs, "-o", out, *options)
                results.append([path.read_bytes() for path in sorted(out.glob("output_*"))])
            self.assertEqual(results[1:], results[:1] * 2, case.name)

    def test_the_runtimes_own_outputs_are_never_a_mismatch(self):
        for case in sorted(VECTORS.glob("corner_*")):
            inputs = [word for path in sorted(case.glob("input_*")) for word in ("-i", path)]
            dumps = self.folder / case.name
            dumps.mkdir()
            for path in case.glob("expected_*"):
                shutil.copy(path, dumps / path.name.replace("expected", "output"))
            is_exact = "tolerance" not in json.loads((case / "case.json").read_text())
            with self.subTest(case.name):
                self.call(0 if is_exact else 3, "compare", case / "model.onnx", dumps, *inputs)


class WrongDevices(OnnxTest):
    def compare(self, status, content, dumps, *options):
        folder = self.folder / f"dumps_{len(list(self.folder.iterdir()))}"
        folder.mkdir()
        for name, values in dumps.items():
            (folder / name).write_bytes(values)
        return self.call(status, "compare", self.save(content), folder, "-i", self.input, *options)

    def test_a_tolerance_counts_steps_of_a_dequantised_output(self):
        content = convolutions("uint8")
        first, *rest = struct.unpack("<8f", *self.outputs(content))
        for status, error in ((0, 0.25), (1, 0.5)):
            dumps = {"a2.bin": floats(first + error, *rest)}
            self.compare(status, content, dumps, "--tolerance", "1")

    def test_no_tolerance_covers_a_flag(self):
        zero = tensor("zero", "float32", [], [0.0])
        content = model([node("Less", ["x", "zero"], ["y"])], [X], ["y"], [zero])
        self.compare(0, content, {"y.bin": bytes([0, 1, 0, 0, 0, 1, 0, 0])}, "--tolerance", "1")
        self.compare(1, content, {"y.bin": bytes([1, 1, 0, 0, 0, 1, 0, 0])}, "--tolerance", "1")

    def test_a_skipped_transpose_is_not_a_layout_of_the_dumps(self):
        nodes = [node("Transpose", ["x"], ["a"], perm=[0, 3, 1, 2]), node("Neg", ["a"], ["y"])]
        content = model(nodes, [value("x", "float32", [1, 1, 4, 2])], ["y"])
        values = struct.unpack("<8f", self.input.read_bytes())
        dumps = {
            "a.npy": npy("<f4", (1, 1, 4, 2), floats(*values)),
            "y.npy": npy("<f4", (1, 1, 4, 2), floats(*(-float(each) for each in values))),
        }
        self.assertIn("may be the device's mistake", self.compare(3, content, dumps).stdout)

    def test_an_inexact_layer_before_it_does_not_excuse_a_layer_that_runs_alone(self):
        weights = [37, -11, 23, 41]
        nodes = [
            *pair("x", "a"),
            node("Sin", ["a"], ["sine"]),
            *pair("sine", "b"),
            node("DequantizeLinear", ["w_q", "fine"], ["w"]),
            node("Conv", ["b", "w"], ["c"]),
            *pair("c", "y"),
        ]
        constants = [
            tensor("s", "float32", [], [0.05]),
            tensor("fine", "float32", [], [0.02]),
            tensor("z", "uint8", [], [100]),
            tensor("w_q", "int8", [2, 2, 1, 1], weights),
        ]
        right, wrong = (struct.pack("4b", *each) for each in (weights, [47, *weights[1:]]))
        device = self.write(
            "device.py",
            f"""import pathlib, subprocess, sys
case, out = map(pathlib.Path, sys.argv[1:])
spoiled = out.parent / "spoiled.onnx"
spoiled.write_bytes((case / "model.onnx").read_bytes().replace({right}, {wrong}))
subprocess.check_call([{str(PROGRAM)!r}, "run", spoiled, "-i", case / "input_0.bin", "-o", out])
""".encode(),
        )
        path = self.save(model(nodes, [X], ["y"], constants))
        command = shlex.join([sys.executable, str(device)]) + " {case} {out}"
        text = self.call(1, "bisect", path, "-i", self.input, "--device", command).stdout
        self.assertRegex(text, r"Run alone.*layer 6 \(Conv\) is wrong too")


class Layers(OnnxTest):
    def test_a_layer_has_its_nodes_number_and_name_and_its_tensors_name(self):
        rows = self.report(0, "inspect", self.save(convolutions("uint8")))["layers"]
        self.assertEqual(
            [(r["index"], r["op"], r.get("module"), r["name"], r["parts"]) for r in rows[1:3]],
            [
                (3, "Conv", "conv1", "a1_q", ["QLinearConv"]),
                (6, "Conv", "conv2", "a2_q", ["QLinearConv"]),
            ],
        )
        self.assertEqual(
            (rows[1]["shape"], rows[1]["scale"], rows[1]["zero_point"]), ([1, 2, 2, 2], 0.25, 100)
        )

    def test_an_int8_tensor_with_two_readers_keeps_its_neighbours_in_float(self):
        path = self.save(convolutions("int8", branch=True))
        report = self.report(0, "inspect", path)
        bounds = {r["module"]: r.get("bound") for r in report["layers"] if r["op"] == "Conv"}
        step = {"absolute": 1, "relative": 0}
        self.assertEqual(bounds, {"conv1": step, "conv2": step})
        self.assertRegex(report["warnings"][0], r"layers 3, 6 \(Conv\): not exact.*by 1 step")
        findings = self.report(0, "check", path)["findings"]
        self.assertEqual([f["layer"] for f in findings if f["id"] == "onnx-float-layer"], [3, 6])
        self.assertEqual(
            self.report(0, "inspect", self.save(convolutions("uint8", branch=True)))["warnings"], []
        )

    def test_one_wrong_value_is_found_in_its_layer_with_planar_coordinates(self):
        path, out = self.save(convolutions("uint8")), self.folder / "out"
        self.call(0, "run", path, "-i", self.input, "-o", out, "--layers")
        self.call(0, "compare", path, out, "-i", self.input)
        (dump,) = out.glob("layers/layer_*3_*.npy")
        content = bytearray(dump.read_bytes())
        content[-4] ^= 1
        dump.write_bytes(content)
        first = self.report(1, "compare", path, out, "-i", self.input)["first_mismatch"]
        self.assertEqual(
            (first["index"], first["differences"][0]["coordinates"]), (3, [0, 1, 0, 0])
        )

    def test_a_dump_from_inside_a_group_shows_a_run_without_optimisation(self):
        path = self.save(convolutions("uint8", count=1))
        exposed = convolutions("uint8", count=1).replace(b"b\x04\n\x02a1", b"b\x04\n\x02c1")
        (inner,) = self.outputs(exposed)
        (output,) = self.outputs(convolutions("uint8", count=1))
        (self.folder / "dumps").mkdir()
        self.write("dumps/a1.bin", output)
        self.write("dumps/c1.bin", inner)
        report = self.report(0, "compare", path, self.folder / "dumps", "-i", self.input)
        self.assertEqual(report["arithmetic"], "onnxruntime-unoptimized")
        self.call(
            3,
            "compare",
            path,
            self.folder / "dumps",
            "-i",
            self.input,
            "--arithmetic",
            "onnxruntime",
        )

    def test_a_constant_from_an_inexact_function_passes_its_bound_on(self):
        nodes = [node("Sin", ["c"], ["position"]), node("Add", ["x", "position"], ["y"])]
        path = self.save(model(nodes, [X], ["y"], [tensor("c", "float32", [2], [1.0, 2.0])]))
        (row,) = self.report(0, "inspect", path)["layers"]
        self.assertEqual((row["op"], row["basis"]), ("Add", "assumed"))

    def test_an_open_batch_is_one_or_what_is_given(self):
        nodes = [
            node("Shape", ["x"], ["n"], end=1),
            node("Concat", ["n", "rest"], ["to"], axis=0),
            node("Reshape", ["x", "to"], ["y"]),
        ]
        path = self.save(
            model(
                nodes,
                [value("x", "float32", ["n", 2, 2])],
                ["y"],
                [tensor("rest", "int64", [1], [-1])],
            )
        )
        for options, shape in (((), [1, 4]), (("--input-shape", "2x2x2"), [2, 4])):
            report = self.report(0, "inspect", path, *options)
            self.assertEqual(
                ([r["shape"] for r in report["layers"]], report["warnings"]), ([shape], [])
            )
        self.assertIn("?x2x2", self.call(2, "inspect", path, "--input-shape", "1x2x3").stderr)

    def test_other_open_sizes_are_pointed_out(self):
        path = self.save(
            model([node("Relu", ["x"], ["y"])], [value("x", "float32", [1, "time"])], ["y"])
        )
        self.assertIn("--input-shape", self.report(0, "inspect", path)["warnings"][0])

    def test_nodes_in_any_order_run(self):
        nodes = [node("Neg", ["r"], ["y"]), node("Relu", ["x"], ["r"])]
        self.assertEqual(
            self.outputs(model(nodes, [X], ["y"])), [floats(-1, -0.0, -3.5, -0.0, -4, -0.0, -2, -7)]
        )

    def test_a_long_chain_needs_no_deep_stack(self):
        nodes = [node("Neg", [f"t{k}"], [f"t{k + 1}"]) for k in range(20_000)]
        content = model(nodes, [value("t0", "float32", [8])], ["t20000"])
        self.assertEqual(self.outputs(content), [self.input.read_bytes()])


class Refusals(OnnxTest):
    def test_what_is_unknown_is_named(self):
        unknown = {
            "Einsum": node("Einsum", ["x"], ["y"], equation="abcd->a"),
            "attribute 'slope'": node("Relu", ["x"], ["y"], slope=2),
            "float64": node("Cast", ["x"], ["y"], to=11),
            "dilation": node("AveragePool", ["x"], ["y"], kernel_shape=[1, 1], dilations=[2, 2]),
        }
        for name, one in unknown.items():
            self.assertIn(name, self.error(3, model([one], [X], ["y"])))
        self.call(3, "check", self.folder / "m.onnx")
        self.assertIn("operator set 7", self.error(3, model([], [X], ["x"], opset=6)))

    def test_a_layer_behind_an_unknown_one_needs_no_memory_for_its_steps(self):
        nodes = [node("Unheard", ["x"], ["a"]), node("ReduceLogSumExp", ["a"], ["y"])]
        path = self.save(model(nodes, [X], [value("a", "float32", [1, 4096]), "y"]))
        findings = self.report(3, "check", path)["findings"]
        self.assertEqual([f["layer"] for f in findings if f["id"] == "not-simulated"], [0])

    def test_what_is_invalid_is_placed(self):
        relu = node("Relu", ["x"], ["y"])
        invalid = {
            r"node 0 \(Relu\): nothing defines 'x'": model([relu], [], ["y"]),
            r"node 1 \(Relu\): 'y' is defined twice": model([relu, relu], [X], ["y"]),
            "cycle": model([node("Relu", ["y"], ["y"])], [X], ["y"]),
            "tensor 'c': expected 12 bytes": model(
                [relu], [X], ["y"], [tensor("c", "float32", [3], [1.0])]
            ),
            "cut short": model([relu], [X], ["y"])[:30],
            "operator 0 .*do not multiply": model(
                [node("MatMul", ["x", "c"], ["y"])],
                [X],
                ["y"],
                [tensor("c", "float32", [3], [1.0] * 3)],
            ),
        }
        for pattern, content in invalid.items():
            self.assertRegex(self.error(2, content), f"m.onnx: .*{pattern}")
        findings = self.report(1, "check", self.folder / "m.onnx")["findings"]
        self.assertEqual([each["id"] for each in findings], ["invalid-operands"])

    def test_other_targets_do_not_take_it(self):
        for target in ("tflm", "ethos-u55-128", "executorch"):
            self.call(2, "check", self.save(convolutions("uint8")), "--target", target)


class ExternalData(OnnxTest):
    def setUp(self):
        super().setUp()
        (self.folder / "model/weights").mkdir(parents=True)
        self.write("model/weights/c.data", floats(9, 10, 20))
        self.outside = self.write("secret.data", floats(9, 10, 20))

    def save(self, content):
        return self.write("model/m.onnx", content)

    @staticmethod
    def adding(location, **fields):
        constant = external("c", "float32", [2], location=location, **fields)
        return model([node("Add", ["x", "c"], ["y"])], [X], ["y"], [constant])

    def test_it_is_read_from_its_offset_and_moves_into_a_probe(self):
        expected = [floats(11, 18, 13.5, 20, 14, 18.75, 12, 27)]
        self.assertEqual(self.outputs(self.adding("weights/c.data", offset="4")), expected)
        self.call(0, "probe", self.folder / "model/m.onnx", "--all", "-o", self.folder / "p.onnx")
        (self.folder / "model/weights/c.data").unlink()
        self.assertEqual(self.outputs((self.folder / "p.onnx").read_bytes()), expected)

    def test_no_name_leads_out_of_the_folder(self):
        (self.folder / "model/link.data").symlink_to(self.outside)
        (self.folder / "model/up").symlink_to(self.folder)
        for name in (
            "../secret.data",
            str(self.outside),
            "weights/../../secret.data",
            "link.data",
            "up/secret.data",
            "",
        ):
            self.assertIn("within the model's folder", self.error(2, self.adding(name)), name)

    def test_a_model_that_is_a_link_may_have_its_data_where_that_leads(self):
        real = self.save(self.adding("c.data"))
        (self.folder / "cache").mkdir()
        (self.folder / "cache/m.onnx").symlink_to(real)
        (self.folder / "cache/c.data").symlink_to(self.folder / "model/weights/c.data")
        self.call(0, "inspect", self.folder / "cache/m.onnx")

    def test_missing_or_short_data_is_named(self):
        self.assertIn("'gone.data'", self.error(2, self.adding("gone.data")))
        self.assertIn("has only 12", self.error(2, self.adding("weights/c.data", offset="8")))
        self.assertIn("expected 8 bytes", self.error(2, self.adding("weights/c.data", length="12")))

    def test_it_is_never_overwritten(self):
        path, data = self.save(self.adding("weights/c.data")), self.folder / "model/weights/c.data"
        self.call(2, "probe", path, "--all", "-o", data, "--force")
        self.assertEqual(data.read_bytes(), floats(9, 10, 20))


if __name__ == "__main__":
    unittest.main()
