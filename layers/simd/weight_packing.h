// A convolution's weights in the order in which the core multiplies them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "layers/aligned_vector.h"
#include "layers/convolution.h"
#include "layers/simd/microkernels.h"

namespace bittrue::simd {

struct ChannelWeights {
  int64_t sum = 0, magnitudes = 0;
  int min = 0, max = 0;
};

// For each output channel.
std::vector<ChannelWeights> SurveyWeights(const Convolution& layer,
                                          const Microkernels& microkernels);

// The order of an output channel's weights. Each run of them is padded to whole groups.
class WeightOrder {
 public:
  struct Run {
    int64_t first = 0, count = 0, step = 1;
  };

  explicit WeightOrder(int group_size) : group_size_(group_size) {}
  // Its groups' inputs lie side by side, from `offset` on.
  void Add(Run run, int32_t offset);

  int group_size() const { return group_size_; }
  const std::vector<Run>& runs() const { return runs_; }
  const std::vector<int32_t>& offsets() const { return offsets_; }  // Of each group's inputs.

 private:
  int group_size_;
  std::vector<Run> runs_;
  std::vector<int32_t> offsets_;
};

// Those of one block of channels, as a ConvolutionTask takes them.
struct PackedWeights {
  AlignedVector<int32_t> lanes;
  std::vector<int32_t> offsets;
};

// `weights` is [channel][depth], for the channels of `surveys`. A channel whose survey is
// empty gets zeros.
//
// Quads take bytes, but weights less a zero point have nine bits. Few of them use the ninth. So
// a weight beyond a byte is taken as a sum of bytes, and only its group is multiplied again.
PackedWeights PackWeights(std::span<const int16_t> weights, std::span<const ChannelWeights> surveys,
                          const WeightOrder& order, int lanes);

// The weights of one vector of lanes, for Core::paired. Null where that would be slower.
std::optional<PackedWeights> PairUp(const PackedWeights& single);

}  // namespace bittrue::simd
