"""The element types that the oracle accepts for each recipe, as the generator last found them."""

import json
from pathlib import Path

from .oracle import RUNTIMES
from .recipes import RECIPES

_PATH = Path(__file__).with_name("accepted_types.json")


def load() -> dict[str, list[str]]:
    accepted: dict[str, list[str]] = json.loads(_PATH.read_text())
    return accepted


def load_for(arithmetic: str) -> dict[str, list[str]]:
    """With the further forms that TensorFlow runs, or the package of that arithmetic."""
    packages = ("tensorflow", RUNTIMES[arithmetic].package)
    return load() | {
        kind: list(recipe.types)
        for kind, recipe in RECIPES.items()
        if recipe.is_form and RUNTIMES[recipe.oracle].package in packages
    }


def save(accepted: dict[str, list[str]]) -> None:
    rows = [f"  {json.dumps(kind)}: {json.dumps(accepted[kind])}" for kind in sorted(accepted)]
    _PATH.write_text("{\n" + ",\n".join(rows) + "\n}\n")
