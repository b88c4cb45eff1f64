#include "conformance/accuracy/loss.h"

#include <algorithm>
#include <array>

#include "layers/real_values.h"

namespace bittrue::accuracy {
namespace {

// Goes through values in pieces that stay in cache.
class RealPieces {
 public:
  static constexpr size_t kLength = 2048;

  RealPieces(const CodedValues& values, InstructionSet set)
      : values_(values), size_(SizeOf(values.coding.type)), set_(set) {}

  size_t count() const { return values_.stored.size() / size_; }

  // Valid until the next call.
  std::span<const float> From(size_t first) {
    const size_t length = std::min(kLength, count() - first);
    const ByteSpan stored = values_.stored.subspan(first * size_, length * size_);
    const auto& [type, affine] = values_.coding;
    if (type == ElementType::kFloat32)
      return {reinterpret_cast<const float*>(stored.data()), length};
    DecodeReals(type, affine.value_or(Affine()), stored, {buffer_.data(), length}, set_);
    return {buffer_.data(), length};
  }

 private:
  CodedValues values_;
  size_t size_;
  InstructionSet set_;
  alignas(64) std::array<float, kLength> buffer_;
};

}  // namespace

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
  DecodeReals(coding.type, coding.affine.value_or(Affine()), stored, reals,
              InstructionSet::kReference);
  return reals;
}

Bytes Encode(const Coding& coding, std::span<const float> reals) {
  Bytes stored(reals.size() * SizeOf(coding.type));
  EncodeReals(coding.type, coding.affine.value_or(Affine()), reals, stored,
              InstructionSet::kReference);
  return stored;
}

Bytes Recode(const Coding& from, const Coding& to, ByteSpan stored) {
  Bytes result(stored.size() / SizeOf(from.type) * SizeOf(to.type));
  Recode(from, to, stored, result, InstructionSet::kReference);
  return result;
}

void Recode(const Coding& from, const Coding& to, ByteSpan stored, std::span<uint8_t> result,
            InstructionSet set) {
  if (from == to) {
    std::ranges::copy(stored, result.begin());
  } else if (to.type == ElementType::kFloat32) {
    DecodeReals(from.type, from.affine.value_or(Affine()), stored,
                {reinterpret_cast<float*>(result.data()), result.size() / sizeof(float)}, set);
  } else {
    RealPieces pieces({from, stored}, set);
    for (size_t at = 0, size = SizeOf(to.type); at < pieces.count(); at += RealPieces::kLength) {
      const std::span<const float> reals = pieces.From(at);
      EncodeReals(to.type, to.affine.value_or(Affine()), reals,
                  result.subspan(at * size, reals.size() * size), set);
    }
  }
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
  Add({{}, AsBytes(expected)}, {{}, AsBytes(found)}, coding, InstructionSet::kReference);
}

void LossSums::Add(const CodedValues& expected, const CodedValues& found, const Coding& coding,
                   InstructionSet set) {
  const Extremes ends = coding.affine ? RealLimits(coding) : Extremes{NAN, NAN};
  const float half_step = coding.affine.value_or(Affine()).scale / 2;
  const auto clips = [&](float value) { return Excess(value, ends, half_step) > 0; };
  ErrorSums errors{ends.lowest, ends.highest, half_step};
  LossSums sums;
  // Added in the order of the noise, which it must equal where clipping is the only error.
  ErrorSums::Parts excesses{};
  RealPieces xs(expected, set), ys(found, set);
  for (size_t at = 0; at < xs.count(); at += RealPieces::kLength) {
    const std::span<const float> piece = xs.From(at);
    errors.Add(piece, ys.From(at), set);
    // Most frames clip nothing, and are spared this loop.
    if (!clips(errors.lowest_expected) && !clips(errors.highest_expected)) continue;
    for (size_t i = 0; i < piece.size(); ++i) {
      const float value = piece[i];
      if ((value >= ends.lowest && value <= ends.highest) || !std::isfinite(value)) continue;
      const double excess = Excess(value, ends, half_step);
      sums.clipped += excess > 0 ? 1 : 0;
      excesses[i % excesses.size()] += excess * excess;
    }
  }
  sums.clip_noise = ErrorSums::Total(excesses);
  sums.clipped_frames = sums.clipped > 0 ? 1 : 0;
  sums.skipped = errors.skipped;
  sums.count = static_cast<int64_t>(xs.count()) - errors.skipped;
  sums.saturated = errors.saturated;
  sums.signal = errors.total(ErrorSums::kSignal);
  sums.power = errors.total(ErrorSums::kPower);
  sums.product = errors.total(ErrorSums::kProduct);
  sums.noise = errors.total(ErrorSums::kNoise);
  sums.max_error = errors.max_error;
  sums.reference = {errors.lowest_expected, errors.highest_expected};
  sums.actual = {errors.lowest_found, errors.highest_found};
  if (sums.count > 0) sums.peaks = sums.reference.peak() * sums.reference.peak();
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
