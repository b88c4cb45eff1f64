#include <bit>
#include <cmath>
#include <memory>
#include <utility>

#include "layers/simd/drivers.h"
#include "layers/simd/packing.h"

namespace bittrue::simd {
namespace {

// A shift left, and then a scale for all lanes: a fixed one, or else that of a rule without one.
struct Scaling {
  int left_shift = 0;
  std::optional<FixedScale> fixed = FixedScale();
  PackedScale::Channel other{};
  int64_t largest = 0;  // Of the values after the shift.

  static Scaling Of(Multiplier multiplier, Rounding rounding, int64_t largest, int left_shift = 0) {
    return {
        left_shift, ToFixedScale(multiplier, rounding, largest), {multiplier, rounding}, largest};
  }

  std::optional<PackedScale> Pack(ScaleBounds bounds, const Microkernels& microkernels) const {
    const int lanes = microkernels.block / 2;
    if (fixed) return PackedScale(std::vector(lanes, *fixed), bounds, microkernels, left_shift);
    return PackedScale::Pack(std::vector(lanes, other), bounds, microkernels, left_shift);
  }
};

struct Side {
  ElementType type = ElementType::kInt8;
  int32_t zero_point = 0;
  Scaling scaling;
};

double RealOf(const FixedScale& scale) { return std::ldexp(scale.factor, -scale.shift); }

// But for rounding, the result is floor(a * A + b * B + an addend). The estimate is that sum with
// `shift` more bits, raised by all that it can be too low. It is then too high by less than
// `doubt`, so a fraction of at least that much leaves its whole part right.
SumEstimate EstimateSum(RowOperation operation, const std::array<Side, 2>& sides,
                        const Scaling& last) {
  constexpr double kLargestFactor = (INT16_MAX - 1) << SumEstimate::kLowBits;
  constexpr int kLeastSureBits = 11;  // With fewer, too many tiles are computed twice.
  if ((operation != RowOperation::kAdd && operation != RowOperation::kSubtract) || !last.fixed)
    return {};
  const double scale = RealOf(*last.fixed);
  std::array<double, 2> factors{}, largest{};
  double sum = 0, rounding = 0;
  for (size_t k = 0; k < 2; ++k) {
    const auto& [type, zero_point, scaling] = sides[k];
    largest[k] = static_cast<double>(LargestMagnitude(type, zero_point));
    if (!scaling.fixed || largest[k] > UINT8_MAX || scaling.largest > INT32_MAX) return {};
    const double own = std::ldexp(RealOf(*scaling.fixed), scaling.left_shift);
    factors[k] = own * scale * (k == 1 && operation == RowOperation::kSubtract ? -1 : 1);
    sum += std::abs(own) * largest[k] + 1;
    if (own != std::floor(own)) rounding += std::abs(scale);
  }
  const double result = sum * std::abs(scale) + 2;
  const double factor = std::max({std::abs(factors[0]), std::abs(factors[1]), 0x1p-8});
  const int shift = std::min(std::ilogb(INT32_MAX / result), std::ilogb(kLargestFactor / factor));
  if (sum > INT32_MAX || shift <= kLeastSureBits) return {};

  SumEstimate estimate{.shift = shift};
  double error = std::ldexp(rounding, shift) + 1;  // The 1 is for the doubles here.
  for (size_t k = 0; k < 2; ++k) {
    const double real = std::ldexp(factors[k], shift);
    const auto whole = static_cast<int32_t>(std::lround(real));
    estimate.high[k] = static_cast<int16_t>(whole >> SumEstimate::kLowBits);
    estimate.low[k] = static_cast<int16_t>(whole & ((1 << SumEstimate::kLowBits) - 1));
    error += std::abs(real - whole) * largest[k];
  }
  const auto [least, most] = std::minmax(last.fixed->addend, last.fixed->negative_addend);
  const auto in_steps = [&](int64_t addend) {
    return std::ldexp(addend, shift - last.fixed->shift);
  };
  const double addend = std::ceil(in_steps(most) + error);
  const int doubt_bits = std::ilogb(addend - in_steps(least) + error) + 1;
  if (shift - doubt_bits < kLeastSureBits) return {};
  estimate.addend = static_cast<int32_t>(addend);
  estimate.sure = (1 << shift) - (1 << doubt_bits);
  return estimate;
}

class PackedElementwise {
 public:
  // Null if any part of it could not be packed.
  static std::optional<Kernel> Make(RowOperation operation, const Walk& walk,
                                    const std::array<Side, 2>& sides, const Scaling& last,
                                    std::optional<Narrowing> narrowing,
                                    const Microkernels& microkernels) {
    if (!narrowing) return std::nullopt;
    std::optional<PackedScale> scale =
        last.Pack(ScaleBounds::Before(*narrowing, last.largest), microkernels);
    if (!scale) return std::nullopt;
    const auto packed = std::make_shared<PackedElementwise>();
    packed->run_ = microkernels.elementwise;
    packed->walk_ = walk;
    packed->inputs_ = operation == RowOperation::kFirst ? 1 : 2;
    packed->scales_[2] = std::move(*scale);
    packed->task_ = {.operation = operation,
                     .scale = packed->scales_[2].view(),
                     .estimate = narrowing->element_size == 1 ? EstimateSum(operation, sides, last)
                                                              : SumEstimate(),
                     .narrowing = *narrowing};
    for (size_t k = 0; k < packed->inputs_; ++k) {
      const Side& side = sides[k];
      const bool is_never_negative = operation == RowOperation::kPrelu && k == 0 &&
                                     side.scaling.fixed && side.scaling.fixed->factor >= 0;
      scale = side.scaling.Pack(
          {.largest = side.scaling.largest, .keeps_negatives = !is_never_negative}, microkernels);
      if (!scale || !CentresInWord(side.type, side.zero_point)) return std::nullopt;
      packed->scales_[k] = std::move(*scale);
      packed->task_.operands[k] = {
          {nullptr, side.type, static_cast<int16_t>(side.zero_point), walk.run_strides()[k] == 0},
          packed->scales_[k].view()};
    }
    packed->PlanTiling();
    return Kernel{[packed](const Operands& operands) { packed->Run(operands); },
                  packed->tile_length_ * sizeof(int16_t)};
  }

 private:
  // A short operand that repeats, such as a value per channel, is tiled to make long runs.
  void PlanTiling() {
    constexpr int64_t kLongRun = 3072;
    const int64_t length = walk_.run_length();
    if (inputs_ == 1 || length >= kLongRun || length >= walk_.elements()) return;
    for (size_t k = 0; k < 2; ++k) {
      if (walk_.Period(k) != length || walk_.Period(1 - k) != walk_.elements()) continue;
      tiled_ = k;
      tile_length_ = std::min(RoundUp(kLongRun, length), walk_.elements());
    }
  }

  void Run(const Operands& operands) const {
    ElementwiseTask task = task_;
    std::array<const uint8_t*, 2> inputs{};
    std::array<size_t, 2> sizes{};
    for (size_t k = 0; k < inputs_; ++k) {
      inputs[k] = operands.Input<uint8_t>(k);
      sizes[k] = SizeOf(task.operands[k].row.type);
    }
    const auto run = [&](int64_t index, const Walk::Offsets& at, int64_t count) {
      for (size_t k = 0; k < inputs_; ++k) task.operands[k].row.data = inputs[k] + at[k] * sizes[k];
      task.output = operands.Output<uint8_t>() + index * task.narrowing.element_size;
      task.count = count;
      run_(task);
    };
    const int64_t length = walk_.run_length();
    if (tile_length_ == 0) {
      return walk_.ForEachRun(
          [&](int64_t index, const Walk::Offsets& at) { run(index, at, length); });
    }
    auto* tile = static_cast<uint8_t*>(operands.scratch);
    std::copy_n(inputs[tiled_], length * sizes[tiled_], tile);
    for (int64_t done = length; done < tile_length_; done *= 2) {
      std::copy_n(tile, std::min(done, tile_length_ - done) * sizes[tiled_],
                  tile + done * sizes[tiled_]);
    }
    inputs[tiled_] = tile;
    for (int64_t index = 0; index < walk_.elements(); index += tile_length_) {
      Walk::Offsets at{};
      at[1 - tiled_] = index;
      run(index, at, std::min(tile_length_, walk_.elements() - index));
    }
  }

  void (*run_)(const ElementwiseTask&) = nullptr;
  Walk walk_;
  size_t inputs_ = 2;
  std::array<PackedScale, 3> scales_;  // Of the operands and of the result; `task_` points here.
  ElementwiseTask task_{};
  size_t tiled_ = 0;
  int64_t tile_length_ = 0;
};

// Past any int32, so that only a rule that wraps at 32 bits, as microkernels do, will pack.
constexpr int64_t kUnbounded = int64_t{1} << 31;

int64_t LargestOperand(const QuantizedBinary& layer, const OperandScaling& side) {
  return LargestMagnitude(layer.input_type, side.zero_point) << side.left_shift;
}

bool MayOverflow(int64_t largest, Multiplier multiplier) {
  return std::ldexp(largest, multiplier.exponent) > INT32_MAX;
}

// Of the values that reach the output stage.
int64_t LargestResult(const QuantizedBinary& layer, RowOperation operation) {
  const auto& [a, b] = layer.operands;
  if (operation == RowOperation::kMultiply || operation == RowOperation::kPrelu) {
    return LargestMagnitude(layer.input_type, a.zero_point) *
           LargestMagnitude(layer.input_type, b.zero_point);
  }
  double largest = 0;
  for (const OperandScaling& side : layer.operands) {
    const int64_t operand = LargestOperand(layer, side);
    if (MayOverflow(operand, side.multiplier)) return kUnbounded;
    // No rule strays from the real product by more than its 15-bit fraction and a step.
    largest += std::abs(side.multiplier.real()) * static_cast<double>(operand) * (1 + 0x1p-14) + 1;
  }
  if (operation == RowOperation::kSquaredDifference) largest *= largest;
  return TruncateSaturating(largest, {0, kUnbounded});
}

std::optional<Scaling> ScalingOf(const QuantizedBinary& layer, const OperandScaling& side) {
  // It saturates, so it is no plain shift, and the bounds here do not hold for it.
  if (side.rounding == Rounding::kShiftFirst) return std::nullopt;
  const int64_t largest = LargestOperand(layer, side);
  const Multiplier multiplier = side.multiplier;
  const bool overflows = largest > INT32_MAX || MayOverflow(largest, multiplier);
  // A power of two that drops no bits is a shift, under every rule.
  const int left_shift = side.left_shift + multiplier.exponent - 1;
  if (multiplier.fraction == 1 << 30 && multiplier.residue == 0 && left_shift >= 0 && !overflows)
    return Scaling{.left_shift = left_shift};
  // A float32 product saturates a little short of the reference's, which only a clamp hides.
  if (side.rounding == Rounding::kFloat32 && overflows) return std::nullopt;
  return Scaling::Of(multiplier, side.rounding, largest, side.left_shift);
}

}  // namespace

std::optional<Kernel> Vectorize(const QuantizedBinary& layer, const Microkernels& microkernels) {
  const OutputStage& stage = layer.stage;
  using enum RowOperation;
  // In the order of QuantizedBinary::Kind. No microkernel divides.
  constexpr std::array<std::optional<RowOperation>, 6> kOperations = {
      kAdd, kSubtract, kSquaredDifference, kMultiply, std::nullopt, kPrelu};
  const std::optional<RowOperation> operation = kOperations[static_cast<size_t>(layer.kind)];
  if (!operation) return std::nullopt;
  const int64_t largest = LargestResult(layer, *operation);
  const auto of_stage = [&](int channel, int64_t bound) {
    return Scaling::Of(stage.multiplier(channel), stage.rounding_of(channel), bound);
  };
  std::array<Side, 2> sides;
  for (int k = 0; k < 2; ++k) {
    sides[k] = {layer.input_type, layer.operands[k].zero_point};
    if (operation == kPrelu) {
      sides[k].scaling =
          of_stage(k, k == 0 ? LargestMagnitude(layer.input_type, sides[k].zero_point) : largest);
    } else if (operation != kMultiply) {
      const std::optional<Scaling> scaling = ScalingOf(layer, layer.operands[k]);
      if (!scaling) return std::nullopt;
      sides[k].scaling = *scaling;
    }
  }
  return PackedElementwise::Make(
      *operation, layer.walk, sides, operation == kPrelu ? Scaling() : of_stage(0, largest),
      PackNarrowing(stage.type, stage.zero_point, stage.range), microkernels);
}

std::optional<Kernel> Vectorize(const ScaledBinary& layer, const Microkernels& microkernels) {
  using enum RowOperation;
  // In the order of ScaledBinary::Kind.
  constexpr std::array kOperations = {kFirst,   kAdd,     kSubtract, kMultiply,
                                      kMinimum, kMaximum, kPrelu};
  const RowOperation operation = kOperations[static_cast<size_t>(layer.kind)];
  std::array<Side, 2> sides;
  std::array<double, 2> scaled{};
  for (size_t k = 0; k < 2; ++k) {
    const auto& [type, zero_point, scale] = layer.operands[k];
    int64_t largest = LargestMagnitude(type, zero_point);
    if (operation == kPrelu && k == 1) largest *= sides[0].scaling.largest;
    sides[k] = {type, zero_point, {.fixed = scale, .largest = largest}};
    scaled[k] = std::abs(RealOf(scale)) * static_cast<double>(largest) + 1;
    const auto factor = static_cast<uint32_t>(scale.factor);
    const int left_shift = std::countr_zero(factor) - scale.shift;
    if (scale.factor > 0 && std::has_single_bit(factor) && left_shift >= 0)
      sides[k].scaling = {.left_shift = left_shift, .largest = largest};
  }
  const double combined = operation == kFirst      ? static_cast<double>(sides[0].scaling.largest)
                          : operation == kMultiply ? scaled[0] * scaled[1]
                                                   : scaled[0] + scaled[1];
  const Scaling last{.fixed = layer.scale,
                     .largest = TruncateSaturating(combined, {0, kUnbounded})};
  return PackedElementwise::Make(operation, layer.walk, sides, last,
                                 PackNarrowing(layer.type, layer.zero_point, layer.range),
                                 microkernels);
}

std::optional<Kernel> Vectorize(const WeightedFold& layer, const Microkernels& microkernels) {
  using enum ScaledBinary::Kind;
  // In the order of WeightedFold::Kind.
  constexpr std::array kKinds = {kAdd, kMultiply, kMinimum, kMaximum};
  const OutputStage& stage = layer.stage;
  const bool is_single = layer.terms.size() == 1;
  if (layer.terms.size() > 2 || stage.rounding != Rounding::kSingle || !stage.slopes.empty() ||
      std::abs(layer.bias) > INT32_MAX)
    return std::nullopt;
  ScaledBinary binary{
      .kind = is_single ? kFirst : kKinds[static_cast<size_t>(layer.kind)],
      .walk = Walk::Broadcast({layer.terms.front().shape, layer.terms.back().shape}, layer.shape),
      .type = stage.type,
      .range = stage.range};
  int64_t largest = binary.kind == kMultiply ? 1 : 0;
  for (size_t k = 0; k < layer.terms.size(); ++k) {
    const WeightedFold::Term& term = layer.terms[k];
    binary.operands[k] = {term.type, term.zero_point, {is_single ? 1 : term.weight}};
    const int64_t own =
        LargestMagnitude(term.type, term.zero_point) * std::abs(int64_t{term.weight});
    if (own > INT32_MAX) return std::nullopt;
    largest = binary.kind == kMultiply ? largest * own : largest + own;
  }
  const Multiplier multiplier = stage.multiplier(0);
  if (largest > INT32_MAX ||
      MaySaturate((largest + std::abs(layer.bias)) << stage.dropped_bits, multiplier))
    return std::nullopt;

  // Without its trailing zeros the fraction leaves room for a single input's weight.
  const int zeros = std::min(std::countr_zero(static_cast<uint32_t>(multiplier.fraction)),
                             31 - multiplier.exponent);
  const int shift = 31 - multiplier.exponent - zeros;
  const int64_t fraction = int64_t{multiplier.fraction} >> zeros;
  const int64_t factor = fraction * (is_single ? layer.terms[0].weight : 1);
  // The bias's whole steps join the zero point, and its fraction the addend that rounds.
  const int64_t step = int64_t{1} << shift;
  const int64_t offset = layer.bias * fraction + (step / 2 >> stage.dropped_bits);
  const int64_t zero_point = (offset >> shift) + stage.zero_point;
  if (std::abs(factor) > INT32_MAX || std::abs(zero_point) > INT16_MAX) return std::nullopt;
  binary.scale = {static_cast<int32_t>(factor), shift, offset & (step - 1), offset & (step - 1)};
  binary.zero_point = static_cast<int32_t>(zero_point);
  return Vectorize(binary, microkernels);
}

std::optional<Kernel> Vectorize(const Requantization& layer, const Microkernels& microkernels) {
  const OutputStage& stage = layer.stage;
  const Shape flat = {static_cast<int>(layer.count)};
  return PackedElementwise::Make(
      RowOperation::kFirst, Walk::Broadcast({flat}, flat),
      {{{layer.input_type, layer.input_zero_point}}},
      Scaling::Of(stage.multiplier(0), stage.rounding_of(0),
                  LargestMagnitude(layer.input_type, layer.input_zero_point)),
      PackNarrowing(stage.type, stage.zero_point, stage.range), microkernels);
}

}  // namespace bittrue::simd
