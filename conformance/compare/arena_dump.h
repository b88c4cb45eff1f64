// A debugger's dump of the tensor arena, taken after the last frame.
#pragma once

#include "conformance/compare/compare.h"

namespace bittrue {

// Fails if the program has no arena to compare `dump` with.
const MemoryMap& RequireArena(const Program& program, const Path& dump);

// From a raw or .npy file, which must hold at least so many bytes.
Bytes ReadArena(const Path& path, size_t bytes);

// Compares the bytes that layers wrote with those of `expected`, and ignores the rest. What is left
// of a layer's output counts as evidence of that layer, unless it has a dump of its own.
void CompareArena(const Path& dump, ByteSpan expected, ComparisonReport& report);

}  // namespace bittrue
