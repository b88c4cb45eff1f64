"""All tensors of a program's method in one block of bytes, each at its planned place."""

import math
from collections.abc import Iterator

import numpy as np
from executorch.exir import schema
from executorch.exir._serialize._cord import Cord
from executorch.exir._serialize._program import PTEFile
from executorch.exir.tensor import get_scalar_type
from executorch.extension.flat_tensor.serialize.serialize import FlatTensorSerializer

from ..graph import Array

_ALIGNMENT = 16


def tensors_of(plan: schema.ExecutionPlan) -> Iterator[tuple[int, schema.Tensor]]:
    for index, value in enumerate(plan.values):
        if isinstance(value.val, schema.Tensor):
            yield index, value.val


def dtype_of(tensor: schema.Tensor) -> str:
    return str(get_scalar_type(tensor.scalar_type)).removeprefix("torch.")


def size_of(tensor: schema.Tensor) -> int:
    return int(math.prod(tensor.sizes) * np.dtype(dtype_of(tensor)).itemsize)


def named_data(data: bytes | None) -> dict[str, bytes]:
    """The entries of a .ptd."""
    if data is None:
        return {}
    payload = FlatTensorSerializer().deserialize(Cord(data))
    entries = payload.named_data.items()
    return {key: bytes(payload.buffers[entry.buffer_index]) for key, entry in entries}


def stored_value(file: PTEFile, tensor: schema.Tensor, named: dict[str, bytes]) -> bytes | None:
    """A constant, or the first value of state. Padding may follow it."""
    extra = tensor.extra_tensor_info
    if extra and extra.location == schema.TensorDataLocation.EXTERNAL:
        return named[extra.fully_qualified_name]
    if not tensor.data_buffer_idx:
        return None
    buffers = file.mutable_data if tensor.allocation_info else file.program.constant_buffer
    return bytes(buffers[tensor.data_buffer_idx].storage)


class Memory:
    """The planned buffers come first, and then constants. What has no first value starts at 0."""

    def __init__(self, file: PTEFile, plan: schema.ExecutionPlan, data: bytes | None) -> None:
        self.tensors = dict(tensors_of(plan))
        self.offsets: dict[int, int] = {}
        self._size = 0
        starts = [self._reserve(size) for size in plan.non_const_buffer_sizes]
        for index, tensor in self.tensors.items():
            if place := tensor.allocation_info:
                self.offsets[index] = starts[place.memory_id] + place.memory_offset
            else:
                self.offsets[index] = self._reserve(size_of(tensor))
        self.bytes: Array = np.zeros(self._size, np.uint8)
        named = named_data(data)
        for index, tensor in self.tensors.items():
            if (value := stored_value(file, tensor, named)) is not None:
                self.raw(index)[:] = np.frombuffer(value, np.uint8, size_of(tensor))

    def _reserve(self, size: int) -> int:
        start = self._size
        self._size += -(-size // _ALIGNMENT) * _ALIGNMENT
        return start

    def raw(self, index: int) -> Array:
        return self.bytes[self.offsets[index] :][: size_of(self.tensors[index])]

    def stored(self, index: int) -> Array:
        """A view whose axes are in memory order."""
        tensor = self.tensors[index]
        shape = [tensor.sizes[axis] for axis in tensor.dim_order]
        return self.raw(index).view(dtype_of(tensor)).reshape(shape)

    def logical(self, index: int) -> Array:
        """A view whose axes are as PyTorch has them."""
        return self.stored(index).transpose(np.argsort(list(self.tensors[index].dim_order)))
