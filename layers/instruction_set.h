#pragma once

#include <string_view>
#include <vector>

namespace bittrue {

enum class InstructionSet {
  kReference,
  kSse41,
  kAvx2,
  kNeon,
  kAvxVnni,
  kAvx512,
  kAvx512Vnni,
  kNeonDot,
};

std::string_view Name(InstructionSet set);

// Those that were built and that this processor runs: the reference first, the widest last.
std::vector<InstructionSet> AvailableInstructionSets();

// An available set by its name. "auto" is the widest.
InstructionSet FindInstructionSet(std::string_view name);

}  // namespace bittrue
