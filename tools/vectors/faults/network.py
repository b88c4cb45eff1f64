"""A real model from the corpus, which runs with or without a fault."""

import csv
import hashlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np

from ..graph import Array
from ..litert import unpack
from .kernels import compute
from .layer import Layer, to_hwc
from .reader import read_layers, shape_of, type_of

MODELS = (
    "mlperf_kws_i8",
    "mlperf_resnet8_i8",
    "mlperf_vww_i8",
    "mlperf_anomaly_i8",
    "micro_speech_i8",
    "synth_unet_i8",
    "mobilenet_v1_025_128_u8",
    "derived_resnet8_16x8",
)

Values = dict[int, Array]  # By tensor.
Kernel = Callable[[Layer, list[Array]], Array]


def stored_bytes(layer: Layer, values: Values) -> bytes:
    return values[layer.output].astype(layer.dtype).tobytes()


class Network:
    def __init__(self, folder: Path) -> None:
        """Fails unless every healthy layer has the hash of TensorFlow's reference kernels."""
        self.folder = folder
        model = unpack((folder / "model.tflite").read_bytes())
        graph = model.subgraphs[0]
        self.layers = read_layers(model)
        writers = {layer.output: layer for layer in self.layers}
        self.outputs = [writers[int(tensor)] for tensor in graph.outputs]
        self._input = int(graph.inputs[0])
        tensor = graph.tensors[self._input]
        stored = np.fromfile(folder / "input_0.bin", type_of(tensor))
        self._frame = stored.astype(np.int64).reshape(to_hwc(shape_of(tensor)))
        self.healthy = self.run(compute)
        self._check()

    def run(self, kernel: Kernel, frame: Array | None = None) -> Values:
        values = {self._input: self._frame if frame is None else frame}
        for layer in self.layers:
            result = kernel(layer, [values[tensor] for tensor in layer.inputs])
            result.flags.writeable = False
            values[layer.output] = result
        return values

    def right_output(self, layer: Layer, inputs: list[Array]) -> Array:
        pairs = zip(layer.inputs, inputs, strict=True)
        if all(np.array_equal(self.healthy[tensor], values) for tensor, values in pairs):
            return self.healthy[layer.output]
        return compute(layer, inputs)

    @cached_property
    def frame_before(self) -> Values:
        """A healthy run on a similar input: this one, moved along its longest axis."""
        axis = int(np.argmax(self._frame.shape))
        return self.run(compute, np.roll(self._frame, self._frame.shape[axis] // 5, axis))

    def _check(self) -> None:
        with (self.folder / "layers.tsv").open() as file:
            rows = list(csv.DictReader(file, delimiter="\t"))
        for layer, row in zip(self.layers, rows, strict=True):
            if hashlib.sha256(stored_bytes(layer, self.healthy)).hexdigest() != row["sha256"]:
                raise SystemExit(f"{self.folder.name}: layer {layer.index} is not as in layers.tsv")
