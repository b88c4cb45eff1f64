"""Random operators. A draw adds one to a sketch, with any nodes that usually surround it."""

from ..sketch import Draw, RedrawError, Sketch
from . import moves, products, values, windows

DRAWS: dict[str, Draw] = {
    **windows.DRAWS,
    **products.DRAWS,
    **values.DRAWS,
    **moves.DRAWS,
}

# How often each is drawn for a quantised graph.
_QUANTISED = {
    "Conv": 12, "DepthwiseConv": 3, "Gemm": 5, "MatMul": 5, "Add": 7, "Mul": 4, "Relu": 2,
    "Clip": 1, "MaxPool": 3, "AveragePool": 2, "UnpaddedAveragePool": 1, "WholeAveragePool": 1,
    "GlobalAveragePool": 2, "Concat": 3, "Sigmoid": 2, "LeakyRelu": 2, "Softmax": 2, "Reshape": 1,
    "Transpose": 1, "Flatten": 1,
}  # fmt: skip
_SELDOM_QUANTISED = (
    "ConvTranspose", "Sub", "HardSwish", "HardSigmoid", "Tanh", "ReduceMean", "Resize", "Pad",
    "Slice", "Split", "Gather", "Squeeze", "Unsqueeze", "DepthToSpace", "BatchNormalization",
    "LayerNormalization", "PRelu",
)  # fmt: skip
_MANY_MODES = (
    "Conv", "ConvTranspose", "MaxPool", "AveragePool", "Resize", "Pad", "Softmax", "Where", "Mul",
)  # fmt: skip
_TRIES = 30


def any_kind(sketch: Sketch) -> str:
    if not sketch.quantisable:
        if sketch.chance(0.25):
            return sketch.pick(_MANY_MODES)
        families = [windows.DRAWS, products.DRAWS, *[values.DRAWS, moves.DRAWS] * 2]
        return sketch.pick(list(sketch.pick(families)))
    if sketch.chance(0.08):
        return sketch.pick(_SELDOM_QUANTISED)
    return sketch.pick([kind for kind, weight in _QUANTISED.items() for _ in range(weight)])


def grow(sketch: Sketch, kind: str, draw: Draw | None = None) -> bool:
    """False if it does not fit, as in an opset that lacks it."""
    lists = (sketch.inputs, sketch.tensors, sketch.nodes, sketch.constants)
    lengths = [len(each) for each in lists]
    for _ in range(_TRIES):
        try:
            (draw or DRAWS[kind])(sketch, kind)
        except RedrawError:
            for each, length in zip(lists, lengths, strict=True):
                del each[length:]
        else:
            return True
    return False
