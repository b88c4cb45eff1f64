#include "conformance/accuracy/loss.h"

#include <algorithm>

namespace bittrue::accuracy {

Coding CodingOf(const TensorInfo& tensor) {
  const std::vector<Affine>& channels = tensor.quantization.channels;
  if (tensor.type == ElementType::kFloat32 || channels.size() != 1 ||
      !std::isfinite(channels[0].scale) || channels[0].scale <= 0) {
    return {tensor.type};
  }
  return {tensor.type, channels[0]};
}

Reals Decode(const Coding& coding, ByteSpan stored) {
  Reals reals(stored.size() / SizeOf(coding.type));
  if (coding.type == ElementType::kFloat32) {
    std::copy(stored.begin(), stored.end(), reinterpret_cast<uint8_t*>(reals.data()));
    return reals;
  }
  const double scale = coding.affine.value_or(Affine()).scale;
  const double zero_point = coding.affine.value_or(Affine()).zero_point;
  VisitType(coding.type, [&]<class T>(T) {
    for (size_t i = 0; i < reals.size(); ++i) {
      const auto value = static_cast<double>(LoadAt<T>(stored.data(), i));
      reals[i] = static_cast<float>(scale * (value - zero_point));
    }
  });
  return reals;
}

Bytes Encode(const Coding& coding, std::span<const float> reals) {
  Bytes stored(reals.size() * SizeOf(coding.type));
  const Affine affine = coding.affine.value_or(Affine());
  VisitType(coding.type, [&]<class T>(T) {
    const Range range = std::is_integral_v<T> ? RangeOf(coding.type) : Range();
    for (size_t i = 0; i < reals.size(); ++i) {
      T value;
      if constexpr (std::is_integral_v<T>) {
        // Truncating after adding a half rounds ties away from zero. NaN takes the lowest value.
        const double steps = std::min(0x1p62, std::max(-0x1p62, double{reals[i] / affine.scale}));
        const auto rounded = static_cast<int64_t>(steps + std::copysign(0.5, steps));
        value = static_cast<T>(range.Clamp(rounded + affine.zero_point));
      } else {
        value = reals[i];
      }
      std::memcpy(&stored[i * sizeof(T)], &value, sizeof(T));
    }
  });
  return stored;
}

Bytes Recode(const Coding& from, const Coding& to, ByteSpan stored) {
  if (from == to) return ToBytes(stored);
  const Reals reals = Decode(from, stored);
  return to.type == ElementType::kFloat32 ? ToBytes(AsBytes(reals)) : Encode(to, reals);
}

Extremes RealLimits(const Coding& coding) {
  const auto real = [&](int64_t stored) {
    const double steps = static_cast<double>(stored) - coding.affine->zero_point;
    return static_cast<float>(coding.affine->scale * steps);
  };
  return {real(RangeOf(coding.type).min), real(RangeOf(coding.type).max)};
}

double Sqnr(double signal, double noise) {
  if (noise <= 0) return kExactSqnr;
  return std::clamp(10 * std::log10(signal / noise), -kExactSqnr, kExactSqnr);
}

void LossSums::Add(const Reals& expected, const Reals& found, const Coding& coding) {
  const Extremes ends = coding.affine ? RealLimits(coding) : Extremes{NAN, NAN};
  const double half_step = coding.affine.value_or(Affine()).scale / 2;
  // An end that stands for 0 is a ReLU's floor, which clips only what lies beyond it.
  const double floor = ends.lowest == 0 ? 0 : INFINITY;
  LossSums sums;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double x = expected[i];
    if (!std::isfinite(x)) {
      ++sums.skipped;
      continue;
    }
    const double y = std::isfinite(found[i]) ? found[i] : std::numeric_limits<float>::max();
    const double error = std::abs(y - x);
    sums.signal += x * x;
    sums.power += y * y;
    sums.product += x * y;
    sums.noise += error * error;
    sums.max_error = std::max(sums.max_error, error);
    sums.reference.Add(expected[i], expected[i]);
    sums.actual.Add(found[i], found[i]);
    if (error > half_step && (y == ends.highest || (y == ends.lowest && x < floor)))
      ++sums.saturated;
  }
  sums.count = std::ssize(expected) - sums.skipped;
  if (sums.count > 0) sums.peaks = sums.reference.peak() * sums.reference.peak();
  // Most frames clip nothing, and are spared this loop.
  const auto clips = [&](float value) { return Excess(value, ends, half_step) > 0; };
  if (sums.count > 0 && (clips(sums.reference.lowest) || clips(sums.reference.highest))) {
    sums.clipped_frames = 1;
    for (const float value : expected) {
      const double excess = std::isfinite(value) ? Excess(value, ends, half_step) : 0;
      sums.clipped += excess > 0 ? 1 : 0;
      sums.clip_noise += excess * excess;
    }
  }
  Merge(sums);
}

void LossSums::Merge(const LossSums& other) {
  count += other.count;
  saturated += other.saturated;
  skipped += other.skipped;
  signal += other.signal;
  power += other.power;
  product += other.product;
  noise += other.noise;
  clipped += other.clipped;
  clipped_frames += other.clipped_frames;
  clip_noise += other.clip_noise;
  peaks += other.peaks;
  max_error = std::max(max_error, other.max_error);
  reference.Add(other.reference.lowest, other.reference.highest);
  actual.Add(other.actual.lowest, other.actual.highest);
}

std::optional<Loss> LossSums::Result(const Coding& coding) const {
  if (count == 0) return std::nullopt;
  Loss loss{Sqnr(signal, noise), 1, max_error};
  if (noise > 0)
    loss.cosine = product == 0 ? 0 : std::clamp(product / std::sqrt(signal * power), -1.0, 1.0);
  if (coding.affine) {
    loss.saturated = static_cast<double>(saturated) / static_cast<double>(count);
    loss.range_used = actual.width() / RealLimits(coding).width();
  }
  return loss;
}

}  // namespace bittrue::accuracy
