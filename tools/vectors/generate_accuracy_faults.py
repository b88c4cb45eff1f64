"""Rewrites vectors/accuracy/faults/: models that TensorFlow's converter was led to quantise badly.

`expected.json` holds what TensorFlow's kernels and NumPy measure on each.
"""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf

from . import vela
from .accuracy_networks import Layers, Network
from .generate_accuracy import Subject, convert, figures
from .graph import Array

_FOLDER = Path(__file__).resolve().parents[2] / "vectors" / "accuracy" / "faults"
_FRAMES, _CALIBRATION_FRAMES = 32, 200
_IMAGE = ((1, 6, 6, 3), "float32")
_FEATURE_SIZES = np.array([1000, 1, 1], "float32")


def _network(spread: float = 1, branch: float = 1, channel: float = 1, gain: float = 1) -> Network:
    """`spread` enlarges the weights of one channel of a depthwise layer.

    `branch` enlarges one of two branches that are joined, and `channel` one channel of the first
    layer. The next layer undoes these two, so the function stays the plain one. Nothing undoes
    `gain`, which enlarges all of the first layer.
    """

    def function(image: tf.Tensor) -> dict[str, tf.Tensor]:
        n = Layers(4)

        def conv(x: tf.Tensor, channels: int, inputs: Array, outputs: Array) -> tf.Tensor:
            weights = n.weights(1, 1, x.shape[-1], channels, taps=x.shape[-1])
            weights = weights * np.outer(inputs, outputs).astype("float32")
            return tf.nn.conv2d(x, weights, 1, "SAME") + n.bias(channels) * outputs

        one, hot = np.ones(16), np.array([channel] + [1] * 15)
        x = tf.nn.relu(conv(image, 16, one[:3], hot * gain))
        weights = n.weights(3, 3, 16, 1, taps=9) / hot.reshape(16, 1).astype("float32")
        weights[:, :, 1] *= spread
        x = tf.nn.relu6(tf.nn.depthwise_conv2d(x, weights, [1] * 4, "SAME") + n.bias(16))
        small, large = (tf.nn.relu(conv(x, 8, one, one[:8] * size)) for size in (1, branch))
        x = tf.concat([small, large], -1)
        weights = n.weights(3, 3, 16, 1, taps=9) / np.repeat([1, branch], 8).reshape(16, 1)
        x = tf.nn.depthwise_conv2d(x, weights.astype("float32"), [1, 2, 2, 1], "SAME")
        return {"scores": n.dense(tf.reshape(x, [1, -1]), 6)}

    return Network(function, {"image": _IMAGE})


def _decision(image: tf.Tensor) -> dict[str, tf.Tensor]:
    """Most of its logits are so large that clipping them changes nothing."""
    return {
        "scores": tf.sigmoid(tf.reshape(image, [1, -1]) @ (4 * Layers(5).weights(108, 8, taps=2)))
    }


def _features(image: tf.Tensor) -> dict[str, tf.Tensor]:
    return {"scores": Layers(6).dense(tf.reshape(image * (1 / _FEATURE_SIZES), [1, -1]), 6)}


def _two_paths(left: tf.Tensor, right: tf.Tensor) -> dict[str, tf.Tensor]:
    n = Layers(7)
    return {"a": n.dense(tf.reshape(left, [1, -1]), 6), "b": n.dense(tf.reshape(right, [1, -1]), 4)}


def _single_pixels(samples: Array) -> Array:
    """They span the input's range, and little of the next layer's."""
    units = np.eye(samples[0].size, dtype="float32").reshape(-1, *samples.shape[1:])
    return np.concatenate([units, -units])


def _dimmed(samples: Array) -> Array:
    return samples * np.float32(0.6)


def _with_outlier(samples: Array) -> Array:
    return np.concatenate([samples, 30 * samples[:1]])


# Each form's source, what happens to its calibration data, and whether weights are per tensor.
_FLOATS = {
    "plain": _network(),
    "spread": _network(spread=40),
    "branch": _network(branch=40),
    "channel": _network(channel=60),
    "decision": Network(_decision, {"image": _IMAGE}),
}
# A form's float model is the first word of its name. These are the sources of other forms.
_WRONG_SOURCES = {"halved": _network(gain=0.5), "enlarged": _network(gain=8)}
_FORMS: dict[str, tuple[str, Callable[[Array], Array], bool]] = {
    "plain_sound": ("plain", np.copy, False),
    "plain_dim": ("plain", _dimmed, False),
    "plain_outlier": ("plain", _with_outlier, False),
    "spread_sound": ("spread", np.copy, False),
    "spread_per_tensor": ("spread", np.copy, True),
    "branch_shared": ("branch", np.copy, False),
    "channel_outliers": ("channel", np.copy, False),
    "plain_dimmer": ("plain", lambda samples: samples * np.float32(0.3), False),
    "plain_unscaled": ("plain", lambda samples: (samples + 1) * np.float32(127.5), False),
    "plain_halved": ("halved", np.copy, False),
    "plain_enlarged": ("enlarged", np.copy, False),
    "decision_sound": ("decision", np.copy, False),
    "decision_clipped": ("decision", _single_pixels, False),
}


def _write_pair(form: str, network: Network, samples: list[Array]) -> None:
    (_FOLDER / f"{form.split('_')[0]}.tflite").write_bytes(convert(network, "float"))
    (_FOLDER / f"{form}.tflite").write_bytes(convert(network, "int8", samples))


def main() -> None:
    shutil.rmtree(_FOLDER, ignore_errors=True)
    _FOLDER.mkdir()
    frames = _FLOATS["plain"].draw(np.random.default_rng(2), _FRAMES)["image"]
    samples = _FLOATS["plain"].draw(np.random.default_rng(1), _CALIBRATION_FRAMES)["image"]
    np.save(_FOLDER / "input_0.npy", frames)
    floats = {name: convert(network, "float") for name, network in _FLOATS.items()}
    for name, content in floats.items():
        (_FOLDER / f"{name}.tflite").write_bytes(content)
    expected = {}
    for form, (name, spoil, per_tensor) in _FORMS.items():
        content = convert((_FLOATS | _WRONG_SOURCES)[name], "int8", [spoil(samples)], per_tensor)
        (_FOLDER / f"{form}.tflite").write_bytes(content)
        subject = Subject(content)
        layers = figures(Subject(floats[form.split("_")[0]]), subject, [frames])["layers"]
        image = subject.graph.inputs[0]
        error = np.abs(subject.real(image, subject.store(image, frames)) - frames)
        step = subject.graph.tensors[image].quantization.scale[0]
        expected[form] = {
            "input_clipped": round(float(np.mean(error > 0.5001 * step)), 4),
            "isolated": [row.get("isolated", {}).get("sqnr_db") for row in layers],
            "output": layers[-1]["cumulative"]["sqnr_db"],
        }
    ends = convert(_FLOATS["plain"], "int8_float_ends", [_dimmed(samples)])
    (_FOLDER / "plain_dim_float_ends.tflite").write_bytes(ends)
    features = Network(_features, {"image": _IMAGE})
    _write_pair("features_unlike", features, [samples * _FEATURE_SIZES])
    paths = Network(_two_paths, {"left": _IMAGE, "right": _IMAGE})
    _write_pair("paths_wide", paths, [30 * samples, 100 * samples])
    for form in ("branch_shared", "spread_per_tensor"):
        source = (_FOLDER / f"{form}.tflite").read_bytes()
        compiled, _ = vela.compile_model(source, vela.Build("ethos-u55-128"))
        (_FOLDER / f"{form}_vela.tflite").write_bytes(compiled)
    (_FOLDER / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
