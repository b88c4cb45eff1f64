"""The arithmetic of docs/tidl-am57.md in NumPy, written apart from the simulator's kernels."""

from dataclasses import dataclass

import numpy as np

from .network import (
    AVERAGE,
    PRELU,
    PRODUCT,
    RELU6,
    SLOPE_Q,
    SUM,
    Ints,
    Kind,
    Layer,
    Network,
    Tensor,
)


@dataclass
class Settings:
    profile: str = "tidl"
    early: int = 20
    late: int = 5
    margin: int = 0


def _nearest(value: int, divisor: int) -> int:
    return (2 * value + divisor) // (2 * divisor)


def _truncated(value: int, divisor: int) -> int:
    return abs(value) // divisor * (1 if value > 0 else -1)


def _windows(x: Ints, layer: Layer, centred: bool, size: tuple[int, ...]) -> Ints:
    """[channel, tap row, tap column, row, column], with zeros outside the plane."""
    border = 32
    padded = np.pad(x, ((0, 0), (border, border), (border, border)))
    rows, columns = (
        np.add.outer(np.arange(taps) * layer.dilation, np.arange(count) * layer.stride)
        + (border - pad + ((cells - 1) % layer.stride if centred else 0))
        for taps, count, pad, cells in zip(layer.kernel, size, layer.pad, x.shape[1:], strict=True)
    )
    return padded[:, rows[:, None, :, None], columns[None, :, None, :]]


def _products(x: Ints, layer: Layer, centred: bool) -> Ints:
    channels, height, width = layer.outputs[0].shape
    if layer.kind == Kind.INNER_PRODUCT:
        return (layer.weights @ x.ravel()).reshape(-1, 1, 1)
    if layer.kind == Kind.BATCH_NORM:
        return layer.weights[:, None, None] * x
    if layer.kind == Kind.DECONVOLUTION:
        full = np.zeros((channels, 2 * x.shape[1] + 8, 2 * x.shape[2] + 8), np.int64)
        for u, v in np.ndindex(layer.kernel):
            cells = np.s_[:, u : u + 2 * x.shape[1] : 2, v : v + 2 * x.shape[2] : 2]
            full[cells] += x * layer.weights[:, 0, u, v, None, None]
        return full[:, layer.pad[0] :, layer.pad[1] :][:, :height, :width]
    size = (height, width) if layer.pooling is None else (2 * height, 2 * width)
    windows = _windows(x, layer, centred, size)
    pairs = zip(np.split(layer.weights, layer.groups), np.split(windows, layer.groups), strict=True)
    return np.concatenate([np.tensordot(weights, cells, 3) for weights, cells in pairs])


def _pooled_cells(x: Ints, layer: Layer, centred: bool) -> Ints:
    """[channel, cell of the window, ...]"""
    if layer.kernel == (0, 0):
        return x.reshape(len(x), -1)
    windows = _windows(x, layer, centred, layer.outputs[0].shape[1:])
    return windows.reshape(len(x), -1, *windows.shape[3:])


def _sums(layer: Layer, xs: list[Ints], qs: list[int], centred: bool) -> tuple[Ints, int]:
    if layer.weights.size:
        sums = _products(xs[0], layer, centred)
        if layer.bias.size:
            factor = layer.weights_q * qs[0] // layer.bias_q
            sums = sums + ((layer.bias * factor + 128) >> 8)[:, None, None]
        return sums, layer.weights_q * qs[0]
    if layer.kind == Kind.POOLING:
        cells = _pooled_cells(xs[0], layer, centred)
        return 4096 // cells.shape[1] * cells.sum(axis=1), qs[0] << 20
    if layer.kind == Kind.CONCAT:
        parts = [x.ravel() * factor for x, factor in zip(xs, _concat_factors(qs), strict=True)]
        return np.concatenate(parts), 65280 * min(qs)
    if layer.operation == PRODUCT:
        return xs[0] * xs[1], 65536 * sum(qs)
    terms = np.stack([x * (256 * max(qs) // q) for x, q in zip(xs, qs, strict=True)])
    return terms.sum(axis=0) if layer.operation == SUM else terms.max(axis=0), 65536 * max(qs)


def _concat_factors(qs: list[int]) -> list[int]:
    return [255000 * min(qs) // (1000 * (q - 1) + min(qs)) for q in qs]


def _activated(layer: Layer, sums: Ints, scale: int) -> Ints:
    if layer.activation == PRELU:
        slopes = np.array([_truncated(256 * int(slope), SLOPE_Q) for slope in layer.slopes])
        return np.where(sums < 0, sums * slopes[:, None, None] >> 8, sums)
    if layer.activation is None:
        return sums
    return sums.clip(0, 6 * scale // 65536 + 1 if layer.activation == RELU6 else None)


class ExecutionObject:
    """One core with its history. Calibrating stores a frame's ranges in the network."""

    def __init__(self, network: Network, settings: Settings, calibrating: bool = False) -> None:
        self._network, self._settings, self._calibrating = network, settings, calibrating
        self._ranges: dict[Tensor, tuple[int, ...]] = {}
        self._frames = 0

    def run(self, frame: Ints) -> list[Ints]:
        first, *computing, last = self._network.layers
        values = {first.outputs[0]: (frame, first.outputs[0].q)}
        for layer in computing:
            xs, qs = ([*part] for part in zip(*(values[t] for t in layer.inputs), strict=True))
            results, q = self._layer(layer, xs, qs)
            for tensor, result in zip(layer.outputs, results, strict=True):
                values[tensor] = (result.reshape(tensor.shape), q)
        self._frames += 1
        return [values[tensor][0] for tensor in last.inputs]

    def _layer(self, layer: Layer, xs: list[Ints], qs: list[int]) -> tuple[list[Ints], int]:
        x, q = xs[0], qs[0]
        match layer.kind:
            case Kind.SLICE:
                return np.split(x, np.cumsum([t.shape[0] for t in layer.outputs[:-1]])), q
            case Kind.SPLIT | Kind.FLATTEN | Kind.DROPOUT:
                return [x] * len(layer.outputs), q
            case Kind.CROP:
                _, height, width = layer.outputs[0].shape
                return [x[:, layer.pad[0] :, layer.pad[1] :][:, :height, :width]], q
            case Kind.ARGMAX:
                return [x.argmax(axis=0)], 0
            case Kind.SOFTMAX:
                early = self._settings.profile == "tidl-1.0"
                powers = np.exp((x - x.max()) * (1 / 255 if early else 255 / q))
                return [(255 * powers / (1 if early else powers.sum())).astype(np.int64)], 0
            case Kind.POOLING if layer.pooling != AVERAGE:
                return [_pooled_cells(x, layer, self._network.centred).max(axis=1)], q
        y, q = self._requantised(layer, xs, qs)
        if layer.kind == Kind.CONVOLUTION and layer.pooling is not None:
            quads = y.reshape(len(y), -1, 2, y.shape[2] // 2, 2)
            y = (quads.sum((2, 4)) + 2) >> 2 if layer.pooling == AVERAGE else quads.max((2, 4))
        return [y], q

    def _requantised(self, layer: Layer, xs: list[Ints], qs: list[int]) -> tuple[Ints, int]:
        output, settings = layer.outputs[0], self._settings
        top = 127 if output.signed else 255
        sums, scale = _sums(layer, xs, qs, self._network.centred)
        sums = _activated(layer, sums, scale)
        measured = (int(sums.min()), int(sums.max()))
        if layer.kind == Kind.CONCAT:
            measured = (0, top * max(_concat_factors(qs)))
        if self._calibrating:
            output.range = measured
        used = self._ranges.get(output, output.range)
        percent = settings.early if self._frames < 10 else settings.late
        self._ranges[output] = tuple(
            old + _truncated((new - old) * percent, 100)
            for old, new in zip(used, measured, strict=True)
        )
        magnitude = max(map(abs, used)) * (100 + settings.margin) // 100
        y = (sums * _nearest(65536 * top, magnitude) + 32768) >> 16
        return y.clip(-128 * output.signed, top), _nearest(scale, _nearest(256 * magnitude, top))
