// One layer of a net as a kernel on dense NCHW tensors.
#pragma once

#include <optional>

#include "formats/c7x/net.h"
#include "layers/convolution.h"
#include "sim/program.h"

namespace bittrue::c7x {

struct PreparedLayer {
  Kernel kernel;
  Basis basis = Basis::kConfirmed;
  std::vector<std::string> assumptions;
  std::optional<Convolution> convolution;  // What it runs, with channels last, if it is one.
};

// Refuses a layer whose arithmetic is not known, and fails on one that contradicts its tensors.
PreparedLayer PrepareLayer(const Net& net, const Layer& layer, InstructionSet set);

// The data ids of those inputs of a symmetric concatenation or sum that it multiplies by 0.
std::vector<int> ErasedInputs(const Net& net, const Layer& layer);

}  // namespace bittrue::c7x
