"""A quantised MobileNet v2 as ONNX, beside ONNX Runtime on one thread."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper
from onnxruntime.quantization import QuantFormat, QuantType

from benchmarks.timing import Bench, ms, print_head, print_row, process
from tools.vectors.graph import Array
from tools.vectors.onnx import quantiser, runtime, writer

_FRAMES = 200
_CLASSES = 1000
# Expansion, channels, blocks and the first block's stride.
_STAGES = (
    (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2),
    (6, 320, 1, 1),
)  # fmt: skip


class _Network:
    def __init__(self) -> None:
        self.random = np.random.default_rng(1)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, Array] = {
            "zero": np.array(0, np.float32),
            "six": np.array(6, np.float32),
        }

    def add(self, kind: str, *inputs: str, **attributes: object) -> str:
        name = f"{kind.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], f"node_{name}", **attributes))
        return name

    def parameters(self, *shape: int, gain: float) -> list[str]:
        """Weights and a bias, with which values neither fade nor grow."""
        names = [f"{kind}_{len(self.nodes)}" for kind in ("weights", "bias")]
        weights = self.random.normal(0, np.sqrt(gain / np.prod(shape[1:])), shape)
        self.constants[names[0]] = weights.astype(np.float32)
        self.constants[names[1]] = self.random.normal(0, 0.1, shape[0]).astype(np.float32)
        return names

    def conv(self, x: str, shape: list[int], stride: int = 1, clips: bool = True) -> str:
        """`shape` is the output channels, the input channels of a group, and the kernel's side."""
        channels, depth, side = shape
        operands = self.parameters(channels, depth, side, side, gain=2 if clips else 1)
        window = {"kernel_shape": [side] * 2, "strides": [stride] * 2, "pads": [side // 2] * 4}
        y = self.add("Conv", x, *operands, group=channels if depth == 1 else 1, **window)
        return self.add("Clip", y, "zero", "six") if clips else y


def _mobilenet(frames: Array) -> onnx.ModelProto:
    net = _Network()
    x, depth = net.conv("image", [32, 3, 3], stride=2), 32
    for expansion, channels, blocks, stride in _STAGES:
        for block in range(blocks):
            wide = depth * expansion
            y = net.conv(x, [wide, depth, 1]) if expansion > 1 else x
            y = net.conv(y, [wide, 1, 3], stride=1 if block else stride)
            y = net.conv(y, [channels, wide, 1], clips=False)
            x, depth = net.add("Add", x, y) if block else y, channels
    x = net.add("Flatten", net.add("GlobalAveragePool", net.conv(x, [1280, depth, 1])))
    scores = net.add("Gemm", x, *net.parameters(_CLASSES, 1280, gain=1), transB=1)
    outputs = {scores: np.zeros((1, 1, _CLASSES), np.float32)}
    return writer.model(net.nodes, net.constants, {"image": frames}, outputs, opset=17)


def _make(folder: Path) -> None:
    frames = np.random.default_rng(2).standard_normal((4, 1, 3, 224, 224), np.float32)
    source = _mobilenet(frames)
    options = {
        "quant_format": QuantFormat.QDQ,
        "activation_type": QuantType.QUInt8,
        "weight_type": QuantType.QInt8,
        "per_channel": True,
    }
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(source, folder / "float.onnx")
    frames[0].tofile(folder / "input_0.bin")
    onnx.save(quantiser.quantise(source, [frames], options), folder / "model.onnx")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--case", type=Path, help="keep the model here, and reuse it")
    parser.add_argument("--kernels", default="auto", help="an instruction set")
    parser.add_argument("--rounds", type=int, default=3, help="of which the best counts")
    options = parser.parse_args()
    runtime.require_wide_sums()

    with tempfile.TemporaryDirectory() as name:
        case = options.case or Path(name) / "case"
        model = case / "model.onnx"
        if not model.exists():
            _make(case)
        frame = np.fromfile(case / "input_0.bin", np.float32).reshape(1, 3, 224, 224)
        inputs = [np.broadcast_to(frame, (_FRAMES, *frame.shape))]
        session = runtime.load(model, runtime.OPTIMISED)
        bench = Bench(options.build, case, Path(name), 0.0, options.rounds, options.kernels)
        frames, results = bench.folder / "frames.bin", bench.folder / "out"
        frames.write_bytes(inputs[0].tobytes())
        command = bench.command("run", model, "-i", frames, "-o", results, "--threads", 1)
        times = bench.best(lambda: runtime.run(session, inputs), process(command))
        if (results / "output_0.bin").read_bytes() != runtime.run(session, inputs)[0].tobytes():
            print("bittrue's outputs are not ONNX Runtime's", file=sys.stderr)
            return 1
    theirs, ours = (seconds / _FRAMES for seconds in times)
    print_head("Model", "ONNX Runtime", "bittrue", "Speed over it")
    print_row("MobileNet v2, 224x224", ms(theirs), ms(ours), f"{theirs / ours:.2f}x")
    return 0


if __name__ == "__main__":
    sys.exit(main())
