"""TFLite's reference kernels in NumPy, in steps that a fault can replace one by one."""

import numpy as np

from ..graph import Array
from .fixed_point import divide_away, round_away, round_q15, round_twice, scale_by
from .layer import POOLS, TABLES, WEIGHTED, Layer

OWN = (*WEIGHTED, *POOLS, *TABLES, "ADD", "MUL", "RESHAPE", "CONCATENATION")


def taps(layer: Layer, axis: int) -> Array:
    """The input's row or column for each output position and tap. Padding lies outside it."""
    starts = np.arange(layer.shape[axis]) * layer.stride[axis] - layer.before[axis]
    return np.asarray(starts[:, None] + np.arange(layer.kernel[axis]) * layer.dilation[axis])


def gather(image: Array, rows: Array, columns: Array, fill: int = 0) -> Array:
    """Indexed by output row, output column, kernel row, kernel column and channel."""
    height, width = image.shape[:2]
    framed = np.pad(image, ((1, 1), (1, 1), (0, 0)), constant_values=fill)
    rows, columns = np.clip(rows, -1, height) + 1, np.clip(columns, -1, width) + 1
    return np.asarray(framed[rows[:, None, :, None], columns[None, :, None, :]])


def windows(layer: Layer, image: Array, fill: int = 0) -> Array:
    if layer.kind == "FULLY_CONNECTED":
        return image.reshape(1, 1, 1, 1, -1)
    return gather(image, taps(layer, 0), taps(layer, 1), fill)


def products(layer: Layer, cells: Array) -> Array:
    """Indexed by output row, column and channel, and then by term in the kernel's order."""
    weights = (layer.weights - layer.weight_zero).reshape(layer.channels, -1)
    if layer.kind == "DEPTHWISE_CONV_2D":
        cells = np.repeat(cells, layer.channels // cells.shape[-1], axis=-1)
        return np.asarray(
            np.moveaxis(cells, -1, 2).reshape(*cells.shape[:2], *weights.shape) * weights
        )
    return np.asarray(cells.reshape(*cells.shape[:2], 1, -1) * weights)


def dot(layer: Layer, cells: Array) -> Array:
    """The sums, without the bias, of windows from which the zero point has been taken."""
    if layer.kind == "DEPTHWISE_CONV_2D":
        return np.asarray(products(layer, cells).sum(-1))
    # Doubles hold these sums exactly.
    weights = (layer.weights - layer.weight_zero).reshape(layer.channels, -1).astype(np.float64)
    sums = cells.reshape(-1, weights.shape[1]).astype(np.float64) @ weights.T
    return np.asarray(sums, np.int64).reshape(*cells.shape[:2], -1)


def rescale(layer: Layer, total: Array) -> Array:
    rule = round_q15 if layer.dtype == "int16" else round_twice
    return rule(total, layer.multiplier, layer.exponent)


def clamp(layer: Layer, values: Array) -> Array:
    return np.asarray(np.clip(values, layer.low, layer.high))


def finish(layer: Layer, total: Array) -> Array:
    return clamp(layer, rescale(layer, total) + layer.zero)


def cell_counts(layer: Layer, image: Array) -> Array:
    return np.asarray(windows(layer, np.ones_like(image[..., :1])).sum((2, 3)))


def table(layer: Layer) -> Array:
    """The output for each input, from the type's lowest."""
    steps = np.arange(layer.limits[0], layer.limits[1] + 1) - layer.input_zero
    scale_in, scale_out = np.float32(layer.input_quants[0].scale), np.float32(layer.quant.scale)
    if layer.kind == "LEAKY_RELU":
        slope = scale_in * np.float32(layer.options["alpha"]) / scale_out
        above, below = scale_by(steps, float(scale_in / scale_out)), scale_by(steps, float(slope))
        return clamp(layer, np.where(steps >= 0, above, below) + layer.zero)
    real = steps.astype(np.float32) * scale_in
    real = np.tanh(real) if layer.kind == "TANH" else 1 / (1 + np.exp(-real))
    return clamp(layer, round_away(real * (1 / scale_out)) + layer.zero)


def _add(layer: Layer, inputs: list[Array]) -> Array:
    shift = 15 if layer.dtype == "int16" else 20
    common = 2 * max(quant.scale for quant in layer.input_quants)
    first, second = (
        scale_by((values - quant.zero_point) << shift, quant.scale / common)
        for values, quant in zip(inputs, layer.input_quants, strict=True)
    )
    total = scale_by(first + second, common / (2**shift * layer.quant.scale))
    return clamp(layer, total + layer.zero)


def _multiply(layer: Layer, inputs: list[Array]) -> Array:
    first, second = layer.input_quants
    real = np.float32(first.scale) * np.float32(second.scale) / np.float32(layer.quant.scale)
    product = (inputs[0] - first.zero_point) * (inputs[1] - second.zero_point)
    return clamp(layer, scale_by(product, float(real)) + layer.zero)


def compute(layer: Layer, inputs: list[Array]) -> Array:
    image = inputs[0]
    if layer.foreign:
        return layer.foreign(inputs)
    if layer.kind in WEIGHTED:
        return finish(layer, dot(layer, windows(layer, image - layer.input_zero)) + layer.bias)
    if layer.kind in TABLES:
        return np.asarray(table(layer)[image - layer.limits[0]])
    if layer.kind == "AVERAGE_POOL_2D":
        counts = np.maximum(cell_counts(layer, image), 1)
        return clamp(layer, divide_away(windows(layer, image).sum((2, 3)), counts))
    if layer.kind == "MAX_POOL_2D":
        return clamp(layer, windows(layer, image, layer.limits[0]).max((2, 3)))
    if layer.kind == "ADD":
        return _add(layer, inputs)
    if layer.kind == "MUL":
        return _multiply(layer, inputs)
    if layer.kind == "CONCATENATION":
        return np.concatenate(inputs, axis=layer.options["axis"] % 4 - 1)
    assert layer.kind == "RESHAPE"
    return image.reshape(layer.shape)
