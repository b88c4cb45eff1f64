"""Seeded random models, one recipe per operator."""

from . import (
    binary,
    control_flow,
    convolution,
    detection,
    dynamic_range,
    image,
    indexing,
    layout,
    network,
    recurrent,
    reduction,
    unary,
)
from .recipe import Recipe

RECIPES: dict[str, Recipe] = {
    recipe.kind: recipe
    for family in (
        binary,
        control_flow,
        convolution,
        detection,
        dynamic_range,
        image,
        indexing,
        layout,
        network,
        recurrent,
        reduction,
        unary,
    )
    for recipe in family.RECIPES
}
