"""Matrix products, recurrent layers and normalisations."""

from ..sketch import Draw, Operand, RedrawError, Sketch
from .values import activate


def _gemm(s: Sketch, kind: str) -> None:
    x = s.source(2, 2, 4)
    if x.rank != 2:
        x = s.add("Flatten", x)
    unusual = s.chance(0.1 if s.quantisable else 0.5) and not s.apart
    attributes = s.maybe(transA=1, alpha=0.5, beta=1.5) if unusual else {}
    rows, depth = x.shape[::-1] if "transA" in attributes else x.shape
    columns, transposed = s.integer(1, 18), s.integer(0, 1)
    if depth * columns > 2 * s.size:
        raise RedrawError
    shape = [columns, depth] if transposed else [depth, columns]
    biases = [[columns], [1, columns], [rows, 1], [rows, columns], []] if unusual else [[columns]]
    bias = s.normal(*s.pick(biases), deviation=0.5) if s.chance(0.8) else None
    weights = s.normal(*shape, deviation=depth**-0.5)
    activate(s, s.add(kind, x, weights, bias, transB=transposed, **attributes))


def _matmul(s: Sketch, kind: str) -> None:
    x = s.source(2, 3, 4)
    depth, columns = x.shape[-1], s.integer(1, 18)
    if depth * columns > 2 * s.size:
        raise RedrawError
    if s.chance(0.25):
        order = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
        alike = [each for each in s.tensors if each.is_float and each.shape == x.shape]
        other = s.new_input(x.shape) if s.apart else s.pick(alike)
        s.add(kind, x, s.add("Transpose", other, perm=order))
    elif s.chance(0.1 if s.quantisable else 0.5) and not s.apart:
        batch = [s.pick([1, size if size > 1 else 3]) for size in x.shape[:-2]]
        shape = s.pick([[*batch, depth, columns], [2, *batch, depth, columns], [depth]])
        if s.chance(0.3):
            s.add(kind, s.normal(columns, x.shape[-2]), x)
        else:
            s.add(kind, x, s.normal(*shape, deviation=depth**-0.5))
    else:
        y = s.add(kind, x, s.normal(depth, columns, deviation=depth**-0.5))
        activate(s, s.add("Add", y, s.normal(columns)) if s.chance(0.3) else y)


def _recurrent(s: Sketch, kind: str) -> None:
    x = s.source(3)
    _, batch, depth = x.shape
    direction = s.pick(["forward", "forward", "reverse", "bidirectional"])
    ways, hidden = 1 + (direction == "bidirectional"), s.integer(1, 8)
    gates, states = (4 * hidden, 2) if kind == "LSTM" else (3 * hidden, 1)
    operands: list[Operand] = [
        x,
        s.normal(ways, gates, depth, deviation=depth**-0.5),
        s.normal(ways, gates, hidden, deviation=hidden**-0.5),
        s.normal(ways, 2 * gates, deviation=0.3) if s.chance(0.8) else None,
        None,
        *(s.normal(ways, batch, hidden) if s.chance(0.5) else None for _ in range(states)),
    ]
    attributes = s.maybe(linear_before_reset=1) if kind == "GRU" else {}
    count = s.integer(1, 1 + states)
    s.add_many(kind, operands, count, hidden_size=hidden, direction=direction, **attributes)


def _normalisation(s: Sketch, kind: str) -> None:
    x = s.source(4, 3) if kind != "LayerNormalization" else s.source(2, 3, 4)
    attributes, shape = s.maybe(epsilon=s.pick([1e-3, 0.1])), [x.shape[1]]
    more: list[Operand] = []
    if kind == "BatchNormalization":
        more = [s.normal(*shape), s.positive(*shape)]
    elif kind == "LayerNormalization":
        axis = s.pick([-1, -1, s.integer(1, x.rank - 1)])
        attributes["axis"], shape = axis, x.shape[axis:]
    elif kind == "GroupNormalization":
        groups = s.pick([k for k in range(1, shape[0] + 1) if shape[0] % k == 0])
        attributes["num_groups"], shape = groups, shape if s.opset >= 21 else [groups]
    if kind == "LayerNormalization" and s.opset < 17:
        raise RedrawError  # Only the runtime has it earlier.
    bias = None if kind == "LayerNormalization" and s.chance(0.2) else s.normal(*shape)
    s.add(kind, x, s.positive(*shape), bias, *more, **attributes)


DRAWS: dict[str, Draw] = {
    "Gemm": _gemm,
    "MatMul": _matmul,
    **dict.fromkeys(["LSTM", "GRU"], _recurrent),
    **{f"{kind}Normalization": _normalisation for kind in ("Batch", "Instance", "Layer", "Group")},
}
