"""Takes a recipe through ExecuTorch, as its tutorials do."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from executorch import exir
from executorch.backends.arm import ethosu, quantizer
from executorch.backends.cortex_m.edge_compile_config import cortex_m_edge_compile_config
from executorch.backends.cortex_m.passes.cortex_m_pass_manager import CortexMPassManager
from executorch.backends.cortex_m.passes.replace_quant_nodes_pass import ReplaceQuantNodesPass
from executorch.backends.cortex_m.quantizer import quantization_configs
from executorch.backends.cortex_m.quantizer.quantizer import CortexMQuantizer
from executorch.backends.cortex_m.target_config import CortexMTargetConfig
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from executorch.exir.passes.quantize_io_pass import QuantizeInputs, QuantizeOutputs
from torch.fx.passes.operator_support import create_op_support
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from ..capture import captured
from .recipe import ON_CPU, Recipe

DATA_NAME = "weights"
_CALIBRATION_FRAMES = 4


@dataclass
class Export:
    manager: exir.ExecutorchProgramManager
    data: bytes | None  # The .ptd.
    sources: dict[bytes, bytes]  # From a delegate's data to the TOSA graph that Vela was given.


def export(recipe: Recipe) -> Export:
    net = recipe.net().eval().requires_grad_(False)
    example = tuple(each.draw() for each in recipe.inputs)
    program = torch.export.export(net, example)
    sources: dict[bytes, bytes] = {}
    if recipe.target.startswith("ethos-u"):
        on_cpu = [name for name, _ in net.named_children() if name.startswith(ON_CPU)]
        edge = _for_ethosu(recipe, program, on_cpu, sources)
    elif recipe.target.startswith("cortex-m"):
        edge = _for_cortex_m(recipe, program)
    else:
        edge = exir.to_edge(program)
    if recipe.integer_ends:
        signature = edge.exported_program().graph_signature
        inputs, outputs = range(len(signature.user_inputs)), range(len(signature.user_outputs))
        ends = [QuantizeInputs(edge, list(inputs)), QuantizeOutputs(edge, list(outputs))]
        edge = edge.transform(ends)
    if recipe.cortex_m_ends:
        edge = edge.transform([ReplaceQuantNodesPass()])
    config = exir.ExecutorchBackendConfig(
        extract_delegate_segments=recipe.external or recipe.first_state,
        external_constants=(lambda _: DATA_NAME) if recipe.external else False,
        passes=[InitializedMutableBufferPass(["state"])] if recipe.first_state else [],
        memory_planning_pass=MemoryPlanningPass(
            alloc_graph_input=recipe.planned_ends, alloc_graph_output=recipe.planned_ends
        ),
    )
    manager = edge.to_executorch(config)
    with tempfile.TemporaryDirectory() as folder:
        manager.write_tensor_data_to_file(folder)
        data = (Path(folder) / f"{DATA_NAME}.ptd").read_bytes() if recipe.external else None
    return Export(manager, data, sources)


def _quantised(
    recipe: Recipe, program: torch.export.ExportedProgram, annotator: object
) -> torch.export.ExportedProgram:
    observed = prepare_pt2e(program.module(check_guards=False), annotator)
    for _ in range(_CALIBRATION_FRAMES):
        observed(*(each.draw() for each in recipe.inputs))
    return torch.export.export(convert_pt2e(observed), program.example_inputs[0])


def _for_ethosu(
    recipe: Recipe,
    program: torch.export.ExportedProgram,
    on_cpu: list[str],
    sources: dict[bytes, bytes],
) -> exir.EdgeProgramManager:
    placements = ethosu.VelaExternalBlockPlacements(weight_data=DATA_NAME)
    spec = ethosu.EthosUCompileSpec(
        recipe.target, external_block_placements=placements if recipe.external else None
    )
    annotator = quantizer.EthosUQuantizer(spec)
    if recipe.wide:
        annotator.set_global(quantizer.get_symmetric_a16w8_quantization_config())
    else:
        annotator.set_global(quantizer.get_symmetric_quantization_config())
    for name in on_cpu:
        annotator.set_module_name(name, None)
    quantised = _quantised(recipe, program, annotator)

    def may_delegate(_modules: object, node: torch.fx.Node) -> bool:
        stack = node.meta.get("nn_module_stack") or {}
        converts = "quantize_per" in str(node.target)
        return converts or not any(path in on_cpu for path, _ in stack.values())

    # Asking ExecuTorch to keep the sources in a folder would write that path into the program.
    compile_graph = ethosu.EthosUBackend._compile_tosa_flatbuffer

    def compile_and_keep(graph: bytes, *arguments: object, **keywords: object) -> object:
        with captured():  # Vela prints a page for each.
            result: Any = compile_graph(graph, *arguments, **keywords)
        sources[bytes(result.processed_bytes)] = graph
        return result

    with mock.patch.object(ethosu.EthosUBackend, "_compile_tosa_flatbuffer", compile_and_keep):
        return exir.to_edge_transform_and_lower(
            quantised,
            partitioner=[ethosu.EthosUPartitioner(spec, [create_op_support(may_delegate)])],
            compile_config=exir.EdgeCompileConfig(_check_ir_validity=False),
        )


def _for_cortex_m(recipe: Recipe, program: torch.export.ExportedProgram) -> exir.EdgeProgramManager:
    width = quantization_configs.INT16_PER_TENSOR_CONFIG if recipe.wide else None
    annotator = CortexMQuantizer(width, use_explicit_layout=recipe.explicit_layout)
    quantised = _quantised(recipe, program, annotator)
    passes = CortexMPassManager(
        target_config=CortexMTargetConfig.from_target_string(recipe.target),
        use_explicit_layout=recipe.explicit_layout,
    )
    return exir.to_edge(quantised, compile_config=cortex_m_edge_compile_config()).transform(passes)
