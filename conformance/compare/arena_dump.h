// A debugger's dump of the tensor arena, taken after the last frame.
#pragma once

#include "conformance/compare/compare.h"

namespace bittrue {

// Takes the files that hold an arena out of the unused ones: those with "arena" in their name, and
// raw files of exactly the arena's size.
std::vector<Path> TakeArenaDumps(const Program& program, std::vector<UnusedFile>& unused);

// Compares the bytes that layers wrote with those of `session`, and ignores the rest. What is left
// of a layer's output counts as evidence of that layer, unless it has a dump of its own.
void CompareArena(const Path& dump, const Session& session, ComparisonReport& report);

}  // namespace bittrue
