"""Runs a .pte, with an outside oracle for each instruction.

No runtime for this host has the Ethos-U backend or the Cortex-M kernels. So this file walks the
instructions, and computes nothing itself.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from unittest import mock

import executorch.backends.cortex_m.ops.operators
import executorch.kernels.quantized  # noqa: F401  Both register their operators.
import numpy as np
import torch
from executorch.exir import schema
from executorch.exir._serialize._program import (
    PTEFile,
    deserialize_pte_binary,
    serialize_pte_binary,
)
from executorch.exir.tensor import get_scalar_type
from executorch.extension.pybindings import portable_lib

from ..graph import Array
from ..tosa import reference
from .memory import Memory

_CORTEX_M = "cortex_m::"
_DELEGATES = f"{reference.describe()} for delegates"
_KERNELS = f"ExecuTorch {version('executorch')}'s C++ kernels for operators on the CPU"
_STAND_INS = "ExecuTorch's Python stand-ins for cortex_m operators; CMSIS-NN was not run"


class NoSourceError(Exception):
    """A delegate was not compiled from any of the TOSA graphs given."""


class TieError(Exception):
    """A stand-in rounded a half to even, where the kernel that it stands for may not."""


def _round_but_no_tie(values: torch.Tensor) -> torch.Tensor:
    if (values - values.floor() == 0.5).any():
        raise TieError
    return values.round()


def _integer_convolution(*operands: torch.Tensor, **options: object) -> torch.Tensor:
    """PyTorch cannot dilate in integers. A double holds every sum exactly."""
    return torch.conv2d(*(each.double() for each in operands), **options).to(torch.int32)


class Oracle:
    """State persists from one call of `run` to the next."""

    def __init__(self, content: bytes, data: bytes | None, sources: dict[bytes, bytes]) -> None:
        self._file = deserialize_pte_binary(content)
        program = self._file.program
        self.plan = next(plan for plan in program.execution_plan if plan.name == "forward")
        self.memory = Memory(self._file, self.plan, data)
        stored = program.backend_delegate_data
        streams = [bytes(stored[each.processed.index].data) for each in self.plan.delegates]
        if any(stream not in sources for stream in streams):
            raise NoSourceError
        self.sources = [sources[stream] for stream in streams]
        self._used: set[str] = set()
        self._steps = [self._step(each.instr_args) for each in self.plan.chains[0].instructions]

    def describe(self) -> str:
        return ". ".join([*sorted(self._used, reverse=True), "No NPU or FVP"])

    def run(self, inputs: list[Array]) -> list[Array]:
        """Inputs and outputs are in memory order. After a TieError the state is as it was."""
        before = self.memory.bytes.copy()
        for index, values in zip(self.plan.inputs, inputs, strict=True):
            self.memory.stored(index)[...] = values
        try:
            for step in self._steps:
                step()
        except TieError:
            self.memory.bytes[:] = before
            raise
        return [self.memory.stored(index).copy() for index in self.plan.outputs]

    def _step(self, call: schema.InstructionArguments) -> Callable[[], None]:
        if isinstance(call, schema.DelegateCall):
            self._used.add(_DELEGATES)
            return partial(self._run_delegate, self.sources[call.delegate_index], call.args)
        name = self.plan.operators[call.op_index].name
        if name.startswith(_CORTEX_M):
            self._used.add(_STAND_INS)
            stand_in = getattr(torch.ops.cortex_m, name.removeprefix(_CORTEX_M)).default
            return partial(self._run_stand_in, stand_in, call.args)
        self._used.add(_KERNELS)
        content = self._alone(call)
        return partial(self._run_kernel, content)

    def _run_delegate(self, source: bytes, indices: list[int]) -> None:
        count = len(reference.ports(source)[0])
        outputs = reference.run(source, [self.memory.raw(index) for index in indices[:count]])
        for index, values in zip(indices[count:], outputs, strict=True):
            self.memory.raw(index)[:] = np.frombuffer(values.tobytes(), np.uint8)

    def _run_stand_in(self, stand_in: torch._ops.OpOverload, indices: list[int]) -> None:
        # The result comes twice at the end: as `out`, and as the value returned.
        arguments = [self._argument(index) for index in indices[:-2]]
        for k, parameter in enumerate(stand_in._schema.arguments):
            if parameter.name == "dtype":
                arguments[k] = get_scalar_type(arguments[k])
        with (
            mock.patch("torch.nn.functional.conv2d", _integer_convolution),
            mock.patch("torch.round", _round_but_no_tie),
        ):
            self.memory.logical(indices[-1])[...] = stand_in(*arguments).numpy()

    def _argument(self, index: int) -> object:
        value = self.plan.values[index].val
        if isinstance(value, schema.Tensor):
            return torch.from_numpy(self.memory.logical(index))
        if isinstance(value, schema.IntList):
            return [self._argument(item) for item in value.items]
        return None if isinstance(value, schema.Null) else next(iter(vars(value).values()))

    def _run_kernel(self, content: bytes) -> None:
        module = portable_lib._load_for_executorch_from_buffer(content)
        (after,) = module.forward([torch.from_numpy(self.memory.bytes)])
        self.memory.bytes[:] = np.asarray(after)

    def _alone(self, call: schema.KernelCall) -> bytes:
        """A program of this one call, whose input and output is the whole memory."""
        size = self.memory.bytes.size
        values = list(self.plan.values)
        for index, tensor in self.memory.tensors.items():
            place = schema.AllocationDetails(1, self.memory.offsets[index], 0)
            values[index] = schema.EValue(
                replace(tensor, allocation_info=place, data_buffer_idx=0, extra_tensor_info=None)
            )
        whole = replace(
            values[self.plan.outputs[0]].val,
            scalar_type=schema.ScalarType.BYTE,
            sizes=[size],
            dim_order=[0],
            allocation_info=schema.AllocationDetails(1, 0, 0),
        )
        ends = [len(values)]
        plan = replace(
            self.plan,
            values=[*values, schema.EValue(whole)],
            inputs=ends,
            outputs=ends,
            chains=[
                schema.Chain(ends, ends, [schema.Instruction(replace(call, op_index=0))], None)
            ],
            operators=[self.plan.operators[call.op_index]],
            delegates=[],
            non_const_buffer_sizes=[0, size],
        )
        program = replace(
            self._file.program,
            execution_plan=[plan],
            constant_buffer=[schema.Buffer(b"")],
            backend_delegate_data=[],
            segments=[],
            constant_segment=schema.SubsegmentOffsets(0, []),
            mutable_data_segments=None,
            named_data=[],
        )
        return bytes(serialize_pte_binary(PTEFile(program)))
