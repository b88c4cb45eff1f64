"""Rewrites vectors/tidl/. Usage: python -m tools.vectors.tidl.generate"""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from .model import ExecutionObject, Settings
from .network import (
    AVERAGE,
    LARGEST,
    MAXIMUM,
    PRODUCT,
    RELU,
    RELU6,
    SUM,
    Kind,
    network_file,
    parameter_file,
)
from .network_builder import NetworkBuilder

FOLDER = Path(__file__).resolve().parents[3] / "vectors/tidl"
FRAMES = 12  # Past the tenth, where the second history parameter takes over.
ORACLE = "None: a regression case, not a device result. Expected values come from a NumPy model."


def every_layer(s: NetworkBuilder) -> None:
    """Two groups that form a pipeline, with 8-bit weights."""
    x = s.batch_norm(s.input((3, 16, 12)))
    x = s.convolution(x, 20, (5, 3), stride=2, activation=RELU, pooling=MAXIMUM)
    left, right = s.plain(Kind.SLICE, x, (8, 4, 3), (12, 4, 3))
    left = s.batch_norm(s.convolution(left, 12, dilation=2, groups=4), prelu=True)
    right = s.convolution(right, 12, (1, 1))
    s.group = 2
    total = s.eltwise(SUM, left, right, s.eltwise(LARGEST, left, right))
    x = s.deconvolution(s.concat(total, s.eltwise(PRODUCT, left, right)))
    x = s.plain(Kind.DROPOUT, x, x.shape)[0]
    one, two = s.plain(Kind.SPLIT, x, x.shape, x.shape)
    labels = s.plain(Kind.ARGMAX, s.crop(one, (3, 1), (4, 5)), (1, 4, 5))[0]
    pooled = s.pooling(s.pooling(two, MAXIMUM, 3, 2, 1), AVERAGE, 2, 2)
    flat = s.flatten(s.convolution(two, 3, pooling=AVERAGE))
    x = s.inner_product(s.concat(s.flatten(pooled), s.pooling(two, MAXIMUM), flat), 10)
    s.finish(labels, x, s.plain(Kind.SOFTMAX, x, x.shape)[0])


def early_layout(s: NetworkBuilder) -> None:
    """The 1.2 layout, 12-bit weights, centred strides and ReLU6."""
    s.network.layout, s.network.weight_bits, s.network.centred = "1.2", 12, True
    x = s.convolution(s.input((3, 12, 11), signed=True), 17, stride=2, activation=RELU6)
    x = s.convolution(s.batch_norm(x, prelu=True), 17, stride=2, groups=17, activation=RELU)
    x = s.convolution(x, 9, (1, 1), stride=2, activation=RELU6)
    logits = s.inner_product(s.pooling(x, AVERAGE), 16)
    s.finish(x, s.plain(Kind.SOFTMAX, logits, logits.shape)[0])


def write_case(draw: Callable[[NetworkBuilder], None], settings: Settings) -> None:
    sketch = NetworkBuilder(seed=1)
    draw(sketch)
    network = sketch.network
    source = network.layers[0].outputs[0]
    # Contrast varies from frame to frame, so that the ranges do.
    contrast = sketch.random.uniform(0.5, 1, (FRAMES, 1, 1, 1))
    noise = sketch.random.integers(0, 256, (FRAMES, *source.shape)) - 128 * source.signed
    frames = (noise * contrast).astype(np.int64)
    ExecutionObject(network, Settings(), calibrating=True).run(frames[0])
    device = ExecutionObject(network, settings)
    outputs = zip(*(device.run(frame) for frame in frames), strict=True)

    channels, height, width = source.shape
    config = {
        "numFrames": FRAMES,
        "inData": '"input_0.bin"',
        "netBinFile": '"net.bin"',
        "paramsBinFile": '"params.bin"',
        "inWidth": width,
        "inHeight": height,
        "inNumChannels": channels,
        "quantHistoryParam1": settings.early,
        "quantHistoryParam2": settings.late,
        "quantMargin": settings.margin,
    }
    description = {
        "schema": 1,
        "target": "tidl",
        "profile": settings.profile,
        "model": "config.txt",
        "network": "net.bin",
        "params": "params.bin",
        "frames": FRAMES,
        "oracle": ORACLE,
        "note": f"{draw.__doc__} Paths in the configuration start at this folder.",
    }
    files = {
        "case.json": (json.dumps(description, indent=2) + "\n").encode(),
        "config.txt": "".join(f"{key} = {value}\n" for key, value in config.items()).encode(),
        "net.bin": network_file(network),
        "params.bin": parameter_file(network),
        "input_0.bin": frames.astype(np.uint8).tobytes(),
    }
    for k, values in enumerate(outputs):
        files[f"expected_{k}.bin"] = np.stack(values).astype(np.uint8).tobytes()
    folder = FOLDER / draw.__name__
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


if __name__ == "__main__":
    write_case(every_layer, Settings())
    write_case(early_layout, Settings("tidl-1.0", early=35, late=8, margin=10))
