"""ONNX sources that are rebuilt from a net's layers, and the lists that ONNX Runtime needs."""

import math
import struct

import c7x_files as c7x
import onnx_files as onnx


def write_lists(folder, subgraphs, nodes=50):
    """`subgraphs` has inputs and outputs by name. The node numbers are of no file's graph."""
    lines = [f"numGraphNodes={nodes}"]
    for k, (name, (inputs, outputs)) in enumerate(subgraphs.items()):
        lines += [f"{k}:subGraphName={name}", f"{k}:inDataNames={','.join(inputs)}"]
        lines += [f"{k}:outDataNames={','.join(outputs)}"]
    (folder / "onnxrtMetaData.txt").write_text("\n".join(lines) + "\n")
    groups = [[nodes - 1 - k] for k in range(len(subgraphs))]
    (folder / "allowedNode.txt").write_text(c7x.allowed_nodes(groups))


class Source:
    """A graph under construction. Nodes and constants go by their outputs, and can be replaced."""

    def __init__(self, name, shape, dtype="float32"):
        self.inputs, self.nodes, self.constants = [onnx.value(name, dtype, shape)], {}, {}
        self.read = set()

    def add(self, op, inputs, output, **attributes):
        self.read.update(inputs)
        self.nodes[output] = onnx.node(op, inputs, [output], f"node/{output}", **attributes)
        return output

    def constant(self, name, shape, values, dtype="float32"):
        self.constants[name] = (dtype, shape, list(values))
        return name

    def grid(self, name, scale, zero_point=0, dtype="int8"):
        scales = self.constant(f"{name}/scale", [], [scale])
        return [scales, self.constant(f"{name}/zero", [], [zero_point], dtype)]

    def round(self, real, output, *grid):
        """QuantizeLinear, and DequantizeLinear after it."""
        grid = self.grid(output, *grid)
        steps = self.add("QuantizeLinear", [real, *grid], f"{output}/steps")
        return self.add("DequantizeLinear", [steps, *grid], output)

    def convolution(self, layer, x, output):
        """With the real weights and biases of a symmetric layer."""
        p = layer.parameters
        shape = [p["out_channels"], p["in_channels"] // p["groups"], p["kernel_h"], p["kernel_w"]]
        weights = struct.unpack_from(f"{math.prod(shape)}b", p["weights"])
        inputs = [x, self.constant(f"{output}/w", shape, (w / p["weight_scale"] for w in weights))]
        if p["has_bias"]:
            biases = (b / p["bias_scale"] for b in struct.unpack_from(f"{shape[0]}h", p["bias"]))
            inputs.append(self.constant(f"{output}/b", shape[:1], biases))
        return self.add(
            "Conv",
            inputs,
            output,
            group=p["groups"],
            strides=[p["stride_h"], p["stride_w"]],
            dilations=[p["dilation_h"], p["dilation_w"]],
            pads=[p["top"], p["left"], p["bottom"], p["right"]],
        )

    def write(self, path, outputs=None, opset=17):
        constants = [onnx.tensor(name, *rest) for name, rest in self.constants.items()]
        outputs = outputs or [name for name in self.nodes if name not in self.read][-1:]
        path.write_bytes(onnx.model(self.nodes.values(), self.inputs, outputs, constants, opset))
        return path
