"""The differences between Vela's output and its source that docs/ethos-u.md lists.

Rules are kept narrow, since a wide one could excuse a fault of the simulator.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from .vela import Build

_OPERATORS = {code: name for name, code in vars(schema.BuiltinOperator).items()}
_TYPES = {code: name.lower() for name, code in vars(schema.TensorType).items()}


@dataclass(frozen=True)
class Operator:
    name: str
    types: list[str]  # Of its inputs, then its outputs.
    shapes: list[list[int]]
    scales: list[float]
    options: dict[str, Any]
    indices: list[int]  # The values of its first int32 constant.

    @property
    def batched(self) -> bool:
        return any(size > 1 for shape in self.shapes[-1:] for size in shape[:-3])

    @property
    def axes(self) -> list[int]:
        return [axis % len(self.shapes[0]) for axis in self.indices]

    @property
    def dilation(self) -> int:
        return int(max(self.options.get(f"dilation{axis}Factor", 1) for axis in "HW"))


@dataclass(frozen=True)
class Finding:
    kind: str  # "wrong", "off by one", "refused", "misnamed", or a hazard's kind.
    text: str
    suspects: list[Operator]


def read_operators(content: bytes) -> list[Operator]:
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    graph = model.subgraphs[0]
    operators = []
    for operator in graph.operators:
        code = model.operatorCodes[operator.opcodeIndex]
        tensors = [graph.tensors[i] for i in (*operator.inputs, *operator.outputs) if i >= 0]
        buffers = [model.buffers[t.buffer].data for t in tensors if _TYPES[t.type] == "int32"]
        constant = next((bytes(data) for data in buffers if data is not None), b"")
        operators.append(
            Operator(
                _OPERATORS[max(code.builtinCode, code.deprecatedBuiltinCode)],
                [_TYPES[tensor.type] for tensor in tensors],
                [[] if tensor.shape is None else list(tensor.shape) for tensor in tensors],
                [
                    float(q.scale[0])
                    for t in tensors
                    if (q := t.quantization) and q.scale is not None
                ],
                vars(operator.builtinOptions) if operator.builtinOptions else {},
                [int(value) for value in np.frombuffer(constant, "<i4")],
            )
        )
    return operators


@dataclass(frozen=True)
class Known:
    name: str
    kinds: tuple[str, ...]
    applies: Callable[[Operator, Build], bool]
    evidence: str = ""  # A pattern that the disassembly must show.
    beside: tuple[str, ...] = ()  # Operators, one of which the model must have too.

    def fits(self, suspects: list[Operator], model: list[Operator], build: Build) -> bool:
        in_company = not self.beside or any(op.name in self.beside for op in model)
        return in_company and any(self.applies(op, build) for op in suspects)


_VALUES = ("wrong", "off by one")
_ANY = (*_VALUES, "unwritten_memory")
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")
_ACTIVATIONS = ("LOGISTIC", "TANH", "LEAKY_RELU")
_REDUCTIONS = ("REDUCE_MIN", "REDUCE_MAX", "REDUCE_ALL", "REDUCE_ANY")
_COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
_BINARY = ("ADD", "SUB", "MUL", "DIV", "MINIMUM", "MAXIMUM", *_COMPARISONS)

KNOWN = (
    Known(
        "uint8_transpose",
        _VALUES,
        lambda op, build: (
            not build.is_u85
            and op.types[-1:] == ["uint8"]
            and (op.name == "TRANSPOSE" or op.options.get("depthMultiplier", 1) != 1)
        ),
    ),
    Known(
        "int16_int32_bias",
        _VALUES,
        lambda op, _: (
            op.name in _WEIGHTED
            and op.types[-1] == "int16"
            and (
                op.types[-2] == "int32"
                or op.options.get("quantizedBiasType") == schema.TensorType.INT32
            )
        ),
    ),
    Known(
        "legacy_split",
        (*_ANY, "blockdep_RAW"),
        lambda op, build: build.legacy and op.name in ("SPLIT", "SPLIT_V", "PACK", "UNPACK"),
    ),
    Known("select_rank_1", _VALUES, lambda op, _: op.name == "SELECT" and len(op.shapes[0]) == 1),
    Known(
        "uint8_hard_swish",
        ("off by one",),
        lambda op, _: op.name == "HARD_SWISH" and op.types[0] == "uint8",
    ),
    Known(
        "int32_relu",
        ("wrong", "against the oracle"),
        lambda op, build: (
            build.is_u85
            and op.types[-1:] == ["int32"]
            and bool(op.options.get("fusedActivationFunction"))
        ),
    ),
    Known("variables", ("wrong", "refused"), lambda op, _: op.name == "READ_VARIABLE"),
    Known("batch_wait", ("kernel_wait_WAR",), lambda op, _: op.batched),
    Known(
        "transpose_blockdep",
        ("blockdep_RAW",),
        lambda op, build: not build.is_u85 and op.name == "TRANSPOSE",
    ),
    Known(
        "legacy_grouped_activation",
        _VALUES,
        lambda op, build: (
            build.legacy
            and op.name == "CONV_2D"
            and op.shapes[0][-1] != op.shapes[1][-1]
            and bool(op.options["fusedActivationFunction"])
        ),
    ),
    Known(
        "dilated_depth_multiplier",
        _VALUES,
        lambda op, _: op.options.get("depthMultiplier", 1) > 1 and op.dilation > 2,
    ),
    Known(
        "reduction_shape",
        _ANY,
        lambda op, _: op.name in _REDUCTIONS and not op.options["keepDims"],
        evidence=r"IFM_PAD_(RIGHT|BOTTOM) +[1-9]",
    ),
    Known(
        "rank_5_broadcast",
        _ANY,
        lambda op, _: (
            op.name in _BINARY and len(op.shapes[-1]) > 4 and op.shapes[0] != op.shapes[1]
        ),
    ),
    Known(
        "int16_power_of_two",
        ("off by one",),
        lambda op, _: (
            op.types[-1:] == ["int16"]
            and bool(op.options.get("potScaleInt16"))
            and all(np.frexp(op.scales)[0] == 0.5)
        ),
    ),
    Known(
        "uint8_rescaled_concatenation",
        ("off by one",),
        lambda op, _: op.name == "CONCATENATION" and op.types[0] == "uint8",
    ),
    Known("sum_of_several_axes", _ANY, lambda op, _: op.name == "SUM" and len(op.axes) > 1),
    Known(
        "slice_new_axis",
        _ANY,
        lambda op, _: op.name == "STRIDED_SLICE" and bool(op.options["newAxisMask"]),
    ),
    Known(
        "mirror_pad_outer_axes",
        _ANY,
        lambda op, _: (
            op.name == "MIRROR_PAD"
            and (op.shapes[0][-1], op.shapes[0][:-3]) != (op.shapes[-1][-1], op.shapes[-1][:-3])
        ),
    ),
    Known(
        "nearest_fractional_ratio",
        _VALUES,
        lambda op, _: (
            op.name == "RESIZE_NEAREST_NEIGHBOR"
            and not (op.options["alignCorners"] or op.options["halfPixelCenters"])
            and any(op.shapes[-1][axis] % op.shapes[0][axis] for axis in (1, 2))
        ),
    ),
    Known(
        "int16_comparison",
        ("off by one",),
        lambda op, _: op.name in _COMPARISONS and op.types[0] == "int16",
    ),
    Known(
        "sliced_input_padding",
        _VALUES,
        lambda op, _: op.name in _WEIGHTED and op.options.get("padding") == schema.Padding.SAME,
        beside=("SPLIT",),
    ),
    Known(
        "legacy_table_before_reshape",
        _ANY,
        lambda op, build: build.legacy and op.name in _ACTIVATIONS,
        beside=("RESHAPE", "TRANSPOSE"),
    ),
    Known("lost_output", ("no_output",), lambda op, _: op.name == "RESHAPE"),
    Known("bool_scalar", ("wrong",), lambda op, _: op.types[-1:] == ["bool"] and not op.shapes[-1]),
    Known("activation_before_copy", _ANY, lambda op, _: op.name == "PAD", beside=_ACTIVATIONS),
    Known(
        "activation_before_copy",
        ("unwritten_memory",),
        lambda op, _: op.name == "CONCATENATION",
        beside=_ACTIVATIONS,
    ),
    Known(
        "quantised_div",
        (*_VALUES, "refused"),
        lambda op, _: op.name == "DIV" and op.types[0] != "int32",
    ),
    Known(
        "legacy_identity_transpose",
        _ANY,
        lambda op, build: build.legacy and op.name == "TRANSPOSE" and op.axes == sorted(op.axes),
    ),
    Known("legacy_shape", _VALUES, lambda op, build: build.legacy and op.name == "SHAPE"),
    Known(
        "int32_sum_shape",
        _ANY,
        lambda op, _: op.name == "SUM" and op.types[0] == "int32" and not op.options["keepDims"],
    ),
    Known(
        "int32_to_int64",
        ("wrong", "against the oracle"),
        lambda op, _: op.name == "CAST" and op.types == ["int32", "int64"],
    ),
    Known(
        "int16_abs",
        ("off by one", "against the oracle"),
        lambda op, _: op.name == "ABS" and op.types[0] == "int16" and len(set(op.scales)) > 1,
    ),
    Known(
        "legacy_unsized_output",
        ("refused",),
        lambda op, build: build.legacy and op.name == "CUSTOM" and not op.shapes[-1],
    ),
    Known("lstm", ("matches as tflm",), lambda op, _: op.name == "UNIDIRECTIONAL_SEQUENCE_LSTM"),
)


def may_differ(source: bytes, build: Build) -> bool:
    model = read_operators(source)
    rules = [known for known in KNOWN if known.kinds != ("no_output",)]
    return any(known.fits(model, model, build) for known in rules)


def explain(finding: Finding, source: bytes, build: Build, commands: str) -> str | None:
    model = read_operators(source)
    for known in KNOWN:
        shown = finding.kind in known.kinds and re.search(known.evidence, commands)
        if shown and known.fits(finding.suspects, model, build):
            return known.name
    return None
