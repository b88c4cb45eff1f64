"""Writes graphs as .tflite bytes. The converter would rewrite them, so it is not used."""

from typing import Any

import flatbuffers
import numpy as np
from flatbuffers import flexbuffers
from tensorflow.lite.python import schema_py_generated as schema

from .graph import Array, Graph, Operator, Tensor

# Operators whose option table is not simply named after them.
_OPTION_TABLES = {
    "AVERAGE_POOL_2D": "Pool2D",
    "MAX_POOL_2D": "Pool2D",
    "L2_POOL_2D": "Pool2D",
    "L2_NORMALIZATION": "L2Norm",
    "BATCH_MATMUL": "BatchMatMul",
    "STABLEHLO_COMPOSITE": "StableHLOComposite",
    "SVDF": "SVDF",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
    "MEAN": "Reducer",
    "SUM": "Reducer",
    **{f"REDUCE_{rule}": "Reducer" for rule in ("MAX", "MIN", "PROD", "ANY", "ALL")},
}
_LAST_ONE_BYTE_CODE = 127


def type_code(dtype: str) -> int:
    return int(getattr(schema.TensorType, dtype.upper()))


def serialise(graphs: list[Graph]) -> bytes:
    model = schema.ModelT()
    model.version = 3
    model.buffers = [schema.BufferT()]  # Buffer 0 stands for "no data".
    codes = list(dict.fromkeys((op.kind, op.version) for g in graphs for op in g.operators))
    model.operatorCodes = [_operator_code(kind, version) for kind, version in codes]
    model.subgraphs = []
    for graph in graphs:
        index: dict[Tensor | None, int] = {t: k for k, t in enumerate(graph.tensors())}
        index[None] = -1
        subgraph = schema.SubGraphT()
        subgraph.tensors = [_tensor(tensor, model.buffers) for tensor in graph.tensors()]
        subgraph.inputs = [index[tensor] for tensor in graph.inputs]
        subgraph.outputs = [index[tensor] for tensor in graph.outputs]
        subgraph.operators = [
            _operator(op, codes.index((op.kind, op.version)), index) for op in graph.operators
        ]
        model.subgraphs.append(subgraph)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _is_custom(kind: str) -> bool:
    return not hasattr(schema.BuiltinOperator, kind)


def _operator_code(kind: str, version: int) -> object:
    code = schema.OperatorCodeT()
    code.builtinCode = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
    code.deprecatedBuiltinCode = min(code.builtinCode, _LAST_ONE_BYTE_CODE)
    code.customCode = kind if _is_custom(kind) else None
    code.version = version
    return code


def _operator(operator: Operator, code: int, index: dict[Tensor | None, int]) -> object:
    record = schema.OperatorT()
    record.opcodeIndex = code
    record.inputs = [index[tensor] for tensor in operator.inputs]
    record.outputs = [index[tensor] for tensor in operator.outputs]
    record.intermediates = [index[tensor] for tensor in operator.intermediates] or None
    if _is_custom(operator.kind):
        record.customOptions = list(flexbuffers.Dumps(operator.options))
    elif operator.options:
        table = _OPTION_TABLES.get(operator.kind, operator.kind.title().replace("_", ""))
        options = getattr(schema, f"{table}OptionsT")()
        # The first union of option tables is full.
        union = "Options" if hasattr(schema.BuiltinOptions, f"{table}Options") else "Options2"
        setattr(record, f"builtin{union}", options)
        number = getattr(getattr(schema, f"Builtin{union}"), f"{table}Options")
        setattr(record, f"builtin{union}Type", number)
        for name, value in operator.options.items():
            first, *rest = name.split("_")
            field = first + "".join(word.capitalize() for word in rest)
            if not hasattr(options, field):
                raise KeyError(f"{operator.kind} has no option {name}")
            setattr(options, field, value)
    return record


def _tensor(tensor: Tensor, buffers: list[Any]) -> object:
    record = schema.TensorT()
    record.name = tensor.name or None
    record.type = type_code(tensor.dtype)
    record.shape = list(tensor.shape or ())
    record.isVariable = tensor.is_variable
    if tensor.channel_quant:
        record.quantization = schema.QuantizationParametersT()
        record.quantization.scale = tensor.channel_quant.scales
        record.quantization.zeroPoint = [0] * len(tensor.channel_quant.scales)
        record.quantization.quantizedDimension = tensor.channel_quant.axis
    elif tensor.quant:
        record.quantization = schema.QuantizationParametersT()
        record.quantization.scale = [tensor.scale]
        record.quantization.zeroPoint = [tensor.zero_point]
    if tensor.constant is not None:
        values = _pack_nibbles(tensor.constant) if tensor.dtype == "int4" else tensor.constant
        record.buffer = len(buffers)
        buffers.append(AlignedBuffer(values.tobytes()))
    return record


def _pack_nibbles(values: Array) -> Array:
    nibbles = np.pad(values.ravel(), (0, values.size % 2)).astype(np.uint8) & 0x0F
    packed: Array = nibbles[0::2] | (nibbles[1::2] << 4)
    return packed


class AlignedBuffer:
    """Replaces BufferT, which ignores the 16-byte alignment that runtimes rely on."""

    def __init__(self, content: bytes) -> None:
        self._content = content

    def Pack(self, builder: flatbuffers.Builder) -> int:
        builder.Prep(16, len(self._content))
        content = builder.CreateByteVector(self._content)
        schema.BufferStart(builder)
        schema.BufferAddData(builder, content)
        return int(schema.BufferEnd(builder))
