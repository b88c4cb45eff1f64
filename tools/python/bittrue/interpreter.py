"""Stands in for `ai_edge_litert.interpreter`, `tflite_runtime.interpreter` and `tf.lite`."""

import enum
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _cluster, _core
from ._subgraph import Subgraph
from .errors import InputError, UnsupportedError
from .graph import Array, Signature, StoredModel
from .model import options_of
from .options import File, ModelOptions

__all__ = ["Delegate", "Interpreter", "OpResolverType", "SignatureRunner", "load_delegate"]


class OpResolverType(enum.Enum):
    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


_ARITHMETICS = {
    "AUTO": "litert-2.4-xnnpack",
    "BUILTIN": "litert-2.4-xnnpack",
    "BUILTIN_REF": "litert-2.4",
    "BUILTIN_WITHOUT_DEFAULT_DELEGATES": "litert-2.4-optimized",
}
# These only tune LiteRT's delegates.
_IGNORED_OPTIONS = (
    "experimental_disable_delegate_clustering",
    "experimental_default_delegate_latest_features",
    "experimental_disable_delegate_node_fusion",
    "experimental_force_delegate_node_profiling",
)


@dataclass(frozen=True)
class Delegate:
    library: str


def load_delegate(library: File, options: Mapping[str, object] | None = None) -> Delegate:
    """Accepts the Ethos-U delegate without loading it, since the NPU is simulated."""
    if "ethos" not in Path(library).name.lower():
        raise InputError(f"{library}: only an Ethos-U delegate is simulated")
    return Delegate(os.fspath(library))


class Interpreter:
    """LiteRT's `Interpreter`, for any model that bittrue runs. For one thread at a time.

    The arithmetic is the `arithmetic` option, or else the variable BITTRUE_ARITHMETIC, or else
    that of LiteRT 2.4 on x86 with the resolver type. A compiled model defaults to its target's.
    """

    def __init__(
        self,
        model_path: File | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Delegate] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: enum.Enum = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        **options: Unpack[ModelOptions],
    ) -> None:
        model = model_content or model_path
        if not model or (model_content and model_path):
            raise InputError("expected exactly one of model_path and model_content")
        resolver = getattr(experimental_op_resolver_type, "name", None)
        if resolver not in _ARITHMETICS:
            raise InputError(f"expected an OpResolverType, found {experimental_op_resolver_type!r}")
        if num_threads is not None and not (isinstance(num_threads, int) and num_threads >= 1):
            raise InputError(f"expected 1 or more for num_threads, found {num_threads!r}")
        if not all(isinstance(each, Delegate) for each in experimental_delegates or ()):
            raise InputError("expected delegates from bittrue.load_delegate")
        defaults = {
            "arithmetic": os.environ.get("BITTRUE_ARITHMETIC") or None,
            "threads": num_threads,
        }
        given = {name: value for name, value in options.items() if name not in _IGNORED_OPTIONS}
        if given.keys() & {"input_shapes", "resize_fixed", "signature"}:
            raise TypeError("an Interpreter has resize_tensor_input and get_signature_runner")
        self._options = _cluster.with_absolute_paths(options_of(model, defaults | given))
        self._keeps_all = experimental_preserve_all_tensors
        self._stored = _core.read_stored_model(self._options)
        is_litert = self._stored is not None and not (
            self._stored.is_compiled and resolver == "AUTO"
        )
        if is_litert and self._options.get("arithmetic") is None:
            self._options["arithmetic"] = _ARITHMETICS[resolver]
        if self._stored is not None and "content" not in self._options:
            # It is compiled later, when the file may be gone.
            self._options["content"] = self._options["model"].read_bytes()
        self._graphs: dict[int, Subgraph] = {}
        self._main = self._graph(0)
        self._signatures = {each.key: each for each in self._find_signatures()}

    def _graph(self, number: int) -> Subgraph:
        if number in self._graphs:
            return self._graphs[number]
        if not 0 <= number < self.num_subgraphs():
            raise InputError(f"expected a subgraph below {self.num_subgraphs()}, found {number}")
        stored = self._stored or StoredModel((), (), is_compiled=True)
        options = self._options
        if number > 0:
            keys = [each.key for each in stored.signatures if each.subgraph == number]
            options = options | {"signature": keys[0] if keys else None}
        own = None if stored.is_compiled else stored.graphs[number]
        graph = self._graphs[number] = Subgraph(options, own, keeps_all=self._keeps_all)
        graph.has_resources = any(t.is_resource for each in stored.graphs for t in each.tensors)
        return graph

    def _find_signatures(self) -> Sequence[Signature]:
        stored = self._stored
        if stored is not None and not stored.is_compiled:
            return stored.signatures
        # Vela may leave them out, but it keeps the order of the inputs and outputs.
        if (stored is None or not stored.signatures) and self._options.get("source"):
            stored = _core.read_stored_model({"model": self._options["source"]})
        if stored is None:
            return ()
        inputs = dict(zip(stored.graphs[0].inputs, self._main.inputs, strict=False))
        outputs = dict(zip(stored.graphs[0].outputs, self._main.outputs, strict=False))
        return [
            replace(
                each,
                inputs={name: inputs[index] for name, index in each.inputs.items()},
                outputs={name: outputs[index] for name, index in each.outputs.items()},
            )
            for each in stored.signatures
            if each.subgraph == 0
            and sorted(each.inputs.values()) == sorted(stored.graphs[0].inputs)
            and len(inputs) == len(stored.graphs[0].inputs) == len(self._main.inputs)
            and outputs.keys() >= set(each.outputs.values())
        ]

    def allocate_tensors(self) -> None:
        self._main.allocate()

    def get_input_details(self) -> list[dict[str, Any]]:
        return [self._main.details(index) for index in self._main.inputs]

    def get_output_details(self) -> list[dict[str, Any]]:
        return [self._main.details(index) for index in self._main.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[dict[str, Any]]:
        graph = self._graph(subgraph_index)
        return [graph.details(index) for index in graph.tensors]

    def num_subgraphs(self) -> int:
        return 1 if self._stored is None or self._stored.is_compiled else len(self._stored.graphs)

    def resize_tensor_input(
        self, input_index: int, tensor_size: Sequence[int], strict: bool = False
    ) -> None:
        self._main.resize(input_index, tensor_size, strict)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copies `value`, which must have the tensor's type and shape."""
        self._main.set(tensor_index, value)

    def invoke(self) -> None:
        self._main.invoke()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """A copy. An inner tensor needs `experimental_preserve_all_tensors`."""
        return self._graph(subgraph_index).get(tensor_index)

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives an input or an output in place."""
        return lambda: self._main.view(tensor_index)

    def reset_all_variables(self) -> None:
        """As in LiteRT, this leaves resource variables as they are."""
        self._main.reset_variables()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {"inputs": list(each.inputs), "outputs": list(each.outputs)}
            for key, each in self._signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        keys = list(self._signatures)
        if signature_key is None and len(keys) == 1:
            signature_key = keys[0]
        if signature_key not in self._signatures:
            is_compiled = self._stored is None or self._stored.is_compiled
            advice = ". source= would give those of its source" if is_compiled and not keys else ""
            raise InputError(
                f"expected one of the model's signatures, {keys}, found {signature_key!r}{advice}"
            )
        signature = self._signatures[signature_key]
        graph = self._graph(signature.subgraph)
        if graph.has_resources and signature.subgraph != 0:
            raise UnsupportedError("resource variables are not shared between signatures")
        return SignatureRunner(graph, signature)


class SignatureRunner:
    """Takes and gives arrays by name. It resizes an input's first axis, and those left open."""

    def __init__(self, graph: Subgraph, signature: Signature) -> None:
        self._graph = graph
        self._signature = signature

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, Array]:
        graph, indices = self._graph, self._signature.inputs
        if inputs.keys() != indices.keys():
            raise InputError(f"expected the inputs {list(indices)}, found {list(inputs)}")
        arrays = {indices[name]: np.asarray(value) for name, value in inputs.items()}
        for index, array in arrays.items():
            graph.fit(index, array.shape)
        graph.allocate()
        for index, array in arrays.items():
            graph.set(index, array)
        graph.invoke()
        return {name: graph.get(index) for name, index in self._signature.outputs.items()}

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        return {name: self._graph.details(i) for name, i in self._signature.inputs.items()}

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        return {name: self._graph.details(i) for name, i in self._signature.outputs.items()}
