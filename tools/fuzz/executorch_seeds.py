"""Seeds for the reader of ExecuTorch's programs, with their external data and their sources."""

from collections.abc import Iterator
from pathlib import Path

from tools.fuzz.seed import VECTORS, Seed, input_options, read_files


def executorch_seeds(_program: Path) -> Iterator[Seed]:
    for path in sorted(VECTORS.glob("executorch/*/model.*pte")):
        files = read_files(path.parent, path.name, "weights.ptd", "source.tosa")
        commands = [
            ["run", path.name, *input_options(path.parent), "--layers", "--json", "-o", "out"],
            ["check", path.name],
            ["probe", path.name, "--layer", "0", "-o", "probe.pte"],
        ]
        yield Seed(path.parent.name, files, commands)
