"""compare on C7x traces, and on two sets of dumps."""

import shutil
import unittest
from dataclasses import replace

import c7x_files as c7x
from c7x_files import Layer
from c7x_fixture import LAYERS, VALUES, C7xTest, patch, read_npy, spoil, trace_of
from cli_test import DEVICE, INPUT, MODEL, ROOT, CommandTest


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
        report = self.report(3, "compare", self.net, traces, "-i", self.input)
        self.assertEqual((report["coverage"]["layers"], len(report["unused_files"])), (1, 2))
        (short,) = c7x.write_trace(traces, LAYERS[5], VALUES[5][:-1])
        self.assertIn(
            short.name, self.call(2, "compare", self.net, traces, "-i", self.input).stderr
        )

    def test_the_simulation_resumes_after_an_unknown_layer(self):
        layers = [*LAYERS[:3], replace(LAYERS[3], kind=c7x.SOFTMAX), *LAYERS[4:]]
        self.net.write_bytes(c7x.net_bytes(layers))
        traces = self.traces("traces")
        self.assertEqual(self.report(3, "compare", self.net, traces)["coverage"]["layers"], 6)
        trace_of(traces, 2).unlink()
        self.assertEqual(self.report(3, "compare", self.net, traces)["coverage"]["layers"], 5)

    def test_board_against_host(self):
        host = self.traces("host", base="tidl_trace_23_")
        for cores in (0, 2):
            board = self.traces(f"board{cores}", base="tidl_trace_23_", cores=cores)
            self.call(0, "compare", self.artifacts, board, "--against", host, "--require-all")
        for data_id in (2, 3):
            spoil(trace_of(board, data_id))
        for version in (c7x.V9, c7x.UNKNOWN):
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
