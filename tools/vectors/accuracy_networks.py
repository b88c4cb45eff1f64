"""Small float networks with seeded weights, for TensorFlow's converter to quantise."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from .graph import Array, Shape


class Layers:
    """Builds on TensorFlow's tensors, drawing the weights as it goes."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def weights(self, *shape: int, taps: int = 1) -> Array:
        return self.rng.normal(0, math.sqrt(2 / taps), shape).astype("float32")

    def bias(self, count: int) -> Array:
        return self.weights(count, taps=50)

    def conv(self, x: tf.Tensor, channels: int, size: int = 1, stride: int = 1) -> tf.Tensor:
        weights = self.weights(size, size, x.shape[-1], channels, taps=size * size * x.shape[-1])
        return tf.nn.conv2d(x, weights, stride, "SAME") + self.bias(channels)

    def depthwise(self, x: tf.Tensor) -> tf.Tensor:
        weights = self.weights(3, 3, x.shape[-1], 1, taps=9)
        return tf.nn.depthwise_conv2d(x, weights, [1] * 4, "SAME") + self.bias(x.shape[-1])

    def dense(self, x: tf.Tensor, units: int) -> tf.Tensor:
        return x @ self.weights(x.shape[-1], units, taps=2 * x.shape[-1]) + self.bias(units)

    def normalise(self, x: tf.Tensor) -> tf.Tensor:
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        gain, offset = 1 + self.bias(x.shape[-1]), self.bias(x.shape[-1])
        return tf.nn.batch_normalization(x, mean, variance, offset, gain, 1e-3)


def _vision(image: tf.Tensor) -> dict[str, tf.Tensor]:
    n = Layers(1)
    stem = tf.nn.relu6(n.conv(image, 8, 3, 2))
    x = n.depthwise(tf.nn.relu(n.conv(stem, 16)))
    x = x * tf.nn.relu6(x + 3) * (1 / 6)
    x = x * tf.sigmoid(n.conv(tf.reduce_mean(x, [1, 2], keepdims=True), 16))
    x = stem + n.conv(x, 8)
    x = tf.nn.max_pool2d(n.conv(x, 12, 3), 2, 2, "VALID")
    # Two branches that only their weights tell apart.
    x = tf.concat([tf.nn.relu(n.conv(x, 6)), tf.nn.relu(n.conv(x, 6))], -1)
    mask = tf.nn.conv2d_transpose(x, n.weights(3, 3, 4, 12, taps=27), [1, 8, 8, 4], 2)
    mask = tf.image.resize(n.conv(tf.nn.leaky_relu(mask), 2), [12, 12])
    logits = n.dense(tf.reshape(n.conv(x, 2), [1, -1]), 10)
    return {"classes": tf.nn.softmax(logits), "mask": mask}


def _audio(spectrum: tf.Tensor) -> dict[str, tf.Tensor]:
    n = Layers(2)
    x = tf.nn.relu(tf.nn.conv1d(spectrum, n.weights(5, 10, 16, taps=50), 2, "SAME") + n.bias(16))
    x = tf.pad(x, [[0, 0], [2, 0], [0, 0]])
    gate, signal = (tf.nn.conv1d(x, n.weights(3, 16, 8, taps=96), 1, "VALID") for _ in range(2))
    x = tf.nn.avg_pool1d(tf.sigmoid(gate) * tf.tanh(signal), 3, 3, "VALID")
    return {"words": n.dense(tf.reshape(x, [1, -1]), 8)}


def _transformer(tokens: tf.Tensor, positions: tf.Tensor) -> dict[str, tf.Tensor]:
    n = Layers(3)
    x = tf.gather(n.weights(20, 16), tokens) + positions
    normal = n.normalise(x)
    query, key, value = (
        tf.transpose(tf.reshape(n.dense(normal, 16), [1, 6, 2, 8]), [0, 2, 1, 3]) for _ in range(3)
    )
    attention = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) / math.sqrt(8))
    x += n.dense(tf.reshape(tf.transpose(attention @ value, [0, 2, 1, 3]), [1, 6, 16]), 16)
    x += n.dense(tf.nn.gelu(n.dense(n.normalise(x), 24)), 16)
    return {"classes": n.dense(tf.reduce_mean(x, 1), 7)}


class Network(NamedTuple):
    function: Callable[..., dict[str, Any]]
    inputs: dict[str, tuple[Shape, str]]

    def draw(self, rng: np.random.Generator, frames: int) -> dict[str, Array]:
        return {
            name: rng.uniform(*((0, 20) if dtype == "int32" else (-1, 1)), (frames, *shape)).astype(
                dtype
            )
            for name, (shape, dtype) in self.inputs.items()
        }


NETWORKS = {
    "vision": Network(_vision, {"image": ((1, 16, 16, 3), "float32")}),
    "audio": Network(_audio, {"spectrum": ((1, 24, 10), "float32")}),
    "transformer": Network(
        _transformer, {"tokens": ((1, 6), "int32"), "positions": ((1, 6, 16), "float32")}
    ),
}
