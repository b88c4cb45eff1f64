#include <algorithm>
#include <bit>

#include "base/error.h"
#include "layers/reference/wrapping.h"
#include "sim/ethosu/datapath.h"
#include "sim/ethosu/execute.h"

namespace bittrue::ethosu {
namespace {

using Values = std::span<int64_t>;

// Leaves the result, before the output's scale, in `a`. True is -1.
void Combine(const Operation& op, Values a, Values b) {
  const Scale left = op.operands[0].scale;
  const Scale right = op.operands[1].scale;
  const auto plain = [&](auto function) {
    std::transform(a.begin(), a.end(), b.begin(), a.begin(), function);
  };
  const auto scaled = [&](auto function) {
    left.ApplyToAll(a);
    right.ApplyToAll(b);
    plain([&](int64_t x, int64_t y) { return static_cast<int64_t>(function(x, y)); });
  };
  const auto compare = [&](auto holds) {
    scaled([&](int64_t x, int64_t y) { return holds(x, y) ? -1 : 0; });
  };
  const auto amount = [](int64_t y) { return static_cast<int>(y & 63); };
  // A logical shift takes only the element's own bits. Decoding has cut a scalar to those.
  const std::optional<FeatureMap>& first = op.operands[0].map;
  const int64_t element =
      first && first->element_size() < 4 ? (1 << 8 * first->element_size()) - 1 : UINT32_MAX;
  // clang-format off
  switch (op.mode) {
    case kMul: return plain(WrappingMultiply<int64_t>);
    case kAdd: return scaled(WrappingAdd<int64_t>);
    case kSub: return scaled(WrappingSubtract<int64_t>);
    case kMin: return scaled([](int64_t x, int64_t y) { return std::min(x, y); });
    case kMax: return scaled([](int64_t x, int64_t y) { return std::max(x, y); });
    case kLeakyRelu: return plain([&](int64_t x, int64_t) { return (x >= 0 ? left : right).Apply(x); });
    case kAbs: return plain([&](int64_t x, int64_t) { return std::abs(left.Apply(x)); });
    case kClz: return scaled([](int64_t x, int64_t) { return std::countl_zero(static_cast<uint32_t>(x)); });
    case kShiftRight:
      return scaled([&](int64_t x, int64_t y) { return Scale{1, amount(y), op.scales[0].mode}.Apply(x); });
    case kShiftLeft: return scaled([&](int64_t x, int64_t y) { return static_cast<int32_t>(x << amount(y)); });
    case kLogicalShiftRight:
      return scaled([&](int64_t x, int64_t y) { return static_cast<int32_t>((x & element) >> amount(y)); });
    case kDiv:
      return plain([](int64_t x, int64_t y) { return y != 0 ? x / y : (Fail("division by zero"), 0); });
    case kEqual: return compare(std::equal_to());
    case kNotEqual: return compare(std::not_equal_to());
    case kGreaterEqual: return compare(std::greater_equal());
    case kGreater: return compare(std::greater());
    case kAnd: return scaled(std::bit_and());
    case kOr: return scaled(std::bit_or());
    case kXor: return scaled(std::bit_xor());
    case kNot: return scaled([](int64_t x, int64_t) { return ~x; });
    default: return scaled([](int64_t x, int64_t y) { return x & ~y; });
  }
  // clang-format on
}

}  // namespace

Computation MakeElementwise(const Operation& op) {
  ScratchPlan plan;
  constexpr int kPiece = 1024;
  const int pixels = std::clamp(kPiece / op.depth, 1, op.width);
  const size_t piece_bytes = sizeof(int64_t) * pixels * op.depth;
  const std::array pieces = {plan.Take(piece_bytes), plan.Take(piece_bytes)};
  const auto run = [=, &op](const Operands& operands) {
    auto* scratch = static_cast<uint8_t*>(operands.scratch);
    const std::array inputs = {InputPixels(op.operands[0].map, operands.inputs[0]),
                               InputPixels(op.operands[1].map, operands.inputs[1])};
    for (int y = 0; y < op.height; ++y) {
      for (int x = 0; x < op.width; x += pixels) {
        std::array<Values, 2> values;
        for (size_t side = 0; side < 2; ++side) {
          values[side] = Values(reinterpret_cast<int64_t*>(scratch + pieces[side]),
                                std::min(pixels, op.width - x) * op.depth);
          op.operands[side].map
              ? inputs[side].LoadPixels(y, x, op.depth, values[side])
              : std::fill(values[side].begin(), values[side].end(), op.operands[side].scalar);
        }
        Combine(op, values[0], values[1]);
        StorePixels(op, operands.outputs[0], y, x, values[0]);
      }
    }
    return true;
  };
  return {run, plan.bytes()};
}

}  // namespace bittrue::ethosu
