"""Running a model on NumPy arrays, and reading its layers."""

import json
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _cluster, _core
from .errors import AssumptionWarning, HazardWarning, InputError
from .graph import Arithmetic, Array, Hazard, Key, Layer, Tensor
from .options import File, ImageOptions, ModelOptions, Progress

if TYPE_CHECKING:
    from distributed import Client

Notice: TypeAlias = tuple[str, type[Warning]]


def as_arrays(values: Iterable[ArrayLike]) -> list[Array]:
    """Dense, in their own types."""
    return [np.asarray(value, order="C") for value in values]


def options_of(
    model: "File | bytes | Model", options: Mapping[str, object], taken: type = ModelOptions
) -> dict[str, Any]:
    """The extension module's options for a model in any of its forms.

    Of those that a Model was loaded with, a command gets only what its type `taken` lists.
    """
    if isinstance(model, Model):
        names = {"model", "content", *taken.__annotations__}
        loaded = {name: value for name, value in model._options.items() if name in names}
        return {**loaded, **options}
    if not isinstance(model, bytes | bytearray | memoryview):
        return {**options, "model": model}
    if len(model) == 0:
        raise InputError("expected a model, found 0 bytes")
    return {**options, "model": "<bytes>", "content": bytes(model)}


def view_of(session: _core.Session, tensor: Tensor) -> Array:
    return session.view(tensor).view(tensor.dtype).reshape(tensor.shape)


def notices_of(session: _core.Session) -> list[Notice]:
    return [(f"{hazard.kind}: {hazard.message}", HazardWarning) for hazard in session.hazards()] + [
        (text, AssumptionWarning) for text in session.warnings()
    ]


def warn(notices: Iterable[Notice], stacklevel: int) -> None:
    for text, category in dict.fromkeys(notices):
        warnings.warn(text, category, stacklevel + 1)


class Model:
    """A model that is ready to run. It never changes, so threads may share it.

    `model` is a file, a folder of C7x artifacts, or a file's bytes. Where a shape depends on the
    values of an input, `first_frame` must give an array for each input.
    """

    def __init__(
        self,
        model: File | bytes,
        /,
        *,
        first_frame: Sequence[ArrayLike] = (),
        **options: Unpack[ModelOptions],
    ) -> None:
        self._open(options_of(model, options), as_arrays(first_frame))

    def _open(self, options: dict[str, Any], first_frame: list[Array]) -> None:
        self._core = _core.Model(options, first_frame)
        self._options = _cluster.with_absolute_paths(options)
        self._first_frame = first_frame
        self._idle: list[Session] = []
        self.target: str = self._core.target()
        self.arithmetic: str = self._core.arithmetic()
        self.inputs: tuple[Tensor, ...] = self._core.inputs()
        self.outputs: tuple[Tensor, ...] = self._core.outputs()
        self.stateful: bool = self._core.stateful()
        if self.target == "tidl":
            self._options.setdefault("root", Path.cwd())

    def __getstate__(self) -> tuple[dict[str, Any], list[Array]]:
        return self._options, self._first_frame

    def __setstate__(self, state: tuple[dict[str, Any], list[Array]]) -> None:
        self._open(*state)

    def __repr__(self) -> str:
        return f"<bittrue.Model {self._options['model']}: {self.target}, {self.arithmetic}>"

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        """In the order of execution."""
        return self._core.layers()

    def tensor(self, key: Key) -> Tensor:
        return self._core.find(key)

    def read_inputs(self, *files: File, **options: Unpack[ImageOptions]) -> list[Array]:
        """An array for each input, from a raw, .npy, text or image file for each.

        Several frames are stacked on a new first axis. A TIDL configuration needs no file.
        """
        arrays = []
        contents = self._core.read_inputs({**options, "inputs": files})
        for tensor, content in zip(self.inputs, contents, strict=True):
            flat = np.frombuffer(content, tensor.dtype)
            is_one = flat.size == np.prod(tensor.shape)
            arrays.append(flat.reshape(tensor.shape if is_one else (-1, *tensor.shape)))
        return arrays

    def session(self) -> "Session":
        """A device whose state carries over from frame to frame."""
        return Session(self)

    def run(self, *inputs: ArrayLike) -> list[Array]:
        """The outputs of one frame, from the initial state."""
        try:
            session = self._idle.pop()
            session._core.reset_state()
        except IndexError:
            session = Session(self)
        session._run_aloud(inputs, False)
        outputs = [output.copy() for output in session._outputs]
        self._idle.append(session)
        return outputs

    def trace(self, *inputs: ArrayLike) -> "Trace":
        """Every layer's outputs for one frame, from the initial state."""
        session = Session(self)
        session._run_aloud(inputs, True)
        return Trace(session)

    def run_frames(
        self, *inputs: ArrayLike, client: "Client | None" = None, progress: Progress | None = None
    ) -> list[Array]:
        """Runs stacked frames in order on one device, and stacks each output on a new first axis.

        A Dask `client` spreads them over its workers, unless the model has state.
        """
        arrays = as_arrays(inputs)
        count = self._core.count_frames(arrays)
        frames = [a.reshape(count, *t.shape) for a, t in zip(arrays, self.inputs, strict=True)]
        if client is None:
            results = [self._run_in_order(count, *frames, progress=progress)]
        else:
            parts = 1 if self.stateful else min(count, _cluster.count_parts(client))
            cuts = [(count * k // parts, count * (k + 1) // parts) for k in range(parts)]
            arguments = [(b - a, *(each[a:b] for each in frames)) for a, b in cuts]
            work = partial(Model._run_in_order, self)
            results = _cluster.run_parts(client, work, arguments, progress)
        warn((notice for _, notices in results for notice in notices), 2)
        return [np.concatenate(each) for each in zip(*(out for out, _ in results), strict=True)]

    def _run_in_order(
        self, count: int, *frames: Array, progress: Progress | None = None
    ) -> tuple[list[Array], list[Notice]]:
        session = Session(self)
        outputs = [np.empty((count, *tensor.shape), tensor.dtype) for tensor in self.outputs]
        for frame in range(count):
            session._run([each[frame, ...] for each in frames], False)
            for stack, output in zip(outputs, session._outputs, strict=True):
                stack[frame] = output
            if progress is not None:
                progress(frame + 1, count)
        return outputs, notices_of(session._core)


def load(
    model: File | bytes,
    /,
    *,
    first_frame: Sequence[ArrayLike] = (),
    **options: Unpack[ModelOptions],
) -> Model:
    """Loads a model of any format, which it recognises by the content."""
    return Model(model, first_frame=first_frame, **options)


def arithmetics() -> list[Arithmetic]:
    """The first for each kind of model is its default."""
    return [Arithmetic(**row) for row in json.loads(_core.arithmetics())["arithmetics"]]


def set_limits(**limits: int | str) -> None:
    """Changes limits for the whole process, as in set_limits(memory="16G", rank=10)."""
    _core.set_limits(",".join(f"{name}={value}" for name, value in limits.items()))


class Session:
    """One device's memory and state. Threads that share it take turns."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._core = _core.Session(model._core)
        self._outputs = [view_of(self._core, tensor) for tensor in model.outputs]
        self._lock = threading.Lock()
        self._warned = 0

    def run(self, *inputs: ArrayLike) -> list[Array]:
        """The outputs of the next frame. Each array must have its input's type and shape."""
        with self._lock:
            self._run_aloud(inputs, False)
            return [output.copy() for output in self._outputs]

    def trace(self, *inputs: ArrayLike) -> "Trace":
        """Every layer's outputs for the next frame."""
        with self._lock:
            self._run_aloud(inputs, True)
            return Trace(self)

    def reset(self) -> None:
        """Goes back to the initial state."""
        with self._lock:
            self._core.reset_state()

    def scale(self, key: Key) -> float | None:
        """The real value of one stored step, as of the latest frame: TIDL's scales change."""
        with self._lock:
            return self._core.scale(key)

    @property
    def hazards(self) -> tuple[Hazard, ...]:
        with self._lock:
            return self._core.hazards()

    def _run(self, inputs: Sequence[ArrayLike], trace: bool) -> int:
        if len(inputs) != len(self.model.inputs):
            raise InputError(
                f"expected an array for each of the model's inputs, which number "
                f"{len(self.model.inputs)}, found {len(inputs)}"
            )
        for k, value in enumerate(inputs):
            self._core.set_input(k, np.asarray(value, order="C"))
        return self._core.run(trace)

    def _run_aloud(self, inputs: Sequence[ArrayLike], trace: bool) -> None:
        if (count := self._run(inputs, trace)) > self._warned:
            warn(notices_of(self._core), 3)
            self._warned = count


class Trace(Mapping[Key, Array]):
    """One frame's layer outputs, by layer index or tensor name.

    A layer with several outputs has the keys (index, 0), (index, 1) and so on.
    """

    def __init__(self, session: Session) -> None:
        self._model = session.model
        self._arrays: dict[int, Array] = {}
        counts: dict[int, int] = defaultdict(int)
        for layer in self._model.layers:
            counts[layer.index] += len(layer.outputs)
        layer_outputs = (tensor for layer in self._model.layers for tensor in layer.outputs)
        for tensor in (*self._model.inputs, *layer_outputs, *self._model.outputs):
            self._arrays[tensor.id] = view_of(session._core, tensor).copy()
        self._keys: list[Key] = [
            index if count == 1 else (index, k)
            for index, count in counts.items()
            for k in range(count)
        ]
        self.outputs: list[Array] = [self._arrays[tensor.id] for tensor in self._model.outputs]

    def __getitem__(self, key: Key) -> Array:
        try:
            tensor = self._model.tensor(key)
        except InputError as error:
            raise KeyError(str(error)) from None
        if tensor.id not in self._arrays:
            raise KeyError(f"{key!r} is no input, and no layer's output")
        return self._arrays[tensor.id]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __repr__(self) -> str:
        return f"<bittrue.Trace of {len(self)} tensors>"
