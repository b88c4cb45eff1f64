"""Files as editors, spreadsheets and other systems save them, and paths as people name them."""

import json
import shlex
import shutil
import struct
import unicodedata
import unittest
from xml.etree import ElementTree

from cli_accuracy_test import FLOAT, INT8, frame, npy
from cli_device_test import CASE, SIMULATE
from cli_test import DEMO, INPUT, MODEL, ROOT, CommandTest
from cli_tidl_test import CASE as TIDL
from cli_tidl_test import LOG

COMPILED = ROOT / "vectors/ethosu/network_u55-128_size"
SCALE = 0.051715855  # Of the demo's output, whose zero point is 0.


def savings(text):
    yield text
    yield "\ufeff" + text
    for end in ("\r\n", "\r", "\r\r\n", " \t\n\n"):
        yield text.replace("\n", end)
    yield "\n \n" + text.rstrip("\n")


class Saved(CommandTest):
    def assert_alike(self, text, path, status, *call, keys):
        results = []
        for saved in savings(text):
            path.write_bytes(saved.encode())
            report = self.report(status, *call)
            results.append([report[key] for key in keys])
        self.assertEqual(results, results[:1] * len(results))
        path.write_bytes(text.encode("utf-16"))
        refusal = self.call(2, *call)
        self.assertIn("UTF-16", refusal.stderr)
        return results[0]

    def test_tidl_files(self):
        path = self.folder / "saved"
        call = ("run", path, "--root", TIDL, "--layers")
        config = (TIDL / "config.txt").read_text()
        self.assertEqual(
            self.assert_alike(config, path, 0, *call, keys=["frames", "layers"])[0], 12
        )
        path.write_bytes(config.replace("= 12", "=\u00a012").encode())
        self.assertIn("numFrames =<no-break space>12", self.call(2, *call).stderr)
        self.assert_alike(LOG, path, 0, "timeline", path, keys=["frames"])

    def test_a_suites_files(self):
        case, path = shutil.copytree(CASE, self.folder / "suite/a"), self.folder / "saved"
        call = ("suite", "run", case.parent)
        description = (CASE / "case.json").read_text()
        self.assert_alike(description, case / "case.json", 0, *call, keys=["summary"])
        shutil.copy(CASE / "case.json", case)
        expected = (case / "expected_0.bin").read_bytes()
        (case / "expected_0.bin").write_bytes(bytes([expected[0] ^ 1]) + expected[1:])
        report = self.call(1, *call, "--json", "--write-baseline", path).stdout
        baseline = path.read_text()
        for text in (baseline, report, '# Known\n"a";\n'):
            self.assert_alike(text, path, 0, *call, "--baseline", path, keys=["summary"])
        self.assert_alike(report, path, 1, "suite", "merge", path, keys=["summary"])
        path.write_text("// Exported today\n" + baseline)
        self.assertIn("line 2: expected JSON to", self.call(2, *call, "--baseline", path).stderr)

    def test_a_journal(self):
        call = ("suite", "run", CASE, "--resume", journal := self.folder / "journal")
        self.call(0, *call)
        entries = [json.loads(line) for line in journal.read_text().splitlines()]
        for saved in savings(
            "".join(json.dumps(dict(reversed(e.items()))) + "\n" for e in entries)
        ):
            journal.write_bytes(saved.encode())
            self.assertTrue(self.report(0, *call)["cases"][0]["resumed"])

    def test_a_case_is_not_passed_over_for_its_letter_case(self):
        case = shutil.copytree(DEMO, self.folder / "suite/a")
        self.call(0, "run", MODEL, "-i", INPUT, "-o", case)
        (case / "output_0.bin").rename(case / "expected_0.bin")
        (case / "case.json").write_text('{"Schema": 1.0, "note": null, "Dumps": "device"}')
        self.call(1, "suite", "run", case.parent)
        (case / "case.json").write_text('{"schema": 1, "dumps": [], "Dumps": "device"}')
        self.assertIn("given twice", self.call(2, "suite", "run", case.parent).stderr)
        shutil.copytree(CASE, case.parent / "b")
        (case / "case.json").rename(case / "Case.JSON")
        self.assertIn("rename it to case.json", self.call(2, "suite", "run", case.parent).stderr)

    def test_labels(self):
        (self.folder / "data").mkdir()
        for k, name in enumerate(("cafe\u0301", "b two")):
            self.write(f"data/{name}.npy", npy("<f4", (16, 16, 3), frame(k)))
        path = self.folder / "labels.csv"
        call = ("accuracy", FLOAT, INT8, "-i", self.folder / "data", "--labels", path)
        hits = 0
        for label in range(10):
            path.write_bytes(f"CAF\u00c9.npy;{label}\nb\u00a0two.npy;{label}\n".encode())
            hits += self.report(0, *call)["outputs"][0]["accuracy"]["top1"]
        self.assertEqual(hits, 1)  # Each file is right under one label, and is half of the data.
        self.assert_alike(path.read_text("utf-8"), path, 0, *call, keys=["outputs"])


class Tables(CommandTest):
    def setUp(self):
        super().setUp()
        self.call(0, "run", MODEL, "-i", INPUT, "-o", self.folder)
        self.values = struct.unpack("10b", (self.folder / "output_0.bin").read_bytes())

    def table(self, header, row, values):
        rows = [row.format(i=i, v=v, real=v * SCALE) for i, v in enumerate(values)]
        return "\n".join([header, *rows, ""])

    def compare(self, text):
        return ("compare", MODEL, self.write("dump.csv", text.encode()), "-i", INPUT)

    def test_columns_in_any_order_show_the_one_wrong_value(self):
        wrong = [*self.values[:7], self.values[7] + 1, *self.values[8:]]
        for header, row in [
            ("layer,index,value", "9,{i},{v}"),
            ("Value;Index;Layer", "{v};{i};9"),
            ("layer\tvalue\tindex\tnote", "9\t{v}\t{i}\tseen"),
            ("index,output", "{i},{real:.6f}"),
            ("Results\n\nscore,index,remarks", "{v},{i},seen"),
        ]:
            for values, errors in ((self.values, 0), (wrong, 1)):
                for text in savings(self.table(header, row, values)):
                    with self.subTest(text=text):
                        report = self.report(errors, *self.compare(text), "--no-diagnosis")
                        last = report["layers"][9]
                        self.assertEqual((last["compared"], last["errors"]), (10, errors))

    def test_an_accountants_negatives_are_refused(self):
        for form in ("({})", "{}-"):
            text = "".join(f"{form.format(-v) if v < 0 else v}\n" for v in self.values)
            self.assertIn("minus in front", self.call(2, *self.compare(text)).stderr)

    def test_doubles_in_either_byte_order(self):
        for order in "<>":
            data = struct.pack(f"{order}10d", *(v * SCALE for v in self.values))
            dump = self.write("output.npy", npy(f"{order}f8", (1, 10), data))
            self.call(0, "compare", MODEL, dump, "-i", INPUT)


class Paths(CommandTest):
    def test_every_command_takes_spaces_accents_and_markup(self):
        place = self.folder / unicodedata.normalize("NFD", "l'été {0} & 100% <日本>")
        demo = shutil.copytree(DEMO, place / "démo 1")
        npu = shutil.copytree(COMPILED, place / "suite à/cas é")
        tidl = shutil.copytree(TIDL, place / "suite à/réseau 2")
        model, out = (demo / "model.tflite").rename(demo / "modèle 1.tflite"), place / "sortie é"
        job = (model, "-i", demo / "input_0.bin")
        (place / "carte é.sh").write_text(SIMULATE)
        board = f"--device=sh {shlex.quote(str(place / 'carte é.sh'))} {{case}} {{out}}"
        (place / "durée 1.log").write_text(LOG)
        pair = [shutil.copy(path, place / f"é {path.name}") for path in (FLOAT, INT8)]
        (place / "données é").mkdir()
        (place / "données é/à 1.npy").write_bytes(npy("<f4", (16, 16, 3), frame(0)))
        for call in [
            ("run", *job, "--layers", "-o", out / "é 1"),
            ("run", tidl / "config.txt", "--root", tidl, "-o", out / "é 2"),
            (
                "inspect",
                npu / "model.tflite",
                "--debug-db",
                npu / "debug.xml",
                "--dot",
                out / "é 3",
            ),
            ("explain", *job, "--layer", "0", "--at", "0,0,0"),
            ("probe", model, "--all", "-o", out / "é 4"),
            ("extract", *job, "--layer", "1", "-o", out / "é 5"),
            ("timeline", place / "durée 1.log", "-o", out / "é 6.svg"),
            ("suite", "make", "--target", "tflm", "--from", model, "-o", out / "é 7"),
            ("suite", "run", npu.parent, "--resume", out / "é 8", "--write-baseline", out / "é 9"),
        ]:
            self.report(0, *call)
        for call in [
            ("compare", model, out / "é 1", *job[1:]),
            ("verify", model, model),
            ("check", model),
            ("bisect", *job, board, "--keep", out / "é 10"),
            ("accuracy", *pair, "-i", place / "données é"),
            ("suite", "run", out / "é 5", board, "--keep", out / "é 11"),
            ("suite", "run", out / "é 5", "--results", out / "é 11"),
        ]:
            self.report(0, *call, "--junit", out / "é 12.xml", "--html", out / "é 13.html")
            names = " ".join(
                value
                for element in ElementTree.parse(out / "é 12.xml").iter()
                for value in element.attrib.values()
            )
            self.assertIn(place.name, names, call[0])


if __name__ == "__main__":
    unittest.main()
