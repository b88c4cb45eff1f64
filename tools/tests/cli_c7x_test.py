"""The C7x commands on nets and folders that the tests write."""

import random
import shutil
import struct
import unittest
from dataclasses import replace

import c7x_files as c7x
from c7x_files import Layer
from c7x_fixture import (
    BIASES,
    GEOMETRY,
    LAYERS,
    PIXELS,
    VALUES,
    C7xTest,
    patch,
    read_npy,
    shifted,
    spoil,
    sums,
    trace_of,
)
from c7x_source_fixture import doubling, rename_as_sdk, write_source
from cli_test import MODEL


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
        net = self.write("net.bin", c7x.net_bytes([*LAYERS[:3], replace(LAYERS[3], kind=42)]))
        self.assertIn("layer 3 (LayerNorm)", self.call(3, "run", net, "-i", self.input).stderr)
        self.assertEqual(self.run_layers(3, net, self.input)[1], {1: VALUES[1], 3: VALUES[3]})
        self.assertFalse((self.folder / "out/output_0.bin").exists())

    def test_an_unknown_version_gives_only_its_header(self):
        patch(self.net, 0, c7x.UNKNOWN)
        report = self.report(0, "inspect", self.net)
        self.assertEqual((report["layers"], report["parts"][0]["net"]["layer_count"]), ([], 9))
        self.assertIn("0x20260423", self.call(3, "run", self.net, "-i", self.input).stderr)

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
            self.assertIn(self.status("check", self.artifacts), (0, 1, 3))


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
        unknown = c7x.Header(c7x.UNKNOWN)
        c7x.write_subgraph(self.folder / "good", "5", LAYERS, unknown)
        arguments = (self.artifacts, "--known-good", self.folder / "good")
        self.assertEqual(set(self.findings(1, *arguments)), {"c7x-version", "c7x-descriptor-size"})
        c7x.write_subgraph(self.artifacts, "23", LAYERS, unknown)
        self.assertIn("c7x-known-good", self.findings(3, *arguments, severity="note"))

    def test_a_net_that_is_not_read_in_full_never_passes(self):
        statuses = {c7x.V10_0: 1, c7x.V11_0: 1, c7x.V10: 3, c7x.V11_2: 3, c7x.UNKNOWN: 3}
        for version, status in statuses.items():
            c7x.write_subgraph(self.artifacts, "23", LAYERS, version)
            known = version != c7x.UNKNOWN
            self.call(0 if known else 3, "check", self.artifacts)
            good = self.write("good.bin", self.net.read_bytes())
            for options in ([], ["--known-good", good]):
                self.net.write_bytes(good.read_bytes()[:-1])
                self.call(1 if known else 3, "check", self.artifacts, *options)
                self.net.write_bytes(good.read_bytes())
                patch(self.net, 8, 8)  # One layer fewer than the first section holds.
                self.call(status, "check", self.artifacts, *options)

    def test_the_cores_must_fit_the_soc(self):
        socs = {"am68a": (1, 1), "j742s2": (1, 4), "am62a": (4, 1), "j722s": (4, 2)}
        for device, cores in socs.values():
            header = c7x.Header(c7x.V11_0, cores=cores, cores_in_use=1, device=device)
            c7x.write_subgraph(self.artifacts, "23", LAYERS, header)
            for soc, (its_device, its_cores) in socs.items():
                wanted = {"c7x-device"} if its_device != device else set()
                wanted |= {"c7x-cores", "c7x-descriptor-size"} if its_cores != cores else set()
                found = self.findings(int(bool(wanted)), self.artifacts, "--target", soc)
                self.assertEqual(set(found), wanted)
        good = self.write("good.bin", c7x.pack_net(LAYERS, replace(header, cores=1)))
        self.assertEqual(set(self.findings(1, self.net, "--known-good", good)), {"c7x-cores"})
        self.descriptor.write_bytes(c7x.descriptor_bytes(LAYERS, 94616))
        self.assertEqual(set(self.findings(1)), {"c7x-descriptor-size"})

    def test_release_11_2_has_one_form_for_all_socs(self):
        for in_use, status in ((1, 0), (4, 1)):
            header = c7x.Header(c7x.V11_2, cores=4, cores_in_use=in_use, device=1)
            c7x.write_subgraph(self.artifacts, "23", LAYERS, header)
            self.call(status, "check", self.artifacts, "--target", "am68a")

    def test_bundles_and_tvm_folders_are_recognised(self):
        net = self.net.read_bytes()
        self.net.write_bytes(struct.pack("7I", c7x.V11_2, 0xFF00FF00, 1, 28, len(net), 0, 0) + net)
        self.assertIn("bundles", self.findings(3, severity="warning")["c7x-net-not-read"])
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


class NamesOfTheSdk(C7xTest):
    def setUp(self):
        super().setUp()
        self.net = rename_as_sdk(self.artifacts, "23", "my_net_1")
        self.descriptor = self.artifacts / "tidl_io_my_net_1_1.bin"

    def test_every_command_takes_them(self):
        traces = self.traces("traces")
        for path in (self.artifacts, self.net):
            self.assertEqual(self.report(0, "check", path)["findings"], [])
            report = self.report(0, "inspect", path)
            self.assertEqual(
                (report["outputs"][0]["name"], report["layers"][2]["name"]), ("out", "conv")
            )
            self.call(0, "run", path, "-i", self.input)
            self.call(0, "compare", path, traces, "--require-all")
        self.call(0, "compare", self.artifacts, traces, self.artifacts)

    def test_each_net_is_a_model_of_its_own(self):
        shutil.copy(self.net, self.artifacts / "tidl_net_other.bin")
        self.assertIn("tidl_io_other_1.bin", self.findings(1)["c7x-descriptor-missing"])
        shutil.copy(self.descriptor, self.artifacts / "tidl_io_other_1.bin")
        self.assertEqual(self.report(0, "check", self.artifacts)["subgraphs"], 2)
        error = self.call(2, "run", self.artifacts, "-i", self.input).stderr
        self.assertIn("2 nets. Give one net", error)
        spoil(trace_of(self.traces("traces"), 3))
        self.call(1, "compare", self.net, self.folder / "traces")

    def test_a_runtime_does_not_find_them(self):
        self.allowed.write_text("1 1 0")
        self.assertEqual(set(self.findings(1)), {"c7x-pair-missing"})

    def test_an_empty_net_is_truncated(self):
        self.net.write_bytes(b"")
        for path in (self.artifacts, self.net):
            self.assertEqual(set(self.findings(1, path)), {"c7x-net-truncated"})

    def test_an_am57x_network_of_such_a_name_is_none(self):
        self.descriptor.unlink()
        self.net.write_bytes(struct.pack("3i", 14, 1, 2) + bytes(500))
        self.assertIn("expected a folder of C7x", self.call(2, "check", self.artifacts).stderr)

    def test_a_pitch_below_the_padded_plane_and_no_raw_type(self):
        for offset, value in {1176: 1, 1304: 1, 1560: 2, 920: 7 * 6 + 1, 1816: -1}.items():
            patch(self.descriptor, offset, value)
        self.assertEqual(self.report(0, "check", self.artifacts)["findings"], [])
        described = self.report(0, "inspect", self.descriptor)["inputs"][0]
        self.assertEqual((described["pads"], described["channel_pitch"]), ([1, 1, 0, 2], 43))


class Subtractions(C7xTest):
    def setUp(self):
        super().setUp()
        self.source = write_source(self.folder / "m.tflite", [("RELU", [0]), ("SUB", [0, 1])])
        self.allowed.write_text("1 2 0 1")
        for path in self.artifacts.rglob("23_*"):
            path.unlink()

    def compile(self, version, negates=False, weights=None):
        first, convert, total, last = doubling(0, 2, 32)
        scaling = {"weights": bytes(2), "bias": bytes(4), "weight_scale": 1.0, "bias_scale": 1.0}
        relu = Layer(c7x.BATCH_NORM, [1], 4, "t1", convert.shape, scale=32, parameters=scaling)
        negation = [replace(relu, inputs=[4], id=5, name="t1_negated")] if negates else []
        total = replace(total, inputs=[1, 5 if negates else 4])
        if weights:
            total.kernel_kind, total.parameters = 0, {8: 1, "weights": struct.pack("2b", *weights)}
        header = c7x.Header(version, style=6 if weights else 2)
        c7x.write_subgraph(
            self.artifacts, "2", [first, convert, relu, *negation, total, last], header
        )

    def found(self, status):
        report = self.report(status, "check", self.artifacts, "--model", self.source)
        return [
            (f["severity"], f["layer"], f["op"])
            for f in report["findings"]
            if f["id"] == "c7x-sub-as-sum"
        ]

    def test_the_net_decides_in_any_release(self):
        for version in (c7x.V10_0, c7x.V11_2):
            self.compile(version)
            self.assertEqual(self.found(1), [("error", 1, "SUB")])
            self.compile(version, negates=True)
            self.assertEqual(self.found(0), [])
        self.compile(c7x.V11_2, weights=(100, -100))
        self.assertEqual(self.found(0), [])
        self.compile(c7x.V11_2, weights=(100, 100))
        self.assertEqual(self.found(1), [("error", 1, "SUB")])

    def test_without_names_the_release_decides(self):
        for version, severities in (
            (c7x.V10_0, ["error"]),
            (c7x.V11_0, ["warning"]),
            (c7x.V11_2, []),
        ):
            self.compile(version)
            shutil.rmtree(self.artifacts / "tempDir")
            found = self.found(int(version == c7x.V10_0))
            self.assertEqual([severity for severity, *_ in found], severities)

    def test_a_net_of_the_sdk(self):
        self.compile(c7x.V11_0)
        rename_as_sdk(self.artifacts, "2", "m")
        self.assertEqual(self.found(1), [("error", 1, "SUB")])
        self.assertEqual(
            set(self.findings(1, self.artifacts, "--model", MODEL)), {"c7x-other-model"}
        )

    def test_the_estimate_warns(self):
        estimate = (self.source, "--target", "am69a")
        self.assertIn("10.0", self.findings(0, *estimate, severity="warning")["c7x-sub-as-sum"])
        self.assertEqual(self.findings(0, *estimate, "--deny", "SUB", severity="warning"), {})


if __name__ == "__main__":
    unittest.main()
