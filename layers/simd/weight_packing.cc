#include "layers/simd/weight_packing.h"

#include <algorithm>

#include "base/bytes.h"
#include "layers/transposition.h"

namespace bittrue::simd {
namespace {

// [lane][group][weight]
template <class Weight>
std::vector<Weight> InOrder(std::span<const int16_t> weights,
                            std::span<const ChannelWeights> surveys, const WeightOrder& order,
                            int lanes) {
  const size_t depth = weights.size() / surveys.size();
  const size_t length = order.offsets().size() * order.group_size();
  std::vector<Weight> ordered(lanes * length);
  size_t start = 0;
  for (const auto [first, count, step] : order.runs()) {
    for (size_t channel = 0; channel < surveys.size(); ++channel) {
      if (surveys[channel].magnitudes == 0) continue;
      const int16_t* const from = &weights[channel * depth + first];
      Weight* const to = &ordered[channel * length + start];
      if (step == 1) {
        std::copy_n(from, count, to);
      } else {
        for (int64_t i = 0; i < count; ++i) to[i] = static_cast<Weight>(from[i * step]);
      }
    }
    start += RoundUp<int64_t>(count, order.group_size());
  }
  return ordered;
}

// Takes from each weight as much as a byte holds. Returns whether any is left.
bool TakeBytes(std::span<int16_t> weights, int8_t* __restrict bytes) {
  int16_t left = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    const int16_t byte = std::min<int16_t>(std::max<int16_t>(weights[i], INT8_MIN), INT8_MAX);
    bytes[i] = static_cast<int8_t>(byte);
    weights[i] = static_cast<int16_t>(weights[i] - byte);
    left = static_cast<int16_t>(left | weights[i]);
  }
  return left != 0;
}

}  // namespace

void WeightOrder::Add(Run run, int32_t offset) {
  runs_.push_back(run);
  for (int64_t i = 0; i < run.count; i += group_size_, offset += kGroupBytes)
    offsets_.push_back(offset);
}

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
                          const WeightOrder& order, int lanes) {
  const std::vector<int32_t>& offsets = order.offsets();
  const Transposition to_lanes{1, lanes, std::ssize(offsets), kGroupBytes};
  PackedWeights packed{AlignedVector<int32_t>(offsets.size() * lanes), offsets};
  const auto has_bytes = [](const ChannelWeights& survey) {
    return survey.min >= INT8_MIN && survey.max <= INT8_MAX;
  };
  if (order.group_size() == 4 && std::ranges::all_of(surveys, has_bytes)) {
    Transpose(to_lanes, InOrder<int8_t>(weights, surveys, order, lanes).data(),
              packed.lanes.data());
    return packed;
  }
  std::vector<int16_t> rest = InOrder<int16_t>(weights, surveys, order, lanes);
  if (order.group_size() == 2) {
    Transpose(to_lanes, rest.data(), packed.lanes.data());
    return packed;
  }
  std::vector<int8_t> bytes(rest.size());
  bool any_left = TakeBytes(rest, bytes.data());
  Transpose(to_lanes, bytes.data(), packed.lanes.data());
  while (any_left) {
    any_left = TakeBytes(rest, bytes.data());
    std::vector<int32_t> more(offsets.size() * lanes);
    Transpose(to_lanes, bytes.data(), more.data());
    for (size_t group = 0; group < offsets.size(); ++group) {
      const std::span quads = std::span(more).subspan(group * lanes, lanes);
      if (std::ranges::count(quads, 0) == lanes) continue;
      packed.lanes.insert(packed.lanes.end(), quads.begin(), quads.end());
      packed.offsets.push_back(offsets[group]);
    }
  }
  packed.lanes.shrink_to_fit();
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
