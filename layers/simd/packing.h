// Output stages in the form that microkernels read.
#pragma once

#include <optional>
#include <span>
#include <vector>
#include <xsimd/memory/xsimd_aligned_allocator.hpp>

#include "layers/output_stage.h"
#include "layers/simd/microkernels.h"

namespace bittrue::simd {

inline constexpr size_t kCacheLine = 64;

template <class T>
using AlignedVector = std::vector<T, xsimd::aligned_allocator<T, kCacheLine>>;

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

  // For up to `block` channels. Null if a microkernel cannot apply them exactly to every value up
  // to `largest` in magnitude. `keeps_negatives` is false if all negative results will be clamped
  // away.
  static std::optional<PackedScale> Pack(std::span<const Channel> channels, int64_t largest,
                                         int block, bool keeps_negatives);
  static std::optional<PackedScale> Uniform(Channel channel, int64_t largest, int block);

  BlockScale view() const { return {lanes_.data(), nudge_, shifts_left_, ties_away_, form_}; }

 private:
  bool PackFixedPoint(Channel channel, int64_t largest, bool keeps_negatives, int32_t* lane,
                      int block);

  AlignedVector<int32_t> lanes_;
  ScaleForm form_ = ScaleForm::kFixedPoint;
  int32_t nudge_ = 0;
  bool shifts_left_ = false;
  bool ties_away_ = false;
};

// Null unless saturating to int16 before the zero point is added changes nothing.
std::optional<Narrowing> PackNarrowing(ElementType type, int32_t zero_point, Range range);

// The largest |value - zero point|.
int64_t LargestMagnitude(ElementType type, int32_t zero_point);
// Whether every value less the zero point fits an int16.
bool CentresInWord(ElementType type, int32_t zero_point);

// Whether the rule sees only the low 32 bits of a sum, so that a wrapped sum will do.
constexpr bool WrapsSums(Rounding rounding) {
  return rounding == Rounding::kDouble || rounding == Rounding::kDoubleTiesUp ||
         rounding == Rounding::kDoubleTruncate;
}

}  // namespace bittrue::simd
