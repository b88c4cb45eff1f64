#include "sim/ethosu/datapath.h"

#include <algorithm>

#include "layers/activations.h"
#include "layers/movement.h"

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

InputBuffer::InputBuffer(const std::optional<FeatureMap>& map, ScratchPlan& plan) {
  if (!map) return;
  map_ = &*map;
  height_ = map->height;
  width_ = map->width;
  gathered_ = offset_ = plan.Take(map->bytes());
}

InputBuffer::InputBuffer(const Operation& op, ScratchPlan& plan)
    : InputBuffer(op.operands[0].map, plan) {
  if (map_ == nullptr || op.upscale == 0) return;
  upscale_ = op.upscale;
  height_ = op.window.y.input;
  width_ = op.window.x.input;
  offset_ = plan.Take(4 * map_->bytes());
}

void InputBuffer::Upscale(uint8_t* scratch) const {
  const int64_t pixel_bytes = map_->depth * map_->element_size();
  uint8_t* to = scratch + offset_;
  for (int64_t y = 0; y < height_; ++y) {
    for (int64_t x = 0; x < width_; ++x, to += pixel_bytes) {
      if (upscale_ == 1 || (y % 2 == 0 && x % 2 == 0)) {
        std::copy_n(scratch + gathered_ + (y / 2 * map_->width + x / 2) * pixel_bytes, pixel_bytes,
                    to);
      } else {
        for (int c = 0; c < map_->depth; ++c) StoreInteger(map_->type, to, c, map_->zero_point);
      }
    }
  }
}

uint8_t* InputBuffer::Fetch(const Memory& memory, uint8_t* scratch) const {
  if (map_ == nullptr) return nullptr;
  Gather(*map_, memory, scratch + gathered_);
  if (upscale_ != 0) Upscale(scratch);
  return scratch + offset_;
}

void InputBuffer::Load(const uint8_t* scratch, int y, int x, std::span<int64_t> values) const {
  const int64_t pixel = int64_t{height_ == 1 ? 0 : y} * width_ + (width_ == 1 ? 0 : x);
  const int64_t zero_point = map_->zero_point;
  VisitType(map_->type, [&]<class T>(T) {
    const T* from = reinterpret_cast<const T*>(scratch + offset_) + pixel * map_->depth;
    // No operation uses more than 48 bits of a 64-bit element.
    const auto centred = [&](T stored) {
      return (static_cast<int64_t>(stored) << 16 >> 16) - zero_point;
    };
    std::transform(from, from + values.size(), values.begin(), centred);
  });
}

void InputBuffer::LoadPixel(const uint8_t* scratch, int y, int x, std::span<int64_t> values) const {
  if (map_->depth != 1 || values.empty()) return Load(scratch, y, x, values);
  Load(scratch, y, x, values.first(1));
  std::fill(values.begin() + 1, values.end(), values[0]);
}

void InputBuffer::LoadPixels(const uint8_t* scratch, int y, int x, int depth,
                             std::span<int64_t> values) const {
  if (map_->depth == depth && width_ > 1) return Load(scratch, y, x, values);
  for (; !values.empty(); values = values.subspan(depth))
    LoadPixel(scratch, y, x++, values.first(depth));
}

OutputBuffer::OutputBuffer(const Operation& op, ScratchPlan& plan)
    : op_(&op),
      offset_(plan.Take(op.output.bytes())),
      rearranged_(op.rearranges() ? plan.Take(op.output.bytes()) : offset_) {}

void OutputBuffer::StorePixels(uint8_t* scratch, int y, int x, std::span<int64_t> values) const {
  const Operation& op = *op_;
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
    T* to = reinterpret_cast<T*>(scratch + offset_) + (int64_t{y} * op.width + x) * op.depth;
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

void OutputBuffer::Flush(const Memory& memory, uint8_t* scratch) const {
  const Operation& op = *op_;
  if (op.rearranges()) {
    const Shape shape = {op.height, op.width, op.depth};
    std::vector<int64_t> strides = Strides(shape);
    View from;
    if (op.reversed_axis >= 0) {
      from.offset = (shape[op.reversed_axis] - 1) * strides[op.reversed_axis];
      strides[op.reversed_axis] *= -1;
    }
    for (const int axis : op.axis_order) from.strides.push_back(strides[axis]);
    const Shape stored = {op.output.height, op.output.width, op.output.depth};
    const Rearrangement copy = DenseCopy(SizeOf(op.output.type), stored, from);
    RunOnce(ReferenceKernel(copy), {scratch + offset_}, {scratch + rearranged_});
  }
  Scatter(op.output, memory, scratch + rearranged_);
}

}  // namespace bittrue::ethosu
