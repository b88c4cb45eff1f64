"""A finished model with its inputs, and its layout on disk."""

import json
from dataclasses import dataclass
from pathlib import Path

import onnx

from ..frames import write_frames
from ..graph import Array
from . import runtime

MODEL = "model.onnx"
_LEAST_EXTERNAL_BYTES = 200  # The runtime wants shapes and pads in the model's own file.


@dataclass
class Case:
    model: onnx.ModelProto
    inputs: list[Array]
    note: str
    external: bool = False
    tolerance: float = 0.0

    def expected(self, arithmetic: str) -> list[Array]:
        return runtime.run(runtime.load(self.model, arithmetic), self.inputs)

    def shape_options(self) -> list[str]:
        """An open batch size is 1 unless it is given."""
        first = self.model.graph.input[0].type.tensor_type.shape.dim[0]
        if not first.dim_param or all(each.shape[1] == 1 for each in self.inputs):
            return []
        return ["--input-shape=" + "x".join(map(str, each.shape[1:])) for each in self.inputs]

    def write(self, folder: Path, arithmetic: str = runtime.OPTIMISED) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "weights.data").unlink(missing_ok=True)
        onnx.save(
            onnx.load_from_string(self.model.SerializeToString()),  # Saving takes its data away.
            folder / MODEL,
            save_as_external_data=self.external,
            location="weights.data",
            size_threshold=_LEAST_EXTERNAL_BYTES,
        )
        write_frames(folder, self.inputs, self.expected(arithmetic))
        description = {
            "schema": 1,
            "target": "onnx",
            "model": MODEL,
            **({} if arithmetic == runtime.OPTIMISED else {"profile": arithmetic}),
            "frames": len(self.inputs[0]),
            **({"tolerance": self.tolerance} if self.tolerance else {}),
            "oracle": runtime.describe(),
            "note": self.note,
        }
        (folder / "case.json").write_text(json.dumps(description, indent=2) + "\n")


def as_text(model: onnx.ModelProto) -> str:
    """A line for each node, with the values of its small constants."""
    graph = model.graph
    constants = {each.name: each for each in graph.initializer}
    constants |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}

    def operand(name: str) -> str:
        if name not in constants:
            return name or "-"
        values = onnx.numpy_helper.to_array(constants[name])
        if values.ndim < 2 and values.size <= (8 if values.dtype == "int64" else 1):
            return f"{values.dtype}:{values!s}"
        return f"{values.dtype}{list(values.shape)}"

    opset = next(each.version for each in model.opset_import if not each.domain)
    lines = [f"opset {opset}: " + ", ".join(map(onnx.helper.printable_value_info, graph.input))]
    for node in graph.node:
        if node.op_type != "Constant":
            words = [*map(operand, node.input)]
            words += [str(onnx.helper.printable_attribute(each)) for each in node.attribute]
            lines.append(f"{', '.join(node.output)} = {node.op_type}({', '.join(words)})")
    lines.append("return " + ", ".join(each.name for each in graph.output))
    return "\n".join(f"    {line}" for line in lines)
