"""Draws a model, layers and parameters for a kind of fault, and runs the faulty device."""

import random
from dataclasses import dataclass

import numpy as np

from ..graph import Array
from .kind import Kind, Site, UnfitError
from .layer import Layer
from .network import Network, Values

_ATTEMPTS = 60
_SPREAD_SHARE = 0.25


@dataclass
class Trial:
    network: Network
    layers: list[int]  # Those that have the fault.
    changed: list[int]  # Those of them that it makes wrong on their own inputs.
    sentence: str
    values: Values


def _inject(kind: Kind, network: Network, targets: list[Layer], seed: int) -> Trial:
    sentences: dict[int, str] = {}

    def kernel(layer: Layer, inputs: list[Array]) -> Array:
        right = network.right_output(layer, inputs)
        if layer not in targets:
            return right
        # With one seed, each layer draws the same parameters.
        output, sentence = kind.fault(Site(network, layer, inputs, right, random.Random(seed)))
        output = output.astype(layer.dtype).astype(np.int64).reshape(layer.shape)
        if not np.array_equal(output, right):
            sentences[layer.index] = sentence
        return output

    values = network.run(kernel)
    place = f"every {targets[0].kind} that it fits" if targets[1:] else f"one {targets[0].kind}"
    sentence = f"In {place}: {'; '.join(dict.fromkeys(sentences.values()))}."
    return Trial(network, [layer.index for layer in targets], list(sentences), sentence, values)


def draw(kind: Kind, networks: list[Network], seed: str) -> Trial | None:
    """None if the kind changes nothing in these models."""
    source = random.Random(seed)
    fitting = [network for network in networks if any(map(kind.fits, network.layers))]
    for _ in range(_ATTEMPTS if fitting else 0):
        network = source.choice(fitting)
        layers = [layer for layer in network.layers if kind.fits(layer)]
        targets = [source.choice(layers)]
        if kind.spreads and source.random() < _SPREAD_SHARE:
            targets = [layer for layer in layers if layer.kind == targets[0].kind]
        try:
            trial = _inject(kind, network, targets, source.getrandbits(64))
        except UnfitError:
            continue
        if trial.changed:
            return trial
    return None
