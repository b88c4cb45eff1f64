// Running one operation on the modelled memory. It reads all its input before it writes.
#pragma once

#include <map>

#include "layers/convolution.h"
#include "layers/instruction_set.h"
#include "layers/unary.h"
#include "sim/ethosu/datapath.h"
#include "sim/ethosu/operation.h"

namespace bittrue::ethosu {

struct Routine {
  // Returns false if a sum overflowed the accumulators, or an index was out of range.
  std::function<bool(const Memory& memory, uint8_t* scratch, Workers* workers)> run;
  size_t scratch_bytes = 0;
  bool may_fault = false;
};

// Makes routines, which refer to their operations. The stripes of a layer share packed weights.
class RoutineMaker {
 public:
  explicit RoutineMaker(InstructionSet set) : set_(set) {}

  Routine Make(const Operation& op);

 private:
  Routine MakeConvolution(const Operation& op);
  std::shared_ptr<const Kernel> Pack(const Operation& op, Convolution layer);

  InstructionSet set_;
  std::map<std::vector<int64_t>, std::shared_ptr<const Kernel>> packed_;
};

// The core's stage with the operation's scales, if it has one. It ends before any table, and
// equals the NPU's only while values fit 32 bits.
std::optional<OutputStage> StageOf(const Operation& op);
std::optional<OutputStage> StageOf(const Operation& op, std::span<const Scale> scales);
// For a convolution with constant weights: a stage that equals the NPU's for every input.
std::optional<OutputStage> EqualStageOf(const Operation& op);
// The zero point and the clamp of such a stage, without multipliers.
std::optional<OutputStage> ClampOf(const Operation& op);
// The table that follows such a stage.
TableLookup ByteTableOf(const Operation& op, int64_t elements);

// Runs a kernel that ends in such a stage, then any table, and writes the operation's output.
class LastKernel {
 public:
  LastKernel(const Operation& op, std::shared_ptr<const Kernel> kernel, InstructionSet set,
             ScratchPlan& plan);

  void Run(std::span<const void* const> inputs, const Memory& memory, uint8_t* scratch,
           Workers* workers) const;

 private:
  std::shared_ptr<const Kernel> kernel_;
  OutputBuffer output_;
  size_t work_, indices_ = 0;
  std::optional<Kernel> table_;
};

std::optional<Routine> ElementwiseShortcut(const Operation& op, InstructionSet set);
std::optional<Routine> PoolShortcut(const Operation& op, InstructionSet set);
std::optional<Routine> ArgMaxShortcut(const Operation& op, InstructionSet set);
std::optional<Routine> ResizeShortcut(const Operation& op);

struct Neighbour {
  int position;
  int64_t weight;
};

// What RESIZE blends for one output position, along an axis of `size` inputs.
std::array<Neighbour, 2> Neighbours(const ResizeSteps& steps, int mode, int output, int size);

Routine MakePool(const Operation& op);
Routine MakeResize(const Operation& op);
Routine MakeElementwise(const Operation& op);

}  // namespace bittrue::ethosu
