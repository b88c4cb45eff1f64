// Lowering one ethos-u operator of the main graph into steps and layers.
#pragma once

#include "sim/ethosu/arena_map.h"
#include "sim/ethosu/naming.h"
#include "sim/ethosu/steps.h"

namespace bittrue::ethosu {

class CallLowering;

// What the operators of one model share. A tensor of the main graph has its index as its id.
struct CallContext {
  const Plan& plan;
  const Naming& naming;
  Program& program;
  StepMaker steps;

  int next_number = 0;  // Counts kernel operations and the CPU's operators.
  int next_tensor_index = 0;
  std::map<TensorId, Key> keys;
  std::set<TensorId> npu_outputs;
  std::map<size_t, std::vector<Step>> alone;  // By layer. They go behind the frame's steps.
  Sites sites;
  std::map<Id, std::shared_ptr<CallLowering>> calls;  // A later stream may read what one wrote.
};

void LowerCall(CallContext& context, const Stream& stream, const std::vector<Assembly>& assemblies);

}  // namespace bittrue::ethosu
