"""Puts nodes together as a model, and rewrites a model in the ways that exporters differ in."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..graph import Array


def _declared(name: str, frames: Array) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(frames.dtype)
    return helper.make_tensor_value_info(name, kind, frames.shape[1:])


def model(
    nodes: Sequence[onnx.NodeProto],
    constants: Mapping[str, Array],
    inputs: Mapping[str, Array],
    outputs: Mapping[str, Array],
    opset: int,
) -> onnx.ModelProto:
    """Inputs and outputs take their types and shapes from these frames."""
    graph = helper.make_graph(
        nodes,
        "graph",
        [_declared(*each) for each in inputs.items()],
        [_declared(*each) for each in outputs.items()],
        [numpy_helper.from_array(np.asarray(values), name) for name, values in constants.items()],
    )
    opsets = [helper.make_opsetid("", opset)]
    version = helper.find_min_ir_version_for(opsets)
    return helper.make_model(graph, opset_imports=opsets, ir_version=version)


def open_batch(model: onnx.ModelProto) -> None:
    for each in model.graph.input:
        each.type.tensor_type.shape.dim[0].dim_param = f"{each.name}_batch"
    for each in model.graph.output:
        for size in each.type.tensor_type.shape.dim:
            size.Clear()
    del model.graph.value_info[:]


def use_typed_fields(model: onnx.ModelProto) -> None:
    for each in model.graph.initializer:
        values = numpy_helper.to_array(each).ravel()
        each.CopyFrom(helper.make_tensor(each.name, each.data_type, list(each.dims), values))


def use_constant_nodes(model: onnx.ModelProto) -> None:
    graph = model.graph
    for each in graph.initializer:
        graph.node.insert(0, helper.make_node("Constant", [], [each.name], value=each))
    del graph.initializer[:]


def drop_unused(model: onnx.ModelProto) -> None:
    """The runtime saves a graph with every domain that it knows, and all inner types."""
    domains = {"", *(node.domain for node in model.graph.node)}
    used = [(each.domain, each.version) for each in model.opset_import if each.domain in domains]
    del model.opset_import[:]
    model.opset_import.extend(helper.make_opsetid(*each) for each in sorted(used))
    del model.graph.value_info[:]
