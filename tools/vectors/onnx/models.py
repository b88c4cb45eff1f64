"""Draws whole models that ONNX Runtime accepts."""

from . import annotator, draws, quantiser, runtime, writer
from .cases import Case
from .sketch import RedrawError, Sketch

_FORMS = ["QDQ"] * 6 + ["QOperator"] * 3 + ["dynamic"] + ["direct"] * 8 + ["fused"] * 2
_TRIES = 100
# What the runtime makes of float nodes, and no exporter writes.
_PRIVATE = ("Fused", "QuickGelu", "MatMulNBits", "SkipLayerNormalization")


def _sketch(seed: list[int], quantisable: bool, only: list[str] | None) -> Sketch:
    s = Sketch(seed, size=3000, quantisable=quantisable)
    count = s.integer(3, 10)
    for _ in range(2 * count):
        if len(s.nodes) < count:
            draws.grow(s, s.pick(only) if only else draws.any_kind(s))
    if len(s.nodes) < 3:
        raise RedrawError
    return s


def _quantised(s: Sketch, form: str) -> Case:
    if form not in ("direct", "fused"):
        return quantiser.quantised(s, form)
    case = annotator.annotated(s, annotator.any_style(s))
    if form == "fused":
        case = annotator.fused(case)
        if any(node.op_type.startswith(_PRIVATE) for node in case.model.graph.node):
            raise RedrawError
    return case


def _vary(s: Sketch, case: Case) -> None:
    if s.chance(0.15):
        writer.open_batch(case.model)
    if s.chance(0.15):
        case.external = True
    elif s.chance(0.15):
        writer.use_typed_fields(case.model)
    elif s.chance(0.15):
        writer.use_constant_nodes(case.model)


def draw(seed: int, number: int, quantised: bool, only: list[str] | None) -> Case:
    form = Sketch([seed, number], 0, quantised).pick(_FORMS)
    for attempt in range(_TRIES):
        try:
            s = _sketch([seed, number, attempt + 1], quantised, only)
            if quantised:
                case = _quantised(s, form)
            else:
                case = Case(s.model(s.outputs(0.1)), [each.frames for each in s.inputs], "float")
            _vary(s, case)
            for arithmetic in (runtime.OPTIMISED, runtime.UNOPTIMISED):
                case.expected(arithmetic)
        except (RedrawError, *runtime.REFUSALS):
            continue
        return case
    raise SystemExit(f"seed {seed}, graph {number}: ONNX Runtime took none of {_TRIES} draws")
