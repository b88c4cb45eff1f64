"""Rewrites vectors/reuse/: what real runtimes give if their reuse of memory is overlooked."""

from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_micro import runtime

from .graph import Array, Graph, Quant, Tensor
from .model_builder import ModelBuilder, constant, like
from .recipes.convolution import conv_layer, fully_connected_layer
from .writer import serialise

_VECTORS = Path(__file__).resolve().parents[2] / "vectors"
_FOLDER = _VECTORS / "reuse"
_NPU_CASE = _VECTORS / "ethosu" / "network_u55-128_size"
_INFERENCES = 4
_SEED = 2  # One at which LiteRT's reference and optimised kernels differ.
_ORDINARY = {
    "power_of_two": False,
    "strides": (1, 1),
    "dilations": (1, 1),
    "padding": "same",
    "activation": "none",
    "per_channel": True,
    "int4": False,
    "bias": True,
    "keep_dims": False,
}


def _network(seed: int, dtype: str) -> Graph:
    """Three convolutions, a MEAN, whose scratch is in the arena too, and a classifier."""
    s = ModelBuilder(np.random.default_rng(seed), _ORDINARY)
    quant = Quant(s.scale(1 / 127.5), -1)
    if dtype == "float32":
        image = s.input(dtype, (1, 6, 6, 3), span=(-1, 1))
        x = s.graph.apply("QUANTIZE", [image], Tensor("int8", image.shape, quant))
    else:
        x = s.input(dtype, (1, 6, 6, 3), quant)
    for channels in (4, 8, 6):
        s.forced = _ORDINARY | {"window": (3, 3), "channels": channels}
        x = conv_layer(s, x)
    mean = like(x, (1, 6))
    mean.quant = Quant(x.scale / 4, x.zero_point)
    s.graph.apply("MEAN", [x, constant([1, 2])], mean, keep_dims=False)
    s.forced = _ORDINARY | {"channels": 10}
    s.graph.outputs = [fully_connected_layer(s, mean)]
    return s.graph


def _on_micro(model: bytes, inputs: list[Array | None]) -> list[list[Array]]:
    """The outputs of each inference. None leaves the input's memory as it is."""
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=1 << 20)
    count = runtime.schema_fb.Model.GetRootAs(model).Subgraphs(0).OutputsLength()
    results = []
    for values in inputs:
        if values is not None:
            interpreter.set_input(values, 0)
        interpreter.invoke()
        results.append([interpreter.get_output(k) for k in range(count)])
    return results


def _write_log(path: Path, inferences: list[list[Array]]) -> None:
    lines = [
        f"output {k}: {' '.join(map(str, values.ravel()))}\n"
        for outputs in inferences
        for k, values in enumerate(outputs)
    ]
    path.write_text("".join(lines))


def _on_litert(graph: Graph, values: Array, kernels: OpResolverType, keep: bool) -> list[Array]:
    """Each layer's output, as it is after invoke()."""
    interpreter = Interpreter(
        model_content=serialise([graph]),
        experimental_op_resolver_type=kernels,
        experimental_preserve_all_tensors=keep,
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], values)
    interpreter.invoke()
    return [interpreter.get_tensor(graph.tensors().index(op.outputs[0])) for op in graph.operators]


def _write_host_dumps(folder: Path, graph: Graph, image: Array) -> None:
    reference = OpResolverType.BUILTIN_REF
    optimized = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    kept = _on_litert(graph, image, reference, keep=True)
    # A device whose first layer writes CHW, and whose second reads that as HWC.
    turned = kept[0].transpose(0, 3, 1, 2).reshape(kept[0].shape)
    rest = Graph(graph.operators[0].outputs, graph.operators[1:], graph.outputs)
    rest.inputs[0].shape = turned.shape
    sets = {
        "kept_reference": kept,
        "kept_optimized": _on_litert(graph, image, optimized, keep=True),
        "late_reference": _on_litert(graph, image, reference, keep=False),
        "late_optimized": _on_litert(graph, image, optimized, keep=False),
        "misread": [turned, *_on_litert(rest, turned, reference, keep=True)],
    }
    for name, layers in sets.items():
        (folder / name).mkdir(exist_ok=True)
        for index, values in enumerate(layers):
            values.tofile(folder / name / f"layer_{index}.bin")


def _write_network(dtype: str) -> None:
    graph = _network(_SEED, dtype)
    model = serialise([graph])
    assert graph.inputs[0].frames is not None
    image = graph.inputs[0].frames[0]
    folder = _FOLDER / dtype
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.tflite").write_bytes(model)
    image.tofile(folder / "input.bin")
    _write_log(folder / "set_once.log", _on_micro(model, [image, *[None] * (_INFERENCES - 1)]))
    if dtype != "int8":
        return
    others = [np.roll(image, k, axis=1) for k in range(_INFERENCES)]
    _write_log(folder / "other_inputs.log", _on_micro(model, [*others]))
    _write_host_dumps(folder, graph, image)


def _write_npu_log() -> None:
    """Vela puts output 3 at the input's address, and output 2 right after it."""
    source = (_NPU_CASE / "source.tflite").read_bytes()
    shape = (1, 14, 7, 6)
    size = int(np.prod(shape))
    image = np.fromfile(_NPU_CASE / "input_0.bin", np.int8, size).reshape(shape)
    first = _on_micro(source, [image])[0]
    left = np.concatenate([first[3].ravel(), first[2].ravel()])[:size].reshape(shape)
    _write_log(_FOLDER / "npu_set_once.log", _on_micro(source, [image, left]))


def main() -> None:
    _write_network("int8")
    _write_network("float32")
    _write_npu_log()


if __name__ == "__main__":
    main()
