"""What every operator family provides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..graph import Model
from ..model_builder import ALL_TYPES, ModelBuilder


class Variant(NamedTuple):
    """A committed case that forces some of a recipe's choices."""

    dtype: str
    name: str
    forced: Mapping[str, object]


def variants(dtypes: str, /, **forced_by_name: Mapping[str, object]) -> list[Variant]:
    """Each named variant in each of the space-separated types."""
    return [
        Variant(dtype, name, forced)
        for dtype in dtypes.split()
        for name, forced in forced_by_name.items()
    ]


@dataclass
class Recipe:
    kind: str
    build: Callable[[ModelBuilder, str, str], object]  # Takes the kind and the element type.
    types: tuple[str, ...] = ALL_TYPES  # Those worth offering to the oracle.
    variants: list[Variant] = field(default_factory=list)
    # For an operator that only moves data, the few accepted types that are worth committing.
    committed_types: tuple[str, ...] = ALL_TYPES
    # Choices fixed in the committed case without a variant name, so that it is the ordinary one.
    plain: Mapping[str, object] = field(default_factory=dict)
    # A further form of an operator that has its own recipe. The oracle must take all its types.
    is_form: bool = False
    # For a form that TensorFlow does not run, the arithmetic of a runtime that does.
    oracle: str = "tflite"

    def draw(
        self,
        rng: np.random.Generator,
        dtype: str,
        forced: Mapping[str, object] | None = None,
        large: bool = False,
    ) -> Model:
        sketch = ModelBuilder(rng, forced, large)
        sketch.model.oracle = self.oracle
        self.build(sketch, self.kind, dtype)
        return sketch.finish()
