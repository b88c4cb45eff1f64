"""Prints docs/report.svg: the demo's report, as a terminal shows it."""

import os
import pty
import re
import sys
import textwrap
from collections.abc import Iterator
from html import escape
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / "examples/ethosu_board"
WORDS = ["compare", "model_vela.tflite", "uart.log", "-i", "input.bin", "--source", "model.tflite"]
COLUMNS, CELL_WIDTH, LINE_HEIGHT, MARGIN = 100, 7.9, 17, 16
FONTS = "Menlo, Consolas, DejaVu Sans Mono, monospace"
LISTED_VALUES = 3
STYLE = re.compile(r"\x1b\[([\d;]*)m")
# By the last number of a style's escape sequence.
COLOURS = {"1": "#ffffff", "2": "#8b949e", "31": "#ff7b72", "32": "#7ee787", "33": "#e3b341"}


def on_a_terminal(program: Path) -> list[str]:
    process, terminal = pty.fork()
    if process == 0:
        os.chdir(FOLDER)
        os.execve(program, [str(program), *WORDS], {"TERM": "xterm"})
    text = b""
    try:
        while chunk := os.read(terminal, 4096):
            text += chunk
    except OSError:  # This is how a terminal ends.
        os.waitpid(process, 0)
    # The progress bar erases itself.
    return text.decode().rpartition("\x1b[K")[2].splitlines()


def abridged(lines: list[str]) -> Iterator[str]:
    values = 0
    for line in lines:
        values = values + 1 if line.startswith("  [") else 0
        if values == LISTED_VALUES + 1:
            yield "  ..."
        elif values <= LISTED_VALUES:
            folds = len(line) > COLUMNS and not STYLE.search(line)
            yield from textwrap.wrap(line, COLUMNS, subsequent_indent="  ") if folds else [line]


def spans(line: str) -> Iterator[str]:
    parts = ["", *STYLE.split(line)]
    for style, text in zip(parts[::2], parts[1::2], strict=True):
        colour = COLOURS.get(style.rpartition(";")[2])
        yield f'<tspan fill="{colour}">{escape(text)}</tspan>' if colour else escape(text)


def main() -> None:
    lines = [f"$ bittrue {' '.join(WORDS)}", *abridged(on_a_terminal(Path(sys.argv[1]).resolve()))]
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, len(lines) * LINE_HEIGHT + 2 * MARGIN
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height}">')
    print('<rect width="100%" height="100%" rx="6" fill="#161b22"/>')
    print(f'<g font-family="{FONTS}" font-size="13" fill="#c9d1d9">')
    for number, line in enumerate(lines):
        place = f'x="{MARGIN}" y="{MARGIN + number * LINE_HEIGHT + 13}"'
        print(f'<text xml:space="preserve" {place}>{"".join(spans(line))}</text>')
    print("</g>\n</svg>")


if __name__ == "__main__":
    main()
