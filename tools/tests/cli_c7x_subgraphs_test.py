"""A folder of several C7x subgraphs, run together with its source model."""

import random
import shutil
import struct
import subprocess
import unittest
from dataclasses import replace

import c7x_files as c7x
from c7x_fixture import patch, read_npy, spoil
from c7x_source_fixture import doubling, planar, rename_as_sdk, write_source
from cli_test import MODEL, PROGRAM, CommandTest

STEPS = random.Random(3).sample(range(-119, 120, 2), 48)
PIXELS = [q / 32 for q in STEPS]
# The first and the last run on the C7x.
OPERATORS = [("ADD", [0, 0]), ("NEG", [1]), ("ADD", [2, 2])]
RESULT = [-4 * x for x in PIXELS]


def floats(values):
    return struct.pack(f"<{len(values)}f", *values)


class TwoSubgraphs(CommandTest):
    def setUp(self):
        super().setUp()
        self.artifacts, self.out = self.folder / "artifacts", self.folder / "out"
        self.source = write_source(self.folder / "source.tflite", OPERATORS)
        # The second takes and gives planes, so the runtime has to turn its tensors.
        self.nets = {"1": doubling(0, 1, 32), "3": doubling(2, 3, 16, channels_last=False)}
        for name, layers in self.nets.items():
            c7x.write_subgraph(self.artifacts, name, layers)
        self.allowed = self.artifacts / "allowedNode.txt"
        self.allowed.write_text("2\n1\n0\n1\n2\n")
        self.model = (self.artifacts, "--source", self.source)
        self.input = ("-i", self.write("in.bin", floats(PIXELS)))
        negated = [-q for q in planar(STEPS)]
        self.values = {
            "1": [PIXELS, planar(STEPS), planar(STEPS), [2 * x for x in PIXELS]],
            "3": [[q / 16 for q in negated], negated, negated, planar(RESULT)],
        }

    def trace(self, names=("1", "3"), plain=False):
        """The files, by subgraph and data id."""
        self.traces = self.folder / "traces"
        shutil.rmtree(self.traces, ignore_errors=True)
        return {
            (name, layer.id): c7x.write_trace(
                self.traces, layer, values, "tidl_trace" if plain else f"tidl_trace_{name}_"
            )[0]
            for name in names
            for layer, values in zip(self.nets[name], self.values[name], strict=True)
        }

    def compare(self, status, *more):
        return self.report(status, "compare", self.artifacts, self.traces, *more, *self.model[1:])

    def result(self, status=0):
        report = self.report(status, "run", *self.model, *self.input, "--layers", "-o", self.out)
        data = (self.out / "output_0.bin").read_bytes()
        return report, [value for (value,) in struct.iter_unpack("f", data)]


class Running(TwoSubgraphs):
    def test_nets_and_cpu_operators_are_one_program(self):
        report, values = self.result()
        self.assertEqual(values, RESULT)
        rows = report["layers"]
        self.assertEqual(
            [row["index"] for row in rows], [*range(1000, 1005), 1, *range(2000, 2005)]
        )
        for key in ("tensor", "name"):
            self.assertEqual(len({row[key] for row in rows}), len(rows))
        turned = read_npy(next(self.out.glob("layers/*_tensor_2001.npy")))
        self.assertEqual(turned, self.values["3"][1])
        self.assertEqual([rows[k]["basis"] for k in (0, 6)], ["documented", "assumed"])
        self.call(
            0, "compare", self.artifacts, self.out, *self.input, *self.model[1:], "--require-all"
        )

    def test_inspect_and_explain(self):
        report = self.report(0, "inspect", *self.model)
        self.assertEqual(
            [report[ends][0]["shape"] for ends in ("inputs", "outputs")], [[1, 4, 6, 2]] * 2
        )
        self.assertEqual(report["cpu_operators"], ["1 (NEG)"])
        self.assertIn("node 2, as layers 2000-2004", report["offloaded"][1])
        text = self.call(
            0, "explain", *self.model, *self.input, "--layer", "2002", "--at", "0,1,0,0"
        ).stdout
        self.assertIn(str(-STEPS[1]), text)

    def test_a_cpu_operator_between_the_nodes_of_one_subgraph(self):
        write_source(self.source, [("ADD", [0, 0]), ("NEG", [0]), ("RELU", [1]), ("SUB", [3, 2])])
        shutil.rmtree(self.artifacts)
        c7x.write_subgraph(self.artifacts, "3", doubling(0, 3, 32))
        self.allowed.write_text("1 2 0 2")
        self.assertEqual(self.result()[1], [3 * x for x in PIXELS])

    def test_a_net_of_the_sdk_is_placed_by_its_names(self):
        for path in self.artifacts.rglob("1_*"):
            path.unlink()
        net = rename_as_sdk(self.artifacts, "3", "tail")
        for path in (self.artifacts, net):
            self.model = (path, "--source", self.source)
            report, values = self.result()
            self.assertEqual(values, RESULT)
            self.assertEqual([row["index"] for row in report["layers"]][:3], [0, 1, 1000])

    def test_the_runtime_converts_what_the_net_does_not(self):
        layers = self.nets["3"]
        c7x.write_subgraph(self.artifacts, "3", [*layers[:2], replace(layers[2], name="t3")])
        report, values = self.result()
        self.assertEqual(values, RESULT)
        self.assertIn("converts between", " ".join(report["warnings"]))
        grid = {"type": "INT8", "quantization": {"scales": [0.5], "zero_points": [0]}}
        write_source(self.source, OPERATORS, changes={3: grid})
        self.assertIn("is not known", self.call(3, "run", *self.model, *self.input).stderr)

    def test_what_does_not_fit_is_refused(self):
        def error(source, status=2):
            return self.call(status, "run", self.artifacts, "--source", source, *self.input).stderr

        self.assertIn("--source", self.call(2, "run", self.artifacts, *self.input).stderr)
        self.assertIn("m.bin", error(self.write("m.bin", b"\x08\x07\x12" + bytes(30))))
        self.assertIn("is not the one that was compiled", error(MODEL))
        self.assertIn("names node 2", error(write_source(self.source, OPERATORS[:2])))
        write_source(self.source, OPERATORS, changes={3: {"name": "other"}})
        self.assertIn("output 't3'", error(self.source))
        write_source(self.source, OPERATORS, changes={0: {"shape": [1, 6, 4, 2]}})
        self.assertIn("1x6x4x2", error(self.source))
        write_source(self.source, OPERATORS)
        one = self.artifacts / "1_tidl_net.bin"
        self.assertIn("whole", self.call(2, "run", one, *self.model[1:], *self.input).stderr)
        one.unlink()
        self.assertIn("1_tidl_net.bin is missing", error(self.source))

    def test_subgraphs_that_wait_for_each_other_are_refused(self):
        write_source(self.source, [("ADD", [0, 0]), ("NEG", [1]), ("ADD", [1, 2])])
        layers = doubling(0, 1, 32) + [
            replace(layer, id=layer.id + 4, inputs=[k + 4 for k in layer.inputs])
            for layer in doubling(2, 3, 16)
        ]
        layers[3].is_output = layers[7].is_output = True
        c7x.write_subgraph(self.artifacts, "3", layers)
        self.allowed.write_text("1 2 0 2")
        self.assertIn("its own outputs", self.call(2, "run", *self.model, *self.input).stderr)

    def test_damage_never_crashes(self):
        generator = random.Random(2)
        self.trace(plain=True)
        for path in sorted(self.artifacts.glob("3_*.bin")):
            good = path.read_bytes()
            words = [k for k in range(0, len(good) - 3, 4) if any(good[k : k + 4])]
            for _ in range(60):
                value = generator.choice([-(2**31), -1, 0, 1, 2, 3, 63, 2**15, 2**31 - 1])
                patch(path, generator.choice(words), value)
                command = [
                    PROGRAM,
                    "compare",
                    self.artifacts,
                    self.traces,
                    *self.model[1:],
                    *self.input,
                ]
                self.assertIn(
                    subprocess.run(command, capture_output=True, check=False).returncode, range(4)
                )
                path.write_bytes(good)


class Comparing(TwoSubgraphs):
    def test_each_subgraph_has_its_own_traces(self):
        self.trace()
        self.compare(0, "--require-all")
        for name, index in (("1", 1002), ("3", 2002)):
            spoil(self.trace()[name, 2], 5)
            first = self.compare(1, *self.input)["first_mismatch"]
            self.assertEqual((first["index"], first["errors"]), (index, 1))

    def test_the_next_input_shows_the_cpu_operator(self):
        self.values["3"][0][7] += 1
        self.trace()
        self.assertEqual(self.compare(1)["first_mismatch"]["index"], 1)

    def test_another_rounding_on_the_cpu_is_no_mismatch(self):
        spoil(self.trace()["3", 0])
        self.compare(3)
        self.compare(0, "--tolerance", "1=0.001")
        self.compare(1, "--arithmetic", "tflite")

    def test_what_was_not_seen_is_said(self):
        self.trace(["1"])
        notes = " ".join(self.compare(3)["notes"])
        self.assertRegex(notes, "Not seen: subgraph '3'.*Not seen: layer 1, on the CPU")
        output = self.write("traces/output_0.bin", floats(RESULT))
        self.compare(0)
        output.write_bytes(floats([x + 1 for x in RESULT]))
        # The CPU's kernels may round otherwise, and the second net enlarge that.
        self.assertIn("layer 1", self.compare(3)["inconclusive_reason"])
        self.compare(1, "--arithmetic", "tflite")

    def test_the_plain_base_leaves_the_last_subgraph(self):
        files = self.trace(plain=True)
        self.assertIn("layers 1000-1003", " ".join(self.compare(0, *self.input)["notes"]))
        self.compare(3, *self.input, "--require-all")
        self.assertIn(
            "-i", self.call(2, "compare", self.artifacts, self.traces, *self.model[1:]).stderr
        )
        spoil(files["3", 2])
        self.assertEqual(self.compare(1, *self.input)["first_mismatch"]["index"], 2002)

    def test_the_plain_base_raises_no_alarm_for_another_subgraph(self):
        files = self.trace(["1"], plain=True)
        self.assertEqual(len(self.compare(3, *self.input, "--partial")["unused_files"]), 4)
        spoil(files["1", 2])
        self.compare(3, *self.input, "--partial")
        self.trace(plain=True)
        self.call(3, "compare", self.artifacts / "1_tidl_net.bin", self.traces, *self.input)

    def test_the_simulation_goes_on_past_what_cannot_run(self):
        write_source(self.source, [OPERATORS[0], ("RFFT2D", [1]), OPERATORS[2]])
        layers = self.nets["1"]
        c7x.write_subgraph(
            self.artifacts, "1", [*layers[:2], replace(layers[2], kind=42), layers[3]]
        )
        files = self.trace()
        self.assertRegex(" ".join(self.compare(3)["notes"]), "layer 1002.*layer 1 ")
        spoil(files["3", 2])
        self.assertEqual(self.compare(1)["first_mismatch"]["index"], 2002)

    def test_two_sets_take_no_source(self):
        self.trace()
        host = shutil.copytree(self.traces, self.folder / "host")
        self.call(0, "compare", self.artifacts, self.traces, "--against", host)
        self.call(2, "compare", self.artifacts, self.traces, "--against", host, *self.model[1:])


if __name__ == "__main__":
    unittest.main()
