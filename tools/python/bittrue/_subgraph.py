"""One subgraph as LiteRT's interpreter presents it: tensors by index, to resize, set and get."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from .errors import Error, InputError, UnsupportedError
from .graph import Array, StoredGraph, StoredTensor, Tensor
from .model import notices_of, view_of, warn

_ODD_TYPES = {"string": "bytes_", "resource": "object_", "variant": "object_"}


class RunError(Error, RuntimeError):
    """Where LiteRT raises a RuntimeError."""


def _scalar_type(stored: StoredTensor) -> type:
    name = "resource" if stored.is_resource else stored.unsupported.removeprefix("type ")
    scalar_type: type = getattr(np, _ODD_TYPES.get(name, name), stored.tensor.dtype.type)
    return scalar_type


class Subgraph:
    def __init__(
        self, options: dict[str, Any], stored: StoredGraph | None, *, keeps_all: bool
    ) -> None:
        """Without `stored`, the shapes are fixed and the compiled model describes itself."""
        self._options = options
        self._keeps_all = keeps_all
        self._resizable = stored is not None
        self._model: _core.Model | None = None
        self._session: _core.Session | None = None
        self._live: dict[int, Tensor] = {}  # Of `_model`.
        # The inputs, outputs and variables in place. Empty until they are allocated.
        self._arrays: dict[int, Array] = {}
        self._initial: dict[int, Array] = {}
        self._allocated = self._compiles_late = self._has_run = False
        self._warned = 0
        self.has_resources = False
        if stored is None:
            self._model = _core.Model(options, [])
            self._live, self.inputs, self.outputs = _numbered(self._model)
            self.tensors = {index: StoredTensor(t) for index, t in sorted(self._live.items())}
        else:
            self.tensors = dict(enumerate(stored.tensors))
            self.inputs, self.outputs = stored.inputs, stored.outputs
        self._shapes = {index: self.tensors[index].tensor.shape for index in self.inputs}
        self._stored_shapes = list(self._shapes.values())

    def details(self, index: int) -> dict[str, Any]:
        stored = self.tensors[index]
        tensor = stored.tensor
        shape = self._shapes.get(index, self._live.get(index, tensor).shape)
        signature = [-1 if o else n for n, o in zip(tensor.shape, stored.open_axes, strict=False)]
        is_affine = len(tensor.scales) == 1
        return {
            "name": tensor.name,
            "index": index,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(signature if -1 in signature else shape, np.int32),
            "dtype": _scalar_type(stored),
            "quantization": (tensor.scales[0], tensor.zero_points[0]) if is_affine else (0.0, 0),
            "quantization_parameters": {
                "scales": np.array(tensor.scales, np.float32),
                "zero_points": np.array(tensor.zero_points, np.int32),
                "quantized_dimension": tensor.axis,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def _changed_fixed_axes(self, index: int, shape: tuple[int, ...]) -> list[int] | None:
        """The axes that the model fixes at another size. None for another rank."""
        stored = self.tensors[index]
        if len(shape) != len(stored.tensor.shape):
            return None
        open_axes = stored.open_axes or (False,) * len(shape)
        sizes = zip(shape, stored.tensor.shape, open_axes, strict=True)
        return [axis for axis, (new, old, free) in enumerate(sizes) if new != old and not free]

    def resize(self, index: int, sizes: Sequence[int], strict: bool) -> None:
        if index not in self._shapes:
            raise InputError(f"tensor {index} is no input; those are {list(self.inputs)}")
        shape = tuple(int(size) for size in sizes)
        if shape == self._shapes[index]:
            return
        if strict and self._changed_fixed_axes(index, shape) != []:
            signature = self.details(index)["shape_signature"].tolist()
            raise RunError(f"tensor {index}: expected a shape like {signature}, found {shape}")
        if self.has_resources and self._has_run:
            raise UnsupportedError("resource variables cannot be carried over a resize")
        self._shapes[index] = shape
        self._model = self._session = None
        self._arrays = {}
        self._allocated = False

    def fit(self, index: int, shape: tuple[int, ...]) -> None:
        """Resizes the first axis and the open ones. Any other change is taken for a mistake."""
        if shape == self._shapes.get(index):
            return
        if self._changed_fixed_axes(index, shape) not in ([], [0] if self._resizable else []):
            signature = self.details(index)["shape_signature"].tolist()
            raise InputError(f"tensor {index}: expected a shape like {signature}, found {shape}")
        self.resize(index, shape, strict=False)

    def allocate(self) -> None:
        if self._allocated:
            return
        try:
            self._compile([])
            self._compiles_late = False
        except Error as error:
            if not self._may_need_values(error):
                raise _as_runtime_error(error) from None
            types = {index: self.tensors[index].tensor.dtype for index in self.inputs}
            self._arrays = {i: np.zeros(shape, types[i]) for i, shape in self._shapes.items()}
            self._compiles_late = True
        self._allocated = True

    def _may_need_values(self, error: Error) -> bool:
        """A shape may depend on an integer input's value, which is not known before invoke()."""
        types = (self.tensors[index].tensor.dtype for index in self.inputs)
        return isinstance(error, UnsupportedError) and any(t in (np.int32, np.int64) for t in types)

    def _compile(self, first_frame: list[Array]) -> _core.Session:
        if self._model is None or first_frame:
            shapes = list(self._shapes.values())
            resized = {"input_shapes": shapes, "resize_fixed": True}
            options = self._options | (resized if shapes != self._stored_shapes else {})
            self._model = _core.Model(options, first_frame)
        session = self._session = _core.Session(self._model)
        self._live = _numbered(self._model)[0]
        variables = [index for index, stored in self.tensors.items() if stored.is_variable]
        variables = [index for index in variables if _is_readable(session, self._live[index])]
        for index in (*self.inputs, *self.outputs, *variables):
            if not (first_frame and index in self.inputs):
                self._arrays[index] = view_of(session, self._live[index])
        self._initial = {index: self._arrays[index].copy() for index in variables}
        return session

    def invoke(self) -> None:
        if not self._allocated:
            raise RunError("the model is not ready: call allocate_tensors() first")
        try:
            session = self._session
            if session is None or self._compiles_late:
                session = self._compile_for_inputs()
            notices = session.run(self._keeps_all)
        except InputError as error:
            raise RunError(str(error)) from None
        except UnsupportedError as error:
            if self._compiles_late or not self._may_need_values(error):
                raise
            self._compiles_late = True
            self.invoke()
            return
        self._has_run = True
        if notices > self._warned:
            warn(notices_of(session), 3)
            self._warned = notices

    def _compile_for_inputs(self) -> _core.Session:
        inputs = [self._arrays[index] for index in self.inputs]
        session = self._compile(inputs)
        if self._model is not None and self._model.stateful():
            raise UnsupportedError("a model with state cannot take its shapes from its inputs")
        for k, value in enumerate(inputs):
            session.set_input(k, value)
        return session

    def reset_variables(self) -> None:
        if self._session is not None and not self.has_resources:
            self._session.reset_state()
        elif self._allocated:  # LiteRT leaves resource variables as they are.
            for index, initial in self._initial.items():
                self._arrays[index][...] = initial

    def set(self, index: int, value: ArrayLike) -> None:
        array = np.asarray(value)
        target = self._arrays.get(index)
        if target is None or not (index in self._shapes or index in self._initial):
            self._require_allocated(index)
            raise InputError(f"cannot set tensor {index}: it is no input, and no variable")
        if array.dtype != target.dtype or array.shape != target.shape:
            raise InputError(
                f"cannot set tensor {index} ({self.tensors[index].tensor.name}): expected "
                f"{target.dtype} {list(target.shape)}, found {array.dtype} {list(array.shape)}"
            )
        target[...] = array

    def view(self, index: int) -> Array:
        """An input, output or variable in place, or a copy of another tensor."""
        array = self._arrays.get(index)
        if array is not None:
            return array
        self._require_allocated(index)
        if self._session is None:
            raise InputError(f"tensor {index} has no shape before invoke()")
        try:
            return view_of(self._session, self._live[index]).copy()
        except InputError as error:
            advice = "" if self._keeps_all else "; give experimental_preserve_all_tensors=True"
            raise InputError(f"{error}{advice}") from None

    def get(self, index: int) -> Array:
        """A copy. As in LiteRT, a NumPy scalar where the rank is 0."""
        return self.view(index).copy()[()]

    def _require_allocated(self, index: int) -> None:
        if operator.index(index) not in self.tensors:
            raise InputError(f"there is no tensor {index}")
        if not self._allocated:
            raise InputError(f"tensor {index} has no memory: call allocate_tensors() first")


def _is_readable(session: _core.Session, tensor: Tensor) -> bool:
    """A file may call a tensor a variable though an operator writes it like any other."""
    try:
        session.view(tensor)
    except InputError:
        return False
    return True


def _as_runtime_error(error: Error) -> Error:
    return error if isinstance(error, RuntimeError) else RunError(str(error))


def _numbered(model: _core.Model) -> tuple[dict[int, Tensor], tuple[int, ...], tuple[int, ...]]:
    """The tensors by index, and the indices of the inputs and the outputs."""
    tensors = {tensor.index: tensor for tensor in model.tensors()}
    free = max(tensors, default=-1) + 1
    inputs, outputs = (
        [t if t.index >= 0 else replace(t, index=free + t.id) for t in ends]
        for ends in (model.inputs(), model.outputs())
    )
    tensors.update((tensor.index, tensor) for tensor in (*inputs, *outputs))
    return tensors, tuple(t.index for t in inputs), tuple(t.index for t in outputs)
