"""Draws a network layer by layer, with seeded random weights."""

from dataclasses import replace
from math import prod

import numpy as np

from .network import PRELU, ZERO_SLOPE, Ints, Kind, Layer, Network, Tensor

Shape = tuple[int, int, int]


class NetworkBuilder:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.network = Network([])
        self.group = 1
        self._last_id = -1

    def input(self, shape: Shape, signed: bool = False) -> Tensor:
        tensor = self._tensor(shape, signed)
        tensor.q = 32640 if signed else 255
        self.network.layers.append(Layer(Kind.DATA, [], [tensor], group=0))
        return tensor

    def finish(self, *outputs: Tensor) -> None:
        self.network.layers.append(Layer(Kind.DATA, list(outputs), [], group=0))

    def convolution(
        self,
        x: Tensor,
        channels: int,
        kernel: tuple[int, int] = (3, 3),
        *,
        stride: int = 1,
        dilation: int = 1,
        groups: int = 1,
        activation: int | None = None,
        pooling: int | None = None,
    ) -> Tensor:
        pad = (kernel[0] // 2 * dilation, kernel[1] // 2 * dilation)
        height, width = (((n - 1) // stride + 1) >> (pooling is not None) for n in x.shape[1:])
        layer = self._weighted(Kind.CONVOLUTION, x, (channels, x.shape[0] // groups, *kernel))
        layer = replace(layer, kernel=kernel, stride=stride, dilation=dilation, pad=pad)
        layer = replace(layer, groups=groups, activation=activation, pooling=pooling)
        return self._add(layer, (channels, height, width), activation is None)

    def deconvolution(self, x: Tensor) -> Tensor:
        channels, height, width = x.shape
        layer = self._weighted(Kind.DECONVOLUTION, x, (channels, 1, 4, 4))
        layer = replace(layer, kernel=(4, 4), stride=2, pad=(1, 1), groups=channels)
        return self._add(replace(layer, bias=layer.bias[:0]), (channels, 2 * height, 2 * width))

    def inner_product(self, x: Tensor, nodes: int) -> Tensor:
        layer = self._weighted(Kind.INNER_PRODUCT, x, (nodes, prod(x.shape)))
        return self._add(layer, (1, 1, nodes))

    def batch_norm(self, x: Tensor, prelu: bool = False) -> Tensor:
        layer = self._weighted(Kind.BATCH_NORM, x, x.shape[:1])
        if prelu:
            slopes = self.random.integers(0, 256, x.shape[0]) - ZERO_SLOPE
            layer = replace(layer, activation=PRELU, slopes=slopes)
        return self._add(layer, x.shape)

    def pooling(self, x: Tensor, kind: int, side: int = 0, stride: int = 1, pad: int = 0) -> Tensor:
        """A side of 0 pools whole planes."""
        layer = Layer(Kind.POOLING, [x], [], kernel=(side, side), stride=stride, pad=(pad, pad))
        height, width = (-(-(n + 2 * pad - side) // stride) + 1 for n in x.shape[1:])
        shape = (x.shape[0], height, width) if side else (1, 1, x.shape[0])
        return self._add(replace(layer, pooling=kind), shape, x.signed)

    def eltwise(self, operation: int, *xs: Tensor) -> Tensor:
        return self._add(Layer(Kind.ELTWISE, list(xs), [], operation=operation), xs[0].shape)

    def concat(self, *xs: Tensor) -> Tensor:
        flat = xs[0].shape[:2] == (1, 1)
        size = sum(x.shape[2 if flat else 0] for x in xs)
        shape = (1, 1, size) if flat else (size, *xs[0].shape[1:])
        return self._add(Layer(Kind.CONCAT, list(xs), [], operation=flat), shape, xs[0].signed)

    def crop(self, x: Tensor, offsets: tuple[int, int], size: tuple[int, int]) -> Tensor:
        return self._add(Layer(Kind.CROP, [x], [], pad=offsets), (x.shape[0], *size), x.signed)

    def flatten(self, x: Tensor) -> Tensor:
        return self.plain(Kind.FLATTEN, x, (1, 1, prod(x.shape)))[0]

    def plain(self, kind: Kind, x: Tensor, *shapes: Shape) -> list[Tensor]:
        """A layer with no parameters, and an output of each shape."""
        signed = x.signed and kind not in (Kind.SOFTMAX, Kind.ARGMAX)
        outputs = [self._tensor(shape, signed) for shape in shapes]
        self.network.layers.append(Layer(kind, [x], outputs, self.group))
        return outputs

    def _tensor(self, shape: Shape, signed: bool) -> Tensor:
        self._last_id += 2 if self._last_id == 2 else 1  # A gap, so ids are not layer indices.
        return Tensor(self._last_id, shape, signed)

    def _add(self, layer: Layer, shape: Shape, signed: bool = True) -> Tensor:
        output = self._tensor(shape, signed)
        self.network.layers.append(replace(layer, outputs=[output], group=self.group))
        return output

    def _weighted(self, kind: Kind, x: Tensor, shape: tuple[int, ...]) -> Layer:
        """Real weights of about 1 / sqrt(depth) keep the scales steady from layer to layer."""
        levels = 1 << self.network.weight_bits
        zero = levels // 2 - 3
        weights: Ints = self.random.integers(0, levels, shape) - zero
        weights_q = int(64 * levels * prod(shape[1:]) ** 0.5) + 7
        bias = self.random.integers(-20000, 20000, shape[0])
        layer = Layer(kind, [x], [], weights=weights, weights_q=weights_q, zero_weight=zero)
        return replace(layer, bias=bias, bias_q=9_000_001 if x.q != 255 else 70_001)
