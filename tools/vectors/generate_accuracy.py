"""Rewrites vectors/accuracy/: float and quantised pairs from TensorFlow's converter."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from . import litert, oracle, vela
from .accuracy_networks import NETWORKS, Network
from .graph import Array

_FOLDER = Path(__file__).resolve().parents[2] / "vectors" / "accuracy"
_FRAMES, _CALIBRATION_FRAMES = 20, 100
_FORMS = {
    "vision": ("int8", "float16"),
    "audio": ("int8_float_ends", "16x8"),
    "transformer": ("int8_float_ends",),
}


def convert(
    network: Network, form: str, samples: list[Array] | None = None, per_tensor: bool = False
) -> bytes:
    """`samples` are each input's frames for calibration. By default they are drawn."""
    specs = [tf.TensorSpec(shape, dtype, name) for name, (shape, dtype) in network.inputs.items()]
    function = tf.function(network.function, autograph=False).get_concrete_function(*specs)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
    if form != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if form == "float16":
        converter.target_spec.supported_types = [tf.float16]
    elif form != "float":
        data = samples or network.draw(np.random.default_rng(1), _CALIBRATION_FRAMES).values()
        converter.representative_dataset = lambda: map(list, zip(*data, strict=True))
        converter._experimental_disable_per_channel = per_tensor
        sets = tf.lite.OpsSet
        wide = sets.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [
            wide if form == "16x8" else sets.TFLITE_BUILTINS_INT8
        ]
    if form == "int8":
        converter.inference_input_type = converter.inference_output_type = tf.int8
    return bytes(converter.convert())


def _affine(tensor: litert.ModelTable) -> tuple[float, int]:
    if tensor.quantization is None or tensor.quantization.scale is None:
        return 1.0, 0
    return float(tensor.quantization.scale[0]), int(tensor.quantization.zeroPoint[0])


class Subject:
    """A model whose operators TensorFlow's reference kernels run, on real values."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        model = litert.unpack(content)
        self.graph, names = model.subgraphs[0], litert.operator_names(model)
        self.kinds = {int(op.outputs[0]): names[op.opcodeIndex] for op in self.graph.operators}
        self.producers = {int(op.outputs[0]): k for k, op in enumerate(self.graph.operators)}

    def variables(self, operator: int) -> list[int]:
        known = {*self.producers, *self.graph.inputs}
        return list(dict.fromkeys(t for t in self.graph.operators[operator].inputs if t in known))

    def store(self, index: int, real: Array) -> Array:
        tensor = self.graph.tensors[index]
        dtype = {0: "float32", 2: "int32", 7: "int16", 9: "int8"}[tensor.type]
        if dtype == "float32":
            return real.astype(dtype)
        scale, zero_point = _affine(tensor)
        steps = (real.astype("float32") / np.float32(scale)).astype(float)
        rounded = np.trunc(steps + np.copysign(0.5, steps)) + zero_point
        stored: Array = np.clip(rounded, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
        return stored

    def real(self, index: int, stored: Array) -> Array:
        scale, zero_point = _affine(self.graph.tensors[index])
        real: Array = (stored.astype(float) - zero_point) * scale
        return real

    def run(self, inputs: list[Array], operator: int | None = None) -> dict[int, Array]:
        """All operators or one, from real inputs to the real value of each output."""
        model = litert.unpack(self.content)
        graph, model.signatureDefs = model.subgraphs[0], None
        if operator is not None:
            graph.inputs, graph.operators = self.variables(operator), [graph.operators[operator]]
        graph.outputs = [int(op.outputs[0]) for op in graph.operators]
        stored = [self.store(t, real) for t, real in zip(graph.inputs, inputs, strict=True)]
        outputs = oracle.run(litert.pack(model), stored).outputs
        return {t: self.real(t, value) for t, value in zip(graph.outputs, outputs, strict=True)}


def _loss(reference: Array, actual: Array) -> dict[str, float]:
    signal, noise = np.sum(reference**2), np.sum((actual - reference) ** 2)
    return {
        "sqnr_db": round(float(10 * np.log10(signal / noise)), 4) if noise else 200.0,
        "cosine": round(float(np.sum(reference * actual) / np.sqrt(signal * np.sum(actual**2))), 7),
        "max_error": float(f"{np.abs(actual - reference).max():.6g}"),
    }


def figures(original: Subject, quantised: Subject, inputs: list[Array]) -> dict[str, Any]:
    """Pairs by values and not by the graph: each tensor with the nearest of its shape and kind."""
    exact = original.run(inputs) | dict(zip(original.graph.inputs, inputs, strict=True))
    actual = quantised.run(inputs)
    partners = dict(zip(quantised.graph.inputs, original.graph.inputs, strict=True))
    rows = []
    for tensor, operator in quantised.producers.items():
        variables = quantised.variables(operator)
        if not variables:
            continue
        alike = [t for t in exact if exact[t].shape == actual[tensor].shape]
        alike = [t for t in alike if original.kinds.get(t) == quantised.kinds[tensor]] or alike
        partner = min(alike, key=lambda t: np.abs(exact[t] - actual[tensor]).sum())
        partners[tensor] = partner
        row = {"index": operator, "cumulative": _loss(exact[partner], actual[tensor])}
        sources = [partners.get(t) for t in variables]
        twin = original.producers.get(partner)
        if twin is not None and sources == original.variables(twin):
            given = [quantised.real(t, quantised.store(t, exact[partners[t]])) for t in variables]
            alone = original.run(given, twin)[partner], quantised.run(given, operator)[tensor]
            row["isolated"] = _loss(*alone)
        rows.append(row)
    outputs = []
    for ours, theirs in zip(original.graph.outputs, quantised.graph.outputs, strict=True):
        best = exact[ours].argmax(-1)[..., None]
        order = np.argsort(-actual[theirs], -1, kind="stable")
        outputs.append({f"top{k}": float((order[..., :k] == best).any(-1).mean()) for k in (1, 5)})
    return {"oracle": f"TensorFlow {oracle.VERSION}, NumPy", "layers": rows, "outputs": outputs}


def _write_float_layers(path: Path, inputs: list[Array]) -> None:
    """LiteRT's float32 layer outputs in the first frame, joined; widened weights are left out."""
    content = path.read_bytes()
    subject = Subject(content)
    values = litert.layer_values(content, [frames[:1] for frames in inputs])[0]
    layers = [values[t] for t, k in subject.producers.items() if subject.variables(k)]
    path.with_suffix(".layers.bin").write_bytes(b"".join(layer.tobytes() for layer in layers))


def main() -> None:
    for name, network in NETWORKS.items():
        folder = _FOLDER / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        inputs = list(network.draw(np.random.default_rng(2), _FRAMES).values())
        for k, frames in enumerate(inputs):
            np.save(folder / f"input_{k}.npy", frames)
        models = {form: convert(network, form) for form in ("float", *_FORMS[name])}
        for form, content in models.items():
            path = folder / f"{form}.tflite"
            path.write_bytes(content)
            if form.startswith("float"):
                _write_float_layers(path, inputs)
                continue
            expected = figures(Subject(models["float"]), Subject(content), inputs)
            path.with_suffix(".json").write_text(json.dumps(expected, indent=1) + "\n")
    source = (_FOLDER / "vision" / "int8.tflite").read_bytes()
    compiled, _ = vela.compile_model(source, vela.Build("ethos-u55-128"))
    (_FOLDER / "vision" / "int8_vela.tflite").write_bytes(compiled)


if __name__ == "__main__":
    main()
