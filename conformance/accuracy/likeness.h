// Rough statistics over a few frames, for pairing tensors.
#pragma once

#include <algorithm>

#include "conformance/accuracy/loss.h"

namespace bittrue::accuracy {

// A line fits fewer values than this too well to say anything.
inline constexpr double kFewestValues = 8;

struct Moments {
  double n = 0, x = 0, y = 0, xx = 0, yy = 0, xy = 0;

  void Add(double a, double b) {
    if (!std::isfinite(a) || !std::isfinite(b)) return;
    n += 1, x += a, y += b, xx += a * a, yy += b * b, xy += a * b;
  }
  // These three are n squared times too large, which their ratios do not mind.
  double covariance() const { return n * xy - x * y; }
  double variance_x() const { return n * xx - x * x; }
  double variance_y() const { return n * yy - y * y; }
};

// A misfit is the power of the error over that of the signal: 0 if equal, about 1 if unrelated.
class Likeness {
 public:
  void Add(const Coding& coding, ByteSpan reference, const Coding& other_coding, ByteSpan other) {
    const size_t count = reference.size() / SizeOf(coding.type);
    for (size_t i = 0; i < count; i += count / kSamples | 1)
      moments_.Add(RealAt(coding, reference, i), RealAt(other_coding, other, i));
  }

  double misfit() const {
    const Moments& m = moments_;
    return m.xx > 0 ? std::max(m.xx - 2 * m.xy + m.yy, 0.0) / m.xx : 1;
  }
  double misfit_at_any_scale() const {
    const double spread = moments_.variance_x() * moments_.variance_y();
    const double covariance = moments_.covariance();
    return moments_.n >= kFewestValues && spread > 0 && covariance > 0
               ? 1 - covariance * covariance / spread
               : 1;
  }

 private:
  static constexpr size_t kSamples = 2048;

  static double RealAt(const Coding& coding, ByteSpan stored, size_t index) {
    const Affine affine = coding.affine.value_or(Affine());
    return affine.scale * (LoadReal(coding.type, stored.data(), index) - affine.zero_point);
  }

  Moments moments_;
};

// The scale and zero point that best explain stored values, by least squares over the unclipped.
class ScaleFit {
 public:
  explicit ScaleFit(ElementType type) : range_(RangeOf(type)) {}

  void Add(const Reals& reals, const Reals& stored) {
    for (size_t i = 0; i < reals.size(); ++i) {
      const auto value = static_cast<int64_t>(stored[i]);
      if (value > range_.min && value < range_.max) moments_.Add(reals[i], stored[i]);
      zeros_ += reals[i] == 0 ? 1 : 0;
      zeros_at_floor_ += reals[i] == 0 && value == range_.min ? 1 : 0;
    }
  }

  std::optional<Affine> Result() const {
    const Moments& m = moments_;
    if (m.n < kFewestValues || m.variance_x() <= 0 || m.covariance() <= 0) return std::nullopt;
    const double intercept = (m.y - m.covariance() / m.variance_x() * m.x) / m.n;
    // After a ReLU, the zeros give the zero point exactly.
    const auto lowest = static_cast<double>(range_.min);
    const double zero_point =
        zeros_at_floor_ > zeros_ / 2
            ? lowest
            : std::clamp(std::round(intercept), lowest, static_cast<double>(range_.max));
    const auto scale = static_cast<float>(m.xx / (m.xy - zero_point * m.x));
    if (!std::isnormal(scale) || scale < 0) return std::nullopt;
    return Affine{scale, static_cast<int32_t>(zero_point)};
  }

 private:
  Range range_;
  Moments moments_;
  int64_t zeros_ = 0, zeros_at_floor_ = 0;
};

}  // namespace bittrue::accuracy
