"""What a suite's run stores and reads back: baselines, shards and journals, and no token."""

import json
import os
import shlex
import shutil
import unittest
import zlib

from cli_device_test import CASE, ECHO, SIMULATE, SPOIL, device
from cli_test import INPUT, MODEL, CommandTest

FORMATS = ("html", "junit", "markdown", "csv", "netron")


def record(text):
    return f"@bt1,{text}*{zlib.crc32(f'@bt1,{text}'.encode()) & 0xFFFF:04x}\n"


class SuiteTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.suite = self.folder / "suite"
        for name in "ab":
            shutil.copytree(CASE, self.suite / name)
        self.expected = (CASE / "expected_0.bin").read_bytes()
        self.script = self.write("board.sh", ECHO.encode())
        self.board = f"--device=sh {shlex.quote(str(self.script))} {{case}} {{out}}"

    def run_suite(self, status, *options):
        return self.report(status, "suite", "run", self.suite, *options)

    def store(self, name, report):
        return self.write(name, json.dumps(report).encode())

    def flags(self):
        return [word for name in FORMATS for word in (f"--{name}", self.folder / f"r.{name}")]


class Baselines(SuiteTest):
    def results(self, *steps):
        """Case a gets these errors in its first values."""
        for name, errors in (("a", steps), ("b", ())):
            values = bytearray(self.expected)
            for k, step in enumerate(errors):
                values[k] ^= step
            (self.folder / "results" / name).mkdir(parents=True, exist_ok=True)
            self.write(f"results/{name}/output_0.bin", values)
        return ("--results", self.folder / "results", "--no-diagnosis")

    def test_more_or_larger_errors_are_new(self):
        known = self.folder / "known.json"
        report = self.store(
            "r.json", self.run_suite(1, *self.results(2, 2), "--write-baseline", known)
        )
        for baseline in (known, report):
            for status, steps in [(0, (2, 2)), (0, (0, 1)), (1, (1, 1, 1)), (1, (64,))]:
                self.run_suite(status, *self.results(*steps), "--baseline", baseline)

    def test_another_cause_is_new_and_an_older_baseline_excuses_what_it_has(self):
        shutil.rmtree(self.suite)
        cases = ("--filter", "fully_connected_int8_00[2-7]")
        self.call(0, "suite", "make", "--target", "tflm", *cases, "-o", self.suite)
        known, xnnpack = self.folder / "known.json", device(SIMULATE + " --arithmetic xnnpack")
        self.run_suite(1, xnnpack, "--write-baseline", known)
        stored = json.loads(known.read_text())
        keys = ("name", "kind", "errors", "cause")
        entries = [{key: entry[key] for key in keys} for entry in stored["known_failures"]]
        self.assertIn("rounding-float", [entry["cause"] for entry in entries])
        older = self.store("older.json", stored | {"known_failures": entries})
        for options in ((), ("--no-diagnosis",)):
            notes = self.run_suite(0, xnnpack, "--baseline", older, *options)["notes"]
            self.assertIn("does not record the size", notes[0])
        entries = [entry | {"cause": "weights-erased"} for entry in entries]
        other = self.store("other.json", stored | {"known_failures": entries})
        self.assertIn(
            "has the cause",
            self.call(1, "suite", "run", self.suite, xnnpack, "--baseline", other).stdout,
        )

    def test_a_checksum_alone_is_excused_only_if_it_is_the_same(self):
        def log(crc):
            line = record(f"output,a,0,1,{len(self.expected):x},{crc:x}")
            return ("--filter", "a", "--results", self.write("uart.log", line.encode()))

        known = self.folder / "known.json"
        self.run_suite(1, *self.results(1), "--write-baseline", known)
        same = zlib.crc32((self.folder / "results/a/output_0.bin").read_bytes())
        for _ in "12":
            self.run_suite(1, *log(same ^ 1), "--baseline", known)
            self.run_suite(0, *log(same), "--baseline", known, "--write-baseline", known)

    def test_unsupported_is_neither_a_crash_nor_a_pass(self):
        def command(status):
            return (device(f'case "$1" in */a) exit {status};; esac; {ECHO}'),)

        def log(stage):
            text = record("begin,a") + (record(f"error,a,{stage},1") if stage else "")
            text += record(f"output,b,0,1,{len(self.expected):x},{zlib.crc32(self.expected):x}")
            return ("--results", self.write(f"{stage}.log", text.encode()))

        known = self.folder / "known.json"
        for declines, crashes in [
            (command(3), command(1)),
            (log("load"), log("")),
            (log("load"), log("invoke")),
        ]:
            case = self.run_suite(3, *declines, "--write-baseline", known)["cases"][0]
            self.assertEqual((case["outcome"], case["kind"]), ("no-verdict", "unsupported"))
            self.assertEqual(
                self.run_suite(0, *declines, "--baseline", known)["verdict"], "inconclusive"
            )
            self.assertEqual(
                self.run_suite(1, *crashes, "--baseline", known)["cases"][0]["kind"], "crash"
            )


class Verdicts(SuiteTest):
    def first(self, status, *options):
        case = self.run_suite(status, "--filter", "a", *options)["cases"][0]
        return case["outcome"], case["kind"]

    def describe(self, **fields):
        self.store("suite/a/case.json", {"schema": 1, **fields})

    def two_frames(self):
        """Case a becomes the demo, and the result is its output."""
        frames = self.write("frames.bin", INPUT.read_bytes() * 2)
        (self.suite / "a/expected_0.bin").unlink()
        self.call(0, "run", MODEL, "-i", frames, "-o", self.folder / "run")
        self.demo = {"model": str(MODEL), "inputs": [str(frames)]}
        return (self.folder / "run/output_0.bin").read_bytes()

    def test_a_missing_frame_passes_only_if_it_is_meant(self):
        right = self.two_frames()[:10]
        self.describe(**self.demo, dumps=["../../results/a"])
        (self.folder / "results/a").mkdir(parents=True)
        for options in ((), ("--results", self.folder / "results")):
            self.write("results/a/output_0.bin", right)
            self.assertEqual(self.first(3, *options)[0], "no-verdict")
            self.first(0, *options, "--partial")
            self.write("results/a/output_0.bin", right[::-1])
            self.assertEqual(self.first(1, *options, "--partial"), ("failed", "mismatch"))

    def test_a_tolerance_is_not_for_integers(self):
        right = self.two_frames()
        dump = self.write("output_0.bin", bytes([right[0] ^ 1]) + right[1:])
        for field in ("dumps", "expected"):
            self.describe(**self.demo, tolerance=5, **{field: [str(dump)]})
            self.assertEqual(self.first(1), ("failed", "mismatch"))

    def test_right_outputs_do_not_pass_beside_a_crash_or_an_unread_file(self):
        for script, kind in [
            (f"{ECHO}; echo HardFault at 0x08001234", "crash"),
            (f'{ECHO}; echo 1234 >"$2"/output_7.bin', "unread"),
        ]:
            self.assertEqual(self.first(3, device(script), "--partial"), ("no-verdict", kind))
            self.call(3, "bisect", MODEL, device(script), "--no-check", "-i", INPUT)
        self.first(0, device(f"{ECHO}; echo Booting; echo 0 errors in /home/crash/model.tflite"))

    def test_files_beside_the_outputs_are_evidence(self):
        for k, (status, kind, script) in enumerate(
            [
                (0, "", 'cp "$1"/* "$2"; echo Booting >"$2"/uart.log; echo Hi >"$2"/README'),
                (0, "", 'cp "$1"/expected_0.bin "$2"/layer_0.bin'),
                (3, "crash", 'mkdir "$2"/logs; echo HardFault at 0x0800 >"$2"/logs/uart.log'),
                (3, "unread", 'printf 1 >"$2"/layer_0.bin'),
                (1, "mismatch", f'f="$2"/layer_0.bin; cp "$1"/expected_0.bin "$f"; {SPOIL}'),
            ]
        ):
            kept = self.folder / f"kept {k}"
            for options in ((device(f"{ECHO}; {script}"), "--keep", kept), ("--results", kept)):
                self.assertEqual(self.first(status, *options)[1], kind)
        for case in (CASE, CASE.parent.parent / "ethosu/abs_int16_u55-256"):
            self.call(0, "suite", "run", case, device(SIMULATE + " --layers"))

    def test_a_token_in_a_log_beside_the_outputs_is_masked(self):
        self.script.write_text(f'{ECHO}; echo "HardFault with $3" >"$2"/uart.log')
        report = str(self.run_suite(3, self.board + " madeUp7Token"))
        self.assertIn("at uart.log:1, 'HardFault with ***'", report)
        self.assertNotIn("madeUp", report)

    def test_an_output_may_be_padded_to_an_alignment(self):
        right = self.two_frames()
        self.describe(**self.demo)
        (self.folder / "results/a").mkdir(parents=True)
        for data, status, kind in [
            (right.ljust(64, b"\0"), 0, ""),
            (right[:10].ljust(16, b"\0") + right[10:].ljust(16, b"\0"), 0, ""),
            (right[::-1].ljust(64, b"\0"), 1, "mismatch"),
            (right * 2, 1, "wrong-size"),
            (right.ljust(128, b"\0"), 1, "wrong-size"),
        ]:
            self.write("results/a/output_0.bin", data)
            self.assertEqual(self.first(status, "--results", self.folder / "results")[1], kind)

    def test_the_simulator_does_not_stand_in_for_missing_dumps(self):
        self.describe(dumps=[])
        self.assertEqual(self.first(3)[0], "no-verdict")
        self.describe(dumps=[str(self.write("output_0.bin", self.expected))])
        self.assertIn("such as b, ran only on the simulator", self.run_suite(3)["reason"])
        text = self.call(0, "suite", "run", self.suite, "--partial").stdout
        self.assertIn("2 passed (1 only on the simulator)", text)

    def test_merging_hides_neither_the_simulator_nor_partial(self):
        def merge(status, first, second):
            one = self.store("1.json", self.run_suite(0, "--shard", "1/2", *first))
            two = self.store("2.json", self.run_suite(0, "--shard", "2/2", *second))
            return self.call(status, "suite", "merge", one, two).stderr

        kept, simulated = self.folder / "kept", self.folder / "simulated"
        self.run_suite(0, self.board, "--keep", kept)
        self.call(
            0, "run", CASE / "model.tflite", "-i", CASE / "input_0.bin", "-o", simulated / "b"
        )
        merge(0, ["--results", kept], ["--results", kept])
        self.assertIn("bittrue run", merge(3, ["--results", kept], ["--results", simulated]))
        self.assertIn("--partial", merge(2, [self.board], [self.board, "--partial"]))

    def test_a_crash_in_a_boards_log_counts_against_the_case_that_was_running(self):
        output = f"0,1,{len(self.expected):x},{zlib.crc32(self.expected):x}"
        a, b = (record(f"begin,{name}") + record(f"output,{name},{output}") for name in "ab")
        crash = "Ethos-U driver: init failed\r\n"
        for log, outcomes in [(crash + a + b, "np"), (a + crash + b, "np"), (a + b + crash, "pn")]:
            report = self.run_suite(3, "--results", self.write("uart.log", log.encode()))
            self.assertEqual("".join(case["outcome"][0] for case in report["cases"]), outcomes)
        tally = "done: 1 failed, largest arena 2048\n"
        self.run_suite(0, "--results", self.write("uart.log", (a + tally + b).encode()))

    def test_a_known_mismatch_does_not_excuse_a_new_crash(self):
        known, wrong = self.folder / "known.json", f'{ECHO}; f="$2"/output_0.bin; {SPOIL}'
        self.first(1, device(wrong), "--write-baseline", known)
        self.first(0, device(wrong), "--baseline", known)
        self.first(1, device(wrong + "; echo Segmentation fault"), "--baseline", known)

    def test_results_are_all_the_devices(self):
        results = self.folder / "results"
        self.run_suite(0, device(SIMULATE), "--keep", results)
        self.run_suite(0, "--results", results)
        shutil.rmtree(results / "b")
        self.call(0, "run", CASE / "model.tflite", "-i", CASE / "input_0.bin", "-o", results / "b")
        self.assertIn("bittrue run", self.run_suite(3, "--results", results)["reason"])
        (results / "a/output_0.bin").unlink()
        (results / "a/output_0.bin").symlink_to(self.suite / "a/expected_0.bin")
        self.assertEqual(self.first(3, "--results", results), ("no-verdict", "unread"))


class Shards(SuiteTest):
    def shard(self, index, *options):
        return self.store(f"{index}.json", self.run_suite(0, "--shard", f"{index}/2", *options))

    def test_only_those_of_one_device_merge(self):
        first = self.shard(1, self.board)
        self.call(0, "suite", "merge", first, self.shard(2, self.board))
        for options in ((), (device(ECHO),), (self.board, "--arithmetic", "tflm")):
            refusal = self.call(2, "suite", "merge", first, self.shard(2, *options))
            self.assertIn("different devices", refusal.stderr)
        self.script.write_text(SIMULATE)
        self.assertIn(
            "a file", self.call(2, "suite", "merge", first, self.shard(2, self.board)).stderr
        )

    def test_only_those_of_the_same_files_merge(self):
        first = self.shard(1)
        (self.suite / "a/input_0.bin").write_bytes((CASE / "input_0.bin").read_bytes()[::-1])
        self.assertIn("other files", self.call(2, "suite", "merge", first, self.shard(2)).stderr)

    def test_a_log_that_the_command_writes_is_no_part_of_the_device(self):
        log = self.write("board.log", b"earlier")
        board = device(f"echo again >>{shlex.quote(str(log))}; {ECHO}")
        self.call(0, "suite", "merge", self.shard(1, board), self.shard(2, board))
        self.run_suite(0, board, "--resume", self.folder / "journal", "--filter", "a")
        self.assertEqual(
            self.run_suite(0, board, "--resume", self.folder / "journal")["summary"]["resumed"], 1
        )

    def test_one_that_holds_the_whole_command_still_merges(self):
        command = "env KEY=hunter2 " + self.board.removeprefix("--device=")
        older = self.run_suite(0, "--shard", "1/2", "--device", command) | {"device": command}
        older["cases"][0]["log"] = ["+ KEY=hunter2"]
        for key in ("device_files", "content", "doubt"):
            del older[key]
        shards = (self.store("1.json", older), self.shard(2, "--device", command))
        self.assertNotIn("hunter2", self.call(0, "suite", "merge", *shards, "--json").stdout)


class Journals(SuiteTest):
    def setUp(self):
        super().setUp()
        self.journal = self.folder / "journal"
        self.resume = (self.board, "--resume", self.journal)

    def test_a_changed_script_runs_all_cases_again(self):
        self.run_suite(0, *self.resume, "--filter", "a")
        self.script.write_text("exit 1")
        self.assertEqual(self.run_suite(1, *self.resume)["summary"]["failed"], 2)

    def test_a_run_in_which_nothing_ran_does_not_pass(self):
        self.run_suite(0, *self.resume)
        self.assertIn("no case ran", self.run_suite(3, *self.resume)["reason"])
        idle = self.store("1.json", self.run_suite(3, *self.resume, "--shard", "1/2"))
        busy = self.store("2.json", self.run_suite(0, self.board, "--shard", "2/2"))
        self.call(3, "suite", "merge", idle, busy)

    def test_every_format_says_what_was_taken(self):
        self.run_suite(0, *self.resume, "--filter", "a")
        text = self.call(0, "suite", "run", self.suite, *self.resume, *self.flags()).stdout
        for report in (text, *((self.folder / f"r.{name}").read_text() for name in FORMATS)):
            self.assertIn("aken from an earlier run", report)

    def test_one_without_hashes_counts_if_the_script_is_older(self):
        for status, resumed, age in ((0, 1, -60), (0, 0, 60)):
            self.journal.unlink(missing_ok=True)
            self.run_suite(0, *self.resume, "--filter", "a")
            header, entry = map(json.loads, self.journal.read_text().splitlines())
            header["device"] = self.board.removeprefix("--device=")
            del entry["device_files"]
            self.journal.write_text(f"{json.dumps(header)}\n{json.dumps(entry)}\n")
            os.utime(self.script, (0, self.journal.stat().st_mtime + age))
            self.assertEqual(self.run_suite(status, *self.resume)["summary"]["resumed"], resumed)
            self.assertNotIn("board.sh", self.journal.read_text())


class Tokens(SuiteTest):
    def test_no_output_repeats_one(self):
        self.script.write_text('echo "bad login: $KEY $*" >&2; exit 1')
        script = shlex.quote(str(self.script))
        stored = ("--resume", self.folder / "r.jsonl", "--write-baseline", self.folder / "r.json")
        for command in (
            f"env KEY=hunter2 sh {script} {{case}} {{out}}",
            f"sh {script} --token=hunter2",
            "sh -xc 'false --password hunter2'",
        ):
            for status, call in [
                (1, ("suite", "run", self.suite, *stored, "--force")),
                (1, ("suite", "run", self.suite, "--json")),
                (3, ("bisect", MODEL, "-i", INPUT, "--no-check")),
            ]:
                result = self.call(status, *call, "--device", command, *self.flags())
                self.assertIn("***", result.stdout)
                files = [file.read_text() for file in self.folder.glob("r.*")]
                self.assertNotIn("hunter2", "".join([result.stdout, result.stderr, *files]))

    def test_no_refusal_repeats_one(self):
        journal = self.folder / "journal"
        self.run_suite(1, "--device", "false hunter2", "--resume", journal)
        for options in [
            ("--device", "KEY=hunter2 sh"),
            ("--device", "./absent hunter2"),
            ("--device", "sh 'hunter2"),
            ("--device", "sh", "--token", "hunter2"),
            ("--device", "true hunter2", "--resume", journal),
        ]:
            self.assertNotIn("hunter2", self.call(2, "suite", "run", self.suite, *options).stderr)


if __name__ == "__main__":
    unittest.main()
