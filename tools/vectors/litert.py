"""Every layer of a model as LiteRT computes it."""

from typing import Any

import numpy as np
from ai_edge_litert import interpreter, schema_py_generated
from flatbuffers import Builder

from .graph import Array

ModelTable = Any  # The schema's object form of a model.


def unpack(content: bytes) -> ModelTable:
    model = schema_py_generated.ModelT.InitFromPackedBuf(bytearray(content))
    for buffer in model.buffers:
        if buffer.offset > 1:  # Its data lies behind the tables.
            buffer.data = np.frombuffer(content, "uint8", buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    return model


def pack(model: ModelTable) -> bytes:
    builder = Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def operator_names(model: ModelTable) -> list[str]:
    """By operator code."""
    names = {code: name for name, code in vars(schema_py_generated.BuiltinOperator).items()}
    return [names[max(c.builtinCode, c.deprecatedBuiltinCode)] for c in model.operatorCodes]


def layer_values(content: bytes, inputs: list[Array]) -> list[dict[int, Array]]:
    """For each frame, the inputs and the operators' outputs by tensor index, in that order."""
    runtime = interpreter.Interpreter(
        model_content=content,
        num_threads=1,
        experimental_op_resolver_type=interpreter.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    runtime.allocate_tensors()
    graph = unpack(content).subgraphs[0]
    written = [t for op in graph.operators if op.outputs is not None for t in op.outputs]
    resource = schema_py_generated.TensorType.RESOURCE
    wanted = [int(t) for t in (*graph.inputs, *written) if graph.tensors[t].type != resource]
    frames = []
    for values in zip(*inputs, strict=True):
        for tensor, value in zip(graph.inputs, values, strict=True):
            runtime.set_tensor(int(tensor), value)
        runtime.invoke()
        frames.append({tensor: runtime.get_tensor(tensor) for tensor in wanted})
    return frames
