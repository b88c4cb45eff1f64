#include "conformance/accuracy/value_sample.h"

#include <algorithm>

namespace bittrue::accuracy {
namespace {

constexpr int64_t kSampledValues = 1 << 15;
// A prime above any tensor's size, so that its multiples visit every element, and so every channel.
constexpr size_t kSampleStride = 2'654'435'761;
constexpr size_t kFewestPerChannel = 16;

double Squared(double value) { return value * value; }

double ClipNoise(std::span<const float> values, const Coding& coding) {
  const Extremes limits = RealLimits(coding);
  double noise = 0;
  for (const float value : values)
    noise += Squared(Excess(value, limits, coding.affine->scale / 2));
  return noise;
}

}  // namespace

Coding CodingFor(ElementType type, Extremes values) {
  values.Add(0, 0);
  const Range range = RangeOf(type);
  const auto lowest = static_cast<double>(range.min), highest = static_cast<double>(range.max);
  const bool symmetric = SizeOf(type) > 1;
  const double step = symmetric ? values.peak() / highest : values.width() / (highest - lowest);
  const float scale = std::max(static_cast<float>(step), std::numeric_limits<float>::min());
  return {
      type,
      Affine{scale,
             symmetric ? 0 : static_cast<int32_t>(std::lround(lowest - values.lowest / scale))}};
}

ValueSample::ValueSample(const LossSums& whole, const Coding& coding, int64_t frames,
                         size_t channels)
    : whole_(whole), coding_(coding), per_frame_(kSampledValues / frames), channels_(channels) {}

void ValueSample::Add(const Reals& expected, const Reals& found, const Reals& altered) {
  for (size_t k = 0; k < std::min(per_frame_, expected.size()); ++k) {
    position_ = (position_ + kSampleStride) % expected.size();
    if (!std::isfinite(expected[position_])) continue;
    expected_.push_back(expected[position_]);
    found_.push_back(found[position_]);
    channel_of_.push_back(position_ % channels_);
    if (!altered.empty()) altered_.push_back(altered[position_]);
  }
}

Reals ValueSample::Stored(const Coding& coding) const {
  return Decode(coding, Encode(coding, expected_));
}

NoiseParts ValueSample::NoiseOf(const Reals& found, const Coding& coding) const {
  double noise = 0;
  for (size_t i = 0; i < found.size(); ++i) noise += Squared(double{found[i]} - expected_[i]);
  const double clipping = ClipNoise(expected_, coding);
  return {clipping, std::max(noise - clipping, 0.0)};
}

// Noise that shrinks does so in proportion, so what the sample missed is not taken for cured.
double ValueSample::Extrapolated(double whole, double before, double after) const {
  if (after < before) return whole * after / before;
  return whole + (after - before) * static_cast<double>(whole_.count) /
                     static_cast<double>(expected_.size());
}

NoiseParts ValueSample::StoredAs(const Coding& coding) const {
  const NoiseParts before = NoiseOf(found_, coding_), after = NoiseOf(Stored(coding), coding);
  const double rest = std::max(before.other - NoiseOf(Stored(coding_), coding_).other, 0.0);
  NoiseParts noise{.other = Extrapolated(AsItIs().other, before.other, after.other + rest)};
  // Clipping may be too rare for the sample, so the extremes of all frames join it.
  const Reals ends = {whole_.reference.lowest, whole_.reference.highest};
  const double clipped = before.clipping + ClipNoise(ends, coding_);
  const double still_clipped = after.clipping + ClipNoise(ends, coding);
  noise.clipping = still_clipped < clipped
                       ? Extrapolated(whole_.clip_noise, clipped, still_clipped)
                       : Extrapolated(whole_.clip_noise, before.clipping, after.clipping) +
                             std::max(ClipNoise(ends, coding) - ClipNoise(ends, coding_), 0.0);
  return noise;
}

NoiseParts ValueSample::Altered() const {
  if (altered_.size() != expected_.size()) return AsItIs();
  return {whole_.clip_noise, Extrapolated(AsItIs().other, NoiseOf(found_, coding_).other,
                                          NoiseOf(altered_, coding_).other)};
}

std::optional<ValueSample::Bulk> ValueSample::BulkOf(double share) const {
  Reals sizes;
  for (const float value : expected_) {
    if (value != 0) sizes.push_back(std::abs(value));
  }
  const auto count = static_cast<double>(sizes.size());
  if (count * (1 - share) < 5) return std::nullopt;
  const auto bound = sizes.begin() + static_cast<ptrdiff_t>(count * share);
  std::nth_element(sizes.begin(), bound, sizes.end());
  return BulkWhere([&](size_t i) { return std::abs(expected_[i]) <= *bound; });
}

std::optional<ValueSample::Bulk> ValueSample::NarrowChannels(double width) const {
  if (size() < kFewestPerChannel * channels_) return std::nullopt;
  std::vector<Extremes> spans(channels_, Extremes{0, 0});
  for (size_t i = 0; i < size(); ++i) spans[channel_of_[i]].Add(expected_[i], expected_[i]);
  const auto is_narrow = [&](const Extremes& span) {
    return span.width() > 0 && span.width() <= width;
  };
  const auto count = static_cast<size_t>(std::ranges::count_if(spans, is_narrow));
  if (2 * count < channels_) return std::nullopt;
  Bulk bulk = BulkWhere([&](size_t i) { return is_narrow(spans[channel_of_[i]]); });
  bulk.channels = count;
  return bulk;
}

ValueSample::Bulk ValueSample::BulkWhere(const std::function<bool(size_t)>& belongs) const {
  Bulk bulk;
  for (size_t i = 0; i < size(); ++i) {
    if (belongs(i)) bulk.values.Add(expected_[i], expected_[i]);
  }
  const Reals best = Stored(coding_), cured = Stored(CodingFor(coding_.type, bulk.values));
  double signal = 0, noise = 0, cured_noise = 0;
  for (size_t i = 0; i < expected_.size(); ++i) {
    const double x = expected_[i];
    if (!belongs(i)) continue;
    signal += x * x;
    noise += Squared(found_[i] - x);
    cured_noise += Squared(found_[i] - x) - Squared(best[i] - x) + Squared(cured[i] - x);
  }
  bulk.sqnr_db = Sqnr(signal, noise);
  bulk.cured_sqnr_db = Sqnr(signal, cured_noise);
  return bulk;
}

}  // namespace bittrue::accuracy
