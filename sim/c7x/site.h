// A layer in its net, as the rules in this folder see it. Each rule checks the layer, says how well
// it is known, and gives a description from layers/ as a kernel.
#pragma once

#include "formats/c7x/releases.h"
#include "sim/c7x/arithmetic.h"
#include "sim/c7x/kernels.h"

namespace bittrue::c7x {

inline bool IsShort(const Tensor& tensor) { return SizeOf(tensor.type) <= 2; }
inline int64_t PlaneOf(const Tensor& tensor) { return int64_t{tensor.height()} * tensor.width(); }

// Whether its rules are those with free scales and shifts alone.
bool IsSymmetric(const Net& net, const Layer& layer);

void RequireScale(float scale);

// The versions that show a rule. A 0 stands for none.
struct Shown {
  std::vector<uint32_t> by_behaviour;  // Real nets give sensible results with it.
  std::vector<uint32_t> to_the_bit;    // It reproduces what TI's software recorded.
};

class Site {
 public:
  Site(const Net& its_net, const Layer& its_layer, const Tensor& its_output,
       InstructionSet kernels);

  const Net& net;
  const Layer& layer;
  const Tensor& output;
  const InstructionSet set;
  std::vector<Tensor> inputs;
  PreparedLayer result;

  uint32_t version() const { return net.header.version; }
  bool is_prequantized() const { return net.style() == Style::kPrequantized; }
  const Tensor& OnlyInput() const;

  // Rules are documented for release 11.2, and assumed for another unless it has shown them.
  void RestOn(const Shown& shown);
  void Assume(std::string what);
  void Doubt(const std::string& what);  // Its fields contradict each other, as in no real net.
  void Approximate(double steps);

  // Fails unless the output has this shape.
  void RequireShape(const Shape& shape) const;
  // These refuse what no rule covers.
  void SupportShortTypes() const;
  void SupportSymmetric() const;
  void SupportKeptValues() const;  // The output has the first input's type, scale and zero point.

  // (sum * multiplier) >> shift with ties going up, saturated to the output's type.
  OutputStage Stage(const std::vector<ShortMultiplier>& multipliers) const;
  // A symmetric layer's last step. A wide layer reaches 8 bits by way of 16, and cuts the rest off.
  OutputStage Finish(const std::vector<int>& shifts) const;
  ShortMultiplier StoredMultiplier(int64_t index) const;
  int64_t StoredBias(int64_t index) const;

  WindowAxis Axis(size_t axis) const;
  // Of one batch item, with its channels last.
  Kernel OnPlanes(Convolution convolution);
  Kernel Fold(WeightedFold fold);
};

// weighted_kernels.cc
Kernel Convolve(Site& site);
Kernel Deconvolve(Site& site);
Kernel MultiplyMatrices(Site& site);
Kernel Normalize(Site& site);
// spatial_kernels.cc
Kernel Pool(Site& site);
Kernel Resize(Site& site);
// rescaling_kernels.cc
Kernel CombineElements(Site& site);
Kernel Concatenate(Site& site);
Kernel Convert(Site& site);
// function_kernels.cc
Kernel Activate(Site& site);
Kernel Softmax(Site& site);
Kernel ArgMax(Site& site);
// movement_kernels.cc
Kernel Reshape(Site& site);
Kernel Slice(Site& site);
Kernel Crop(Site& site);
Kernel Pad(Site& site);
Kernel Permute(Site& site);
Kernel DepthToSpace(Site& site);

}  // namespace bittrue::c7x
