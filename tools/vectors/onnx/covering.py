"""Picks a few small random graphs that together have every operator and every rewrite."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import onnx

from . import checks, groups, models, runtime
from .cases import Case

_SEED = 3
_DRAWS = 2500
_MOST_BYTES = 7000
_CONVERSIONS = ("QuantizeLinear", "DequantizeLinear")
# Each shows a rule of the optimiser that no other does.
_RARE = {
    "equal_scales": (1, 43),
    "implied_zero_point": (1, 298),
    "clamp_behind_output": (1, 308),
    "merged_quantizers": (1, 360),
    "three_clamps": (1, 712),
    "open_clip": (1, 1639),
    "rounded_rows": (1, 1395),
    "bias_behind_output": (2, 256),
    "softmax_default_axis": (2, 251),
}


def _is_small(case: Case) -> bool:
    values = [*case.inputs, *case.expected(runtime.UNOPTIMISED)]
    size = case.model.ByteSize() + sum(each.nbytes for each in values)
    return size <= _MOST_BYTES and not case.shape_options()


def _forms(model: onnx.ModelProto) -> set[str]:
    """Its operators, and their modes."""
    nodes = model.graph.node
    modes = {f"{n.op_type} {a.s!r}" for n in nodes for a in n.attribute if a.name.endswith("mode")}
    return modes | {node.op_type for node in nodes}


def _is_refused(case: Case) -> bool:
    return any(
        node.op_type == "MatMulIntegerToFloat"
        or (node.op_type == "AveragePool" and a.name == "dilations" and max(a.ints) > 1)
        for node in case.model.graph.node
        for a in [*node.attribute, onnx.AttributeProto()]
    )


def _rewrites(case: Case) -> set[str]:
    """Nothing unless its result is exact. Otherwise what the runtime runs, and what it fuses."""
    graph = groups.Graph(case, runtime.OPTIMISED)
    if graph.inexact_tensors():
        return set()
    kept = {node.op_type for node in graph.model.graph.node}
    stored = [node.op_type for node in case.model.graph.node]
    fused = {f"{a} {b}" for a, b in pairwise(stored) if not {a, b} & {*kept, *_CONVERSIONS}}
    return kept | fused | {f"without {kind}" for kind in {*stored} - kept}


def _cover(quantised: bool, features: Callable[[Case], set[str]]) -> Iterator[Case]:
    drawn = (models.draw(_SEED, number, quantised, None) for number in range(_DRAWS))
    cases = [(features(c), c) for c in drawn if _is_small(c) and not _is_refused(c)]
    seen: set[str] = set()
    while (best := max(cases, key=lambda each: len(each[0] - seen)))[0] - seen:
        seen |= best[0]
        yield best[1]


def _with_groups(case: Case) -> Case:
    left = sorted(groups.Graph(case, runtime.OPTIMISED).float_nodes().elements())
    return replace(case, note=f"The runtime leaves in float: {', '.join(left) or 'nothing'}")


def _rare(seed: int, number: int) -> Case:
    """A case cannot give a batch size, so an open one is fixed."""
    case = models.draw(seed, number, True, None)
    for each, frames in zip(case.model.graph.input, case.inputs, strict=True):
        each.type.tensor_type.shape.dim[0].dim_value = frames.shape[1]
    values = case.expected(runtime.OPTIMISED)
    return replace(_with_groups(case), tolerance=max(map(checks.tolerance_of, values)))


def cases() -> Iterator[tuple[str, Case]]:
    for k, case in enumerate(_cover(False, lambda case: _forms(case.model))):
        tolerance = max(map(checks.tolerance_of, case.expected(runtime.OPTIMISED)))
        note = ", ".join(dict.fromkeys(node.op_type for node in case.model.graph.node))
        yield f"float_{k}", replace(case, note=note, tolerance=float(f"{tolerance:.2g}"))
    for k, case in enumerate(_cover(True, _rewrites)):
        yield f"rewrites_{k}", _with_groups(case)
    for name, (seed, number) in _RARE.items():
        yield f"rewrites_{name}", _rare(seed, number)
