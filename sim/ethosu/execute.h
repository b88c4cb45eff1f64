// What one kernel operation computes, on dense tensors. routine.h connects that to the memory.
#pragma once

#include <map>

#include "layers/convolution.h"
#include "layers/instruction_set.h"
#include "layers/pooling.h"
#include "layers/unary.h"
#include "sim/ethosu/datapath.h"
#include "sim/ethosu/operation.h"

namespace bittrue::ethosu {

// Its inputs are the two operands and the initial sums, or null where there are none. The first is
// already upscaled, and the output is not yet reversed or transposed.
struct Computation {
  // Returns false if a sum overflowed the accumulators.
  std::function<bool(const Operands&)> run;
  size_t scratch_bytes = 0;
  bool may_fault = false;
};

// Depth slices of one convolution.
using Slices = std::span<const Operation* const>;

// Makes computations, which refer to their operations. The stripes of a layer share packed weights.
class ComputationMaker {
 public:
  explicit ComputationMaker(InstructionSet set) : set_(set) {}

  Computation Make(const Operation& op) { return Make(op, std::array{&op}); }
  // `slices` have the weights of its channels.
  Computation Make(const Operation& op, Slices slices);

 private:
  Computation MakeConvolution(const Operation& op, Slices slices);
  std::shared_ptr<const Kernel> Pack(Slices slices, Convolution layer);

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

// Whether the core finishes this convolution, which then cannot fault.
bool IsFinishedByCore(const Operation& op);

Computation ComputationOf(std::shared_ptr<const Kernel> kernel);
// Runs a kernel that ends in such a stage, and then any table.
Computation ThenTable(const Operation& op, std::shared_ptr<const Kernel> kernel,
                      InstructionSet set);

std::optional<Computation> ElementwiseShortcut(const Operation& op, InstructionSet set);
std::optional<Computation> PoolShortcut(const Operation& op, InstructionSet set);
std::optional<Computation> ArgMaxShortcut(const Operation& op, InstructionSet set);
std::optional<Computation> ResizeShortcut(const Operation& op);
// For a large operation that is one function of each value of 8 or 16 bits. It needs no scratch.
std::optional<Kernel> TableShortcut(const Operation& op, InstructionSet set);
// For a depthwise convolution of one tap that the core finishes, whose channels differ only in
// their biases. As a sum it fills every lane, whatever its depth. It ends before any table.
std::optional<Kernel> ScaledSumOf(const Operation& op, Slices slices, InstructionSet set);
// For a maximum over each whole row of one channel, where the shared kernel would fill one lane.
std::optional<Kernel> RowMaximaOf(const Pooling& layer);

struct Neighbour {
  int position;
  int64_t weight;
};

// What RESIZE blends for one output position, along an axis of `size` inputs.
std::array<Neighbour, 2> Neighbours(const ResizeSteps& steps, int mode, int output, int size);

Computation MakePool(const Operation& op);
Computation MakeResize(const Operation& op);
Computation MakeElementwise(const Operation& op);

}  // namespace bittrue::ethosu
