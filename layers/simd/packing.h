// Output stages in the form that microkernels read.
#pragma once

#include <optional>
#include <span>

#include "layers/aligned_vector.h"
#include "layers/output_stage.h"
#include "layers/simd/microkernels.h"
#include "quant/fixed_scale.h"

namespace bittrue::simd {

// The first four of every eight channels have their sums in the low vector, the rest in the high.
constexpr int LaneOfChannel(int channel, int block) {
  return channel / 8 * 4 + channel % 4 + (channel % 8 < 4 ? 0 : block / 2);
}

class PackedScale {
 public:
  struct Channel {
    Multiplier multiplier;
    Rounding rounding;
  };

  // Leaves values as they are.
  PackedScale() = default;
  // The same for every channel.
  PackedScale(const FixedScale& scale, int block);

  // For up to `block` channels. Null if a microkernel cannot apply them exactly to every value up
  // to `largest` in magnitude. `keeps_negatives` is false if all negative results will be clamped
  // away.
  static std::optional<PackedScale> Pack(std::span<const Channel> channels, int64_t largest,
                                         int block, bool keeps_negatives);
  static std::optional<PackedScale> Uniform(Channel channel, int64_t largest, int block);

  BlockScale view() const { return {fields_.data(), form_}; }

 private:
  static std::optional<PackedScale> PackShiftFirst(std::span<const Channel> channels,
                                                   int64_t largest, int block);
  void SetLane(int lane, const FixedScale& scale, int block);

  AlignedVector<int32_t> fields_;
  ScaleForm form_ = ScaleForm::kNone;
};

// Null unless saturating to int16 before the zero point is added changes nothing.
std::optional<Narrowing> PackNarrowing(ElementType type, int32_t zero_point, Range range);

// Whether a stage that saturates may do so on sums up to `largest` in magnitude.
bool MaySaturate(int64_t largest, Multiplier multiplier);

// Whether every value less the zero point fits an int16.
bool CentresInWord(ElementType type, int32_t zero_point);

}  // namespace bittrue::simd
