"""Checks float layers against LiteRT, and `accuracy` on spoiled scales, on twins of real models.

A twin is a quantised model with its constants dequantised and every tensor made float32.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from . import litert
from .graph import Array
from .program import call

_TOLERANCE = 1e-4  # Of the tensor's range.
_TYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}
_SPOILED_BY = {"int8": 16, "uint8": 16, "int16": 4096}  # Each leaves 16 levels.
_HEAVY = ("CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")
_RUINED_DB = 3  # A model with such a layer has no room for a worse one.


def _is_quantised(tensor: litert.ModelTable) -> bool:
    return tensor.quantization is not None and tensor.quantization.scale is not None


def _real(tensor: litert.ModelTable, data: bytes, frames: tuple[int, ...] = ()) -> Array:
    shape = tuple(tensor.shape) if tensor.shape is not None else ()
    if _TYPES[tensor.type] == "int4":
        packed = np.frombuffer(data, "int8")
        stored = np.stack([packed << 4 >> 4, packed >> 4], -1).ravel()[: np.prod(shape)]
    else:
        stored = np.frombuffer(data, _TYPES[tensor.type])
    values: Array = stored.reshape(frames + shape)
    if not _is_quantised(tensor):
        return values
    axis = tensor.quantization.quantizedDimension if len(shape) > 1 else 0
    along = (-1,) + (1,) * (len(shape) - 1 - axis) if shape else ()
    zero_points = np.reshape(tensor.quantization.zeroPoint, along)
    real: Array = (values - zero_points) * np.reshape(tensor.quantization.scale, along)
    return real.astype("float32")


def _restore_relu6(op: litert.ModelTable, graph: litert.ModelTable) -> None:
    """Old converters drop the activation where the output's range implies it."""
    if getattr(op.builtinOptions, "fusedActivationFunction", None) != 0:
        return
    output = graph.tensors[op.outputs[0]]
    if _TYPES[output.type] == "uint8" and _is_quantised(output):
        scale, zero_point = output.quantization.scale[0], output.quantization.zeroPoint[0]
        if zero_point == 0 and abs(255 * scale - 6) < 0.01:
            op.builtinOptions.fusedActivationFunction = schema.ActivationFunctionType.RELU6


def make_twin(content: bytes) -> bytes:
    model = litert.unpack(content)
    names = litert.operator_names(model)
    for graph in model.subgraphs:
        for op in graph.operators:
            _restore_relu6(op, graph)
        for tensor in filter(_is_quantised, graph.tensors):
            buffer = model.buffers[tensor.buffer]
            if data := b"" if buffer.data is None else bytes(buffer.data):
                tensor.buffer = len(model.buffers)
                model.buffers.append(schema.BufferT())
                model.buffers[-1].data = np.frombuffer(_real(tensor, data).tobytes(), "uint8")
            tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
        aliases: dict[int, int] = {}
        for op in graph.operators:
            op.intermediates = None
            op.inputs = [aliases.get(t, t) for t in (() if op.inputs is None else op.inputs)]
            if names[op.opcodeIndex] in ("QUANTIZE", "DEQUANTIZE"):
                aliases[op.outputs[0]] = op.inputs[0]
        graph.operators = [op for op in graph.operators if "QUANTIZE" not in names[op.opcodeIndex]]
        graph.outputs = [aliases.get(t, t) for t in graph.outputs]
    used = {t.buffer for graph in model.subgraphs for t in graph.tensors}
    model.buffers = [b if k in used else schema.BufferT() for k, b in enumerate(model.buffers)]
    model.signatureDefs = model.metadata = None
    return litert.pack(model)


def _worst_error(expected: dict[int, Array], layers: Path) -> tuple[float, int]:
    """As a share of the tensor's range, or of its one value; and the number of layers."""
    errors = []
    for path in layers.iterdir():
        want = expected[int(path.stem.rpartition("_")[2])].astype(float)
        have = np.load(path).reshape(want.shape)
        extent = np.ptp(want) or np.abs(want).max() or 1
        errors.append(np.abs(have - want).max() / extent)
    return float(np.max(errors)), len(errors)


def _spoil(content: bytes, tensor: int) -> bytes:
    model = litert.unpack(content)
    victim = model.subgraphs[0].tensors[tensor]
    victim.quantization.scale = victim.quantization.scale * _SPOILED_BY[_TYPES[victim.type]]
    return litert.pack(model)


def _joined_tensors(content: bytes) -> set[int]:
    """Runtimes refuse to concatenate tensors of different scales."""
    model = litert.unpack(content)
    names = litert.operator_names(model)
    joins = [op for op in model.subgraphs[0].operators if names[op.opcodeIndex] == "CONCATENATION"]
    return {tensor for op in joins for tensor in op.inputs}


def _check(program: Path, case: Path, folder: Path) -> bool | None:
    """None if there is nothing to compare."""
    content = (case / "model.tflite").read_bytes()
    graph = litert.unpack(content).subgraphs[0]
    if not any(map(_is_quantised, graph.tensors)):
        return None
    twin, files, inputs = folder / "twin.tflite", [], []
    twin.write_bytes(make_twin(content))
    for k, tensor in enumerate(graph.inputs):
        inputs.append(_real(graph.tensors[tensor], (case / f"input_{k}.bin").read_bytes(), (-1,)))
        files.append(folder / f"input_{k}.npy")
        np.save(files[-1], inputs[-1][:1])
    try:
        expected = litert.layer_values(twin.read_bytes(), [frames[:1] for frames in inputs])[0]
    except (RuntimeError, ValueError) as error:
        print(f"{case.name}: not compared, as LiteRT refuses it: {str(error)[:80]}")
        return None
    call(program, "run", twin, "-i", *files, "-o", folder, "--layers")
    error_share, count = _worst_error(expected, folder / "layers")

    report = call(program, "accuracy", twin, case / "model.tflite", "-i", *files).report
    # A twin keeps its tensors' numbers, so the right pairs are known. Conversions have no twin.
    rows = [row for row in report["layers"] if "QUANTIZE" not in row["op"]]
    paired = sum(row["float_tensor"] == row["tensor"] for row in rows)
    line = f"{count} layers within {error_share:.1e}; {paired} of {len(rows)} paired"
    good = error_share <= _TOLERANCE and paired == len(rows)
    joined = _joined_tensors(content)
    heavy = [r for r in rows if r["op"].endswith(_HEAVY) and r["tensor"] not in joined]
    if any(row["isolated"] and row["isolated"]["sqnr_db"] < _RUINED_DB for row in rows):
        line += "; not spoiled, being ruined already"
    elif heavy:
        victim, spoiled = heavy[len(heavy) // 2], folder / "spoiled.tflite"
        spoiled.write_bytes(_spoil(content, victim["tensor"]))
        ranking = call(program, "accuracy", twin, spoiled, "-i", *files).report["ranking"]
        line += f"; spoiled layer {victim['index']} ranks {ranking.index(victim['index']) + 1}"
        good = good and ranking[0] == victim["index"]
    print(f"{case.name}: {line}{'' if good else ' FAILED'}", flush=True)
    return bool(good)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bittrue", type=Path, default=Path("build/bittrue"))
    parser.add_argument("cases", type=Path, nargs="+", help="folders with a model and its inputs")
    arguments = parser.parse_args()
    results = []
    for case in arguments.cases:
        with tempfile.TemporaryDirectory() as folder:
            results.append(_check(arguments.bittrue, case, Path(folder)))
    raise SystemExit(0 if True in results and False not in results else 1)


if __name__ == "__main__":
    main()
