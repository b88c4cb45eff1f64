"""Quantises a float model with ONNX Runtime's own tools."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

from ..graph import Array
from .cases import Case
from .sketch import RedrawError, Sketch

logging.disable(logging.WARNING)  # Each call advises preprocessing.


class _Frames:
    def __init__(self, model: onnx.ModelProto, inputs: Sequence[Array]) -> None:
        names = [each.name for each in model.graph.input]
        frames = zip(*inputs, strict=True)
        self._feeds = (dict(zip(names, frame, strict=True)) for frame in frames)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def quantise(
    model: onnx.ModelProto, inputs: Sequence[Array] | None, options: dict[str, Any]
) -> onnx.ModelProto:
    """It is dynamic if there are no inputs to calibrate on."""
    with tempfile.TemporaryDirectory() as name, np.errstate(all="ignore"):
        source, result = Path(name) / "float.onnx", Path(name) / "model.onnx"
        onnx.save(model, source)
        if inputs is None:
            quantization.quantize_dynamic(source, result, **options)
        else:
            quantization.quantize_static(source, result, _Frames(model, inputs), **options)
        return onnx.load(result)


def _static_options(s: Sketch, form: str) -> dict[str, Any]:
    activations, weights = s.pick(
        [(QuantType.QUInt8, QuantType.QInt8)] * 2
        + [(QuantType.QInt8, QuantType.QInt8)] * 2
        + [(QuantType.QUInt8, QuantType.QUInt8)]
    )
    shares = {"ActivationSymmetric": 0.2}
    extra = {"WeightSymmetric": s.chance(0.5)} if s.chance(0.2) else {}
    if form == "QDQ":
        shares |= {"DedicatedQDQPair": 0.2, "AddQDQPairToWeight": 0.15}
        if s.chance(0.15):
            extra["QuantizeBias"] = False
        if s.chance(0.08):
            activations = s.pick([QuantType.QInt16, QuantType.QUInt16])
            weights = s.pick([weights, QuantType.QInt16])
            extra["UseQDQContribOps"] = s.opset < 21
    return {
        "quant_format": QuantFormat[form],
        "activation_type": activations,
        "weight_type": weights,
        "extra_options": extra | {name: True for name, share in shares.items() if s.chance(share)},
    }


def quantised(s: Sketch, form: str) -> Case:
    """`form` is QDQ, QOperator or dynamic."""
    inputs = [each.frames for each in s.inputs]
    options: dict[str, Any] = {
        "per_channel": s.opset >= 13 and s.chance(0.5),
        "reduce_range": s.chance(0.15),
    }
    if form == "dynamic":
        options["weight_type"] = s.pick([QuantType.QInt8, QuantType.QUInt8])
    else:
        options |= _static_options(s, form)
    source = s.model(s.outputs(exposed=0.08))
    try:
        # The second frame is not calibrated on, so some of it saturates.
        model = quantise(source, None if form == "dynamic" else [x[:1] for x in inputs], options)
    except Exception as error:  # The quantiser has no error type of its own.
        raise RedrawError from error
    settings = ", ".join(f"{name}={value}" for name, value in options.items() if value)
    return Case(model, inputs, f"{form} by the quantiser: {settings}")
