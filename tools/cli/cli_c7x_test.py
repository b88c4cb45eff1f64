"""The C7x commands on nets, folders and traces that the tests write."""

import ast
import math
import random
import re
import shutil
import struct
import subprocess
import unittest
from dataclasses import replace

import c7x_files as c7x
from c7x_files import F32, S8, U8, Layer
from cli_test import DEVICE, INPUT, MODEL, PROGRAM, ROOT, CommandTest

RANDOM = random.Random(7)
WEIGHTS = [RANDOM.randint(-128, 127) for _ in range(3 * 2 * 9)]
BIASES = [-300, 7, 120]
PIXELS = [RANDOM.randint(-300, 300) / 256 for _ in range(2 * 4 * 6)]
# Channels, groups, kernel, stride and dilation; pads; bias enabled.
GEOMETRY = dict(zip(range(44, 80, 4), (2, 3, 1, 3, 3, 1, 1, 1, 1), strict=True))
GEOMETRY |= {88: 1, 92: 1, 96: 1, 100: 1, 140: 1, 0: struct.pack("54b", *WEIGHTS)}
SYMMETRIC = GEOMETRY | {4: struct.pack("3h", *BIASES), 104: 10.0, 108: 100.0}
WINDOW = {8: 2, 12: 2, 16: 2, 20: 2}
LAYERS = [
    Layer(c7x.DATA, [], 0, "in", (1, 2, 4, 6), F32),
    Layer(c7x.CONVERT, [0], 1, "in_netFormat", (1, 2, 4, 6), S8, 128),
    Layer(c7x.CONVOLUTION, [1], 3, "conv", (1, 3, 4, 6), U8, 5, 7, 1, parameters=SYMMETRIC),
    Layer(c7x.CONCAT, [3, 1], 2, "concat", (1, 5, 4, 6), S8, 3, 7),
    Layer(c7x.SUM, [2, 2], 4, "sum", (1, 5, 4, 6), S8, 2, 6, parameters={8: 1}),
    Layer(c7x.POOLING, [4], 5, "max", (1, 5, 2, 3), S8, 2, parameters=WINDOW),
    Layer(c7x.POOLING, [5], 6, "out_netFormat", (1, 5, 1, 1), S8, 2, 12, parameters={4: 1}),
    Layer(c7x.CONVERT, [6], 7, "out", (1, 5, 1, 1), F32),
]


def shifted(value, shift, low=-128, high=127):
    return min(max((value + (1 << shift >> 1)) >> shift, low), high)


def sums(values, padding=0):
    def at(channel, y, x):
        return values[channel * 24 + y * 6 + x] if 0 <= y < 4 and 0 <= x < 6 else padding

    return [
        sum(WEIGHTS[o * 18 + k] * at(k // 9, y + k // 3 % 3 - 1, x + k % 3 - 1) for k in range(18))
        for o in range(3)
        for y in range(4)
        for x in range(6)
    ]


def expected_values():
    """By data id, from the rules in docs/tidl-c7x.md."""
    q = [shifted(int(math.copysign(abs(x) * 128 + 0.5, x)), 0) for x in PIXELS]
    conv = [shifted(s + BIASES[k // 24] * 12, 7, 0, 255) for k, s in enumerate(sums(q))]
    concat = [shifted(x * 76, 7) for x in conv] + [shifted(x * 3, 7) for x in q]
    total = [shifted(2 * x * 42, 6) for x in concat]
    corners = [c * 24 + y * 12 + x * 2 for c in range(5) for y in range(2) for x in range(3)]
    largest = [max(total[k + step] for step in (0, 1, 6, 7)) for k in corners]
    mean = [shifted(sum(largest[c * 6 : c * 6 + 6]) * 683, 12) for c in range(5)]
    out = [x / 2 for x in mean]
    return {0: PIXELS, 1: q, 3: conv, 2: concat, 4: total, 5: largest, 6: mean, 7: out}


VALUES = expected_values()


def read_npy(path):
    data = path.read_bytes()
    end = data.index(b"\n") + 1
    code = {"i1": "b", "u1": "B", "f4": "f"}[ast.literal_eval(data[10:end].decode())["descr"][1:]]
    return [value for (value,) in struct.iter_unpack(code, data[end:])]


def spoil(path, offset=0):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x20
    path.write_bytes(data)


def trace_of(folder, data_id):
    """The last core's."""
    pattern = rf"{data_id:04}_(0001_0001_)?00001_\d{{5}}_\d{{5}}x"
    return max(path for path in folder.glob("*.y") if re.search(pattern, path.name))


def patch(path, offset, value):
    data = bytearray(path.read_bytes())
    c7x.put(data, offset, value)
    path.write_bytes(data)


class C7xTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.artifacts = self.folder / "artifacts"
        c7x.write_subgraph(self.artifacts, "23", LAYERS)
        self.allowed = self.artifacts / "allowedNode.txt"
        self.allowed.write_text("1\n10\n" + "".join(f"{k}\n" for k in range(10)))
        self.net = self.artifacts / "23_tidl_net.bin"
        self.descriptor = self.artifacts / "23_tidl_io_1.bin"
        self.input = self.write("in.bin", struct.pack("48f", *PIXELS))

    def findings(self, status, *arguments, severity="error"):
        report = self.report(status, "check", *(arguments or [self.artifacts]))
        return {f["id"]: f["message"] for f in report["findings"] if f["severity"] == severity}

    def status(self, *arguments):
        return subprocess.run([PROGRAM, *arguments], capture_output=True, check=False).returncode

    def traces(self, name, layers=LAYERS, **form):
        for layer in layers:
            c7x.write_trace(self.folder / name, layer, VALUES[layer.id], **form)
        return self.folder / name


class Nets(C7xTest):
    def run_layers(self, status, net, data):
        out = self.folder / "out"
        shutil.rmtree(out, ignore_errors=True)
        rows = self.report(status, "run", net, "-i", data, "--layers", "-o", out)["layers"]
        files = [next((out / "layers").glob(f"*_tensor_{row['tensor']}.npy")) for row in rows]
        return rows, {row["tensor"]: read_npy(path) for row, path in zip(rows, files, strict=True)}

    def test_every_layout_gives_the_same_values(self):
        forms = [(c7x.V9, 1), (c7x.V11_1, 1), (c7x.V11_1, 2), (c7x.V11_1, 4), (c7x.V11_2, 4)]
        for version, cores in forms:
            net = self.write("net.bin", c7x.net_bytes(LAYERS, version, cores=cores))
            rows, values = self.run_layers(0, net, self.input)
            self.assertEqual(values | {0: PIXELS}, VALUES)
            self.assertEqual(rows[1]["basis"], "confirmed" if version == c7x.V9 else "documented")
            header = self.report(0, "inspect", net)["parts"][0]["net"]
            self.assertEqual((header["cores"], header["calibrated"]), (cores, True))

    def test_a_stored_output_stage_pads_with_the_zero_point(self):
        scales, shifts = [201, 128, 255], [16, 15, 40]
        stage = {24: struct.pack("3i", *BIASES), 28: bytes(scales), 32: bytes(shifts)}
        layers = [
            Layer(c7x.DATA, [], 0, "in", (1, 2, 4, 6), zero_point=-9),
            Layer(c7x.CONVOLUTION, [0], 1, "out", (1, 3, 4, 6), kernel_kind=0),
        ]
        layers[1].parameters = GEOMETRY | stage | {232: -50, 236: 90}
        net = self.write("net.bin", c7x.net_bytes(layers, c7x.V11_2, style=6, cores=4))
        _, values = self.run_layers(0, net, self.write("q.bin", struct.pack("48b", *VALUES[1])))
        expected = [
            shifted((s + BIASES[k // 24]) * scales[k // 24], shifts[k // 24], -50, 90)
            for k, s in enumerate(sums(VALUES[1], -9))
        ]
        self.assertEqual(values[1], expected)

    def test_a_run_stops_by_name(self):
        net = self.write("net.bin", c7x.net_bytes([*LAYERS[:3], replace(LAYERS[3], kind=7)]))
        self.assertIn("layer 3 (SoftMax)", self.call(3, "run", net, "-i", self.input).stderr)
        self.assertEqual(self.run_layers(3, net, self.input)[1], {1: VALUES[1], 3: VALUES[3]})
        self.assertFalse((self.folder / "out/output_0.bin").exists())

    def test_an_unknown_version_gives_only_its_header(self):
        patch(self.net, 0, c7x.V10)
        report = self.report(0, "inspect", self.net)
        self.assertEqual((report["layers"], report["parts"][0]["net"]["layer_count"]), ([], 9))
        self.assertIn("0x20241120", self.call(3, "run", self.net, "-i", self.input).stderr)

    def test_descriptors_of_every_size(self):
        for size in (37256, 37272, 94616, 189208, 378392):
            path = self.write("io.bin", c7x.descriptor_bytes(LAYERS, size))
            output = self.report(0, "inspect", path)["outputs"][0]
            found = (output["name"], output["tensor"], output["shape"][-3:], output["scale"])
            self.assertEqual(found, ("out", 7, [5, 1, 1], 1))
        path = self.write("io.bin", struct.pack("2i", 1, 2) + bytes(380944))
        self.assertEqual(self.report(0, "inspect", path)["outputs"], [])

    def test_damage_never_crashes(self):
        good, generator = self.net.read_bytes(), random.Random(1)
        words = [k for k in range(0, len(good) - 3, 4) if any(good[k : k + 4])]
        for _ in range(100):
            self.net.write_bytes(good)
            value = generator.choice([-(2**31), -1, 0, 1, 2, 3, 63, 2**15, 2**31 - 1])
            patch(self.net, generator.choice(words), value)
            self.assertIn(self.status("run", self.net, "-i", self.input), (0, 2, 3))
            self.assertIn(self.status("check", self.artifacts), (0, 1))


class Folders(C7xTest):
    def test_a_whole_folder_passes_and_is_left_alone(self):
        before = {p: p.read_bytes() for p in self.folder.rglob("*") if p.is_file()}
        for path in (self.artifacts, self.folder, self.net):
            self.assertEqual(self.report(0, "check", path)["subgraphs"], 1)
        self.findings(0, self.artifacts, "--model", MODEL, "--known-good", self.net)
        self.assertEqual(before, {p: p.read_bytes() for p in self.folder.rglob("*") if p.is_file()})

    def test_why_the_list_is_missing(self):
        def why(folder):
            return self.findings(1, folder)["c7x-allowed-nodes-missing"]

        scratch = self.artifacts / "tempDir"
        for path in (self.net, self.descriptor):
            shutil.copy(path, scratch)
        self.assertIn("one level up", why(scratch))
        self.allowed.unlink()
        self.assertIn("only the .bin files", why(self.artifacts))
        self.descriptor.unlink()
        self.assertIn("crashed", why(self.artifacts))
        self.net.unlink()
        (scratch / "23_calib_raw_data.bin").write_bytes(bytes(3 * 4 * 48))
        self.assertIn("fewer inferences", why(self.artifacts))
        self.assertIn("3 frames", self.call(1, "check", self.artifacts).stdout)

    def test_a_list_that_does_not_parse(self):
        for text in ("", "1 2 0", "1 1 0 5", "1 2 3 3", "1 1 x", "2 1 0", "1 1 2000000000"):
            self.allowed.write_text(text)
            self.assertEqual(set(self.findings(1)), {"c7x-allowed-nodes-invalid"}, text)
        self.allowed.write_bytes(b"\xef\xbb\xbf1\r\n\r\n1\r\n0\r\n")
        self.findings(0)

    def test_stale_and_missing_pairs(self):
        c7x.write_subgraph(self.artifacts, "7", LAYERS, c7x.V11_2)
        self.assertEqual(set(self.findings(1)), {"c7x-stale-pair", "c7x-mixed-nets"})
        self.assertIn("'7'", self.findings(1, self.artifacts, "--model", MODEL)["c7x-stale-pair"])
        self.allowed.write_text("3 1 0 1 2 1 4")
        self.assertIn("c7x-pair-missing", self.findings(1))

    def test_the_model_explains_cuts_and_must_fit(self):
        c7x.write_subgraph(self.artifacts, "12", LAYERS)
        self.allowed.write_text("2 4 0 1 2 3 5 5 6 7 8 9")
        found = self.findings(0, self.artifacts, "--model", MODEL, severity="warning")
        self.assertIn("node 4", found["c7x-several-subgraphs"])
        for text in ("2 2 0 1 5 5 6 7 8 9", "2 1 3 1 10"):
            self.allowed.write_text(text)
            self.assertIn("c7x-other-model", self.findings(1, self.artifacts, "--model", MODEL))

    def test_what_the_firmware_refuses(self):
        good = self.net.read_bytes()
        causes = {12: (4, "float-net"), 64: (0, "no-memory-plan"), 72: (0, "not-calibrated")}
        for offset, (value, cause) in causes.items():
            self.net.write_bytes(good)
            patch(self.net, offset, value)
            self.assertEqual(set(self.findings(1)), {f"c7x-{cause}"})
        for size in (0, 10, 100, 5000, len(good) - 1):
            self.net.write_bytes(good[:size])
            self.assertEqual(set(self.findings(1)), {"c7x-net-truncated"})
        self.net.write_bytes(good)
        self.assertEqual(set(self.findings(1, self.net, "--target", "am62a")), {"c7x-device"})
        self.descriptor.write_bytes(c7x.descriptor_bytes(LAYERS, 94616))
        self.assertEqual(set(self.findings(1)), {"c7x-descriptor-size"})
        self.descriptor.write_bytes(c7x.descriptor_bytes([LAYERS[0], replace(LAYERS[7], id=6)]))
        self.assertEqual(set(self.findings(1)), {"c7x-descriptor-mismatch"})

    def test_a_known_good_net_needs_no_layout(self):
        c7x.write_subgraph(self.folder / "good", "5", LAYERS, c7x.V10)
        found = self.findings(1, self.artifacts, "--known-good", self.folder / "good")
        self.assertEqual(set(found), {"c7x-version", "c7x-descriptor-size"})
        c7x.write_subgraph(self.artifacts, "23", LAYERS, c7x.V10)
        arguments = (self.artifacts, "--known-good", self.folder / "good")
        self.assertIn("c7x-net-not-read", self.findings(0, *arguments, severity="warning"))

    def test_bundles_and_tvm_folders_are_recognised(self):
        net = self.net.read_bytes()
        self.net.write_bytes(struct.pack("7I", c7x.V11_2, 0xFF00FF00, 1, 28, len(net), 0, 0) + net)
        self.assertIn("bundles", self.findings(0, severity="note")["c7x-net-not-read"])
        (self.artifacts / "deploy_lib.so").touch()
        self.assertIn("c7x-tvm", self.findings(3, severity="note"))

    def test_logs(self):
        def check(status, text, **which):
            log = self.write("log.txt", text.encode(which.pop("encoding", "utf-8")))
            return self.findings(status, self.artifacts, "--log", log, **which)

        start = (
            "VX_ZONE_ERROR:Enabled\r\n Number of subgraphs:1 , 10 nodes delegated out of 10 nodes\n"
        )
        failure = (
            "VX_ZONE_ERROR:[ownNodeKernelInit:527] Target kernel, TIVX_CMD_NODE_CREATE failed\n"
        )
        version = "Network version - 0x20230802, Expected version - 0x20241120\n"
        self.assertEqual(check(0, start, severity="warning"), {})
        self.assertIn("Likeliest first", check(1, start + failure)["c7x-log-node-create"])
        found = check(1, start + version + failure, encoding="utf-16")
        self.assertIn("c7x-log-version", found["c7x-log-node-create"])
        self.assertIn("c7x-log-nothing-offloaded", check(1, start.replace(", 10", ", 0")))
        self.allowed.unlink()
        self.assertIn("c7x-log-other-folder", check(1, start + failure, severity="warning"))


class Traces(C7xTest):
    def test_against_the_net_in_every_form(self):
        forms = [{}, {"base": "tidl_trace_23_"}, {"base": "mine_9", "cores": 3}]
        for k, form in enumerate(forms):
            traces = self.traces(str(k), **form)
            self.call(0, "compare", self.artifacts, traces, "-i", self.input, "--require-all")
            spoil(trace_of(traces, 2), 3)
            report = self.report(1, "compare", self.net, traces)
            self.assertEqual([report["first_mismatch"][key] for key in ("index", "errors")], [3, 1])

    def test_float_traces_and_strays(self):
        traces = self.folder / "traces"
        c7x.write_trace(traces, LAYERS[2], [x / 5 for x in VALUES[3]], floats=True)
        c7x.write_trace(traces, replace(LAYERS[3], shape=(1, 1, 2, 2)), [1, 2, 3, 4])
        c7x.write_trace(traces, LAYERS[4], VALUES[4], cores=2)[0].unlink()
        report = self.report(0, "compare", self.net, traces, "-i", self.input)
        self.assertEqual((report["coverage"]["layers"], len(report["unused_files"])), (1, 2))
        (short,) = c7x.write_trace(traces, LAYERS[5], VALUES[5][:-1])
        self.assertIn(
            short.name, self.call(2, "compare", self.net, traces, "-i", self.input).stderr
        )

    def test_the_simulation_resumes_after_an_unknown_layer(self):
        layers = [*LAYERS[:3], replace(LAYERS[3], kind=c7x.SOFTMAX), *LAYERS[4:]]
        self.net.write_bytes(c7x.net_bytes(layers))
        traces = self.traces("traces")
        self.assertEqual(self.report(0, "compare", self.net, traces)["coverage"]["layers"], 6)
        trace_of(traces, 2).unlink()
        self.assertEqual(self.report(0, "compare", self.net, traces)["coverage"]["layers"], 5)

    def test_board_against_host(self):
        host = self.traces("host", base="tidl_trace_23_")
        for cores in (0, 2):
            board = self.traces(f"board{cores}", base="tidl_trace_23_", cores=cores)
            self.call(0, "compare", self.artifacts, board, "--against", host, "--require-all")
        for data_id in (2, 3):
            spoil(trace_of(board, data_id))
        for version in (c7x.V9, c7x.V10):
            patch(self.net, 0, version)
            first = self.report(1, "compare", self.artifacts, board, "--against", host)
            self.assertEqual([first["first_mismatch"][key] for key in ("index", "tensor")], [2, 3])
            self.assertEqual(first["first_mismatch"]["differences"][0]["coordinates"], [0, 0, 2, 0])
        shutil.rmtree(self.artifacts / "tempDir")
        self.call(1, "compare", self.artifacts, board, "--against", host)
        self.call(2, "compare", self.artifacts, board, "--against", board)

    def test_a_missing_band_or_float_is_no_full_match(self):
        host, board = self.traces("host", cores=2), self.traces("board", cores=2)
        trace_of(board, 3).unlink()
        self.call(3, "compare", self.net, board, "--against", host, "--require-all")
        for folder, scale in ((host, 2), (board, 3)):
            c7x.write_trace(folder, LAYERS[4], [x / scale for x in VALUES[4]], floats=True)
        self.call(1, "compare", self.net, board, "--against", host)

    def test_builds_are_paired_by_name(self):
        board = self.folder / "board"
        layers = [replace(layer, id=2 * layer.id) for layer in LAYERS]
        for layer in layers:
            c7x.write_trace(board, layer, VALUES[layer.id // 2], cores=2)
        (board / "layer_info.txt").write_text(c7x.layer_info(layers, "2 "))
        self.call(0, "compare", self.net, board, "--against", self.traces("host"), "--require-all")


class Source(C7xTest):
    def trace_source(self, arithmetic, prequantized):
        """Traces of the demo model's layers, under their own data ids and in their own scales."""
        out, traces = self.folder / "out", self.folder / "traces"
        run = ("run", MODEL, "-i", INPUT, "--layers", "-o", out, "--arithmetic", arithmetic)
        layers = [Layer(c7x.DATA, [], 0, "image", (1, 3, 32, 32))]
        for row in self.report(0, *run)["layers"]:
            stored = read_npy(next(out.glob(f"layers/*_tensor_{row['tensor']}.npy")))
            _, height, width, channels = (
                row["shape"] if row["index"] < 8 else (1, 1, row["shape"][1], 1)
            )
            values = [x for channel in range(channels) for x in stored[channel::channels]]
            layer = Layer(
                c7x.SOFTMAX, [0], 20 - row["index"], row["name"], (1, channels, height, width)
            )
            layer.scale, layer.zero_point = row["scale"], row["zero_point"]
            if not prequantized:
                reals = [(x - layer.zero_point) * layer.scale for x in values]
                layer.scale, layer.zero_point = 127 / max(map(abs, reals)), 0
                values = [round(x * layer.scale) for x in reals]
            c7x.write_trace(traces, layer, values)
            layers.append(layer)
        layers[-1].name += "_netFormat"
        c7x.write_subgraph(self.artifacts, "23", layers)
        self.net.write_bytes(c7x.net_bytes(layers, style=5 if prequantized else 2))
        return traces

    def test_real_units_with_a_tolerance(self):
        traces = self.trace_source("tflite", prequantized=False)
        self.assertIn("--artifacts", self.call(2, "compare", MODEL, traces, "-i", INPUT).stderr)
        compare = ("compare", MODEL, traces, "-i", INPUT, "--artifacts", self.artifacts)
        self.call(1, *compare)
        self.call(0, *compare, "--tolerance", "0.5%", "--require-all")
        largest = max(row["max_abs"] for row in self.report(1, *compare)["layers"])
        self.call(0, *compare, "--tolerance", str(largest * 1.01))
        self.call(1, *compare, "--tolerance", str(largest * 0.99))
        spoil(trace_of(traces, 17))
        first = self.report(1, *compare, "--tolerance", "0.5%")["first_mismatch"]
        self.assertEqual((first["index"], first["errors"]), (3, 1))

    def test_a_prequantized_model_is_compared_exactly(self):
        traces = self.trace_source("tidl-c7x", prequantized=True)
        compare = ("compare", MODEL, traces, "-i", INPUT)
        report = self.report(0, *compare, "--artifacts", self.net, "--arithmetic", "tidl-c7x")
        self.assertIn("unverified", " ".join(report["warnings"]))
        self.assertNotIn("confirmed", {row["basis"] for row in report["layers"]})
        shutil.copy(next(self.artifacts.glob("tempDir/*.txt")), traces)
        self.call(0, *compare, "--arithmetic", "tidl-c7x", "--require-all")
        isolated = [row["isolated_max_abs"] for row in self.report(1, *compare)["layers"]]
        self.assertEqual(max(isolated[:-1]), 1)
        self.assertGreater(isolated[-1], 10)  # Its weights have a scale for each channel.


class AgainstOnOtherTargets(CommandTest):
    def test_tflite(self):
        self.call(0, "run", MODEL, "-i", INPUT, "--layers", "-o", self.folder)
        report = self.report(1, "compare", MODEL, DEVICE, "--against", self.folder / "layers")
        self.assertEqual([report["first_mismatch"][key] for key in ("index", "errors")], [1, 13])
        self.assertEqual(report["faulty_layers"], [1])
        self.call(
            3, "compare", MODEL, DEVICE / "tensor_3.npy", "--against", DEVICE / "tensor_6.npy"
        )

    def test_ethosu_frames(self):
        case = ROOT / "vectors/ethosu/conv_2d_int8_per_channel_u85-2048_size"
        output = self.write("output_0.bin", (case / "expected_0.bin").read_bytes())
        compare = ("compare", case / "model.tflite", output, "--against", case / "expected_0.bin")
        self.call(0, *compare, "--require-all")
        spoil(output, -1)
        self.assertEqual(self.report(1, *compare)["first_mismatch"]["errors"], 1)

    def test_am57_scales(self):
        case = ROOT / "vectors/tidl/every_layer"
        model = (case / "config.txt", "--root", case)
        for name in ("a", "b"):
            self.call(0, "run", *model, "--board-names", "-o", self.folder / name)
        compare = (
            "compare",
            *model,
            self.folder / "a/layers",
            "--against",
            self.folder / "b/layers",
        )
        self.call(0, *compare, "--require-all")
        info = self.folder / "a/layers/trace_dump_2_3x4.info"
        info.write_text(info.read_text().replace("dataQ: ", "dataQ: 1"))
        self.assertEqual(self.report(1, *compare)["first_mismatch"]["index"], 2)


if __name__ == "__main__":
    unittest.main()
