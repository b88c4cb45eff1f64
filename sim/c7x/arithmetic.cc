#include "sim/c7x/arithmetic.h"

#include <cmath>

#include "base/error.h"
#include "base/lists.h"

namespace bittrue::c7x {
namespace {

int64_t Truncate(float value) { return TruncateSaturating(value, RangeOf(ElementType::kInt32)); }

float AsFloat(int64_t value) { return static_cast<float>(value); }

}  // namespace

void ShortMultiplier::Check() const {
  Require(shift >= 0 && shift <= 62, "a shift of {} is impossible", shift);
}

Multiplier ShortMultiplier::Widened() const {
  Check();
  // An exponent is at least -31, so the largest shifts take bits from the fraction.
  const int left = std::min(23, 62 - shift);
  return {scale << left, 31 - left - shift};
}

ShortMultiplier Shorten(float ratio) {
  if (!(ratio >= 0 && ratio <= UINT8_MAX))
    Refuse("a ratio of scales of {} does not fit the C7x's 8-bit multiplier", ratio);
  int shift = 40;
  while (std::ldexp(ratio, shift) > UINT8_MAX) --shift;
  return {static_cast<int>(Truncate(std::ldexp(ratio, shift) + 0.5F)), shift};
}

OutputStage ShortStage(ElementType type, const std::vector<ShortMultiplier>& multipliers) {
  return {.type = type,
          .multipliers = Mapped(multipliers, &ShortMultiplier::Widened),
          .rounding = Rounding::kSingle,
          .range = RangeOf(type),
          .saturates = true};
}

int64_t SymmetricBias(int stored, float ratio, int largest_input, bool wide) {
  const Range sums = RangeOf(wide ? ElementType::kInt32 : ElementType::kInt16);
  const Range weights = RangeOf(wide ? ElementType::kInt16 : ElementType::kInt8);
  const int64_t product = Truncate(AsFloat(stored) * ratio);
  if (ratio <= 1) return product;
  if (ratio > AsFloat(largest_input))
    return largest_input * weights.Clamp(sums.Clamp(product) / largest_input);
  if (!weights.Contains(stored))
    Refuse("its bias of {} is too large for a weight, so TI's host code and the device differ",
           stored);
  return stored * Truncate(ratio);
}

int ChannelShift(float product_scale, float output_scale) {
  return static_cast<int>(
      Truncate(static_cast<float>(std::log2(double{product_scale} / output_scale))));
}

int32_t SlopeFactor(int stored, float scale, bool wide) {
  const int64_t factor = Truncate(AsFloat(stored) * 256 / scale * (wide ? 256.0F : 1.0F));
  Require(std::abs(factor) < 1 << 28, "a slope of {} at the scale {} is impossible", stored, scale);
  return static_cast<int32_t>(factor);
}

int32_t JoiningWeight(float input_scale, float output_scale, int shift) {
  return static_cast<int32_t>(Truncate(std::ldexp(output_scale, shift) / input_scale));
}

void SetPrequantizedRule(Affine a, Affine b, Affine y, ElementType type, WeightedFold& fold) {
  if (fold.kind == WeightedFold::Kind::kProduct) {
    const float product = a.scale * b.scale;
    fold.terms[0].zero_point = a.zero_point;
    fold.terms[1].zero_point = b.zero_point;
    fold.stage = ShortStage(type, {Shorten(product / y.scale)});
    fold.bias = RoundToWord(AsFloat(y.zero_point) * y.scale / product);
    return;
  }
  const float ratio_a = a.scale / y.scale, ratio_b = b.scale / y.scale;
  const ShortMultiplier multiplier = Shorten(std::max(ratio_a, ratio_b) / INT8_MAX);
  const float step = std::ldexp(AsFloat(multiplier.scale), -multiplier.shift);
  const auto smaller =
      static_cast<int32_t>(RoundToWord(std::floor(std::min(ratio_a, ratio_b) / step)));
  fold.terms[0].weight = ratio_a > ratio_b ? INT8_MAX : smaller;
  fold.terms[1].weight = ratio_a > ratio_b ? smaller : INT8_MAX;
  fold.stage = ShortStage(type, {multiplier});
  const float offset =
      (a.scale * AsFloat(a.zero_point) + b.scale * AsFloat(b.zero_point)) / y.scale;
  fold.bias = RoundToWord((AsFloat(y.zero_point) - offset) / step);
}

PrequantizedMean::PrequantizedMean(Affine x, Affine y, int height, int width) {
  const float ratio = x.scale / (y.scale * AsFloat(width) * AsFloat(height));
  multiplier = Shorten(ratio);
  bias =
      RoundToWord(AsFloat(y.zero_point) / ratio - AsFloat(int64_t{x.zero_point} * height * width));
}

int64_t RoundToWord(float value) { return Truncate(std::round(value)); }

}  // namespace bittrue::c7x
