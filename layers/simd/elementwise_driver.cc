#include <bit>
#include <cmath>
#include <memory>
#include <utility>

#include "layers/simd/drivers.h"
#include "layers/simd/packing.h"

namespace bittrue::simd {
namespace {

class PackedElementwise {
 public:
  struct Side {
    ElementType type = ElementType::kInt8;
    int32_t zero_point = 0;
    int left_shift = 0;
    std::optional<PackedScale> scale = PackedScale();
  };

  // Null if any part of it could not be packed.
  static std::optional<Kernel> Make(RowOperation operation, const Walk& walk,
                                    std::array<Side, 2> sides, std::optional<PackedScale> scale,
                                    std::optional<Narrowing> narrowing,
                                    const Microkernels& microkernels) {
    const auto packed = std::make_shared<PackedElementwise>();
    if (!scale || !narrowing) return std::nullopt;
    packed->run_ = microkernels.elementwise;
    packed->walk_ = walk;
    packed->inputs_ = operation == RowOperation::kFirst ? 1 : 2;
    packed->scales_[2] = std::move(*scale);
    packed->task_ = {
        .operation = operation, .scale = packed->scales_[2].view(), .narrowing = *narrowing};
    for (size_t k = 0; k < packed->inputs_; ++k) {
      Side& side = sides[k];
      if (!side.scale || !CentresInWord(side.type, side.zero_point)) return std::nullopt;
      packed->scales_[k] = std::move(*side.scale);
      packed->task_.operands[k] = {
          {nullptr, side.type, static_cast<int16_t>(side.zero_point), walk.run_strides()[k] == 0},
          side.left_shift,
          packed->scales_[k].view()};
    }
    packed->PlanTiling();
    return Kernel{[packed](const Operands& operands) { packed->Run(operands); },
                  packed->tile_length_ * sizeof(int16_t)};
  }

 private:
  // A short operand that repeats, such as a value per channel, is tiled to make long runs.
  void PlanTiling() {
    constexpr int64_t kLongRun = 768;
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
      task.output = operands.Output<uint8_t>() + index * (task.narrowing.to_bytes ? 1 : 2);
      task.count = count;
      run_(task);
    };
    const int64_t length = walk_.run_length();
    if (tile_length_ == 0) {
      return walk_.ForEachRun(
          [&](int64_t index, const Walk::Offsets& at) { run(index, at, length); });
    }
    auto* tile = static_cast<uint8_t*>(operands.scratch);
    for (int64_t i = 0; i < tile_length_; i += length) {
      std::copy_n(inputs[tiled_], length * sizes[tiled_], tile + i * sizes[tiled_]);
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

PackedElementwise::Side PackOperand(const QuantizedBinary& layer, const OperandScaling& side,
                                    int block) {
  // It saturates, so it is no plain shift, and the bounds here do not hold for it.
  if (side.rounding == Rounding::kShiftFirst) return {.scale = std::nullopt};
  const int64_t largest = LargestOperand(layer, side);
  const Multiplier multiplier = side.multiplier;
  const bool overflows = largest > INT32_MAX || MayOverflow(largest, multiplier);
  // A power of two that drops no bits is a shift, under every rule.
  const int left_shift = side.left_shift + multiplier.exponent - 1;
  if (multiplier.fraction == 1 << 30 && multiplier.residue == 0 && left_shift >= 0 && !overflows) {
    return {layer.input_type, side.zero_point, left_shift};
  }
  // A float32 product saturates a little short of the reference's, which only a clamp hides.
  const bool saturates = side.rounding == Rounding::kFloat32 && overflows;
  return {
      layer.input_type, side.zero_point, side.left_shift,
      saturates ? std::nullopt : PackedScale::Uniform({multiplier, side.rounding}, largest, block)};
}

}  // namespace

std::optional<Kernel> Vectorize(const QuantizedBinary& layer, const Microkernels& microkernels) {
  const OutputStage& stage = layer.stage;
  const int block = microkernels.block;
  using enum RowOperation;
  // In the order of QuantizedBinary::Kind. No microkernel divides.
  constexpr std::array<std::optional<RowOperation>, 6> kOperations = {
      kAdd, kSubtract, kSquaredDifference, kMultiply, std::nullopt, kPrelu};
  const std::optional<RowOperation> operation = kOperations[static_cast<size_t>(layer.kind)];
  if (!operation) return std::nullopt;
  const int64_t largest = LargestResult(layer, *operation);
  const auto pack_stage = [&](int channel, int64_t bound) {
    return PackedScale::Uniform({stage.multiplier(channel), stage.rounding_of(channel)}, bound,
                                block);
  };
  std::array<PackedElementwise::Side, 2> sides;
  for (int k = 0; k < 2; ++k) {
    sides[k] = {layer.input_type, layer.operands[k].zero_point};
    if (operation == kPrelu) {
      sides[k].scale =
          pack_stage(k, k == 0 ? LargestMagnitude(layer.input_type, sides[k].zero_point) : largest);
    } else if (operation != kMultiply) {
      sides[k] = PackOperand(layer, layer.operands[k], block);
    }
  }
  return PackedElementwise::Make(
      *operation, layer.walk, sides, operation == kPrelu ? PackedScale() : pack_stage(0, largest),
      PackNarrowing(stage.type, stage.zero_point, stage.range), microkernels);
}

std::optional<Kernel> Vectorize(const ScaledBinary& layer, const Microkernels& microkernels) {
  using enum RowOperation;
  // In the order of ScaledBinary::Kind.
  constexpr std::array kOperations = {kFirst,   kAdd,     kSubtract, kMultiply,
                                      kMinimum, kMaximum, kPrelu};
  std::array<PackedElementwise::Side, 2> sides;
  for (size_t k = 0; k < 2; ++k) {
    const auto& [type, zero_point, scale] = layer.operands[k];
    sides[k] = {type, zero_point, 0, PackedScale(scale, microkernels.block)};
    const auto factor = static_cast<uint32_t>(scale.factor);
    const int left_shift = std::countr_zero(factor) - scale.shift;
    if (scale.factor > 0 && std::has_single_bit(factor) && left_shift >= 0 &&
        layer.kind != ScaledBinary::Kind::kPrelu && layer.kind != ScaledBinary::Kind::kFirst) {
      sides[k] = {type, zero_point, left_shift};
    }
  }
  return PackedElementwise::Make(kOperations[static_cast<size_t>(layer.kind)], layer.walk, sides,
                                 PackedScale(layer.scale, microkernels.block),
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
      PackedScale::Uniform({stage.multiplier(0), stage.rounding_of(0)},
                           LargestMagnitude(layer.input_type, layer.input_zero_point),
                           microkernels.block),
      PackNarrowing(stage.type, stage.zero_point, stage.range), microkernels);
}

}  // namespace bittrue::simd
