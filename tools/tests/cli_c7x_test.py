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
    sums,
)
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


if __name__ == "__main__":
    unittest.main()
