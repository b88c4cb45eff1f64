#include "sim/ethosu/datapath.h"

#include <algorithm>

#include "layers/activations.h"

namespace bittrue::ethosu {
namespace {

using Function = Activation::Function;

// Entry `piece` of 512 is a base and a slope. Gives the value `rest` of 2^bits steps along it.
int64_t AlongPiece(const Activation& activation, int64_t value, int bits) {
  const int64_t piece = (value >> bits) + 256;
  const int64_t base = LoadAt<int16_t>(activation.table.data(), 2 * piece);
  const int64_t slope = LoadAt<int16_t>(activation.table.data(), 2 * piece + 1);
  return (base << bits) + slope * (value & ((1 << bits) - 1));
}

// U85's tanh and sigmoid, on an input of scale 1/12288.
int64_t Sigmoidal(const Activation& activation, int64_t value) {
  const bool tanh = activation.function == Function::kTableTanh;
  const int bits = tanh ? 8 : 9;
  const int64_t limit = (int64_t{256} << bits) - 1;
  const int64_t y =
      AlongPiece(activation, Range{-limit, limit}.Clamp(value), bits) - (value < 0 ? 1 : 0);
  return tanh ? ShiftRightTiesUp(y, 8) : ShiftRightTiesUp(y + (1 << 24), 10);
}

int64_t Activate(const Activation& activation, ElementType type, int64_t value) {
  switch (activation.function) {
    case Function::kNone:
      return activation.range.Clamp(value + activation.zero_point);
    case Function::kBuiltInTanh:
      return activation.range.Clamp(TanhOfScaled(value) + activation.zero_point);
    case Function::kBuiltInSigmoid:
      return activation.range.Clamp(LogisticOfScaled(value) + activation.zero_point);
    case Function::kTableTanh:
    case Function::kTableSigmoid:
      return activation.range.Clamp(Sigmoidal(activation, value + activation.zero_point));
    default:
      return LookUp(activation, type, activation.range.Clamp(value + activation.zero_point));
  }
}

}  // namespace

int64_t LookUp(const Activation& activation, ElementType type, int64_t value) {
  value = activation.indices.Clamp(value);
  if (activation.function == Function::kLookUp)
    return LoadInteger(type, activation.table.data(), value - activation.indices.min);
  const int64_t y = AlongPiece(activation, value, 7);
  return type == ElementType::kInt32 ? y : ShiftRightTiesUp(y, 7);
}

bool Wraps(const Operation& op) {
  return op.activation.function == Function::kNone && op.activation.range.max == INT64_MAX;
}

bool FitsAccumulators(const Operation& op, std::span<const int64_t> sums) {
  const int64_t limit = int64_t{1} << (op.accumulator_bits - 1);
  return std::ranges::all_of(sums, [&](int64_t sum) { return sum >= -limit && sum < limit; });
}

InputPixels::InputPixels(const std::optional<FeatureMap>& map, const void* data)
    : map_(map ? &*map : nullptr),
      data_(data),
      height_(map ? map->height : 0),
      width_(map ? map->width : 0) {}

InputPixels::InputPixels(const Operation& op, const void* data)
    : InputPixels(op.operands[0].map, data) {
  if (op.upscale == 0) return;
  height_ = op.window.y.input;
  width_ = op.window.x.input;
}

void InputPixels::Load(int y, int x, std::span<int64_t> values) const {
  const int64_t pixel = int64_t{height_ == 1 ? 0 : y} * width_ + (width_ == 1 ? 0 : x);
  const int64_t zero_point = map_->zero_point;
  VisitType(map_->type, [&]<class T>(T) {
    const T* from = static_cast<const T*>(data_) + pixel * map_->depth;
    // No operation uses more than 48 bits of a 64-bit element.
    const auto centred = [&](T stored) {
      return (static_cast<int64_t>(stored) << 16 >> 16) - zero_point;
    };
    std::transform(from, from + values.size(), values.begin(), centred);
  });
}

void InputPixels::LoadPixel(int y, int x, std::span<int64_t> values) const {
  if (map_->depth != 1 || values.empty()) return Load(y, x, values);
  Load(y, x, values.first(1));
  std::fill(values.begin() + 1, values.end(), values[0]);
}

void InputPixels::LoadPixels(int y, int x, int depth, std::span<int64_t> values) const {
  if (map_->depth == depth && width_ > 1) return Load(y, x, values);
  for (; !values.empty(); values = values.subspan(depth)) LoadPixel(y, x++, values.first(depth));
}

void StorePixels(const Operation& op, void* output, int y, int x, std::span<int64_t> values) {
  const ElementType type = op.output.type;
  if (!op.bias.empty()) {
    for (size_t first = 0; first < values.size(); first += op.depth) {
      for (int c = 0; c < op.depth; ++c)
        values[first + c] = op.scales[c].Apply(values[first + c] + op.bias[c]);
    }
  } else if (const Scale scale = op.scales[0];
             !scale.is_one() || scale.shift > 31 - scale.double_shift) {
    scale.ApplyToAll(values);
  }
  const Range range = Wraps(op) ? op.activation.range : RangeOf(type);
  VisitType(type, [&]<class T>(T) {
    T* to = static_cast<T*>(output) + (int64_t{y} * op.width + x) * op.depth;
    if (op.activation.function == Function::kNone) {
      const Range clamp = op.activation.range;
      const int64_t zero_point = op.activation.zero_point;
      for (const int64_t value : values)
        *to++ = static_cast<T>(range.Clamp(clamp.Clamp(value + zero_point)));
      return;
    }
    for (const int64_t value : values)
      *to++ = static_cast<T>(range.Clamp(Activate(op.activation, type, value)));
  });
}

}  // namespace bittrue::ethosu
