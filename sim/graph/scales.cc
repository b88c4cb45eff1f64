#include "sim/graph/scales.h"

#include <cmath>

#include "base/error.h"

namespace bittrue::graph {
namespace {

Affine Checked(const TensorInfo& tensor, Affine affine, bool may_be_zero) {
  Require(std::isfinite(affine.scale) && (affine.scale > 0 || (may_be_zero && affine.scale == 0)),
          "expected a positive scale for '{}', found {:g}", tensor.name, affine.scale);
  const Range range = RangeOf(tensor.type);
  Require(range.Contains(affine.zero_point),
          "expected a zero point from {} to {} for '{}', found {}", range.min, range.max,
          tensor.name, affine.zero_point);
  return affine;
}

}  // namespace

Affine PerTensor(const TensorInfo& tensor) {
  const std::vector<Affine>& channels = tensor.quantization.channels;
  Require(channels.size() == 1, "expected one scale and zero point for '{}' ({}), found {}",
          tensor.name, Describe(tensor), channels.size());
  return Checked(tensor, channels[0], false);
}

std::vector<Affine> PerChannel(const TensorInfo& tensor, int axis) {
  std::vector<Affine> channels = tensor.quantization.channels;
  Require(axis >= 0 && axis < tensor.rank(), "'{}' ({}) has no axis {} to be quantised along",
          tensor.name, Describe(tensor), axis);
  const size_t count = tensor.shape[axis];
  if (channels.size() == 1) channels.resize(count, channels[0]);
  Require(channels.size() == count, "expected 1 or {} scales for '{}', found {}", count,
          tensor.name, channels.size());
  // A pruned channel may have the scale 0.
  for (const Affine& affine : channels) Checked(tensor, affine, true);
  return channels;
}

RealRange RealRangeOf(Activation activation) {
  switch (activation) {
    case Activation::kNone:
      return {};
    case Activation::kRelu:
      return {.min = 0};
    case Activation::kReluMinus1To1:
      return {-1, 1};
    case Activation::kRelu6:
      return {0, 6};
    case Activation::kUndefined:
      Refuse("a fused activation that the format does not define is not supported");
    default:
      Refuse("the fused activation {} is not supported",
             activation == Activation::kTanh ? "TANH" : "SIGN_BIT");
  }
}

Range StoredRange(const TensorInfo& output, RealRange range) {
  const Range type = RangeOf(output.type);
  if (std::isinf(range.min) && std::isinf(range.max)) return type;
  const Affine affine = PerTensor(output);
  const auto stored = [&](float bound) {
    return TruncateSaturating(double{std::round(bound / affine.scale)} + affine.zero_point, type);
  };
  return {stored(range.min), stored(range.max)};
}

OutputStage MakeStage(const TensorInfo& output, std::vector<Multiplier> multipliers,
                      Rounding rounding, RealRange range) {
  return {output.type, std::move(multipliers), rounding, PerTensor(output).zero_point,
          StoredRange(output, range)};
}

}  // namespace bittrue::graph
