#include "sim/ethosu/formula.h"

#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "sim/ethosu/execute.h"

namespace bittrue::ethosu {
namespace {

using Function = Activation::Function;

auto Parameters(const Operation& op) {
  const Activation& activation = op.activation;
  const auto of = [](const Operand& operand) {
    return std::tuple(operand.scalar, operand.scale, operand.map ? operand.map->zero_point : 0,
                      operand.map ? operand.map->type : ElementType::kBool);
  };
  return std::tuple(op.code, op.mode, op.upscale, op.divides, op.accumulator_bits,
                    op.window.y.dilation, op.window.x.dilation, of(op.operands[0]),
                    of(op.operands[1]), op.scales[0].mode, op.scales[0].double_shift,
                    activation.function, activation.zero_point, activation.range.min,
                    activation.range.max, activation.indices.min);
}

bool HaveSameChannels(const Operation& a, const Operation& b) {
  return a.bias == b.bias && a.scales == b.scales &&
         (a.weights == b.weights ||
          (a.weights && b.weights && a.weights->values == b.weights->values));
}

// The depth slices of the first stripe. Empty unless all pieces compute as those do.
std::vector<const Operation*> SlicesOf(const Stream& stream, const Assembly& assembly) {
  std::map<int, const Operation*> slices;
  const Operation& first = stream.operations[assembly.pieces[0].operation];
  for (const Piece& piece : assembly.pieces) {
    const Operation& op = stream.operations[piece.operation];
    const Operation& slice = *slices.try_emplace(piece.c, &op).first->second;
    if (op.initial || !ComputeAlike(op, first) || !HaveSameChannels(op, slice) ||
        (op.rearranges() && assembly.pieces.size() > 1))
      return {};
  }
  return Mapped(slices, &decltype(slices)::value_type::second);
}

bool FoldsWindow(const Operation& op) {
  return op.convolves() ? op.weights != nullptr
                        : op.code == code::kPool && (op.mode == kPoolMax || op.mode == kPoolSum ||
                                                     op.mode == kPoolAverage);
}

// The first stripe has the layer's padding at the top. The input's width is that of its shape or,
// where the compiler sees it otherwise, the one that its strides give.
std::optional<ConvolutionGeometry> GeometryOf(const std::vector<const Operation*>& slices,
                                              const Assembly& assembly, const TensorInfo& input) {
  const Operation& first = *slices[0];
  const FeatureMap& map = *first.operands[0].map;
  const bool whole = assembly.pieces.size() == 1;
  const int depth = whole ? first.depth : assembly.depth;
  const bool depthwise = !first.convolves() || first.layout.depthwise;
  ConvolutionGeometry geometry{first.window, depthwise ? depth : map.depth, depth,
                               depthwise ? depth : 1};
  Window& window = geometry.window;
  window.y.output = whole ? first.height : assembly.height;
  window.x.output = whole ? first.width : assembly.width;
  window.y.spacing = window.x.spacing = first.upscale == 2 ? 2 : 1;
  const int64_t pixels = input.elements() / geometry.input_channels;
  const bool pointwise = geometry.taps() == 1 && window.y.stride == 1 && window.x.stride == 1 &&
                         first.upscale == 0 && pixels == window.output_pixels();
  const int64_t width =
      pointwise                                                        ? window.x.output
      : input.rank() == 4 && input.shape[3] == geometry.input_channels ? input.shape[2]
      : map.height == 1 || map.pixel_bytes() == 0                      ? map.width
                                                  : map.stride_y / map.pixel_bytes();
  int64_t channels = 0, weights = 0;
  for (const Operation* op : slices) {
    channels += op->depth;
    weights += op->weights ? std::ssize(op->weights->values) : op->depth * geometry.depth();
  }
  if (first.upscale == 1 || map.type != input.type || !IsNarrow(map.type) || channels != depth ||
      weights != channels * geometry.depth() || width <= 0 || pixels == 0 ||
      input.elements() % (width * geometry.input_channels) != 0)
    return std::nullopt;
  window.y.input = static_cast<int>(pixels / width);
  window.x.input = static_cast<int>(width);
  return geometry;
}

// Without its stage.
Convolution Joined(const std::vector<const Operation*>& slices,
                   const ConvolutionGeometry& geometry) {
  const FeatureMap& map = *slices[0]->operands[0].map;
  Convolution layer{geometry, map.type, map.zero_point};
  for (const Operation* op : slices) {
    if (op->weights)
      layer.weights.insert(layer.weights.end(), op->weights->values.begin(),
                           op->weights->values.end());
    layer.bias.insert(layer.bias.end(), op->bias.begin(), op->bias.end());
  }
  layer.weights.resize(geometry.depth() * geometry.output_channels, 1);
  layer.bias.resize(geometry.output_channels);
  return layer;
}

// The stages of the slices as one. Null if any has none.
template <class StageOfSlice>
std::optional<OutputStage> JoinedStage(const std::vector<const Operation*>& slices,
                                       StageOfSlice stage_of) {
  std::optional<OutputStage> stage;
  std::vector<Multiplier> multipliers;
  for (const Operation* op : slices) {
    if (stage = stage_of(*op); !stage) return std::nullopt;
    for (int channel = 0; channel < op->depth; ++channel)
      multipliers.push_back(stage->multiplier(channel));
  }
  if (stage) stage->multipliers = std::move(multipliers);
  return stage;
}

std::optional<WindowFormula> WindowOf(const std::vector<const Operation*>& slices,
                                      const Assembly& assembly, const TensorInfo& input) {
  using enum WindowFormula::Fold;
  const Operation& first = *slices[0];
  const Activation& activation = first.activation;
  const bool has_table =
      activation.function == Function::kLookUp || activation.function == Function::kInterpolate;
  const std::optional<ConvolutionGeometry> geometry = GeometryOf(slices, assembly, input);
  const Range stored = has_table ? activation.indices : RangeOf(first.output.type);
  const Range range{stored.Clamp(activation.range.min), stored.Clamp(activation.range.max)};
  if (!geometry || !IsNarrow(first.output.type) || range.min > range.max || Wraps(first) ||
      (!has_table && activation.function != Function::kNone))
    return std::nullopt;
  const bool pools = first.code == code::kPool;
  WindowFormula formula{.fold = first.divides                     ? kMean
                                : pools && first.mode == kPoolMax ? kMaximum
                                                                  : kSum,
                        .core = Joined(slices, *geometry),
                        .sum_bits = first.accumulator_bits};
  for (int64_t value = range.min; has_table && value <= range.max; ++value) {
    formula.table.push_back(static_cast<int32_t>(
        RangeOf(first.output.type).Clamp(LookUp(activation, first.output.type, value))));
  }
  if (const auto stage = pools ? std::nullopt : JoinedStage(slices, EqualStageOf)) {
    formula.core.stage = *stage;
    return formula;
  }
  std::vector<Scale> scales;
  for (const Operation* op : slices) {
    for (int channel = 0; channel < op->depth; ++channel) {
      const Scale& scale = scales.emplace_back(op->scales[op->bias.empty() ? 0 : channel]);
      formula.own_multipliers.push_back(
          std::ldexp(static_cast<double>(scale.multiplier), -scale.shift));
    }
  }
  formula.core.stage = {first.output.type, {}, Rounding::kSingle, activation.zero_point, range};
  formula.own_stage = [scales, range, zero = activation.zero_point](int64_t sum, int channel) {
    return range.Clamp(scales[channel].Apply(sum) + zero);
  };
  return formula;
}

bool TakesOneCell(const Stream& stream, const Assembly& assembly) {
  return std::ranges::all_of(assembly.pieces, [&](const Piece& piece) {
    const Operation& op = stream.operations[piece.operation];
    const auto is_plain = [](const WindowAxis& axis) {
      return axis.taps == 1 && axis.padding == 0 && PaddingAfter(axis) <= 0;
    };
    return FoldsWindow(op) && op.code != code::kConv && op.upscale != 2 && is_plain(op.window.y) &&
           is_plain(op.window.x);
  });
}

// Of an elementwise operation that reads a constant, which is taken to be its smaller operand.
int64_t PeriodOfConstant(const Stream& stream, const Assembly& assembly) {
  const auto constant_of = [&](const Piece& piece) {
    const auto& [a, b] = stream.operations[piece.operation].operands;
    const bool is_row = a.map && b.map && a.map->elements() != b.map->elements();
    const FeatureMap* map = !is_row                                 ? nullptr
                            : a.map->elements() < b.map->elements() ? &*a.map
                                                                    : &*b.map;
    return map != nullptr && map->height * map->width == 1 ? map : nullptr;
  };
  const FeatureMap* first = constant_of(assembly.pieces[0]);
  const bool repeats = std::ranges::all_of(assembly.pieces, [&](const Piece& piece) {
    const FeatureMap* map = constant_of(piece);
    return map != nullptr && piece.c == 0 && map->start() == first->start() &&
           !stream.operations[piece.operation].rearranges();
  });
  return repeats ? first->depth : assembly.elements();
}

}  // namespace

bool ComputeAlike(const Operation& a, const Operation& b) {
  return Parameters(a) == Parameters(b) && a.activation.table == b.activation.table &&
         (!a.bias.empty() || a.scales == b.scales);
}

bool IsCopy(const Operation& op) {
  const Activation& activation = op.activation;
  const Operand &a = op.operands[0], &b = op.operands[1];
  const Range stored = RangeOf(op.output.type);
  const bool adds_zero =
      op.code == code::kElementwise && op.mode == kAdd && !b.map && b.scalar == 0;
  if (!a.map || !(adds_zero || op.code == code::kPool) || a.map->type != op.output.type ||
      SizeOf(op.output.type) > 4 || !op.bias.empty() || activation.function != Function::kNone ||
      a.map->zero_point != activation.zero_point || activation.range.min > stored.min ||
      activation.range.max < stored.max)
    return false;
  const auto keeps = [&](int64_t value) {
    value -= a.map->zero_point;
    return op.scales[0].Apply(adds_zero ? a.scale.Apply(value) : value) == value;
  };
  if (SizeOf(op.output.type) == 4) return a.scale == Scale() && op.scales[0].shift == 0 && keeps(1);
  for (int64_t value = stored.min; value <= stored.max; ++value) {
    if (!keeps(value)) return false;
  }
  return true;
}

Formula FormulaOf(const Stream& stream, const Assembly& assembly, bool given_constants) {
  const Operation& first = stream.operations[assembly.pieces[0].operation];
  if (assembly.kind == Assembly::Kind::kCopied) return {.copies = !first.transfer.indices};
  const std::vector<const Operation*> slices = SlicesOf(stream, assembly);
  if (slices.empty()) return {};
  Formula formula;
  if (FoldsWindow(first)) {
    formula.window = [slices, &assembly](const Session&, const TensorInfo* input) {
      const FeatureMap& map = *slices[0]->operands[0].map;
      const int depth =
          slices[0]->code == code::kConv || slices.size() == 1 ? map.depth : assembly.depth;
      return WindowOf(slices, assembly,
                      input != nullptr ? *input : TensorInfo{"", map.type, {1, 1, 1, depth}});
    };
  }
  if (first.code == code::kElementwise) {
    const bool reads_constants =
        given_constants || std::ranges::any_of(first.operands, [](const Operand& operand) {
          return operand.map && SpaceOf(operand.map->start()) == kConstants;
        });
    formula.period = reads_constants ? PeriodOfConstant(stream, assembly) : 1;
  } else if (TakesOneCell(stream, assembly)) {
    const bool by_channel = !first.bias.empty() || first.weights;
    formula.period = !by_channel ? 1 : first.rearranges() ? assembly.elements() : assembly.depth;
  }
  if (const Activation& activation = first.activation;
      activation.function == Function::kLookUp && first.output.type == ElementType::kInt32) {
    for (int64_t value = activation.indices.min; value <= activation.indices.max; ++value)
      formula.wide_table.push_back(
          static_cast<int32_t>(LookUp(activation, ElementType::kInt32, value)));
  }
  formula.copies = formula.period == 1 && IsCopy(first);
  return formula;
}

std::function<Convolution()> ConvolutionOf(const Stream& stream, const Assembly& assembly,
                                           const TensorInfo& input) {
  const std::vector<const Operation*> slices = SlicesOf(stream, assembly);
  if (slices.empty() || !slices[0]->convolves() || !FoldsWindow(*slices[0]) ||
      slices[0]->rearranges())
    return {};
  const std::optional<ConvolutionGeometry> geometry = GeometryOf(slices, assembly, input);
  const auto stage = JoinedStage(slices, [](const Operation& op) { return StageOf(op); });
  if (!geometry || !stage) return {};
  return [slices, geometry = *geometry, stage = *stage] {
    Convolution layer = Joined(slices, geometry);
    layer.stage = stage;
    return layer;
  };
}

}  // namespace bittrue::ethosu
