"""Writes the committed conformance cases. The same versions give the same bytes."""

import argparse
import shutil
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from . import accepted
from .case import Case, solve
from .graph import Array, Model
from .oracle import RefusedError
from .recipes import RECIPES
from .recipes.recipe import Recipe

_FOLDER = Path(__file__).resolve().parents[2] / "vectors" / "tflite"
_MAX_DRAWS = 12
_REFUSALS_THAT_SETTLE = 3
_MAX_STORED_BYTES = 6_000


def _variety(outputs: list[Array]) -> float:
    """From 0 to 1, where 1 means enough values, different enough, and not mostly one."""
    values = np.concatenate([output.ravel().astype(float) for output in outputs])
    _, counts = np.unique(values, return_counts=True)
    enough_levels = 24 if outputs[0].dtype != "bool" else 2
    uncommon_share = 1 - counts.max() / values.size
    shares = (values.size / 48, len(counts) / enough_levels, uncommon_share / 0.35)
    return float(np.prod(np.minimum(shares, 1)))


def _stored_bytes(model: Model) -> int:
    arrays = [array for t in model.main.tensors() for array in (t.constant, t.frames)]
    return sum(array.nbytes for array in arrays if array is not None)


def small_models(
    recipe: Recipe, name: str, dtype: str, forced: Mapping[str, object], large: bool = False
) -> Iterator[Model]:
    # Seeding by name keeps each case unchanged when others come and go.
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    while True:
        model = recipe.draw(rng, dtype, forced, large)
        if _stored_bytes(model) <= _MAX_STORED_BYTES:
            yield model


def _best_case(models: Iterator[Model], draws: int) -> Case:
    """The first informative case, or failing that the most informative."""
    cases: list[Case] = []
    for attempt in range(1, _MAX_DRAWS + 1):
        try:
            cases.append(solve(next(models)))
        except RefusedError:
            if not cases and attempt == _REFUSALS_THAT_SETTLE:
                raise
            continue
        if len(cases) == draws or _variety(cases[-1].expected) == 1:
            break
    return max(cases, key=lambda case: _variety(case.expected))


def _write_cases(recipe: Recipe, folder: Path) -> list[str]:
    """Returns the types that the oracle accepts. A refused variant is an error."""
    types = []
    for dtype in recipe.types:
        name = f"{recipe.kind.lower()}_{dtype}"
        committed = dtype in recipe.committed_types
        try:
            models = small_models(recipe, name, dtype, recipe.plain)
            case = _best_case(models, _MAX_DRAWS if committed else 1)
        except RefusedError as refusal:
            if recipe.is_form:
                raise
            print(f"refused {recipe.kind} {dtype}: {str(refusal)[:140]}")
            continue
        types.append(dtype)
        if committed:
            case.write(folder / name)
    for dtype, variant, forced in recipe.variants:
        name = f"{recipe.kind.lower()}_{dtype}_{variant}"
        models = small_models(recipe, name, dtype, {**recipe.plain, **forced})
        try:
            _best_case(models, _MAX_DRAWS).write(folder / name)
        except RefusedError as refusal:
            raise SystemExit(f"the oracle refuses {name}: {refusal}") from refusal
    return types


def main() -> None:
    kinds = [kind for kind, recipe in RECIPES.items() if recipe.oracle == "tflite"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        type=str.upper,
        choices=sorted(kinds),
        metavar="OP",
        help="rewrite these operators' cases and leave the others",
    )
    only = parser.parse_args().only
    types = accepted.load() if only else {}
    if not only and _FOLDER.exists():
        shutil.rmtree(_FOLDER)
    for kind in only or kinds:
        types[kind] = _write_cases(RECIPES[kind], _FOLDER)
    accepted.save({kind: types[kind] for kind in types if not RECIPES[kind].is_form})
    size = sum(path.stat().st_size for path in _FOLDER.glob("*/*"))
    print(f"{len(list(_FOLDER.iterdir()))} cases, {size} bytes")


if __name__ == "__main__":
    main()
