"""Rewrites cases in vectors/runtimes/, each of which tells a runtime from its nearest relative."""

import argparse
import itertools
import shutil
from pathlib import Path

from .case import Case, on_runtime, solve
from .generate import small_models
from .oracle import RefusedError
from .recipes import RECIPES

_FOLDER = Path(__file__).resolve().parents[2] / "vectors" / "runtimes"
_MAX_DRAWS = 100

# Per arithmetic: the relative, and the operators and types on which their runtimes differ.
_DIFFERENCES = {
    "tflm": (
        "tflite",
        "SUB:int16 RELU6:int8 RSQRT:int16 SOFTMAX:int16 LSTM_16X8:int16 SVDF_8BIT_STATE:int8",
    ),
    "tflm-single-rounding": (
        "tflite",
        "CONV_2D:int8 FULLY_CONNECTED:int8 MUL:int8 LEAKY_RELU:int16 MEAN:int8 "
        "RESIZE_BILINEAR:int8",
    ),
    "litert": ("tflite", "FULLY_CONNECTED:int8 FULLY_CONNECTED:uint8 FULLY_CONNECTED:int16"),
    "litert-2.4": ("tflite", "EQUAL:int16 FULLY_CONNECTED:int8 MUL:int16 GELU_16BIT:int16"),
    "tflite-optimized": (
        "tflite",
        "CONV_2D:int8 DEPTHWISE_CONV_2D:int8 FULLY_CONNECTED:int16 TRANSPOSE_CONV:uint8 "
        "BATCH_MATMUL:int8 DEQUANTIZE:int8 LOGISTIC:int16 RESIZE_BILINEAR:uint8 SUM:uint8 "
        "CONV_2D_HYBRID:float32 DEPTHWISE_CONV_2D_HYBRID:float32",
    ),
    "xnnpack": (
        "tflite-optimized",
        "CONV_2D:int8 DEPTHWISE_CONV_2D:uint8 FULLY_CONNECTED:int8 TRANSPOSE_CONV:int8 SUB:int8 "
        "MUL:uint8 QUANTIZE:int8 LEAKY_RELU:int8 MEAN:int8 RESIZE_BILINEAR:int8 "
        "CONV_2D_HYBRID:float32 FULLY_CONNECTED_HYBRID:float32",
    ),
    "litert-2.4-optimized": ("tflite-optimized", "FULLY_CONNECTED:int16 EQUAL:int16"),
    "litert-2.4-optimized-arm64": (
        "tflite-optimized",
        "CONV_2D:int8 CONV_2D:uint8 FULLY_CONNECTED:int8 SOFTMAX:int8 SOFTMAX:uint8 "
        "DEQUANTIZE:int8 LOG:int16 RESIZE_BILINEAR:uint8 FULLY_CONNECTED_HYBRID:float32",
    ),
    "litert-2.4-xnnpack-arm64": (
        "litert-2.4-xnnpack",
        "CONV_2D:uint8 DEPTHWISE_CONV_2D:uint8 MUL:int8 MUL:uint8 SOFTMAX:int8",
    ),
    "litert-2.4-xnnpack-armv8.0": (
        "litert-2.4-xnnpack-arm64",
        "CONV_2D:uint8 DEPTHWISE_CONV_2D:uint8 FULLY_CONNECTED:uint8 TRANSPOSE_CONV:uint8",
    ),
    "litert-2.4-xnnpack": (
        "xnnpack",
        "MEAN:int8 FULLY_CONNECTED:int16 CONV_2D_HYBRID:float32 FULLY_CONNECTED_HYBRID:float32",
    ),
}


def _telling_case(name: str, kind: str, dtype: str, profile: str, relative: str) -> Case:
    models = small_models(RECIPES[kind], name, dtype, {}, large=True)
    for model in itertools.islice(models, _MAX_DRAWS):
        try:
            solved = solve(model)
            case = on_runtime(solved, profile)
            if model.oracle != "tflite":
                case.note = "TensorFlow does not run this form."
                return case
            other = solved if relative == "tflite" else on_runtime(solved, relative)
        except RefusedError:
            continue
        pairs = zip(case.expected, other.expected, strict=True)
        if any(ours.tobytes() != theirs.tobytes() for ours, theirs in pairs):
            case.note = f"The {relative} arithmetic gives other values."
            return case
    raise SystemExit(f"{name}: none of {_MAX_DRAWS} models tells it from {relative}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arithmetics", nargs="+", choices=sorted(_DIFFERENCES))
    for profile in parser.parse_args().arithmetics:
        relative, entries = _DIFFERENCES[profile]
        cases = {}
        for entry in entries.split():
            kind, dtype = entry.split(":")
            name = f"{kind.lower()}_{dtype}"
            cases[name] = _telling_case(f"{profile}/{name}", kind, dtype, profile, relative)
        shutil.rmtree(_FOLDER / profile, ignore_errors=True)
        for name, case in cases.items():
            case.write(_FOLDER / profile / name)


if __name__ == "__main__":
    main()
