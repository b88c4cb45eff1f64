"""The fuzz targets of targets.cc, each with the maker of its seeds."""

from collections.abc import Callable, Iterator
from pathlib import Path

from tools.fuzz import (
    dump_seeds,
    executorch_seeds,
    input_seeds,
    model_seeds,
    onnx_seeds,
    tosa_seeds,
)
from tools.fuzz.seed import Seed

# Each takes the program.
TARGETS: dict[str, Callable[[Path], Iterator[Seed]]] = {
    "tflite": model_seeds.tflite_seeds,
    "ethosu": model_seeds.ethosu_seeds,
    "tosa": tosa_seeds.tosa_seeds,
    "executorch": executorch_seeds.executorch_seeds,
    "onnx": onnx_seeds.onnx_seeds,
    "tidl": model_seeds.tidl_seeds,
    "c7x": model_seeds.c7x_seeds,
    "dumps": dump_seeds.binary_seeds,
    "logs": dump_seeds.log_seeds,
    "suite": dump_seeds.suite_seeds,
    "inputs": input_seeds.input_seeds,
    "firmware": model_seeds.firmware_seeds,
}
