// One layer of a net as a kernel on dense NCHW tensors.
#pragma once

#include <optional>

#include "formats/c7x/net.h"
#include "sim/description.h"

namespace bittrue::c7x {

inline constexpr std::string_view kDenseConstants = "that a constant is stored without padding";

struct PreparedLayer {
  Kernel kernel;
  std::vector<Bytes> constants;  // Its further operands, after the layer's inputs.
  Basis basis = Basis::kConfirmed;
  std::vector<std::string> assumptions;  // Each starts with "that".
  std::string contradiction;  // Between its own fields, if they have one that it can run with.
  // Set if the device only approximates the kernel's formula, by at most this.
  std::optional<ErrorBound> unmodelled;
  std::optional<LayerDescription> description;  // Without its inputs.
};

// Refuses a layer whose arithmetic is not known, and fails on one that contradicts its tensors.
PreparedLayer PrepareLayer(const Net& net, const Layer& layer, InstructionSet set);

// At most what PrepareLayer() takes. Layers may share one block of the file, which each unpacks.
double UnpackedBytes(const Net& net, const Layer& layer, const Tensor& output);

// Whether it is an activation that has a layer of its own, whatever its function.
bool MapsValues(const Layer& layer);

// The data ids of those inputs of a symmetric concatenation or sum that it multiplies by 0.
std::vector<int> ErasedInputs(const Net& net, const Layer& layer);

}  // namespace bittrue::c7x
