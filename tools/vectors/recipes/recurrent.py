"""Integer LSTM and SVDF, which keep state in variable tensors."""

import math

from ..graph import Operator, Quant, Shape, Tensor
from ..model_builder import ACTIVATIONS, QUANTISED, ModelBuilder, constant, half_range
from .recipe import Recipe, variants

_TANH = 4
_FLOAT_TOLERANCE = 1e-5  # The oracle's sums run in the order of its vector lanes.
_GATES = ("input", "forget", "cell", "output")


def _weights(s: ModelBuilder, shape: Shape, reach: float, dtype: str = "int8") -> Tensor:
    top = half_range(dtype) - 1
    scale = s.scale(reach * s.real(0.7, 1.4) / top)
    return constant(s.values(dtype, shape, (-top, top)), dtype, Quant(scale))


def _bias(
    s: ModelBuilder, count: int, scale: float, deviation: float = 0.4, dtype: str = "int32"
) -> Tensor:
    return constant(s.rng.normal(0, deviation / scale, count), dtype, Quant(scale))


def _as_float(s: ModelBuilder) -> None:
    """Turns the one integer operator of the sketch into its float form."""
    s.graph.operators[0].intermediates = []
    s.model.tolerance = _FLOAT_TOLERANCE
    for tensor in s.graph.tensors():
        if tensor.constant is not None:
            tensor.constant = (tensor.constant * tensor.scale).astype("float32")
        if tensor.frames is not None:
            steps = tensor.frames.astype(float) - tensor.zero_point
            tensor.frames = (steps * tensor.scale).astype("float32")
        tensor.dtype, tensor.quant = "float32", None


def _lstm(s: ModelBuilder, kind: str, dtype: str) -> None:
    if dtype == "float32":
        _lstm(s, kind, "int8")
        return _as_float(s)
    s.model.frame_count = s.integer(3, 4)
    cifg, peephole, projection, layer_norm, time_major = (
        s.flag(name, 0.3) for name in ("cifg", "peephole", "projection", "layer_norm", "time_major")
    )
    batch, steps, depth, cells = s.integer(1, 3), s.integer(1, 4), s.channels(), s.channels() + 3
    width = s.channels() + 1 if projection else cells
    if peephole:
        # With more outputs than cells, the oracle reads past the peephole weights.
        width = min(width, cells)
    shape = (steps, batch, depth) if time_major else (batch, steps, depth)
    x = s.input(dtype, shape, s.quant(dtype, s.real(1, 3), centred=True))
    hidden = Quant(s.scale(s.real(0.7, 1.1) / 128), s.integer(-20, 20))
    if dtype == "int16":
        hidden = Quant(hidden.scale / 256)
    output = Quant(s.scale(s.real(0.7, 1.5) / 128), s.integer(-20, 20)) if projection else hidden
    gates = _GATES[1:] if cifg else _GATES

    from_input = {gate: _weights(s, (cells, depth), 1.5 / math.sqrt(depth)) for gate in gates}
    from_state = {gate: _weights(s, (cells, width), 2 / math.sqrt(width)) for gate in gates}
    from_cell = {gate: _weights(s, (cells,), 0.7, "int16") for gate in gates if peephole}
    norms = {gate: _weights(s, (cells,), 1.5, "int16") for gate in gates if layer_norm}
    biases = {
        gate: _bias(
            s,
            cells,
            norms[gate].scale / 1024 if norms else x.scale * from_input[gate].scale,
            dtype="int64" if dtype == "int16" else "int32",
        )
        for gate in gates
    }
    projected: list[Tensor | None] = [None, None]
    if projection:
        projected[0] = matrix = _weights(s, (width, cells), 2.5 / math.sqrt(cells))
        if s.chance(0.7):
            projected[1] = _bias(s, width, matrix.scale * hidden.scale, 0.1)
    inputs = [
        x,
        *map(from_input.get, _GATES),
        *map(from_state.get, _GATES),
        *map(from_cell.get, ("input", "forget", "output")),
        *map(biases.get, _GATES),
        *projected,
        Tensor(dtype, (batch, width), output, is_variable=True),
        Tensor("int16", (batch, cells), Quant(2.0 ** -s.integer(10, 14)), is_variable=True),
        *(map(norms.get, _GATES) if layer_norm or dtype == "int16" or s.chance(0.5) else ()),
    ]
    options: dict[str, object] = {
        "fused_activation_function": _TANH,
        "cell_clip": s.real(0.3, 1) if s.flag("cell_clip", 0.3) else s.any_of([0.0, 10.0]),
        "proj_clip": s.real(0.3, 0.8) if projection and s.flag("projection_clip", 0.3) else 0.0,
        "time_major": time_major,
    }
    # The gate scales and the hidden state's quantisation travel in tensors without data.
    intermediates = [Tensor("int16", (0,), Quant(s.scale(s.real(6, 12) / 2**15))) for _ in _GATES]
    intermediates.append(Tensor(dtype, (0,), hidden))
    result = Tensor(dtype, (*shape[:2], width), output)
    s.graph.operators.append(Operator(kind, inputs, [result], options, intermediates))


def _wide_lstm(s: ModelBuilder, _: str, dtype: str) -> None:
    """TFLite Micro has only the plain cell."""
    s.forced |= dict.fromkeys(("cifg", "peephole", "projection", "layer_norm"), False)
    _lstm(s, "UNIDIRECTIONAL_SEQUENCE_LSTM", dtype)


def _svdf(s: ModelBuilder, kind: str, dtype: str, state_type: str = "int16") -> None:
    if dtype == "float32":
        _svdf(s, kind, "int8")
        return _as_float(s)
    rank, memory = s.pick("svdf_rank", [1, 2, 3]), s.integer(2, 6)
    s.model.frame_count = memory + 2
    batch, depth, units = s.integer(1, 3), s.channels() + 1, s.channels()
    filters = units * rank
    x = s.input(dtype, (batch, depth), s.quant(dtype, 2, centred=True))
    feature = _weights(s, (filters, depth), 1.5 / math.sqrt(depth))
    # Products of two full-range int16 values would overflow the oracle's int32 sums.
    top = 2000 if state_type == "int16" else 127
    time = constant(
        s.values(state_type, (filters, memory), (-top, top)),
        state_type,
        Quant(s.scale(s.real(0.7, 1.4) / top / math.sqrt(memory * rank))),
    )
    state_quant = Quant(s.scale(s.real(2, 8) / 2**15))
    if state_type == "int8":  # Narrow enough to saturate, and with its zero point to wrap.
        state_quant = Quant(s.scale(s.real(1, 4) / 128), s.any_of([0, s.integer(-30, 30)]))
    state = Tensor(state_type, (batch, memory * filters), state_quant, is_variable=True)
    bias = _bias(s, units, state.scale * time.scale, 0.2) if s.flag("bias", 0.8) else None
    s.graph.apply(
        kind,
        [x, feature, time, bias, state],
        Tensor(dtype, (batch, units), s.quant(dtype, s.real(1, 2))),
        rank=rank,
        fused_activation_function=ACTIVATIONS["relu"],  # The only one that the oracle accepts.
    )


def _narrow_svdf(s: ModelBuilder, _: str, dtype: str) -> None:
    s.forced["bias"] = True  # TFLite Micro crashes without one.
    _svdf(s, "SVDF", dtype, "int8")


_FEATURES = ("cifg", "peephole", "projection", "layer_norm", "time_major", "cell_clip")
_PLAIN = dict.fromkeys(_FEATURES, False)

RECIPES = [
    Recipe(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        _lstm,
        ("int8", "float32"),  # The 8x8->16 kernel reads any other integer type as int8.
        variants(
            "int8 float32",
            **{feature: {**_PLAIN, feature: True} for feature in _FEATURES},
            all_features={**dict.fromkeys(_FEATURES, True), "projection_clip": True},
        ),
        plain=_PLAIN,
    ),
    Recipe(
        "SVDF",
        _svdf,
        (*QUANTISED, "float32"),
        variants("int8 float32", rank2_no_bias={"svdf_rank": 2, "bias": False}),
        plain={"svdf_rank": 1, "bias": True},
    ),
    Recipe("LSTM_16X8", _wide_lstm, ("int16",), is_form=True, oracle="tflm"),
    Recipe("SVDF_8BIT_STATE", _narrow_svdf, ("int8",), is_form=True, oracle="tflm"),
]
