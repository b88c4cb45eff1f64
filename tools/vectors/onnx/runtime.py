"""ONNX Runtime on one thread: its results, and the graph that it runs after optimising."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from ..graph import Array

OPTIMISED = "onnxruntime"
UNOPTIMISED = "onnxruntime-unoptimized"
REFUSALS = (
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.InvalidProtobuf,
    errors.NoSuchFile,
    errors.NotImplemented,
    errors.RuntimeException,
)

_LEVELS = onnxruntime.GraphOptimizationLevel
_FATAL = 4
onnxruntime.set_default_logger_severity(_FATAL)


def describe() -> str:
    return f"ONNX Runtime {onnxruntime.__version__} on x86-64"


def _options(level: onnxruntime.GraphOptimizationLevel) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = level
    options.log_severity_level = _FATAL
    return options


def load(model: onnx.ModelProto | Path, arithmetic: str) -> onnxruntime.InferenceSession:
    level = _LEVELS.ORT_ENABLE_ALL if arithmetic == OPTIMISED else _LEVELS.ORT_DISABLE_ALL
    source = str(model) if isinstance(model, Path) else model.SerializeToString()
    return onnxruntime.InferenceSession(source, _options(level), ["CPUExecutionProvider"])


def run(session: onnxruntime.InferenceSession, inputs: Sequence[Array]) -> list[Array]:
    """Inputs and outputs have a leading axis of frames."""
    names = [each.name for each in session.get_inputs()]
    frames = [
        session.run(None, dict(zip(names, map(np.asarray, frame), strict=True)))
        for frame in zip(*inputs, strict=True)
    ]
    return [np.stack(values) for values in zip(*frames, strict=True)]


def tensors(model: onnx.ModelProto, inputs: Sequence[Array]) -> dict[str, Array]:
    """The result of every node, without optimisation."""
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    graph = exposed.graph
    names = [name for node in graph.node for name in node.output if name]
    del graph.output[:]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return dict(zip(names, run(load(exposed, UNOPTIMISED), inputs), strict=True))


def optimised(
    model: onnx.ModelProto, without: Sequence[str] = (), keep_int8: bool = False
) -> onnx.ModelProto:
    """The graph after all passes but those named, and those that only change the layout."""
    with tempfile.TemporaryDirectory() as name:
        options = _options(_LEVELS.ORT_ENABLE_EXTENDED)
        options.optimized_model_filepath = f"{name}/model.onnx"
        if keep_int8:
            options.add_session_config_entry("session.qdqisint8allowed", "1")
        content, providers = model.SerializeToString(), ["CPUExecutionProvider"]
        onnxruntime.InferenceSession(content, options, providers, disabled_optimizers=set(without))
        return onnx.load(options.optimized_model_filepath)


def require_wide_sums() -> None:
    """Without VNNI, the runtime saturates each pair of products of uint8 and int8 to 16 bits."""
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 13]> g (uint8[4,4] a, int8[4,4] b) => (int32[4,4] c)'
        "{ c = MatMulInteger(a, b) }"
    )
    inputs = [np.full((1, 4, 4), 255, np.uint8), np.full((1, 4, 4), 127, np.int8)]
    if (run(load(model, UNOPTIMISED), inputs)[0] != 4 * 255 * 127).any():
        raise SystemExit("ONNX Runtime saturates its sums here. Use a processor with VNNI")
