#include "layers/simd/weight_packing.h"

#include <array>
#include <cstring>

namespace bittrue::simd {
namespace {

// What is left of a weight after `taken` bytes of the largest magnitude, as far as a byte holds it.
int8_t ByteOf(int weight, int taken) {
  return static_cast<int8_t>(weight < 0 ? std::clamp(weight - taken * INT8_MIN, INT8_MIN, 0)
                                        : std::clamp(weight - taken * INT8_MAX, 0, INT8_MAX));
}

// Weights beyond the type's range are cut to it.
template <class Weight>
void PackChannel(std::span<const int16_t> weights, std::span<const WeightGroup> groups, int step,
                 std::vector<Weight>& row, int32_t* lane, ptrdiff_t lanes) {
  using Limits = std::numeric_limits<Weight>;
  constexpr int kSize = kGroupBytes / sizeof(Weight);
  std::ranges::transform(weights, row.begin(), [](int16_t weight) {
    return static_cast<Weight>(
        std::min<int16_t>(std::max<int16_t>(weight, Limits::min()), Limits::max()));
  });
  const Weight* const from = row.data();
  for (const WeightGroup& group : groups) {
    std::array<Weight, kSize> values{};
    if (step == 1 && group.count == kSize) [[likely]] {
      std::memcpy(lane, from + group.first, kGroupBytes);
    } else {
      for (int64_t i = 0; i < group.count; ++i) values[i] = from[group.first + i * step];
      std::memcpy(lane, values.data(), kGroupBytes);
    }
    lane += lanes;
  }
}

// Appends groups with the rest of the weights beyond a byte.
void PackRemainders(std::span<const int16_t> weights, std::span<const ChannelWeights> surveys,
                    std::span<const WeightGroup> groups, int step, int lanes,
                    PackedWeights& packed) {
  const size_t depth = weights.size() / surveys.size();
  std::vector<size_t> wide;
  for (size_t channel = 0; channel < surveys.size(); ++channel) {
    if (surveys[channel].min < INT8_MIN || surveys[channel].max > INT8_MAX) wide.push_back(channel);
  }
  if (wide.empty()) return;
  std::vector<int32_t> quads(lanes);
  for (const WeightGroup& group : groups) {
    for (int taken = 1;; ++taken) {
      bool any = false;
      for (const size_t channel : wide) {
        std::array<int8_t, kGroupBytes> bytes{};
        for (int64_t i = 0; i < group.count; ++i)
          bytes[i] = ByteOf(weights[channel * depth + group.first + i * step], taken);
        std::memcpy(&quads[channel], bytes.data(), kGroupBytes);
        any = any || quads[channel] != 0;
      }
      if (!any) break;
      packed.lanes.insert(packed.lanes.end(), quads.begin(), quads.end());
      packed.offsets.push_back(group.offset);
    }
  }
  packed.lanes.shrink_to_fit();
}

}  // namespace

std::vector<ChannelWeights> SurveyWeights(const Convolution& layer,
                                          const Microkernels& microkernels) {
  constexpr int64_t kPiece = 1 << 15;
  const int64_t depth = layer.geometry.depth();
  std::vector<ChannelWeights> channels(layer.geometry.output_channels);
  const int16_t* weights = layer.weights.data();
  for (ChannelWeights& channel : channels) {
    for (int64_t first = 0; first < depth; first += kPiece) {
      const WeightSurvey piece =
          microkernels.survey(weights + first, std::min(kPiece, depth - first));
      channel = {channel.sum + piece.sum, channel.magnitudes + piece.magnitudes,
                 std::min<int>(channel.min, piece.min), std::max<int>(channel.max, piece.max)};
    }
    weights += depth;
  }
  return channels;
}

PackedWeights PackWeights(std::span<const int16_t> weights, std::span<const ChannelWeights> surveys,
                          std::span<const WeightGroup> groups, int step, int group_size,
                          int lanes) {
  PackedWeights packed{AlignedVector<int32_t>(groups.size() * lanes)};
  packed.offsets.reserve(groups.size());
  for (const WeightGroup& group : groups) packed.offsets.push_back(group.offset);
  const size_t depth = weights.size() / surveys.size();
  const auto pack = [&]<class Weight>(std::vector<Weight> row) {
    for (size_t channel = 0; channel < surveys.size(); ++channel) {
      if (surveys[channel].magnitudes == 0) continue;
      PackChannel(weights.subspan(channel * depth, depth), groups, step, row,
                  packed.lanes.data() + channel, lanes);
    }
  };
  if (group_size == 2) {
    pack(std::vector<int16_t>(depth));
  } else {
    pack(std::vector<int8_t>(depth));
    PackRemainders(weights, surveys, groups, step, lanes, packed);
  }
  return packed;
}

// Of each four channels, the first two are in the first vector. A channel has two neighbouring
// lanes there, one for each group. A group with no neighbour in the band is paired with zeros.
std::optional<PackedWeights> PairUp(const PackedWeights& single) {
  // Adding the neighbours costs what this many groups gain.
  constexpr size_t kLeastGroups = 12;
  const size_t groups = single.offsets.size(), lanes = single.lanes.size() / groups;
  if (groups < kLeastGroups) return std::nullopt;
  PackedWeights paired;
  for (size_t group = 0; group < groups; ++group) {
    const bool second = group > 0 && paired.offsets.back() == single.offsets[group - 1] &&
                        single.offsets[group] == paired.offsets.back() + kGroupBytes;
    if (!second) {
      paired.offsets.push_back(single.offsets[group]);
      paired.lanes.resize(paired.lanes.size() + 2 * lanes);
    }
    int32_t* const to = &paired.lanes[paired.lanes.size() - 2 * lanes] + (second ? 1 : 0);
    for (size_t i = 0; i < lanes; ++i)
      to[i % 4 / 2 * lanes + i / 4 * 4 + i % 2 * 2] = single.lanes[group * lanes + i];
  }
  if (paired.lanes.size() * 8 > single.lanes.size() * 9) return std::nullopt;
  return paired;
}

}  // namespace bittrue::simd
