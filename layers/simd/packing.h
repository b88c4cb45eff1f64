// Output stages in the form that microkernels read.
#pragma once

#include <optional>
#include <span>

#include "layers/aligned_vector.h"
#include "layers/output_stage.h"
#include "layers/simd/microkernels.h"
#include "quant/fixed_scale.h"

namespace bittrue::simd {

class PackedScale {
 public:
  struct Channel {
    Multiplier multiplier;
    Rounding rounding;
  };

  // Leaves values as they are.
  PackedScale() = default;
  // For up to `block` channels, whose values reach `largest` in magnitude.
  PackedScale(std::span<const FixedScale> channels, int64_t largest, int block);

  // Null if a microkernel cannot apply them exactly. `keeps_negatives` is false if all negative
  // results will be clamped away.
  static std::optional<PackedScale> Pack(std::span<const Channel> channels, int64_t largest,
                                         int block, bool keeps_negatives);

  // Shifts values left first. `largest` was of the shifted ones.
  void ShiftLeft(int bits) { left_shift_ += bits; }

  BlockScale view() const { return {fields_.data(), form_, left_shift_}; }

 private:
  PackedScale(ScaleForm form, int block);
  static std::optional<PackedScale> PackShiftFirst(std::span<const Channel> channels,
                                                   int64_t largest, int block);
  // Calls set(first field of the channel's vector, its lane there, channel).
  template <class Set>
  void ForEachLane(size_t channels, Set set);
  void SetFixed(std::span<const FixedScale> channels);

  AlignedVector<int32_t> fields_;
  ScaleForm form_ = ScaleForm::kNone;
  int left_shift_ = 0;
  ptrdiff_t lanes_ = 0;
};

// Null unless saturating to int16 before the zero point is added changes nothing.
std::optional<Narrowing> PackNarrowing(ElementType type, int32_t zero_point, Range range);

// Whether a stage that saturates may do so on sums up to `largest` in magnitude.
bool MaySaturate(int64_t largest, Multiplier multiplier);

// Whether every value less the zero point fits an int16.
bool CentresInWord(ElementType type, int32_t zero_point);

}  // namespace bittrue::simd
