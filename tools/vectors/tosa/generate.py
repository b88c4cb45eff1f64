"""Rewrites vectors/tosa/, whose graphs together have every operator that is drawn."""

import shutil
from pathlib import Path

from . import draws
from .cases import solve
from .draws import moves, values, windows
from .sketch import Sketch

FOLDER = Path(__file__).resolve().parents[3] / "vectors/tosa"
_SEED = 1
_PER_GRAPH = 6


def _graphs() -> dict[str, list[str]]:
    """The kinds of operator in each case. Those with many modes have a case to themselves."""
    graphs = {kind.lower(): [kind] * 4 for kind in windows.DRAWS}
    graphs |= {"rescale": ["RESCALE"] * 12, "mul_table": ["MUL", "TABLE"] * 4}
    for family, kinds in (("values", list(values.DRAWS)), ("moves", list(moves.DRAWS))):
        for number, first in enumerate(range(0, len(kinds), _PER_GRAPH)):
            graphs[f"{family}_{number}"] = kinds[first : first + _PER_GRAPH]
    return graphs


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    for name, kinds in _graphs().items():
        sketch = Sketch([_SEED, *name.encode()], size=60)
        for kind in kinds:
            draws.grow(sketch, kind)
        # Every result is an output, so that no later operator hides a mistake.
        solve(sketch, exposed=1.0).write(FOLDER / name)


if __name__ == "__main__":
    main()
