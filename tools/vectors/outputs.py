"""Runs a case folder's model on bittrue, and compares what it writes. It needs NumPy alone."""

import tempfile
from pathlib import Path

from .frames import first_difference
from .graph import Array
from .program import call

_TIME_LIMIT_SECONDS = 60


def input_options(folder: Path) -> list[str]:
    count = len(list(folder.glob("input_*.bin")))
    return [f"-i{folder}/input_{k}.bin" for k in range(count)]


def difference(bittrue: Path, model: Path, expected: list[Array], *options: object) -> str | None:
    """A refusal is a ProgramError, as a crash is."""
    with tempfile.TemporaryDirectory() as name:
        results = Path(name) / "results"
        call(bittrue, "run", model, *options, "-o", results, seconds=_TIME_LIMIT_SECONDS)
        count = len(list(results.glob("output_*.bin")))
        if count != len(expected):
            return f"{count} outputs were written, not {len(expected)}"
        for k, values in enumerate(expected):
            if found := first_difference(values, (results / f"output_{k}.bin").read_bytes(), 0):
                return f"output {k}, {found}"
    return None
