// Elementwise operations and pools on the shared kernels, where bounds prove that those give the
// same bytes as the plain routines.
#include <bit>

#include "layers/prepare.h"
#include "sim/ethosu/datapath.h"
#include "sim/ethosu/execute.h"

namespace bittrue::ethosu {
namespace {

// For values up to `largest` in magnitude, which it raises to the largest result.
std::optional<FixedScale> FixedScaleOf(const Scale& scale, int64_t& largest) {
  if (scale.multiplier < 0 || scale.shift > 100 || largest > INT32_MAX) return std::nullopt;
  // Bits that are zero in every product change nothing.
  const int zeros =
      std::min(std::countr_zero(static_cast<uint64_t>(scale.multiplier)), scale.shift);
  const int64_t factor = scale.multiplier == 0 ? 0 : scale.multiplier >> zeros;
  largest = std::max(scale.Apply(largest), -scale.Apply(-largest));
  if (factor > INT32_MAX || scale.shift - zeros > 62 || largest > INT32_MAX) return std::nullopt;
  const auto addend = [&](bool negative) {
    return static_cast<int64_t>(scale.Addend<__int128_t>(negative) >> zeros);
  };
  return FixedScale{static_cast<int32_t>(factor), scale.shift - zeros, addend(false), addend(true)};
}

// Adds the operation's output stage, for results up to `largest`.
std::optional<ScaledBinary> WithOutputStage(ScaledBinary layer, const Operation& op,
                                            const Scale& scale, int64_t largest) {
  const std::optional<OutputStage> clamp = ClampOf(op);
  const std::optional<FixedScale> fixed = FixedScaleOf(scale, largest);
  if (!clamp || !fixed || !op.bias.empty()) return std::nullopt;
  layer.scale = *fixed;
  layer.type = clamp->type;
  layer.zero_point = clamp->zero_point;
  layer.range = clamp->range;
  return layer;
}

// Whether the output scale divides every sum of a window by its size, as an average does.
bool ScaleAverages(const Operation& op, const FeatureMap& input) {
  if (input.element_size() != 1) return false;
  const int64_t count = int64_t{op.window.y.taps} * op.window.x.taps;
  const Range values = RangeOf(input.type);
  const Range sums{count * values.min, count * values.max};
  // Neither ever falls, so they are equal if they are at both ends and around each step.
  for (int64_t value = values.min - 1; value <= values.max; ++value) {
    for (const int64_t beside : {-1, 0, 1}) {
      const int64_t sum = sums.Clamp(value * count + count / 2 + beside);
      if (op.scales[0].Apply(sum) != DivideTiesAway(sum, count)) return false;
    }
  }
  return true;
}

// The fewest cells of the input under any window.
int FewestCells(const WindowAxis& axis) {
  if (axis.dilation != 1 || axis.spacing != 1) return 0;
  return std::min(CellsInside(axis, 0).count, CellsInside(axis, axis.output - 1).count);
}

}  // namespace

std::optional<Routine> ElementwiseShortcut(const Operation& op, InstructionSet set) {
  using Kind = ScaledBinary::Kind;
  // In the order of ElementwiseMode.
  constexpr std::array kKinds = {Kind::kMultiply, Kind::kAdd,     Kind::kSubtract,
                                 Kind::kMinimum,  Kind::kMaximum, Kind::kPrelu};
  if (op.mode > kLeakyRelu) return std::nullopt;
  ScaledBinary layer{kKinds[op.mode]};
  std::vector<Shape> shapes;
  std::array<int16_t, 2> scalars{};
  std::array<int64_t, 2> largest{};
  for (size_t k = 0; k < 2; ++k) {
    const Operand& operand = op.operands[k];
    ScaledBinary::Operand& side = layer.operands[k];
    const bool slope = op.mode == kLeakyRelu && k == 1;
    if (operand.map && !slope) {
      const FeatureMap& map = *operand.map;
      if (!IsNarrow(map.type)) return std::nullopt;
      side = {map.type, map.zero_point};
      shapes.push_back({map.height, map.width, map.depth});
      largest[k] = LargestMagnitude(map.type, map.zero_point);
    } else {
      if (operand.map || !RangeOf(ElementType::kInt16).Contains(operand.scalar))
        return std::nullopt;
      side = {ElementType::kInt16};
      shapes.push_back({1, 1, 1});
      scalars[k] = static_cast<int16_t>(slope ? 1 : operand.scalar);
      largest[k] = slope ? 1 << 16 : std::abs(operand.scalar);
    }
    if (op.mode == kMul) continue;
    const std::optional<FixedScale> scale = FixedScaleOf(operand.scale, largest[k]);
    if (!scale) return std::nullopt;
    side.scale = *scale;
  }
  layer.walk = Walk::Broadcast(shapes, {op.height, op.width, op.depth});
  const std::optional<ScaledBinary> whole = WithOutputStage(
      layer, op, op.scales[0], op.mode == kMul ? largest[0] * largest[1] : largest[0] + largest[1]);
  if (!whole) return std::nullopt;

  ScratchPlan plan;
  const std::array inputs = {InputBuffer(op.operands[0].map, plan),
                             InputBuffer(op.operands[1].map, plan)};
  const LastKernel last(op, std::make_shared<const Kernel>(Prepare(*whole, set)), set, plan);
  const auto run = [=](const Memory& memory, uint8_t* scratch, Workers* workers) {
    std::array<const void*, 2> data{};
    for (size_t k = 0; k < 2; ++k) {
      data[k] = inputs[k].Fetch(memory, scratch);
      if (data[k] == nullptr) data[k] = &scalars[k];
    }
    last.Run(data, memory, scratch, workers);
    return true;
  };
  return Routine{run, plan.bytes()};
}

std::optional<Routine> PoolShortcut(const Operation& op, InstructionSet set) {
  const std::optional<FeatureMap>& map = op.operands[0].map;
  const bool sums = op.mode == kPoolAverage || op.mode == kPoolSum;
  if ((!sums && op.mode != kPoolMax) || op.initial || !map || !IsNarrow(map->type) ||
      map->depth != op.depth) {
    return std::nullopt;
  }
  const WindowAxis& y = op.window.y;
  const WindowAxis& x = op.window.x;
  const int64_t taps = int64_t{y.taps} * x.taps;
  const int64_t largest = LargestMagnitude(map->type, map->zero_point);
  const int64_t cells = int64_t{FewestCells(y)} * FewestCells(x);
  if (FewestCells(y) < 1 || FewestCells(x) < 1 || largest * taps > INT32_MAX ||
      !FitsAccumulators(op, std::array{largest * taps})) {
    return std::nullopt;
  }
  // The shared pool averages stored values, and does not scale.
  const bool averages = sums && taps > 1;
  if (averages && map->zero_point != 0) return std::nullopt;
  const bool scale_divides = averages && !op.divides;
  if (scale_divides && (cells < taps || !ScaleAverages(op, *map))) return std::nullopt;

  const Shape flat = {static_cast<int>(op.output.elements())};
  const std::optional<ScaledBinary> stage = WithOutputStage(
      {ScaledBinary::Kind::kFirst, Walk::Broadcast({flat}, flat), {{{map->type, map->zero_point}}}},
      op, scale_divides ? Scale() : op.scales[0], largest);
  if (!stage) return std::nullopt;

  ScratchPlan plan;
  const InputBuffer input(op, plan);
  const bool only_clamps =
      stage->scale.is_one() && stage->type == map->type && stage->zero_point == map->zero_point;
  std::shared_ptr<const Kernel> pool, ending;
  if (taps > 1 || y.input != y.output || x.input != x.output) {
    (only_clamps ? ending : pool) = std::make_shared<const Kernel>(
        Prepare(Pooling{averages ? Pooling::Kind::kAverage : Pooling::Kind::kMaximum, map->type,
                        op.window, op.depth, only_clamps ? stage->range : RangeOf(map->type)},
                set));
  }
  if (!ending) ending = std::make_shared<const Kernel>(Prepare(*stage, set));
  const size_t pooled = plan.Take(pool ? flat[0] * map->element_size() : 0);
  const LastKernel last(op, ending, set, plan);
  const auto run = [=](const Memory& memory, uint8_t* scratch, Workers* workers) {
    std::array<const void*, 1> data = {input.Fetch(memory, scratch)};
    if (pool) {
      pool->run({data, std::array<void*, 1>{scratch + pooled}});
      data[0] = scratch + pooled;
    }
    last.Run(data, memory, scratch, workers);
    return true;
  };
  return Routine{run, plan.bytes()};
}

}  // namespace bittrue::ethosu
