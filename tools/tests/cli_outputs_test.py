"""Nothing is lost: not to a full disk, a closed pipe, a signal, or an output in the wrong place."""

import json
import os
import re
import resource
import shlex
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

from cli_device_test import CASE, ECHO, SIMULATE, device
from cli_test import DEVICE, INPUT, MODEL, PROGRAM, ROOT, CommandTest
from cli_tidl_test import CONFIG, LOG

PAIR = ROOT / "vectors/accuracy/vision"
ACCURACY = ("accuracy", PAIR / "float.tflite", PAIR / "int8.tflite")
COMPILED = ROOT / "vectors/ethosu/network_u55-128_size"
MAKE = ("suite", "make", "--target", "tflm", "--filter", "abs_int8*")


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


class OutputTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.out = self.folder / "out"
        self.log = self.write("timestamp.log", LOG.encode())
        (self.folder / "tmp").mkdir()

    def contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | options
        environment = os.environ | {"TMPDIR": str(self.folder / "tmp")}
        return subprocess.Popen([PROGRAM, *arguments], env=environment, text=True, **options)

    def assert_refused(self, cause, *arguments, **options):
        """It exits 2, says why, and leaves every file as it was."""
        before = self.contents()
        with self.start(*arguments, **options) as process:
            self.assertRegex(process.communicate()[1], cause)
        self.assertEqual(process.returncode, 2)
        self.assertEqual(self.contents(), before)

    def writers(self):
        """Each way to write, with the place left for the last word."""
        return [
            ("run", MODEL, "-i", INPUT, "--layers", "-o"),
            ("run", *CONFIG, "--board-names", "-o"),
            ("probe", MODEL, "--all", "-o"),
            ("probe", *CONFIG, "--layer", "3", "-o"),
            ("extract", MODEL, "--layer", "1", "-i", INPUT, "-o"),
            ("inspect", MODEL, "--dot"),
            ("inspect", *CONFIG, "--convert"),
            ("timeline", self.log, "-o"),
            (*ACCURACY, "-i", PAIR / "input_0.npy", "-o"),
            (*MAKE, "--c-arrays", "-o"),
            ("verify", MODEL, MODEL, "--html"),
            ("suite", "run", CASE, "--write-baseline"),
        ]


class FailedWrites(OutputTest):
    def test_with_no_room_nothing_appears_and_earlier_outputs_stay(self):
        full = limit(resource.RLIMIT_FSIZE, 60)
        for k, call in enumerate(self.writers()):
            with self.subTest(call=call):
                place = self.folder / f"sortie n°{k}"
                self.assert_refused("cannot write: File too large", *call, place, preexec_fn=full)
                self.call(0, *call, place)
                self.assert_refused("cannot write: File too large", *call, place, preexec_fn=full)

    def test_a_journal_that_ran_out_of_room_is_resumed(self):
        for name in "abc":
            shutil.copytree(CASE, self.folder / "suite" / name)
        call = ("suite", "run", self.folder / "suite", "--resume", self.out)
        with self.start(*call, preexec_fn=limit(resource.RLIMIT_FSIZE, 500)) as process:
            self.assertIn("out: cannot write: File too large", process.communicate()[1])
        self.assertEqual(process.returncode, 2)
        resumed = [case["resumed"] for case in self.report(0, *call)["cases"]]
        self.assertEqual(resumed, [True, False, False])

    def test_a_report_that_cannot_be_printed_is_never_a_success(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        calls = [
            ("--help",),
            ("--version",),
            ("run", MODEL, "-i", INPUT),
            ("compare", MODEL, DEVICE, "-i", INPUT, "--json"),
            ("verify", MODEL, MODEL),
            ("check", MODEL),
            ("inspect", MODEL, "--dot"),
            ("timeline", self.log),
            ("suite", "run", CASE),
        ]
        with Path("/dev/full").open("wb") as full:
            for call in calls:
                self.assert_refused("standard output: No space left", *call, stdout=full)
                self.assert_refused("standard output: Broken pipe", *call, stdout=writer)
                self.assert_refused("standard output", *call, preexec_fn=lambda: os.close(1))

    def test_a_pipe_is_not_replaced_by_a_file(self):
        os.mkfifo(self.out)
        for call in self.writers():
            self.assert_refused("regular file|cannot make the folder", *call, self.out)
        self.assertTrue(self.out.is_fifo())


class Interruptions(OutputTest):
    def interrupt(self, number, ready, *arguments, **options):
        earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # It may be ignored.
        self.addCleanup(signal.signal, signal.SIGINT, earlier)
        with self.start(*arguments, **options) as process:
            while not ready() and process.poll() is None:
                time.sleep(0.005)
            process.send_signal(number)
            message = process.communicate()[1]
        self.assertEqual(process.returncode, -number, message)
        self.assertEqual(message, "" if number == signal.SIGKILL else "bittrue: interrupted\n")

    def endless_run(self):
        frames = self.folder.with_name(self.folder.name + ".bin")
        self.addCleanup(frames.unlink)
        frames.touch()
        os.truncate(frames, INPUT.stat().st_size * 200_000)
        return ("run", MODEL, "-i", frames, "--kernels", "reference", "--layers", "-o", self.out)

    def test_an_interrupted_run_leaves_nothing(self):
        before, call = self.contents(), self.endless_run()
        # With so few descriptors, unfinished files have names.
        few = limit(resource.RLIMIT_NOFILE, 12)
        for number in (signal.SIGINT, signal.SIGTERM):
            self.interrupt(number, lambda: any(self.out.glob("layers/.*")), *call, preexec_fn=few)
            self.assertEqual(self.contents(), before)

    def test_a_killed_run_keeps_the_earlier_output(self):
        self.call(0, "run", MODEL, "-i", INPUT, "-o", self.out)
        earlier = (self.out / "output_0.bin").read_bytes()
        self.interrupt(signal.SIGKILL, (self.out / "layers").exists, *self.endless_run())
        self.assertEqual(list(self.out.rglob("[!.]*.*")), [self.out / "output_0.bin"])
        self.assertEqual((self.out / "output_0.bin").read_bytes(), earlier)

    def test_an_interrupted_suite_make_keeps_the_earlier_suite(self):
        self.call(0, *MAKE, "-o", self.out)
        before = self.contents()
        call = ("suite", "make", "--target", "tflm", "-j", "2", "-o", self.out)
        self.interrupt(signal.SIGINT, lambda: any(self.out.glob(".*/*/case.json")), *call)
        self.assertEqual(self.contents(), before)

    def test_a_suite_that_was_half_replaced_does_not_run(self):
        self.call(0, *MAKE, "-o", self.out)
        shutil.copytree(CASE, self.out / ".replaced/earlier")
        self.assert_refused("make it again", "suite", "run", self.out)
        self.call(0, *MAKE, "-o", self.out)
        self.call(0, "suite", "run", self.out)
        self.assertEqual(list(self.out.glob(".*")), [])

    def test_an_interrupted_device_leaves_no_result(self):
        started, journal = self.folder / "started", self.folder / "journal"
        script = device(f"{ECHO}; touch {shlex.quote(str(started))}; sleep 600")
        call = ("suite", "run", CASE, script, "--keep", self.out, "--resume", journal)
        self.interrupt(signal.SIGINT, started.exists, *call, "--junit", self.folder / "junit.xml")
        self.assertEqual([*self.out.rglob("*.bin"), *self.folder.glob("tmp/*")], [])
        self.assertFalse((self.folder / "junit.xml").exists())
        self.assertEqual(len(journal.read_text().splitlines()), 1)

    def test_a_device_gets_the_usual_signals(self):
        for name in ("TERM", "PIPE"):
            report = self.report(1, "suite", "run", CASE, device(f"kill -{name} $$; {ECHO}"))
            self.assertEqual(report["cases"][0]["kind"], "crash")


class Places(OutputTest):
    def test_files_of_an_earlier_run_go_and_others_stay(self):
        many = ("run", COMPILED / "source.tflite", "-i", COMPILED / "input_0.bin")
        self.call(0, *many, "--layers", "-o", self.out)
        self.assertTrue((self.out / "output_4.bin").exists())
        own = {self.write(name, b"") for name in ("out/output_old.bin", "out/layers/layer_7.npy")}
        frame = self.write("out/output_3.bin", INPUT.read_bytes())
        said = self.call(0, "run", MODEL, "-i", frame, "-o", self.out).stderr
        self.assertRegex(said, r"removed .*output_4.bin|removed .* and \d+ more")
        self.assertEqual(set(self.out.rglob("[!.]*.*")), {*own, frame, self.out / "output_0.bin"})

    def test_no_spelling_of_an_input_is_overwritten(self):
        model = self.write("model.tflite", MODEL.read_bytes())
        (self.folder / "soft").symlink_to(model)
        (self.folder / "hard").hardlink_to(model)
        (self.folder / "tmp/up").symlink_to(self.folder)
        for name in ("soft", "hard", "tmp/up/model.tflite", "absent/../model.tflite"):
            for call in (("probe", model, "--all", "-o"), ("inspect", model, "--dot")):
                self.assert_refused("overwrite an input", *call, self.folder / name)
        self.assert_refused("overwrite an input", "timeline", self.log, "-o", self.log)

    def test_a_data_set_is_not_overwritten_through_a_link(self):
        data = self.write("tmp/frames.npy", (PAIR / "input_0.npy").read_bytes())
        self.out.symlink_to(data)
        for flag in ("-o", "--csv"):
            self.assert_refused("overwrite an input", *ACCURACY, "-i", data.parent, flag, self.out)

    def test_a_suite_is_not_replaced_by_one_made_from_it(self):
        self.call(0, *MAKE, "-o", self.out)
        case = next(self.out.iterdir())
        call = ("suite", "make", "--target", "tflm", "-o", self.out, "--from")
        self.assert_refused("overwrite an input", *call, case / "model.tflite")
        copy = self.write("model.tflite", (case / "model.tflite").read_bytes())
        self.assert_refused("overwrite an input", *call, copy, "-i", case / "input_0.bin")

    def test_a_suites_outputs_spare_all_that_it_reads(self):
        suite, kept = self.folder / "suite", self.folder / "kept"
        shutil.copytree(CASE, suite / "a")
        self.call(0, "suite", "run", suite, device(ECHO), "--keep", kept)
        golden = kept / "a/output_0.bin"
        self.write("suite/a/case.json", json.dumps({"schema": 1, "expected": str(golden)}).encode())
        known = self.write("known.txt", b"a  # Typed by hand.\n")
        script = self.write("board.sh", SIMULATE.encode())
        board = f"--device=sh {shlex.quote(str(script))} {{case}} {{out}}"
        for options in [
            (board, "--keep", kept),
            (board, "--junit", script),
            (board, "--write-baseline", script),
            ("--write-baseline", golden),
            ("--baseline", known, "--write-baseline", known),
        ]:
            self.assert_refused("overwrite an input", "suite", "run", suite, *options)
        call = ("suite", "run", CASE)
        self.assert_refused("an input", *call, "--results", kept, "--write-baseline", golden)
        self.assert_refused("expected a journal", *call, "--resume", known)
        twice = ("--resume", self.out, "--write-baseline", self.folder / "tmp/../out")
        self.assert_refused("the same file", *call, *twice)
        self.call(0, *call, "--write-baseline", self.out)
        self.call(0, *call, "--write-baseline", self.out, "--baseline", self.out)

    def test_no_name_in_a_file_steers_an_output(self):
        model = self.write("model.tflite", MODEL.read_bytes().replace(b"block/add", b"../../a/b"))
        before = set(self.contents())
        self.call(0, "run", model, "-i", INPUT, "--layers", "-o", self.out / "run")
        self.call(0, "extract", model, "-i", INPUT, "--layer", "4", "-o", self.out / "case")
        self.call(0, "suite", "make", "--target", "tflm", "--from", model, "-o", self.out / "suite")
        self.assertEqual({path.name for path in self.out.iterdir()}, {"run", "case", "suite"})
        self.assertEqual(set(self.contents()) - set(self.out.rglob("*")), {*before, self.out})
        text = (COMPILED / "debug.xml").read_text().replace("Conv2D", "x/../../../ESCAPED" * 20)
        call = ("run", COMPILED / "model.tflite", "-i", COMPILED / "input_0.bin", "--layers")
        self.call(0, *call, "--debug-db", self.write("debug.xml", text.encode()), "-o", self.out)
        written = {path.parent for path in self.folder.rglob("*ESCAPED*")}
        self.assertEqual(written, {self.out / "layers"})


class Ownership(OutputTest):
    def files_at(self, place):
        files = [place] if place.is_file() else sorted(place.rglob("[!.]*"))
        return [file for file in files if file.is_file()]

    def all_writers(self):
        return [
            *self.writers(),
            *(("check", MODEL, f"--{name}") for name in ("junit", "markdown", "csv", "netron")),
            ("verify", MODEL, MODEL, "--model-explorer"),
            ("suite", "run", CASE, "--resume"),
            ("suite", "run", CASE, device(SIMULATE), "--keep"),
            ("bisect", MODEL, "--no-check", device(ECHO), "-i", INPUT, "--keep"),
        ]

    def test_each_writer_replaces_its_own_files_and_others_only_by_force(self):
        for k, call in enumerate(self.all_writers()):
            with self.subTest(call=call):
                place = self.folder / f"place {k}"
                self.call(0, *call, place)
                self.call(0, *call, place)
                files = self.files_at(place)
                for file in {files[0], files[-1]}:
                    file.write_bytes(b"## bittrue results, from the board")
                    self.assert_refused("--force", *call, place)
                    self.call(0, *call, place, "--force")
                    self.assertNotIn(b"from the board", file.read_bytes())
                self.call(0, *call, place)

    def test_an_output_that_lost_its_manifest_can_be_written_again(self):
        for k, call in enumerate(self.all_writers()):
            with self.subTest(call=call):
                self.call(0, *call, self.folder / f"place {k}")
                for manifest in list(self.folder.rglob(".bittrue-files")):
                    manifest.unlink()
                self.call(0, *call, self.folder / f"place {k}")

    def test_a_case_without_a_manifest_goes_only_if_it_is_as_generated(self):
        extract = ("extract", MODEL, "-i", INPUT, "-o", self.folder / "case", "--layer")
        for call in (extract, (*MAKE, "--c-arrays", "-o", self.out, "--seed")):
            for value in "12":
                self.call(0, *call, value)
                for manifest in list(self.folder.rglob(".bittrue-files")):
                    manifest.unlink()
            expected = next(call[-2].rglob("expected_0.bin"))
            expected.write_bytes(expected.read_bytes()[::-1])
            self.assert_refused("--force", *call, "1")

    def test_a_boards_dumps_are_neither_replaced_nor_removed(self):
        call = ("run", MODEL, "-i", INPUT, "-o", self.out)
        (self.out / "layers").mkdir(parents=True)
        for name in ("output_0.bin", "output_2.bin", "layers/layer_001_CONV_2D_tensor_6.npy"):
            dump = self.write(f"out/{name}", b"0123456789")
            self.assert_refused(f"{name}: there is no record", *call)
            dump.unlink()
        self.call(0, "suite", "run", CASE, device(SIMULATE), "--keep", self.out)
        self.assert_refused("no record", *call[:-1], self.out / CASE.name)

    def test_a_refusal_comes_before_any_file(self):
        notes = self.write("notes", b"precious")
        self.assert_refused("--force", "inspect", *CONFIG, "--convert", self.out, "--dot", notes)
        self.assert_refused("--force", "check", MODEL, "--html", self.out, "--junit", notes)
        for name in "abc":
            shutil.copytree(CASE, self.folder / "suite" / name)
        (self.out / "c").mkdir(parents=True)
        self.write("out/c/output_0.bin", b"from the board")
        call = ("suite", "run", self.folder / "suite", device(ECHO), "--keep", self.out)
        self.assert_refused("--force", *call)

    def test_force_spares_inputs_and_what_is_not_in_the_way(self):
        model = self.write("model.tflite", MODEL.read_bytes())
        known = self.write("known.txt", b"a\n")
        for call in [
            ("probe", model, "--all", "-o", model),
            ("check", model, "--csv", model),
            ("extract", model, "--layer", "1", "-i", INPUT, "-o", self.folder),
            ("suite", "run", CASE, "--baseline", known, "--resume", known),
            ("suite", "run", CASE, "--baseline", known, "--write-baseline", known),
        ]:
            self.assert_refused("overwrite an input", *call, "--force")
        own = shutil.copytree(CASE, self.folder / "own case")
        self.call(0, *MAKE, "-o", self.folder, "--force")
        self.assertTrue(model.exists() and (own / "case.json").exists())

    def test_force_keeps_the_files_that_were_added_to_a_suite(self):
        self.call(0, *MAKE, "--c-arrays", "-o", self.out)
        case = next(self.out.glob("abs*"))
        added = [self.write(f"out/{name}", b"mine") for name in ("board/main.c", f"{case.name}/a")]
        (case / "input_0.bin").write_bytes(b"")
        for call in ((*MAKE, "--c-arrays", "--seed", "2"), (*MAKE[:-1], "pad_int8_000")):
            self.call(0, *call, "-o", self.out, "--force")
            self.assertEqual([file.read_bytes() for file in added], [b"mine"] * 2)
            self.call(0, "suite", "run", self.out)
        self.assertEqual([*(self.out / "board").iterdir(), *case.iterdir()], added)

    def test_a_report_with_added_text_goes_only_by_force(self):
        for name in ("html", "junit", "markdown", "csv", "netron", "model-explorer"):
            report = self.folder / name
            call = ("compare", MODEL, DEVICE, "-i", INPUT, f"--{name}", report)
            self.call(1, *call)
            text = report.read_bytes()
            edits = [text + b"My analysis\n", text + b"- My analysis\n"]
            if name == "markdown":
                edits.append(text.replace(b"### Notes", b"My analysis\n\n### Notes"))
            for edited in edits:
                report.write_bytes(edited)
                self.assert_refused("has been edited", *call)
            self.call(1, *call, "--force")
            self.call(1, *call)

    def test_a_shorter_search_leaves_no_run_of_a_longer_one(self):
        call = ("bisect", MODEL, "--keep", self.out, "-i", INPUT)
        self.call(1, *call, device(SIMULATE + " --arithmetic xnnpack"))
        self.call(0, *call, device(SIMULATE), "--no-check")
        self.assertEqual([run.name for run in self.out.iterdir()], ["run_1"])


class EmptyValues(OutputTest):
    def test_no_option_takes_one(self):
        calls = [
            ("check", MODEL),
            ("inspect", MODEL),
            ("suite", "run", CASE),
            (*ACCURACY, "-i", PAIR / "input_0.npy"),
            ("compare", MODEL, DEVICE, "-i", INPUT),
        ]
        for call in calls:
            text = self.call(0, *call, "--help").stdout
            options = re.findall(r"^  (?:-\w, )?(--[\w-]+) [\w\[]", text, re.MULTILINE)
            self.assertGreater(len(options), 8)
            for option in options:
                self.assertIn(f"a value after {option}", self.call(2, *call, option, "").stderr)
        for words in (["--target="], ["--junit", " "], ["--junit", "--json"]):
            self.assert_refused("expected a value", "check", MODEL, *words, cwd=self.folder)


if __name__ == "__main__":
    unittest.main()
