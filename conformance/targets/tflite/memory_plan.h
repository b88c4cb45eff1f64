// The arena of TFLite Micro: the plan that a model may carry for it, and how large it must be.
#pragma once

#include "conformance/check/check.h"

namespace bittrue::checks {

bool HasMemoryPlan(const graph::Model& model);

// A plan that does not fit the model's tensors, and with it the advice for a stale one.
std::optional<Finding> PlanCountFinding(const graph::Model& model, const std::string& advice);

// That, or else each tensor that the plan lets another overwrite while it is still needed. In a
// compiled Ethos-U model, whose operands overlap by design, only the count is checked.
std::vector<Finding> PlanFindings(const graph::Model& model);

// No planner can put the tensors in fewer bytes. Kernels and the interpreter need more on top.
int64_t ArenaLowerBound(const graph::Model& model);
// No planner needs more: every tensor that the model does not place has bytes of its own.
int64_t UnsharedTensorBytes(const graph::Model& model);

// Bytes that a kernel asks for, and has only while its operator runs.
struct ScratchRequest {
  int op = 0;
  int64_t bytes = 0;
};

struct ArenaOffsets {
  std::map<int, int64_t> tensors;  // Of the first subgraph. Constants and variables have none.
  std::vector<int64_t> scratch;    // For each request.
};

// As the offline plan says, and otherwise as the runtime's GreedyMemoryPlanner chooses.
ArenaOffsets PlanArena(const graph::Model& model, const std::vector<ScratchRequest>& scratch);

}  // namespace bittrue::checks
