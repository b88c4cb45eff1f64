"""Rewrites vectors/executorch/."""

import shutil
from pathlib import Path

from .cases import make_case
from .recipes import RECIPES

FOLDER = Path(__file__).resolve().parents[3] / "vectors/executorch"

if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    for name, recipe in RECIPES.items():
        if recipe.committed:
            make_case(name, recipe, 0, FOLDER / name)
