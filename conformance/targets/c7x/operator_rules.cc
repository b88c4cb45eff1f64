#include "conformance/targets/c7x/operator_rules.h"

#include <algorithm>
#include <bit>

namespace bittrue::checks {
namespace {

using c7x::Pair;

constexpr int64_t kMaxMeanPlane = 1024;

bool IsAmong(Pair pair, std::initializer_list<Pair> pairs) {
  return std::find(pairs.begin(), pairs.end(), pair) != pairs.end();
}

}  // namespace

std::string FormatPair(Pair pair) { return fmt::format("{}x{}", pair[0], pair[1]); }

bool DoublesEvenly(Pair from, Pair to) {
  const int64_t ratio = to[0] / std::max(from[0], 1);
  return std::has_single_bit(static_cast<uint64_t>(ratio)) && from[0] * ratio == to[0] &&
         from[1] * ratio == to[1];
}

std::string LayerRules::AcceptedSince(std::string_view release, std::string_view what) const {
  node_.Report(report_, {"c7x-release-dependent", Severity::kNote,
                         fmt::format("{} may need release {} or later", what, release),
                         "With an older release, expect it on the CPU"});
  return "";
}

std::string LayerRules::Ranks() const {
  for (int k = 0; k < node_.input_count(); ++k) {
    if (const size_t rank = node_.In(k).info.shape.size(); rank > kMaxC7xRank)
      return fmt::format("an input has rank {}, and the limit is {}", rank, kMaxC7xRank);
  }
  return "";
}

std::string LayerRules::Convolution(const C7xConvolution& layer) const {
  const auto& [taps, stride, plane, grouped, depthwise, padding] = layer;
  if (stride[0] != stride[1])
    return fmt::format("its strides, {}, are unequal", FormatPair(stride));
  if (stride[0] == 2 && std::min(taps[0], taps[1]) > 7)
    return fmt::format("its kernel is {}, and at stride 2 one side must be at most 7",
                       FormatPair(taps));
  const bool tiles = taps == Pair{4, 4} && !grouped && plane[0] % 4 == 0 && plane[1] % 4 == 0;
  if (stride[0] == 4 && taps != Pair{11, 11} && !tiles)
    return fmt::format(
        "its kernel is {}, and stride 4 needs 11x11, or an ungrouped 4x4 that tiles the input",
        FormatPair(taps));
  if (small_ && stride[0] == 3 && taps == Pair{3, 3})
    return "this SoC has no 3x3 kernel at stride 3";
  if (small_ && padding > plane[1])
    return fmt::format(
        "its horizontal padding of {} is wider than the input, {}, which this SoC cannot do",
        padding, plane[1]);
  return depthwise ? Depthwise(taps, stride[0]) : "";
}

std::string LayerRules::Depthwise(Pair taps, int stride) const {
  if (IsAmong(taps, {{3, 3}, {5, 5}, {7, 7}}) && stride <= 2) return "";
  if (IsAmong(taps, {{1, 1}, {1, 3}}) && stride == 1)
    return AcceptedSince("11.2", "This depthwise kernel");
  return fmt::format(
      "its kernel is {} at stride {}; depthwise kernels are 3x3, 5x5 or 7x7 at stride 1 or 2, "
      "and 1x1 or 1x3 at stride 1",
      FormatPair(taps), stride);
}

std::string LayerRules::TransposedConvolution(Pair taps, Pair stride) const {
  if (!IsAmong(taps, {{2, 2}, {3, 3}, {4, 4}}) || stride != Pair{2, 2})
    return fmt::format("its kernel is {} at stride {}, and not 2x2, 3x3 or 4x4 at stride 2",
                       FormatPair(taps), FormatPair(stride));
  if (small_ && node_.Out().info.type == ElementType::kInt16)
    return "this SoC cannot do it in 16 bits";
  return AcceptedSince("11.2", "This operator");
}

std::string LayerRules::Pooling(Pair taps, Pair stride, bool is_maximum) const {
  const bool small_step = IsAmong(stride, {{1, 1}, {2, 2}});
  if ((taps == Pair{2, 2} && stride == taps) || (taps == Pair{3, 3} && small_step)) return "";
  if (is_maximum) {
    if (taps == Pair{1, 1} && small_step) return "";
    if (IsAmong(taps, {{1, 2}, {2, 1}, {1, 3}, {3, 1}}) && stride == taps)
      return AcceptedSince("11.2", "This window");
  }
  return fmt::format(
      "its window is {} at stride {}; windows are 2x2 at stride 2 and 3x3 at stride 1 or 2, "
      "and for a maximum a few of one row or column",
      FormatPair(taps), FormatPair(stride));
}

std::string LayerRules::GlobalAverage(int64_t plane) {
  if (plane <= kMaxMeanPlane) return "";
  return fmt::format("its plane has {} elements, and the limit is {}", plane, kMaxMeanPlane);
}

std::string LayerRules::InnerProduct() const {
  if (node_.In(1).info.rank() < 2) return "its weights have a rank below 2";
  const Shape& bias = node_.In(2).info.shape;
  if (bias.size() > 2 || (bias.size() == 2 && bias[0] != 1))
    return fmt::format("its bias is {}, and not N or 1xN", ToString(bias));
  const Shape& input = node_.In(0).info.shape;
  if (std::count_if(input.begin(), input.end(), [](int size) { return size > 1; }) > 4)
    return fmt::format("its input, {}, has more than 4 dimensions above 1", ToString(input));
  return "";
}

std::string LayerRules::Concatenation(int64_t axis) const {
  const int rank = node_.Out().info.rank();
  axis = FromStart(axis, node_.Out());
  if (axis >= rank - 3 && axis < rank && (axis > 0 || rank < 4)) return "";
  return fmt::format("it joins along axis {} of {}, and not along channels, height or width", axis,
                     rank);
}

std::string LayerRules::Blocks(int64_t block, bool to_space, int64_t channels, Pair plane) const {
  const graph::Tensor& input = node_.In(0);
  if (input.info.rank() != 4) return "its rank is not 4";
  block = std::clamp<int64_t>(block, 1, INT32_MAX);
  const bool divides =
      to_space ? channels % (block * block) == 0 : plane[0] % block == 0 && plane[1] % block == 0;
  if (!divides)
    return fmt::format("its block of {} does not divide {}", block, ToString(input.info.shape));
  return AcceptedSince("11.0", "This operator");
}

}  // namespace bittrue::checks
