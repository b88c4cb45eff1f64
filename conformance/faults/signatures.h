// Faults of memory. They cannot be simulated from the model, but they leave marks of their own.
#pragma once

#include "conformance/faults/discrepancy.h"
#include "conformance/faults/fault.h"

namespace bittrue {

// The fault whose signature it is, if any. It has a doubt where the layer's own arithmetic could
// leave that mark too. Unless `inputs_verified`, a small fault upstream could have left a few
// errors, so only a fill or a flip of a high bit counts.
std::optional<Fault> MemorySignature(const Discrepancy& discrepancy, bool inputs_verified);

// Whether firmware fills unused memory with this byte, 0x00 aside.
bool IsPaint(uint8_t byte);

// If all the errors lie in a long range that holds the same bytes as `other`, which is `whose`.
std::optional<Fault> StaleOutput(const Discrepancy& discrepancy, ByteSpan other,
                                 std::string_view whose);

}  // namespace bittrue
