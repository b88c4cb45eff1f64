// TIDL 11.2's limits on a layer, whatever the format of the operator that would become it. Each
// rule gives the reason for a rejection, or nothing.
#pragma once

#include "conformance/targets/c7x/check.h"

namespace bittrue::checks {

inline constexpr size_t kMaxC7xRank = 6;
inline constexpr const char* kNotInTidl = "TIDL does not have this operator";

// Pairs are (y, x).
struct C7xConvolution {
  c7x::Pair taps{}, stride{}, plane{};
  bool grouped = false, depthwise = false;
  int64_t padding = 0;  // The wider of left and right.
};

class LayerRules {
 public:
  LayerRules(const Node& node, const c7x::Soc* soc, CheckReport& report)
      : node_(node), small_(soc != nullptr && soc->has_small_accelerator()), report_(report) {}

  std::string Ranks() const;
  std::string Convolution(const C7xConvolution& layer) const;
  std::string TransposedConvolution(c7x::Pair taps, c7x::Pair stride) const;
  std::string Pooling(c7x::Pair taps, c7x::Pair stride, bool is_maximum) const;
  static std::string GlobalAverage(int64_t plane);
  // Of the node's first three inputs: the values, the weights and the bias.
  std::string InnerProduct() const;
  std::string Concatenation(int64_t axis) const;
  std::string Blocks(int64_t block, bool to_space, int64_t channels, c7x::Pair plane) const;
  // Accepts it with a note.
  std::string AcceptedSince(std::string_view release, std::string_view what) const;

 private:
  std::string Depthwise(c7x::Pair taps, int stride) const;

  const Node& node_;
  bool small_;
  CheckReport& report_;
};

inline int64_t FromStart(int64_t axis, const graph::Tensor& tensor) {
  return axis < 0 ? axis + tensor.info.rank() : axis;
}
std::string FormatPair(c7x::Pair pair);
// Whether both sides grow by one power of two.
bool DoublesEvenly(c7x::Pair from, c7x::Pair to);

// For a node of a model from ForC7xChecks(). `variable` is by tensor.
std::string RejectOnnxNode(const Node& node, const LayerRules& rules,
                           const std::vector<bool>& variable);

}  // namespace bittrue::checks
