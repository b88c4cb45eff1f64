"""Random layers. A family's function adds one after `x`, with any others that it needs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tools.tests import c7x_files as c7x
from tools.tests.c7x_files import Layer

from ..numbers import NoRuleError
from ..sketch import Sketch
from .moves import argmax, move, resize, transpose
from .values import activation, batch_norm, concat, convert, element_wise, softmax
from .windows import convolution, deconvolution, inner_product, pooling, six_dimensions


class Family(NamedTuple):
    draw: Callable[[Sketch, Layer], Layer]
    first_release: int = c7x.V8
    is_prequantized_too: bool = False
    share: int = 1


_FAMILIES = (
    Family(convolution, c7x.V8, True, share=4),
    Family(deconvolution, c7x.V9),
    Family(inner_product, c7x.V8, True, share=3),
    Family(batch_norm, c7x.V9, share=2),
    Family(activation, c7x.V9, share=2),
    Family(element_wise, c7x.V8, True, share=3),
    Family(concat),
    Family(pooling, c7x.V8, True, share=2),
    Family(resize),
    Family(transpose, c7x.V9_2, True),
    Family(move, c7x.V9, True, share=2),
    Family(six_dimensions, c7x.V9_2),
    Family(argmax),
    Family(softmax),
    Family(convert, share=2),
)


def grow(s: Sketch, largest: int, is_wanted: Callable[[str], bool] = lambda _: True) -> None:
    """Tries a random layer after a random tensor of up to `largest` values. It stays, with its
    choices in `s.choices`, if the rules settle it and its family is wanted.
    """
    families = [
        family
        for family in _FAMILIES
        for _ in range(family.share)
        if s.since(family.first_release) and (family.is_prequantized_too or not s.is_prequantized)
    ]
    draw, count = families[s.size(0, len(families) - 1)].draw, len(s.layers)
    lively = [
        layer
        for layer in s.layers[1:]
        if layer.kind not in (c7x.CONSTANT, c7x.ARGMAX) and layer.type != c7x.F32
        if len(layer.shape) == 4
        if s.values[layer.id].size <= largest and len(np.unique(s.values[layer.id])) > 15
    ]
    s.choices = []
    try:
        draw(s, [s.layers[0], *lively][s.size(0, len(lively))])
        if is_wanted(draw.__name__):
            return
    except NoRuleError:
        pass
    del s.layers[count:]
