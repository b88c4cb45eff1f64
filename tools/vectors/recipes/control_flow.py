"""Models with subgraphs: branches, loops, composites and resource variables."""

import numpy as np
from flatbuffers import flexbuffers

from ..graph import Graph, Operator, Tensor
from ..model_builder import QUANTISED, ModelBuilder, constant, like
from .recipe import Recipe

_TYPES = (*QUANTISED, "int32", "float32")


def _operand(s: ModelBuilder, dtype: str) -> Tensor:
    span = (-1000, 1000) if dtype == "int32" else None
    return s.input(dtype, s.shape(1, 4, elements=40), s.quant(dtype, centred=True), span)


def _combine(graph: Graph, kind: str, a: Tensor, b: Tensor) -> Tensor:
    options = {"pot_scale_int16": False} if kind in ("ADD", "SUB") else {}
    return graph.apply(kind, [a, b], like(a, a.dims), **options)


def _step(s: ModelBuilder, x: Tensor) -> Tensor:
    """A constant to add repeatedly, small enough not to saturate at once."""
    quant = x.quant and x.quant._replace(scale=s.scale(x.scale / s.real(3, 9)))
    span = (-100, 100) if x.dtype == "int32" else None
    return constant(s.values(x.dtype, x.dims, span), x.dtype, quant)


def _if(s: ModelBuilder, kind: str, dtype: str) -> None:
    s.model.frame_count = 4
    condition = s.input("bool", s.any_of([(), (1,)]))
    condition.frames = s.rng.permutation([True, True, False, False]).reshape(4, *condition.dims)
    x = _operand(s, dtype)
    for operation in ("ADD", s.any_of(["SUB", "MAXIMUM"])):
        branch = Graph(inputs=[like(x, x.dims)])
        other = _step(s, x)
        if operation == "MAXIMUM":
            other.quant = x.quant
        branch.outputs = [_combine(branch, operation, branch.inputs[0], other)]
        s.model.subgraphs.append(branch)
    s.graph.apply(
        kind, [condition, x], like(x, x.dims), then_subgraph_index=1, else_subgraph_index=2
    )


def _while(s: ModelBuilder, kind: str, dtype: str) -> None:
    s.model.frame_count = 3
    counter = s.input("int32", s.any_of([(), (1,)]))
    limit = s.integer(2, 5)
    # The second frame starts at the limit, so its body never runs.
    counter.frames = np.array([0, limit, limit - 1], "int32").reshape(3, *counter.dims)
    x = _operand(s, dtype)

    def carried() -> list[Tensor]:
        return [like(counter, counter.dims), like(x, x.dims)]

    condition, body = Graph(inputs=carried()), Graph(inputs=carried())
    verdict = Tensor("bool", counter.dims)
    condition.outputs = [condition.apply("LESS", [condition.inputs[0], constant(limit)], verdict)]
    body.outputs = [
        _combine(body, "ADD", body.inputs[0], constant(1)),
        _combine(body, "ADD", body.inputs[1], _step(s, x)),
    ]
    s.model.subgraphs += [condition, body]
    options: dict[str, object] = {"cond_subgraph_index": 1, "body_subgraph_index": 2}
    s.graph.operators.append(Operator(kind, [counter, x], carried(), options))


def _composite(s: ModelBuilder, kind: str, dtype: str) -> None:
    """Its decomposition gets one operand from the model's input, and one that is constant."""
    x = _operand(s, dtype)
    step = _step(s, x)
    body = Graph(inputs=[like(x, x.dims), like(step, step.dims)])
    total = _combine(body, "ADD", *body.inputs)
    body.outputs = [_combine(body, s.any_of(["SUB", "MAXIMUM"]), total, body.inputs[0])]
    s.model.subgraphs.append(body)
    s.graph.apply(
        kind,
        [x, step],
        like(x, x.dims),
        name="sample.step",
        decomposition_subgraph_index=1,
        composite_attributes=list(flexbuffers.Dumps({"times": 1})),  # LiteRT 2.4 requires them.
    )


def _handle(graph: Graph, name: str) -> Tensor:
    return graph.apply("VAR_HANDLE", [], Tensor("resource", ()), container="", shared_name=name)


def _resource_variables(s: ModelBuilder, kind: str, dtype: str) -> None:
    """A delay line, as streaming models use: each variable hands its value to the next."""
    s.model.frame_count = s.integer(4, 5)
    x = _operand(s, dtype)
    names = [f"delay_{k}" for k in range(s.integer(1, 3))]
    initialiser = Graph()
    for name in reversed(names):  # Handles pair up by name, not by order.
        start = constant(s.values(dtype, x.dims), dtype, x.quant)
        handle = _handle(initialiser, name)
        initialiser.operators.append(Operator("ASSIGN_VARIABLE", [handle, start], []))
    s.model.subgraphs.append(initialiser)

    s.graph.operators.append(Operator("CALL_ONCE", [], [], {"init_subgraph_index": 1}))
    history = [x]
    for name in names:
        handle = _handle(s.graph, name)
        previous = s.graph.apply("READ_VARIABLE", [handle], like(x, x.dims))
        s.graph.operators.append(Operator("ASSIGN_VARIABLE", [handle, history[-1]], []))
        history.append(previous)
    s.graph.apply("CONCATENATION", [*history], like(x), axis=0)


RECIPES = [
    Recipe("IF", _if, _TYPES, committed_types=("int8", "float32")),
    Recipe("WHILE", _while, _TYPES, committed_types=("int8", "int32")),
    Recipe("STABLEHLO_COMPOSITE", _composite, _TYPES, committed_types=("int8", "float32")),
    Recipe("RESOURCE_VARIABLES", _resource_variables, _TYPES, committed_types=("int8", "float32")),
]
