"""Says why ExecuTorch could not load and run a .pte, without running it."""

import math
import struct
import tempfile
from collections.abc import Iterator
from dataclasses import replace

import executorch.kernels.quantized  # noqa: F401  It registers its operators.
from executorch.exir import schema
from executorch.exir._serialize._program import (
    PTEFile,
    deserialize_pte_binary,
    serialize_pte_binary,
)
from executorch.extension.pybindings import portable_lib

from .memory import named_data, size_of, stored_value, tensors_of

_HEADER = struct.Struct("<16sIB11x")  # Of a delegate's block: name, length, and if it is external.
_PORT = struct.Struct("<9i")  # Six sizes, the element's size, the offset and the region.
_BLOCKS = ("cmd_data", "weight_data", "scratch_size", "inputs", "outputs")


def problems(content: bytes, data: bytes | None) -> list[str]:
    try:
        verification = portable_lib.Verification.InternalConsistency
        portable_lib._load_program_from_buffer(content, program_verification=verification)
        file = deserialize_pte_binary(content)
        named = named_data(data)
        found: list[str] = []
        for plan in file.program.execution_plan:
            found += _of_tensors(file, plan, named)
            found += _of_lifetimes(plan)
            for call in _calls(plan):
                if isinstance(call, schema.DelegateCall):
                    found += _of_delegate(file, plan, call, named)
        _load_methods(file, data)
    except (RuntimeError, ValueError, LookupError, struct.error) as error:
        return [f"{type(error).__name__}: {error}"]
    return found


def _calls(plan: schema.ExecutionPlan) -> list[schema.InstructionArguments]:
    return [each.instr_args for chain in plan.chains for each in chain.instructions]


def _of_tensors(
    file: PTEFile, plan: schema.ExecutionPlan, named: dict[str, bytes]
) -> Iterator[str]:
    for index, tensor in tensors_of(plan):
        if sorted(tensor.dim_order) != list(range(len(tensor.sizes))):
            yield f"value {index} has no valid dim_order"
        value, place = stored_value(file, tensor, named), tensor.allocation_info
        if value is not None and len(value) < size_of(tensor):
            yield f"value {index} has too few stored bytes"
        if place:
            if place.memory_offset + size_of(tensor) > plan.non_const_buffer_sizes[place.memory_id]:
                yield f"value {index} ends beyond its planned buffer"
        elif value is None and size_of(tensor) and index not in (*plan.inputs, *plan.outputs):
            yield f"value {index} has no memory"


def _of_lifetimes(plan: schema.ExecutionPlan) -> Iterator[str]:
    """Two tensors may share bytes only if one is dead, or if one is a view of the other."""
    spans = {
        index: (place.memory_id, place.memory_offset, place.memory_offset + size_of(tensor))
        for index, tensor in tensors_of(plan)
        if (place := tensor.allocation_info) and size_of(tensor)
    }
    calls = _calls(plan)
    results = {call.args[-1] for call in calls if isinstance(call, schema.KernelCall)}
    uses: dict[int, list[int]] = {}
    for time, indices in enumerate([plan.inputs, *(call.args for call in calls), plan.outputs]):
        for index in indices:
            value = plan.values[index].val
            for each in value.items if isinstance(value, schema.TensorList) else [index]:
                uses.setdefault(each, []).append(time)
    live = [index for index in uses if index in spans]
    for first in live:
        for second in live:
            (one, start, end), (other, second_start, second_end) = spans[first], spans[second]
            shared = one == other and start < second_end and second_start < end
            together = uses[first][0] <= uses[second][0] <= uses[first][-1]
            is_view = spans[first] == spans[second] and not {first, second} <= results
            if first != second and shared and together and not is_view:
                yield f"value {second} overwrites value {first}, which is still needed"


def _blocks(stream: bytes, named: dict[str, bytes]) -> dict[str, bytes]:
    blocks, offset = {}, 0
    while offset < len(stream):
        name, size, external = _HEADER.unpack_from(stream, offset)
        (payload,) = struct.unpack_from(f"{size}s", stream, offset + _HEADER.size)
        blocks[name.rstrip(b"\0").decode()] = named[payload.decode()] if external else payload
        offset += _HEADER.size + -(-size // 16) * 16
    return blocks


def _of_delegate(
    file: PTEFile, plan: schema.ExecutionPlan, call: schema.DelegateCall, named: dict[str, bytes]
) -> Iterator[str]:
    """What the Ethos-U backend relies on, since no runtime for this host has that backend."""
    delegate, who = plan.delegates[call.delegate_index], f"delegate {call.delegate_index}"
    blocks = _blocks(
        bytes(file.program.backend_delegate_data[delegate.processed.index].data), named
    )
    names = list(blocks)
    framed = names[:1] == ["vela_bin_stream"] and names[-1:] == ["vela_end_stream"]
    if delegate.id != "EthosUBackend" or not framed or not set(_BLOCKS) <= set(names):
        yield f"{who} is {delegate.id}, with the blocks {names}"
        return
    if not blocks["cmd_data"].startswith(b"COP1"):
        yield f"{who} has no driver payload"
    (scratch,) = struct.unpack_from("<I", blocks["scratch_size"])
    ports = [
        _PORT.unpack_from(block, 4 + k * _PORT.size)
        for block in (blocks["inputs"], blocks["outputs"])
        for k in range(struct.unpack_from("<i", block)[0])
    ]
    sizes = [math.prod(port[:7]) for port in ports]
    passed = [size_of(plan.values[index].val) for index in call.args]
    if sizes != passed:
        yield f"{who} lists tensors of {sizes} bytes, and is passed {passed}"
    if any(not 0 <= port[7] <= scratch - size for port, size in zip(ports, sizes, strict=True)):
        yield f"{who} has a tensor outside its scratch memory"


def _load_methods(file: PTEFile, data: bytes | None) -> None:
    """On the C++ runtime, less the calls that it has no code for. It parses every value."""
    plans = []
    for plan in file.program.execution_plan:
        kept = [
            schema.Instruction(call)
            for call in _calls(plan)
            if isinstance(call, schema.KernelCall)
            and not plan.operators[call.op_index].name.startswith("cortex_m::")
        ]
        chains = [replace(plan.chains[0], instructions=kept, stacktrace=None)]
        plans.append(replace(plan, chains=chains, delegates=[]))
    program = replace(file.program, execution_plan=plans, backend_delegate_data=[])
    content = bytes(serialize_pte_binary(replace(file, program=program)))
    with tempfile.NamedTemporaryFile(suffix=".ptd") as data_file:
        data_file.write(data or b"")
        data_file.flush()
        path = data_file.name if data else None
        loaded = portable_lib._load_program_from_buffer(content, data_path=path)
        for plan in plans:
            loaded.load_method(plan.name)
