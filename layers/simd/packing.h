// Output stages in the form that microkernels read.
#pragma once

#include <optional>
#include <span>

#include "layers/aligned_vector.h"
#include "layers/output_stage.h"
#include "layers/simd/microkernels.h"
#include "quant/fixed_scale.h"

namespace bittrue::simd {

// What is known of the values that a scale takes and gives.
struct ScaleBounds {
  static constexpr int64_t kNoClamp = INT64_MAX;

  int64_t largest = 0;          // Of the values, in magnitude.
  int64_t clamped = kNoClamp;   // A result of this magnitude or more matters only by its sign.
  bool keeps_negatives = true;  // Else all results up to 0 are clamped alike.

  // For the scale before this narrowing.
  static ScaleBounds Before(const Narrowing& narrowing, int64_t largest);
};

class PackedScale {
 public:
  struct Channel {
    Multiplier multiplier;
    Rounding rounding;
  };

  // Leaves values as they are.
  PackedScale() = default;
  // For up to a block of channels. Values are first shifted left, and `bounds` is of them then.
  PackedScale(std::vector<FixedScale> channels, ScaleBounds bounds,
              const Microkernels& microkernels, int left_shift = 0);

  // Null if a microkernel cannot apply them exactly.
  static std::optional<PackedScale> Pack(std::span<const Channel> channels, ScaleBounds bounds,
                                         const Microkernels& microkernels, int left_shift = 0);

  BlockScale view() const { return {fields_.data(), form_, left_shift_}; }

 private:
  PackedScale(ScaleForm form, int block, int left_shift);
  static std::optional<PackedScale> PackShiftFirst(std::span<const Channel> channels,
                                                   int64_t largest, int block, int left_shift);
  // Calls set(first field of the channel's vector, its lane there, channel).
  template <class Set>
  void ForEachLane(size_t channels, Set set);
  void SetSplit(std::span<const FixedScale> channels);
  void SetHigh(std::span<const FixedScale> channels, int dropped);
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
