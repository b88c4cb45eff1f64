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

// Weights of an output channel that one lane multiplies at once, and where their inputs lie.
struct WeightGroup {
  int64_t first = 0;
  int count = 0;
  int32_t offset = 0;
};

// Those of one block of channels, as a ConvolutionTask takes them.
struct PackedWeights {
  AlignedVector<int32_t> lanes;
  std::vector<int32_t> offsets;
};

// `weights` is [channel][depth], for the channels of `surveys`. Those of a group lie `step` apart.
// A channel whose survey is empty gets zeros.
//
// Quads take bytes, but weights less a zero point have nine bits. Few of them use the ninth. So
// a weight beyond a byte is taken as a sum of bytes, and only its group is multiplied again.
PackedWeights PackWeights(std::span<const int16_t> weights, std::span<const ChannelWeights> surveys,
                          std::span<const WeightGroup> groups, int step, int group_size, int lanes);

// The weights of one vector of lanes, for Core::paired. Null where that would be slower.
std::optional<PackedWeights> PairUp(const PackedWeights& single);

}  // namespace bittrue::simd
