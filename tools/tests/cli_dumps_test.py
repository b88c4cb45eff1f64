"""compare on files, archives and bare outputs, on each target."""

import json
import os
import subprocess
import unittest
import zipfile
from dataclasses import replace
from pathlib import Path

import log_styles as styles
from cli_test import ROOT
from dump_fixture import NETWORK, DumpTest, channels_first, job, npy, simulate, unread


class Files(DumpTest):
    def test_a_final_output_alone(self):
        for status, t in ((0, self.layers[-1]), (1, self.layers[-1].damaged(1))):
            for name, data in (
                ("dump.bin", t.data),
                ("fvp.bin", t.data + bytes(54)),
                ("output.bin", t.data + b"\xaa" * 3),
                ("out.0", t.data),
                ("y.npy", npy("|i1", t.shape, t.data)),
                ("y.txt", styles.printout(t).encode()),
                ("y.csv", "\n".join(["0", *styles.rows(t.values, width=1)]).encode()),
                (
                    "pandas.csv",
                    "\n".join([",0", *styles.rows(t.values, width=1, lead="{at},")]).encode(),
                ),
                (
                    "sketch.log",
                    "\n".join(
                        styles.rows(t.reals, "{:f}", width=1, lead="output[{at}] = ")
                    ).encode(),
                ),
                (
                    "classes.log",
                    "\n".join(
                        ["Results:", *styles.rows(t.values, width=1, lead="  class {at}: ")]
                    ).encode(),
                ),
                (
                    "kit.log",
                    "\n".join(
                        [
                            "INFO - Final results:",
                            "INFO - Output tensor 0",
                            *styles.BODIES["upper hex"](t),
                        ]
                    ).encode(),
                ),
                ("benchmark.log", f"Output CRC32: 0x{t.crc:X}\n".encode()),
            ):
                with self.subTest(name):
                    self.assertEqual(
                        self.compare(status, self.write(name, data))["coverage"]["elements"], t.size
                    )

    def test_text_files_named_after_layers(self):
        for t in self.faulty():
            self.write(
                f"{t.index:03}_{t.op.lower()}.txt",
                "\n".join(styles.rows(t.values, width=1)).encode(),
            )
        self.write("README.txt", b"Captured on board 2, at 115200 baud\n")
        self.assert_found(self.compare(1, self.folder))

    def test_archives(self):
        for name in (lambda t: t.name, lambda t: f"arr_{t.index}", lambda t: f"tensor_{t.tensor}"):
            with zipfile.ZipFile(self.folder / "dump.npz", "w", zipfile.ZIP_DEFLATED) as archive:
                for t in self.faulty():
                    archive.writestr(name(t) + ".npy", npy("|i1", t.shape, t.data))
            report = self.compare(1, self.folder / "dump.npz")
            self.assert_found(report)
            self.assertEqual(report["coverage"]["layers"], len(self.layers))

    def test_transposed_dumps(self):
        turned = [channels_first(t) for t in self.layers]
        for lines in (styles.log(turned), styles.CHECKSUMS["short"](turned)):
            self.assertTrue(self.compare(0, lines, "--require-all")["dumps_transposed"])
        self.assert_found(self.compare(1, styles.log(channels_first(t) for t in self.faulty())))
        # One layer in the wrong order is that layer's fault.
        report = self.compare(1, styles.log([self.layers[0], turned[1], *self.layers[2:]]))
        self.assertEqual(
            (report["first_mismatch"]["index"], report["dumps_transposed"]), (1, False)
        )
        for t in turned:
            shape = (t.shape[0], t.shape[3], *t.shape[1:3]) if len(t.shape) == 4 else t.shape
            self.write(f"op{t.index}.npy", npy("|i1", shape, t.data))
        (self.folder / "uart.log").unlink()
        self.assertTrue(self.compare(0, self.folder, "--require-all")["dumps_transposed"])

    def test_layer_by_layer_recording(self):
        def record(tensors):
            outputs = [
                {
                    "tensor_index": t.tensor,
                    "dtype": 9,
                    "data": list(t.data),
                    "num_bytes": t.size,
                    "layer_number": t.index,
                }
                for t in tensors
            ]
            data = list(self.job[2].read_bytes())
            root = {
                "inputs": [{"dtype": 9, "data": data, "num_bytes": len(data)}],
                "subgraphs": [{"outputs": outputs}],
            }
            source = self.write("run.json", json.dumps(root).encode())
            subprocess.run(
                [
                    "flatc",
                    "-b",
                    "-o",
                    self.folder,
                    ROOT / "formats/dumps/layer_by_layer.fbs",
                    source,
                ],
                check=True,
            )
            return self.folder / "run.bin"

        self.assert_found(self.compare(1, record(self.faulty())))
        self.call(0, "compare", self.job[0], record(self.layers), "--require-all")
        other = record([replace(self.layers[0], values=(1, 2))])
        self.assertIn("another model", self.call(2, "compare", self.job[0], other).stderr)


class OtherTargets(DumpTest):
    def test_ethos_u_outputs(self):
        self.job = job(NETWORK)
        data = [path.read_bytes() for path in sorted(NETWORK.glob("expected_*.bin"))]
        halves = [d[: len(d) // 2] for d in data] + [d[len(d) // 2 :] for d in data]  # Two frames.
        outputs = [replace(self.layers[0], shape=(len(d),), values=tuple(d)) for d in halves]
        for status, tensors in ((0, outputs), (1, [*outputs[:-1], outputs[-1].damaged(5)])):
            joined = b"".join(t.data for t in tensors)
            joined += bytes(-len(joined) % 64)
            for dump in (
                styles.runner_list(tensors),
                styles.runner_list(tensors, old=True),
                styles.CHECKSUMS["unnumbered"](tensors),
                styles.each(lambda t: "\n".join(["", *styles.BODIES["upper hex"](t)]))(tensors),
                styles.rows(joined, "0x{:02x}", ", "),
                self.write("ofm.bin", joined),
            ):
                report = self.compare(status, dump)
                self.assertEqual(report["coverage"]["elements"], sum(map(len, data)))

    def test_sixteen_bits(self):
        self.use(ROOT / "vectors/ethosu/exp_int16_u85-1024_size")
        t = self.layers[-1]
        for body in (
            "decimal",
            "unsigned",
            "decimal bytes",
            "hex",
            "promoted hex",
            "xxd",
            "hex strings",
            "exponents",
        ):
            with self.subTest(body):
                report = self.compare(1, ["output:", *styles.BODIES[body](t.damaged(0, 1, 2))])
                self.assert_found(report, layer=t.index)

    def test_tidl(self):
        case = ROOT / "vectors/tidl/every_layer"
        self.job = [case / "config.txt", "--root", case]
        frames = simulate(*self.job)
        self.layers = [t for frame in frames for t in frame]
        for lines in (
            styles.log(self.layers, "tensor", "NumPy"),
            styles.log(self.layers, "layer", "decimal"),
        ):
            self.compare(0, lines, "--require-all")


class InjectedFaults(DumpTest):
    def test_every_case(self):
        if "BITTRUE_DATA" not in os.environ:
            self.assertNotIn("BITTRUE_REQUIRE_DATA", os.environ)
            self.skipTest("BITTRUE_DATA is not set")
        data = Path(os.environ["BITTRUE_DATA"])
        cases = sorted(data.glob("faults/case_*"))
        self.assertTrue(cases)
        for case in cases:
            with self.subTest(case.name):
                truth = json.loads((case / "truth.json").read_text())
                self.job = job(data / "tflite/corpus" / truth["model"])
                healthy = truth["first_mismatch"] is None
                report = self.compare(0 if healthy else 1, case / truth["dump"])
                if not healthy:
                    self.assert_found(report, truth["errors"], truth["first_mismatch"])
                if truth["faulty_layers"] is not None:
                    self.assertEqual(report["faulty_layers"], truth["faulty_layers"])
                self.assertEqual((report["gaps"], unread(report)), ([], []))


if __name__ == "__main__":
    unittest.main()
