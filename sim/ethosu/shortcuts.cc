// Elementwise operations and pools on the shared kernels or as tables, where bounds prove that
// those give the same bytes as the plain routines.
#include <bit>
#include <functional>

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
  if (!clamp || !fixed) return std::nullopt;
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

// The one map of an operation that applies the same function to each of its values, or null.
const FeatureMap* MappedInput(const Operation& op) {
  const auto& [first, second] = op.operands;
  const bool pools = op.code == code::kPool && op.mode != kPoolReduceSum && op.upscale == 0 &&
                     op.window.y.is_identity() && op.window.x.is_identity();
  const bool combines = op.code == code::kElementwise && op.mode != kDiv;
  if (!(pools || combines) || op.initial || !op.bias.empty() ||
      first.map.has_value() == second.map.has_value())
    return nullptr;
  const FeatureMap& map = first.map ? *first.map : *second.map;
  const bool is_whole = map.height == op.height && map.width == op.width && map.depth == op.depth;
  return is_whole ? &map : nullptr;
}

template <class Index, class Entry>
void LookUpAll(const Bytes& table, int64_t count, const Operands& operands) {
  const auto* entries = reinterpret_cast<const Entry*>(table.data());
  const Index* input = operands.Input<Index>();
  Entry* __restrict output = operands.Output<Entry>();
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) output[i] = entries[input[i]];
}

}  // namespace

std::optional<Kernel> TableShortcut(const Operation& op, InstructionSet set) {
  const FeatureMap* map = MappedInput(op);
  if (map == nullptr || map->element_size() > 2) return std::nullopt;
  const int entries = 1 << 8 * map->element_size();
  const int64_t count = map->elements();
  if (count < 2 * int64_t{entries}) return std::nullopt;

  // The plain routine fills the table, from one row of all bit patterns.
  Operation row = op;
  row.height = 1;
  row.width = entries / (row.depth = 256);
  row.window = {1, {}, {row.width, row.width}};
  std::vector<uint16_t> patterns(entries);
  for (Operand& operand : row.operands) {
    if (!operand.map) continue;
    operand.map->height = 1;
    operand.map->width = row.width;
    operand.map->depth = row.depth;
  }
  for (int i = 0; i < entries; ++i)
    StoreInteger(entries == 256 ? ElementType::kUint8 : ElementType::kUint16, patterns.data(), i,
                 i);
  const Computation plain = op.code == code::kPool ? MakePool(row) : MakeElementwise(row);
  Bytes table(entries * op.output.element_size()), scratch(plain.scratch_bytes);
  const std::array<const void*, 3> inputs = {patterns.data(), patterns.data()};
  if (!plain.run({inputs, std::array<void*, 1>{table.data()}, scratch.data()})) return std::nullopt;

  Kernel kernel;
  if (table.size() == 256) {
    kernel = Prepare(TableLookup{ElementType::kUint8, count, std::move(table)}, set);
  } else {
    VisitType(op.output.type, [&]<class T>(T) {
      kernel.run = std::bind_front(entries == 256 ? LookUpAll<uint8_t, T> : LookUpAll<uint16_t, T>,
                                   std::move(table), count);
    });
  }
  return Kernel{
      [kernel = std::move(kernel), side = op.operands[0].map ? 0 : 1](const Operands& operands) {
        kernel.run({operands.inputs.subspan(side, 1), operands.outputs});
      }};
}

std::optional<Computation> ElementwiseShortcut(const Operation& op, InstructionSet set) {
  using Kind = ScaledBinary::Kind;
  // In the order of ElementwiseMode.
  constexpr std::array kKinds = {Kind::kMultiply, Kind::kAdd,     Kind::kSubtract,
                                 Kind::kMinimum,  Kind::kMaximum, Kind::kPrelu};
  if (op.mode > kLeakyRelu || !op.bias.empty()) return std::nullopt;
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

  Kernel kernel = Prepare(*whole, set);
  if (!op.operands[0].map || !op.operands[1].map) {
    kernel.run = [scalars, run = std::move(kernel.run)](const Operands& operands) {
      std::array<const void*, 2> inputs{};
      for (size_t k = 0; k < 2; ++k)
        inputs[k] = operands.inputs[k] != nullptr ? operands.inputs[k] : &scalars[k];
      run({inputs, operands.outputs, operands.scratch, operands.workers});
    };
  }
  return ThenTable(op, std::make_shared<const Kernel>(std::move(kernel)), set);
}

std::optional<Kernel> ScaledSumOf(const Operation& op, Slices slices, InstructionSet set) {
  const FeatureMap& map = *op.operands[0].map;
  const int16_t weight = op.weights->values[0];
  const auto is_alike = [&](const Operation* slice) {
    return std::ranges::count(slice->weights->values, weight) == slice->depth;
  };
  const auto fits = [](int64_t bias) { return RangeOf(ElementType::kInt16).Contains(bias); };
  if (!op.layout.depthwise || !op.window.y.is_identity() || !op.window.x.is_identity() ||
      !IsNarrow(map.type) || weight <= 0 || !std::ranges::all_of(slices, is_alike) ||
      !std::ranges::all_of(op.bias, fits) ||
      std::ranges::count(op.scales, op.scales[0]) != op.depth)
    return std::nullopt;
  const Shape shape = {op.height, op.width, op.depth};
  const std::optional<ScaledBinary> layer = WithOutputStage(
      {ScaledBinary::Kind::kAdd,
       Walk::Broadcast({shape, {1, 1, op.depth}}, shape),
       {{{map.type, map.zero_point, {weight}}, {ElementType::kInt16}}}},
      op, op.scales[0], LargestMagnitude(map.type, map.zero_point) * weight + 32768);
  if (!layer) return std::nullopt;
  Kernel kernel = Prepare(*layer, set);
  kernel.run = [bias = std::vector<int16_t>(op.bias.begin(), op.bias.end()),
                run = std::move(kernel.run)](const Operands& operands) {
    run({std::array<const void*, 2>{operands.inputs[0], bias.data()}, operands.outputs,
         operands.scratch, operands.workers});
  };
  return kernel;
}

std::optional<Computation> PoolShortcut(const Operation& op, InstructionSet set) {
  const std::optional<FeatureMap>& map = op.operands[0].map;
  const bool sums = op.mode == kPoolAverage || op.mode == kPoolSum;
  if ((!sums && op.mode != kPoolMax) || op.initial || !map || !IsNarrow(map->type) ||
      map->depth != op.depth || !op.bias.empty()) {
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

  const bool only_clamps =
      stage->scale.is_one() && stage->type == map->type && stage->zero_point == map->zero_point;
  const auto kernel = [&] {
    if (taps == 1 && y.input == y.output && x.input == x.output) return Prepare(*stage, set);
    const Pooling layer{averages ? Pooling::Kind::kAverage : Pooling::Kind::kMaximum, map->type,
                        op.window, op.depth, only_clamps ? stage->range : RangeOf(map->type)};
    std::optional<Kernel> pool = RowMaximaOf(layer);
    if (!pool) pool = Prepare(layer, set);
    if (only_clamps) return *pool;
    return WithPreambles({{*pool, flat[0] * SizeOf(map->type)}}, Prepare(*stage, set));
  };
  return ThenTable(op, std::make_shared<const Kernel>(kernel()), set);
}

}  // namespace bittrue::ethosu
