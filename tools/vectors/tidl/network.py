"""A TIDL network as plain data, and its network and parameter files."""

import struct
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]


class Kind(IntEnum):
    DATA = 0
    CONVOLUTION = 1
    POOLING = 2
    ELTWISE = 5
    INNER_PRODUCT = 6
    SOFTMAX = 7
    BATCH_NORM = 8
    DECONVOLUTION = 11
    CONCAT = 12
    SPLIT = 13
    SLICE = 14
    CROP = 15
    FLATTEN = 16
    DROPOUT = 17
    ARGMAX = 18


RELU, PRELU, RELU6 = range(3)
MAXIMUM, AVERAGE = range(2)
PRODUCT, SUM, LARGEST = range(3)
SLOPE_Q, ZERO_SLOPE = 70000, 40


@dataclass(eq=False)
class Tensor:
    id: int
    shape: tuple[int, int, int]
    signed: bool
    q: int = 0
    range: tuple[int, int] = (0, 0)


@dataclass
class Layer:
    kind: Kind
    inputs: list[Tensor]
    outputs: list[Tensor]
    group: int = 1
    weights: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # Less the zero value.
    bias: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    slopes: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    weights_q: int = 0
    zero_weight: int = 0
    bias_q: int = 0
    groups: int = 1
    kernel: tuple[int, int] = (0, 0)
    stride: int = 1
    dilation: int = 1
    pad: tuple[int, int] = (0, 0)  # For a Crop, its offsets.
    activation: int | None = None
    pooling: int | None = None  # In a convolution: fused, 2x2.
    operation: int = 0  # An EltWise's type, or a Concat's axis.


@dataclass
class Network:
    layers: list[Layer]
    weight_bits: int = 8
    centred: bool = False
    layout: str = "1.3"

    @property
    def weight_bytes(self) -> int:
        return (self.weight_bits + 7) // 8


def _fields(layer: Layer) -> dict[int, list[int]]:
    """Runs of 32-bit values, by their byte offset in the layer's parameter block."""
    enabled = int(layer.activation in (RELU, RELU6))
    activation = [SLOPE_Q, ZERO_SLOPE, layer.activation or 0]
    scales = [layer.weights_q, layer.zero_weight, layer.bias_q]
    window = [*layer.kernel[::-1], layer.stride, layer.stride]
    pad = list(layer.pad[::-1])
    match layer.kind:
        case Kind.CONVOLUTION | Kind.DECONVOLUTION:
            channels = [layer.inputs[0].shape[0], layer.outputs[0].shape[0], layer.groups]
            return {
                36: [*channels, *window, layer.dilation, layer.dilation, *pad, *scales],
                104: [int(layer.bias.size > 0), int(layer.pooling is not None), enabled],
                124: [layer.pooling or 0, 2, 2, 2, 2],
                188: activation,
            }
        case Kind.POOLING:
            return {0: [layer.inputs[0].shape[0], layer.pooling or 0, *window, *pad]}
        case Kind.INNER_PRODUCT:
            return {36: [*layer.weights.shape[::-1], *scales], 68: [enabled], 100: activation}
        case Kind.BATCH_NORM:
            return {32: [layer.bias.size, scales[2]], 48: [*scales[:2], enabled], 88: activation}
        case Kind.ELTWISE:
            return {20: [layer.operation, len(layer.inputs)], 100: [enabled], 132: activation}
        case Kind.CROP:
            return {12: pad}
        case _:
            return {0: [layer.operation]}


def _record(network: Network, layer: Layer) -> bytes:
    fields = _fields(layer)
    fields[200] = [layer.kind, len(layer.inputs) or -1, len(layer.outputs) or -1]
    for start, tensors in ((212, layer.inputs), (1044, layer.outputs)):
        for slot, t in enumerate(tensors):
            fields[start + 52 * slot] = [t.id, t.signed, 4, t.q, *t.range, 0, 0, 0, 1, *t.shape]
    fields[1880] = [layer.group, network.weight_bits, network.centred]
    record = bytearray(1892)
    for offset, values in fields.items():
        struct.pack_into(f"<{len(values)}i", record, offset, *values)
    return bytes(record if network.layout == "1.3" else record[:1888])


def network_file(network: Network) -> bytes:
    header = [len(network.layers), network.weight_bytes, network.weight_bytes, 2, 1, 4, 1]
    header += [0] if network.layout == "1.3" else [network.centred, 0]
    records = [_record(network, layer) for layer in network.layers]
    body = b"".join(records).ljust(256 * len(records[0]), b"\0")
    return struct.pack(f"<{len(header)}i", *header) + body


def parameter_file(network: Network) -> bytes:
    unsigned = f"<u{network.weight_bytes}"
    return b"".join(
        (layer.weights + layer.zero_weight).astype(unsigned).tobytes()
        + layer.bias.astype("<i2").tobytes()
        + (layer.slopes + ZERO_SLOPE).astype(unsigned).tobytes()
        for layer in network.layers
    )
