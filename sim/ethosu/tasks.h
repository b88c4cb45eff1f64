// Vela cuts layers into depth slices and stripes, some of a few values each. Neighbours in the
// stream are merged again where their addresses prove that the memory ends up the same.
#pragma once

#include "sim/ethosu/assembly.h"

namespace bittrue::ethosu {

// Operations that run as one. Only transfers of constants come between them, and those touch
// nothing that they use. A task of several never faults.
struct Task {
  const Operation* op = nullptr;            // What they do together.
  std::vector<int> members;                 // In the stream.
  std::vector<const Operation*> slices;     // Those whose weights it has.
  std::unique_ptr<const Operation> merged;  // Owns `op`, if there are several.
};

// For all kernels and transfers, in the order of their last members. Only pieces of one of the
// assemblies are merged. No feature map may leave its region.
std::vector<Task> TasksOf(const Stream& stream, std::span<const Assembly> assemblies);

}  // namespace bittrue::ethosu
