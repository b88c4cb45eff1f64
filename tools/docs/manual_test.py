"""The manual against the program: its examples run, its options exist and its links lead somewhere.

A fenced `sh` or `console` block is an example. A page's examples run in turn, in one folder.
Each command must exit 0, or as a comment `# exits N` says. In a `console` block it follows `$`, and
the other lines must be among those that it prints, in order; `...` marks a gap for the reader.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("BITTRUE_PROGRAM", ROOT / "build/bittrue"))
TABLES = Path(os.environ.get("BITTRUE_TABLES", ROOT / "build/tools/docs"))
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
OPTION = re.compile(r"(?<![\w-])--?[a-z][a-z0-9-]*")
ASSIGNMENT = re.compile(r"([A-Z]+)=(.*)")
RUNNABLE = ("bittrue ", "cat ", "ls ")
BOARD = '#!/bin/sh\nbittrue run "$1"/model.* -i "$1"/input_* -o "$2" --arithmetic tflm\n'
WORDS_IN_FIVE_MINUTES = 1000
# By ci_jobs_test.py, install_test.sh, the Python package's tests and consumer_test.py.
TESTED_ELSEWHERE = {"ci.md", "install.md", "python.md", "cpp.md"}
# Those of Vela and of tools/vectors, where the manual names one by itself.
FOREIGN = {"--builds", "--config", "--count", "--debug-force-legacy-core", "--enable-debug-db"}
FOREIGN |= {"--debug-force-regor", "--memory-mode", "--optimise"}


def text_of(page):
    return page.read_text().replace("\\\n", " ")


def examples(page):
    """Each command, with the lines that it must print. Blocks for other programs are left out."""
    for kind, block in FENCE.findall(text_of(page)):
        steps = []
        for line in block.splitlines() if kind in ("sh", "console") else []:
            if kind == "sh" or line.startswith("$ "):
                steps.append((line.removeprefix("$ "), []))
            elif line.strip() not in ("", "..."):
                steps[-1][1].append(line)
        if all(line.startswith(RUNNABLE) or ASSIGNMENT.match(line) for line, _ in steps):
            yield from steps


def shell(line, folder, **variables):
    return subprocess.run(
        ["sh", "-uc", line],
        cwd=folder,
        env=os.environ | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"} | variables,
        capture_output=True,
        text=True,
        check=False,
    )


def help_of(words):
    return subprocess.check_output([PROGRAM, *words, "--help"], text=True)


@cache
def commands(*words):
    """The options of a command and of those below it, from their help."""
    text = help_of(words)
    listed = re.findall(r"^  (-\S+(?: -\S+)?)", text, re.MULTILINE)
    found = {words: {"--help", *(name for names in listed for name in OPTION.findall(names))}}
    below = text.partition("Commands:")[2].partition("\n\n")[0]
    for word in re.findall(r"^  (\w+)  ", below, re.MULTILINE):
        found |= commands(*words, word)
    return found


def code_spans(page):
    return re.findall(r"`([^`]+)`", FENCE.sub("", text_of(page)))


def anchors(page):
    titles = re.findall(r"^#+ (.*)", FENCE.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


class Manual(unittest.TestCase):
    def run_examples(self, page, folder):
        for name in ("examples", "vectors"):
            (folder / name).symlink_to(ROOT / name)
        variables = {}
        for line, shown in examples(page):
            if assignment := ASSIGNMENT.match(line):
                variables[assignment[1]] = shlex.split(assignment[2])[0]
                continue
            result = shell(line, folder, **variables)
            status = re.search(r"# exits (\d)", line)
            story = f"{line}\n{result.stdout}{result.stderr}"
            self.assertEqual(result.returncode, int(status[1]) if status else 0, story)
            printed = iter(result.stdout.splitlines())
            for wanted in shown:
                self.assertTrue(wanted in printed, f"{wanted!r} is not printed by {story}")

    def test_examples_run(self):
        self.assertGreater(sum(1 for page in MANUAL for _ in examples(page)), 40)
        for page in MANUAL:
            with self.subTest(page.name), tempfile.TemporaryDirectory() as folder:
                self.run_examples(page, Path(folder))

    def test_the_examples_of_the_help_run(self):
        lines = [line for words in commands() for line in help_of(words).splitlines()]
        calls = [line.strip() for line in lines if line.startswith("  bittrue ")]
        self.assertGreater(len(calls), 25)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            shutil.copytree(ROOT / "examples/ethosu_board", folder, dirs_exist_ok=True)
            vision = ROOT / "vectors/accuracy/vision"
            (folder / "data").mkdir()
            shutil.copy(vision / "input_0.npy", folder / "data")
            for model in ("float.tflite", "int8.tflite"):
                shutil.copy(vision / model, folder)
            board = folder / "run-on-board"
            board.write_text(BOARD)
            board.chmod(0o755)
            dumps = "bittrue run model.tflite -i input.bin -o dumps --arithmetic xnnpack"
            for line in [dumps, *calls]:
                result = shell(line, folder)
                # The demo has warnings and a fault, and so small a suite misses some faults.
                fails = re.search("uart.log|--fail-on|--strict", line)
                self.assertEqual(result.returncode, 1 if fails else 0, f"{line}\n{result.stderr}")

    def test_the_example_logs_get_their_verdicts(self):
        section = text_of(ROOT / "docs/formats.md").split("\n## Logs")[1].split("\n## ")[0]
        logs = re.findall(r"(.*)\n\n```text\n((?s:.*?))```", section)
        self.assertGreater(len(logs), 12)
        job = ROOT / "examples/xnnpack_divergence"
        call = f"bittrue compare '{job}/model.tflite' uart.log -i '{job}/input_0.bin'"
        with tempfile.TemporaryDirectory() as folder:
            for introduction, log in logs:
                Path(folder, "uart.log").write_text(log)
                status = 3 if "no verdict" in introduction else 0
                self.assertEqual(shell(call, folder).returncode, status, log)

    def test_task_pages_are_short_and_have_examples(self):
        tasks = text_of(MANUAL[0]).split("**Tasks**")[1].split("**")[0]
        pages = re.findall(r"\((docs/[\w-]+\.md)\)", tasks)
        self.assertGreater(len(pages), 5)
        for page in (ROOT / name for name in pages):
            self.assertLess(len(text_of(page).split()), WORDS_IN_FIVE_MINUTES, page)
            self.assertTrue(any(examples(page)) or page.name in TESTED_ELSEWHERE, page)

    def test_each_call_has_options_of_its_command(self):
        for page in MANUAL:
            for name, rest in re.findall(r"\bbittrue ((?:suite )?\w+)([^`'\n|]*)", text_of(page)):
                options = commands().get(tuple(name.split()))
                if options is not None:
                    self.assertLessEqual(set(OPTION.findall(rest)), options, f"{page}: {name}")

    def test_the_options_named_are_those_that_exist(self):
        existing = set().union(*commands().values())
        spans = [span for page in MANUAL for span in code_spans(page)]
        alone = {name for span in spans if span.startswith("--") for name in OPTION.findall(span)}
        self.assertEqual(alone - existing - FOREIGN, set(), "these do not exist")
        named = {name for span in spans for name in OPTION.findall(span)}
        self.assertEqual(existing - named, set(), "these are not documented")

    def test_every_command_is_in_the_reference(self):
        named = set(code_spans(ROOT / "docs/commands.md"))
        self.assertEqual({word for words in commands() for word in words} - named, set())

    def test_links_resolve(self):
        for page in [*MANUAL, ROOT / "CHANGELOG.md", *ROOT.glob("[et]*/*/README.md")]:
            for link in re.findall(r"\]\(([^):]+)\)", FENCE.sub("", text_of(page))):
                name, _, anchor = link.partition("#")
                target = page.parent / name if name else page
                with self.subTest(f"{page.name}: {link}"):
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in anchors(target))

    def test_files_and_make_targets_that_are_named_exist(self):
        folders = "|".join(folder.parent.name for folder in ROOT.glob("*/CMakeLists.txt"))
        targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
        for page in MANUAL:
            for span in code_spans(page):
                if re.fullmatch(rf"({folders}|tools|vectors)/[\w./*-]*", span):
                    self.assertTrue(any(ROOT.glob(span.rstrip("/*") + "*")), f"{page}: {span}")
                if target := re.match(r"make ([a-z0-9-]+)", span):
                    self.assertIn(target[1], targets, page)

    def test_the_readme_lists_every_page(self):
        for page in MANUAL[1:]:
            self.assertTrue(f"(docs/{page.name})" in text_of(MANUAL[0]), page)

    def test_generated_pages_are_current(self):
        for page, command in {
            "docs/operators.md": [TABLES / "operator_table", ROOT / "vectors/tflite"],
            "docs/vela-faults.md": [TABLES / "vela_table"],
            "tools/python/bittrue/options.py": [TABLES / "python_options"],
            "docs/report.svg": [sys.executable, ROOT / "tools/docs/report_picture.py", PROGRAM],
        }.items():
            text = subprocess.check_output(command, text=True)
            self.assertEqual(text, (ROOT / page).read_text(), "run `make docs`")


if __name__ == "__main__":
    unittest.main()
