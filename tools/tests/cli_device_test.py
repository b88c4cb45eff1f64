"""probe, extract, bisect and suite run, with devices made of scripts and of bittrue itself."""

import json
import os
import select
import shlex
import shutil
import signal
import subprocess
import unittest
import zlib

from cli_test import DEMO, INPUT, MODEL, PROGRAM, ROOT, CommandTest

# Each device is a shell script: $1 is the case, and $2 the folder for the outputs.
SIMULATE = shlex.quote(str(PROGRAM)) + ' run "$1"/model.tflite -i "$1"/input_*.bin -o "$2"'
ECHO = 'for f in "$1"/expected_*; do cp "$f" "$2/output_${f##*_}"; done'
SPOIL = 'printf UUUU | dd of="$f" conv=notrunc'
CASE = ROOT / "vectors/tflite/abs_int8"


def device(script):
    return "--device=" + shlex.join(["sh", "-c", script, "sh", "{case}", "{out}"])


def spoil_size(size):
    return f'{ECHO}; for f in "$2"/*; do if [ $(wc -c <"$f") = {size} ]; then {SPOIL}; fi; done'


class Narrowing(CommandTest):
    def bisect(self, status, script, *options):
        return self.report(status, "bisect", MODEL, device(script), *options, "-i", INPUT)

    def test_a_probe_gives_the_layers_values(self):
        probe, out = self.folder / "probe.tflite", self.folder / "out"
        report = self.report(0, "probe", MODEL, "--layer", "1", "--tensor", "13", "-o", probe)
        self.assertEqual([row["tensor"] for row in report["outputs"]], [23, 6, 13])
        self.call(0, "run", probe, "-i", INPUT, "-o", out)
        inner = (out / "output_1.bin").rename(out / "tensor_6.bin")
        self.call(0, "compare", MODEL, inner, "-i", INPUT, "--partial")

    def test_wrong_choices_and_overwriting_are_refused(self):
        model = self.write("model.tflite", MODEL.read_bytes())
        for choice in (["--layer", "10"], ["--layer", "3-"], ["--tensor", "nothing"], []):
            self.call(2, "probe", model, *choice, "-o", self.folder / "probe.tflite")
        self.call(2, "probe", model, "--all", "-o", model)
        self.call(2, "extract", model, "--layer", "1", "-o", self.folder, "-i", INPUT)
        self.assertEqual(list(self.folder.iterdir()), [model])
        self.assertEqual(model.read_bytes(), MODEL.read_bytes())

    def test_an_extracted_range_is_a_case(self):
        self.call(0, "extract", MODEL, "--layers", "2-4", "-o", self.folder, "-i", INPUT)
        self.assertIn("layers_2_4_expected_0", (self.folder / "case.h").read_text())
        self.assertEqual(len(list(self.folder.glob("input_*"))), 2)
        self.call(0, "suite", "run", self.folder, device(SIMULATE))

    def test_bisect_finds_the_layer_that_real_xnnpack_got_wrong(self):
        truth = json.loads((DEMO / "truth.json").read_text())["layers"]
        first = next(layer for layer in truth if layer["errors"])
        report = self.bisect(1, SIMULATE + " --arithmetic xnnpack")
        found = report["first_mismatch"]
        self.assertEqual((found["index"], found["errors"]), (first["index"], first["errors"]))
        self.assertLessEqual(sum(run["purpose"] == "search" for run in report["runs"]), 4)
        self.assertEqual(report["runs"][-1]["purpose"], "alone")
        self.assertEqual(report["runs"][-1]["wrong_layers"], [first["index"]])

    def test_an_error_that_vanishes_is_found_by_the_check(self):
        self.assertEqual(self.bisect(1, spoil_size(8192))["first_mismatch"]["index"], 1)
        self.assertEqual(self.bisect(0, spoil_size(8192), "--no-check")["coverage"]["layers"], 1)

    def test_a_small_device_is_checked_in_parts(self):
        report = self.bisect(0, f'[ ! -e "$1"/expected_3.bin ] || exit 3; {ECHO}')
        self.assertEqual(report["coverage"]["layers"], 10)

    def test_smaller_probes_do_not_undo_a_crash(self):
        for failure in ("kill -SEGV $$", "echo HardFault at 0x0800; exit 0"):
            self.bisect(3, f'if [ -e "$1"/expected_3.bin ]; then {failure}; fi; {ECHO}')

    def test_files_beside_the_outputs_count_in_every_run(self):
        self.bisect(0, SIMULATE + ' --layers; cp "$1"/* "$2"; echo Booting >"$2"/uart.log')
        crash = 'echo HardFault at 0x0800 >"$2"/uart.log'
        in_probes = f'cmp "$1"/model.tflite {shlex.quote(str(MODEL))} ||'
        for when in ("", in_probes):
            self.assertIn("reported a failure", str(self.bisect(3, f"{ECHO}; {when} {crash}")))
        wrong = 'head -c 8192 /dev/zero >"$2"/layer_1.bin'
        report = self.bisect(1, f"{ECHO}; {wrong}", "--no-check")
        self.assertEqual(report["first_mismatch"]["index"], 1)
        self.bisect(3, f"{ECHO}; {in_probes} {wrong}")

    def test_a_device_that_fails_gives_no_verdict(self):
        for script in (
            "exit 1",
            "true",
            f'cmp "$1"/model.tflite {shlex.quote(str(MODEL))} && {ECHO}',
        ):
            self.assertEqual(self.bisect(3, script)["verdict"], "inconclusive")

    def test_bisect_drives_the_other_targets(self):
        ethosu = next((ROOT / "vectors/ethosu").glob("network*"))
        tidl = ROOT / "vectors/tidl/every_layer"
        for model in (
            [ethosu / "model.tflite", "-i", *sorted(ethosu.glob("input_*"))],
            [tidl / "config.txt", "--root", tidl, "--frames", "2"],
        ):
            self.call(0, "bisect", device(ECHO), "--require-all", *model)


class Suites(CommandTest):
    def setUp(self):
        super().setUp()
        self.suite = self.folder / "suite"
        for name in "abcde":
            shutil.copytree(CASE, self.suite / name)

    def run_suite(self, status, *options):
        return self.report(status, "suite", "run", self.suite, *options)

    def kinds(self, report):
        return {case["name"]: case["kind"] or case["outcome"] for case in report["cases"]}

    def test_the_shipped_vectors_pass_on_the_simulator(self):
        report = self.report(0, "suite", "run", ROOT / "vectors", "--jobs", "2")
        self.assertEqual(report["summary"]["passed"], len(list(ROOT.glob("vectors/**/case.json"))))

    def test_each_way_to_fail_fails_only_its_case(self):
        script = f"""case "$1" in
            */a) {ECHO}; echo dying; kill -SEGV $$;;
            */b) sleep 600;;
            */c) ;;
            */d) echo x >"$2"/output_0.bin;;
            */e) {ECHO};;
        esac"""
        report = self.run_suite(1, device(script), "--timeout", "2", "--jobs", "3")
        kinds = ["crash", "timeout", "no-output", "wrong-size", "passed"]
        self.assertEqual(list(self.kinds(report).values()), kinds)
        self.assertEqual(report["cases"][0]["log"], ["dying"])

    def test_a_time_out_or_an_interruption_kills_the_whole_group(self):
        os.mkfifo(pipe := self.folder / "pipe")
        script = f"(echo; exec sleep 600) >{shlex.quote(str(pipe))} & wait"
        for timeout, status in (("1", 1), ("600", -signal.SIGTERM)):
            call = [PROGRAM, "suite", "run", self.suite / "a", device(script), "--timeout", timeout]
            with (
                subprocess.Popen(call, stdout=subprocess.DEVNULL) as run,
                pipe.open("rb", 0) as end,
            ):
                end.read(1)
                if status < 0:
                    run.terminate()
                self.assertEqual(run.wait(), status)
                # The pipe ends only when the grandchild that holds it is gone.
                self.assertTrue(select.select([end], [], [], 60)[0])

    def test_names_never_become_shell_text(self):
        (self.suite / "a").rename(self.suite / "$(exit 1); 'x' {out}")
        self.run_suite(0, device(ECHO))
        self.run_suite(0, "--device", "sh -c 'cp {case}/expected_0.bin {out}/output_0.bin'")
        for command in ("", "true | true", "'true", "./no-such-program {case} {out}"):
            self.call(2, "suite", "run", self.suite, "--device", command)

    def test_kept_outputs_can_be_judged_again(self):
        kept = self.folder / "kept"
        first = self.run_suite(1, device(f'{ECHO}; [ "${{1##*/}}" != c ]'), "--keep", kept)
        again = self.run_suite(1, "--results", kept)
        self.assertEqual(self.kinds(again), self.kinds(first) | {"c": "no-output"})
        self.call(2, "suite", "run", self.suite, device(ECHO), "--keep", self.suite)

    def test_a_board_log_is_judged(self):
        def record(text):
            return f"[boot] @bt1,{text}*{zlib.crc32(f'@bt1,{text}'.encode()) & 0xFFFF:04x}\r\n"

        data = (CASE / "expected_0.bin").read_bytes()
        log = record("begin,c")
        for name, crc in (("a", zlib.crc32(data)), ("b", 1)):
            log += record(f"begin,{name}") + record(f"output,{name},0,1,{len(data):x},{crc:x}")
        report = self.run_suite(1, "--results", self.write("serial.log", log.encode()))
        kinds = ["passed", "mismatch", "crash", "no-output", "no-output"]
        self.assertEqual(list(self.kinds(report).values()), kinds)

    def test_shards_merge_and_a_missing_one_is_no_pass(self):
        reports = [self.run_suite(0, "--shard", f"{i}/2", "--exclude", "e") for i in (1, 2)]
        paths = [self.write(f"{i}.json", json.dumps(r).encode()) for i, r in enumerate(reports)]
        self.assertEqual(list(self.kinds(self.report(0, "suite", "merge", *paths))), list("abcd"))
        self.assertEqual(self.report(3, "suite", "merge", paths[0])["summary"]["missing"], 2)
        self.call(2, "suite", "merge", paths[0], paths[0])
        other = self.write("other.json", json.dumps(self.run_suite(0, "--filter", "e")).encode())
        self.call(2, "suite", "merge", paths[0], other)
        self.run_suite(3, "--filter", "nothing*")
        self.assertIn("'x'", self.run_suite(3, "--filter", "a", "--filter", "x")["reason"])
        self.call(2, "suite", "run", self.suite, "--shard", "0/2")

    def test_resuming_skips_only_finished_and_unchanged_cases(self):
        journal = self.folder / "journal"
        self.run_suite(0, device(ECHO), "--resume", journal)
        journal.write_bytes(journal.read_bytes()[:-20])
        (self.suite / "b/input_0.bin").write_bytes((CASE / "input_0.bin").read_bytes()[::-1])
        report = self.run_suite(0, device(ECHO), "--resume", journal)
        self.assertEqual([c["name"] for c in report["cases"] if not c["resumed"]], ["b", "e"])
        self.call(2, "suite", "run", self.suite, "--resume", journal)
        notes = self.write("notes.txt", b"precious")
        self.call(2, "suite", "run", self.suite, "--resume", notes)
        self.assertEqual(notes.read_bytes(), b"precious")

    def test_a_baseline_excuses_only_the_failures_that_it_lists(self):
        def spoil(pattern):
            return device(f'{ECHO}; f="$2"/output_0.bin; case "$1" in */{pattern}) {SPOIL};; esac')

        baseline = self.folder / "baseline.json"
        self.run_suite(1, spoil("[ab]"), "--write-baseline", baseline)
        report = self.run_suite(0, spoil("a"), "--baseline", baseline)
        self.assertEqual((report["verdict"], report["summary"]["new_failures"]), ("mismatch", 0))
        self.run_suite(1, spoil("[ac]"), "--baseline", baseline)
        self.run_suite(1, device("false"), "--filter", "a", "--baseline", baseline)
        listed = self.write("known.txt", b"\xef\xbb\xbfa  # a reason\r\n\r\nc*\r\n")
        self.run_suite(0, spoil("[ac]"), "--baseline", listed)

    def test_a_count_in_a_report_is_a_whole_number(self):
        report = self.run_suite(0)
        for key in ("compared", "errors"):
            for count in (1e20, 1.5, -1, 2**64 - 1):
                cases = [{**report["cases"][0], key: count}]
                edited = self.write("edited.json", json.dumps({**report, "cases": cases}).encode())
                result = self.call(2, "suite", "run", self.suite, "--baseline", edited)
                self.assertRegex(result.stderr, f'edited.json: expected a whole number .* "{key}"')

    def test_a_broken_case_is_no_pass(self):
        (self.suite / "a/expected_0.bin").write_bytes(b"")
        (self.suite / "b/expected_0.bin").unlink()
        kinds = self.kinds(self.run_suite(2))
        self.assertEqual(
            (kinds["a"], kinds["b"], kinds["c"]), ("unreadable", "no-verdict", "passed")
        )

    def test_another_runtime_is_named(self):
        script = device(SIMULATE + " --arithmetic xnnpack")
        cases = ["--filter", "conv_2d_int8_ties", "--filter", "conv_2d_int8_dilated"]
        report = self.report(1, "suite", "run", ROOT / "vectors/tflite", script, *cases)
        self.assertIn("xnnpack", report["runtimes"])
        self.assertIn("rounding-float", [group["cause"] for group in report["groups"]])

    def test_own_models_and_dumps_are_diagnosed_and_grouped(self):
        for name in "ab":
            shutil.rmtree(self.suite / name)
            (self.suite / name).mkdir()
            case = {"schema": 1, "model": str(MODEL), "inputs": [str(INPUT)]}
            case["dumps"] = [str(DEMO / "device")]
            (self.suite / name / "case.json").write_text(json.dumps(case))
        [group] = self.run_suite(1)["groups"]
        self.assertEqual((group["cases"], group["confirmed"]), (["a", "b"], True))
        self.run_suite(0, device(SIMULATE))

    def test_an_option_without_effect_is_refused(self):
        against = ("compare", MODEL, DEMO / "device", "--against", self.suite / "a")
        make = ("suite", "make", "--target", "tflm", "-o", self.folder / "made")
        for call in [
            (*against, "--kernels", "reference"),
            (*against, "--mean", "1"),
            ("verify", MODEL, MODEL, "--resize", "nearest"),
            ("verify", MODEL, MODEL, "-i", INPUT, "--seed", "3"),
            ("suite", "run", self.suite, "--timeout", "5"),
            (*make, "--filter", "abs_int8", "--filter", "abs_int9"),
        ]:
            self.assertIn(call[-2], self.call(2, *call).stderr)
        self.call(3, "suite", "score", self.suite, "--filter", "a", "--filter", "x")

    def test_a_stray_word_is_not_printed(self):
        command = "./board.sh --token madeUp7Token"
        for words in (["--devcie", command], ["--devcie=" + command], ["--dev", "--madeUp7Token"]):
            error = self.call(2, "suite", "run", self.suite, *words).stderr
            self.assertIn("--dev", error)
            self.assertNotIn("madeUp", error)
        for word in (command, "-pmadeUp7Token"):
            self.assertNotIn("madeUp", self.call(2, "suite", "run", self.suite, word).stderr)


if __name__ == "__main__":
    unittest.main()
