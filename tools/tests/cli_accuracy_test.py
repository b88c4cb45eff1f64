"""`accuracy` as a user meets it."""

import array
import json
import struct
import unittest
import zlib

from cli_test import ROOT, CommandTest

PAIRS = ROOT / "vectors/accuracy"
FLOAT, INT8, DATA = (PAIRS / "vision" / n for n in ("float.tflite", "int8.tflite", "input_0.npy"))
FRAME = 16 * 16 * 3
VALUES = array.array("f", DATA.read_bytes()[-20 * FRAME * 4 :])


def npy(code, shape, data):
    header = repr({"descr": code, "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + bytes(data)


def png(pixels):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + zlib.crc32(content).to_bytes(4)

    rows = b"".join(b"\0" + pixels[at : at + 48] for at in range(0, FRAME, 48))
    parts = (
        b"IHDR" + struct.pack(">IIBBBBB", 16, 16, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(rows),
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (*parts, b"IEND")))


def frame(k):
    return VALUES[k * FRAME : (k + 1) * FRAME]


class Accuracy(CommandTest):
    def measure(self, *data, status=0, model=INT8):
        return self.report(status, "accuracy", FLOAT, model, "-i", *data)

    def fill(self, name, files):
        for path, content in files.items():
            (self.folder / name / path).parent.mkdir(parents=True, exist_ok=True)
            self.write(f"{name}/{path}", content)
        return self.folder / name

    def spoil(self, report, index, factor):
        old = struct.pack("<f", report["layers"][index]["scale"])
        new = struct.pack("<f", report["layers"][index]["scale"] * factor)
        self.assertEqual(INT8.read_bytes().count(old), 1)
        return self.write("spoiled.tflite", INT8.read_bytes().replace(old, new))

    def test_every_form_of_the_same_data_gives_the_same_figures(self):
        whole = self.measure(DATA)
        self.assertEqual((whole["schema"], whole["frames"], whole["verdict"]), (1, 20, "measured"))
        files = {f"{k}.npy": npy("<f4", (16, 16, 3), frame(k)) for k in range(20)}
        folder = self.fill("set", {**files, ".DS_Store": b"", "README.md": b""})
        doubles = self.write("d.npy", npy("<f8", (20, 16, 16, 3), array.array("d", VALUES)))
        raw = self.write("raw.bin", VALUES)
        for data in (
            [folder],
            [doubles],
            [raw],
            [DATA, "--threads", "3", "--kernels", "reference"],
        ):
            report = self.measure(*data)
            self.assertEqual(report["layers"], whole["layers"])
            self.assertEqual(report["data_sha256"], whole["data_sha256"])
        self.assertIn("README.md", self.measure(folder)["notes"][0])

    def test_a_pixel_is_the_stored_value_unless_it_is_normalised(self):
        pixels = [bytes(int(127.5 + 127 * x) for x in frame(k)) for k in range(4)]
        images = self.fill("images", {f"{k}.PNG": png(p) for k, p in enumerate(pixels)})
        arrays = self.write("pixels.npy", npy("|u1", (4, 16, 16, 3), b"".join(pixels)))
        stored = self.write("stored.bin", bytes(p ^ 128 for p in b"".join(pixels)))
        plain = self.measure(images)
        self.assertEqual(plain["inputs"][0]["cumulative"]["max_error"], 0)
        for data in ([arrays], [stored, "--raw-is-quantised"]):
            self.assertEqual(self.measure(*data)["layers"], plain["layers"])
        self.assertIn(
            "--raw-is-quantised", self.call(2, "accuracy", FLOAT, INT8, "-i", stored).stderr
        )
        options = ("--mean", "100", "--scale", "0.1")
        clipped = self.measure(images, *options)
        self.assertEqual(self.measure(arrays, *options)["layers"], clipped["layers"])
        self.assertIn("Check --mean and --scale", clipped["notes"][0])

    def test_labels_give_each_models_accuracy(self):
        self.call(0, "run", FLOAT, "-i", DATA, "-o", self.folder)
        scores = array.array("f", (self.folder / "output_0.bin").read_bytes())
        order = [sorted(range(10), key=lambda c, k=k: -scores[10 * k + c]) for k in range(20)]
        # Ten are the best class, five the second best, and five the worst.
        labels = [order[k][0 if k < 10 else 1 if k < 15 else 9] for k in range(20)]
        files = {f"{c}/{k}.bin": bytes(frame(k)) for k, c in enumerate(labels)}
        table = "".join(f"{k}.bin;{c}\r\n" for k, c in enumerate(labels))
        folder = self.fill("set", {**files, "truth.csv": b"file;label\r\n" + table.encode()})
        listed = self.write("labels.npy", npy("|u1", (20,), labels))
        for data in (
            [DATA, "--labels", listed],
            [folder, "--labels", folder / "truth.csv"],
            [folder, "--folder-labels"],
        ):
            classes, mask = self.measure(*data)["outputs"]
            self.assertEqual(classes["float_accuracy"], {"top1": 0.5, "top5": 0.75})
            self.assertEqual(classes["accuracy"], {"top1": 0.5, "top5": 0.75})
            self.assertIsNone(mask["accuracy"])

    def test_a_baseline_names_the_first_layer_that_got_worse(self):
        baseline = self.folder / "baseline.json"
        before = self.measure(DATA, "-o", baseline)
        self.assertEqual(json.loads(baseline.read_text()), before)
        against = (DATA, "--baseline", baseline)
        self.assertEqual(self.measure(*against, "--require-all")["verdict"], "no-worse")
        spoiled = self.spoil(before, 2, 8)
        report = self.measure(*against, status=1, model=spoiled)
        self.assertEqual(
            (report["baseline"]["first_regression"]["index"], report["ranking"][0]), (2, 2)
        )
        text = self.call(1, "accuracy", FLOAT, spoiled, "-i", *against).stdout
        self.assertRegex(text, r"^Worse than the baseline, most in layer 2 \(DEPTHWISE_CONV_2D\)")
        self.measure(*against, "--tolerance", "40", status=1, model=spoiled)
        self.measure(*against, "--tolerance", "40", "--top1-tolerance", "100", model=spoiled)

    def test_a_baseline_outlives_compilation_but_not_another_network(self):
        baseline = self.folder / "baseline.json"
        self.measure(DATA, "-o", baseline)
        against = (DATA, "--baseline", baseline, "--source", INT8)
        compiled = PAIRS / "vision/int8_vela.tflite"
        covered = self.measure(*against, model=compiled)["baseline"]
        self.assertEqual((covered["compared"], covered["of_layers"]), (19, 23))
        self.measure(*against, "--require-all", status=3, model=compiled)
        audio = (PAIRS / "audio" / name for name in ("float.tflite", "16x8.tflite", "input_0.npy"))
        first, second, data = audio
        self.call(3, "accuracy", first, second, "-i", data, "--baseline", baseline)

    def test_bad_files_are_named_and_nothing_is_overwritten(self):
        report = self.measure(DATA)
        future = json.dumps({**report, "schema": 2}).encode()
        rows = [{**row, "float_index": 1e20} for row in report["layers"]]
        huge = json.dumps({**report, "layers": rows}).encode()
        for data, cause in (
            ([self.fill("none", {"a.txt": b""})], "none: expected .png"),
            ([self.fill("bad", {"a.png": b"text"})], "a.png: "),
            ([self.write("chw.npy", npy("<f4", (3, 16, 16), frame(0)))], "found float32 3x16x16"),
            (
                [self.write("chw8.npy", npy("<f8", (3, 16, 16), bytes(8 * FRAME)))],
                "float64 3x16x16",
            ),
            ([self.write("nan.bin", b"\xff" * 4 * FRAME)], "nan.bin: frame 0: expected numbers"),
            ([DATA, "--baseline", self.write("cut.json", b'{"schema": 1')], "cut.json: expected"),
            ([DATA, "--baseline", self.write("new.json", future)], "expected schema 1, found 2"),
            ([DATA, "--baseline", self.write("huge.json", huge)], 'for "float_index", found 1e+20'),
            (
                [
                    DATA,
                    "-o",
                    self.write("m.tflite", INT8.read_bytes()),
                    "--labels",
                    self.folder / "m.tflite",
                ],
                "m.tflite",
            ),
            ([self.folder / "bad", "-o", self.folder / "bad/a.png"], "overwrite an input"),
            ([self.folder / "bad", "-o", self.folder / "bad/new.png"], "that of a data file"),
        ):
            self.assertIn(cause, self.call(2, "accuracy", FLOAT, INT8, "-i", *data).stderr)
        self.assertEqual((self.folder / "m.tflite").read_bytes(), INT8.read_bytes())


if __name__ == "__main__":
    unittest.main()
