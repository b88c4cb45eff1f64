"""Finds where a real XNNPACK dump leaves the reference kernels, and which arithmetic it follows."""

from pathlib import Path

import bittrue
import numpy as np

folder = Path(__file__).resolve().parents[1] / "xnnpack_divergence"
model = bittrue.load(folder / "model.tflite")
[image] = model.read_inputs(folder / "input_0.bin")

layers = model.trace(image)
print("Layer 1 has the shape", layers[1].shape, "and the top class is", layers.outputs[0].argmax())

device = {file.stem: np.load(file) for file in (folder / "device").iterdir()}
report = bittrue.compare(model, device, image)
assert report.first_mismatch is not None
print("The first mismatch is in layer", report.first_mismatch.index, "from", report.causes[0].id)

bittrue.testing.assert_matches(model, device, image, arithmetic="xnnpack", require_all=True)
print("Every layer matches as xnnpack")
