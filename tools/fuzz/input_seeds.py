"""Seeds for the readers of images, text and arrays, which serve inputs and single dumps."""

from collections.abc import Iterator
from pathlib import Path

from tools.fuzz.seed import Seed
from tools.tests import input_forms

HEIGHT, WIDTH = 2, 4


def input_seeds(_program: Path) -> Iterator[Seed]:
    values = [k * 37 % 256 - 128 for k in range(HEIGHT * WIDTH * 3)]
    forms = input_forms.stored_forms(values, HEIGHT, WIDTH)
    forms |= input_forms.real_forms([(value - 3) / 4 for value in values], HEIGHT, WIDTH)
    forms["padded.bin"] = bytes(value & 255 for value in values).ljust(32, b"\0") * 4
    for name, data in forms.items():
        yield Seed(name, {name: data})
