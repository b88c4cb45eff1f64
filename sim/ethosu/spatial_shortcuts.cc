// RESIZE, ARGMAX and maxima of rows in narrow integers, where bounds prove that they give the same
// bytes as the plain routines.
#include <bit>

#include "layers/prepare.h"
#include "layers/reduction.h"
#include "sim/ethosu/execute.h"

namespace bittrue::ethosu {
namespace {

// From a weighted sum to a byte. The NPU's sums have 16 more fraction bits, all zero.
struct ResizeStage {
  int64_t lift;  // Whole steps that make every sum positive.
  int64_t addend, negative_addend;
  int shift;
  OutputStage clamp;
};

// Blends along the input's rows first, so that the rest is one loop over each whole output row.
// `Sum` is unsigned. It may wrap on the way, but holds each lifted sum with its addend.
template <class Sum>
class NarrowResize {
 public:
  static Computation Make(const Operation& op, const ResizeStage& stage) {
    return {NarrowResize(op, stage), 2 * sizeof(Sum) * op.width * op.depth};
  }

  bool operator()(const Operands& operands) const {
    const FeatureMap& map = *op_.operands[0].map;
    const int64_t count = int64_t{op_.width} * op_.depth;
    // Neighbouring rows of the input have a buffer each.
    std::array<int, 2> held = {-1, -1};
    const auto row = [&](int y) {
      Sum* sums = static_cast<Sum*>(operands.scratch) + y % 2 * count;
      if (std::exchange(held[y % 2], y) == y) return sums;
      const int64_t start = int64_t{y} * map.width * op_.depth;
      map.type == ElementType::kInt8 ? BlendColumns(operands.Input<int8_t>() + start, sums)
                                     : BlendColumns(operands.Input<uint8_t>() + start, sums);
      return sums;
    };
    for (int y = 0; y < op_.height; ++y) {
      const auto [top, bottom] = Neighbours(op_.resize[0], op_.mode, y, map.height);
      const Sum* upper = row(top.position);
      BlendRows(upper, static_cast<Sum>(top.weight),
                bottom.weight == 0 ? upper : row(bottom.position), static_cast<Sum>(bottom.weight),
                count, operands.Output<uint8_t>() + y * count);
    }
    return true;
  }

 private:
  NarrowResize(const Operation& op, ResizeStage stage) : op_(op), stage_(std::move(stage)) {
    for (int x = 0; x < op.width; ++x)
      columns_.push_back(Neighbours(op.resize[1], op.mode, x, op.operands[0].map->width));
  }

  template <class T>
  void BlendColumns(const T* input, Sum* __restrict sums) const {
    const int64_t depth = op_.depth, zero_point = op_.operands[0].map->zero_point;
    for (const auto& [left, right] : columns_) {
      const T *a = input + left.position * depth, *b = input + right.position * depth;
      const auto of_a = static_cast<Sum>(left.weight), of_b = static_cast<Sum>(right.weight);
      const auto offset = static_cast<Sum>((left.weight + right.weight) * zero_point);
      for (int64_t c = 0; c < depth; ++c)
        *sums++ = static_cast<Sum>(a[c] * of_a + b[c] * of_b - offset);
    }
  }

  void BlendRows(const Sum* a, Sum of_a, const Sum* b, Sum of_b, int64_t count,
                 uint8_t* __restrict output) const {
    // The mask lets the compiler shift in narrow lanes.
    const int shift = stage_.shift & (8 * sizeof(Sum) - 1);
    const auto lift = static_cast<Sum>(stage_.lift), addend = static_cast<Sum>(stage_.addend);
    const auto negative_addend = static_cast<Sum>(stage_.negative_addend);
    const auto offset = static_cast<int16_t>(stage_.clamp.zero_point - (stage_.lift >> shift));
    const auto min = static_cast<int16_t>(stage_.clamp.range.min);
    const auto max = static_cast<int16_t>(stage_.clamp.range.max);
    const auto blend = [&](auto rounded) {
      for (int64_t i = 0; i < count; ++i) {
        const Sum sum =
            rounded(static_cast<Sum>(a[i] * Wrapping{of_a} + b[i] * Wrapping{of_b} + lift));
        const auto value = static_cast<int16_t>((sum >> shift) + offset);
        output[i] = static_cast<uint8_t>(std::min(std::max(value, min), max));
      }
    };
    if (lift == 0 || addend == negative_addend)
      return blend([&](Sum sum) { return static_cast<Sum>(sum + addend); });
    blend([&](Sum sum) { return static_cast<Sum>(sum + (sum < lift ? negative_addend : addend)); });
  }

  using Wrapping = uint32_t;  // A product of two uint16_t would be a signed int.

  const Operation& op_;
  ResizeStage stage_;
  std::vector<std::array<Neighbour, 2>> columns_;
};

constexpr int kVectorBytes = 16;  // What every processor has.

// Takes as many rows at a time as a vector has lanes. There are at least so many, of at least that
// length. The last vector of a row, and the last rows, may overlap those before.
template <class T, int... kLane>
void TakeRowMaxima(const T* input, int64_t rows, int64_t length, Range range, T* output,
                   std::integer_sequence<int, kLane...> /*lanes*/) {
  using Vector [[gnu::vector_size(kVectorBytes)]] = T;
  constexpr int kLanes = sizeof...(kLane);
  const auto max = [](Vector a, Vector b) { return a > b ? a : b; };
  const auto load = [](const T* from) {
    Vector values;
    std::memcpy(&values, from, sizeof(values));
    return values;
  };
  const Vector lowest = Vector{} + static_cast<T>(range.min),
               highest = Vector{} + static_cast<T>(range.max);
  for (int64_t next = 0; next < rows; next += kLanes) {
    const int64_t first = std::min(next, rows - kLanes);
    const T* block = input + first * length;
    Vector best[] = {load(block + kLane * length + length - kLanes)...};
    for (int64_t x = 0; x + kLanes < length; x += kLanes)
      ((best[kLane] = max(best[kLane], load(block + kLane * length + x))), ...);
      // Each round interleaves pairs of vectors, and so halves the lanes that a row has.
#pragma GCC unroll 4
    for (int half = kLanes / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
      for (int i = 0; i < half; ++i) {
        const Vector a = best[i], b = best[i + half];
        best[i] =
            max(__builtin_shufflevector(a, b, (kLane / 2 + kLane % 2 * kLanes)...),
                __builtin_shufflevector(a, b, ((kLanes + kLane) / 2 + kLane % 2 * kLanes)...));
      }
    }
    const Vector result = max(best[0] < highest ? best[0] : highest, lowest);
    std::memcpy(output + first, &result, sizeof(result));
  }
}

}  // namespace

std::optional<Kernel> RowMaximaOf(const Pooling& layer) {
  const WindowAxis &y = layer.window.y, &x = layer.window.x;
  if (layer.kind != Pooling::Kind::kMaximum || layer.channels != 1 || !y.is_identity() ||
      x.output != 1 || x.padding != 0 || x.taps != x.input ||
      std::min(x.taps, y.output) * SizeOf(layer.type) < kVectorBytes)
    return std::nullopt;
  return Kernel{[=](const Operands& operands) {
    VisitNarrowType(layer.type, [&]<class T>(T) {
      TakeRowMaxima(operands.Input<T>(), y.output, x.taps, layer.range, operands.Output<T>(),
                    std::make_integer_sequence<int, kVectorBytes / sizeof(T)>());
    });
  }};
}

std::optional<Computation> ResizeShortcut(const Operation& op) {
  const FeatureMap& map = *op.operands[0].map;
  const Scale& scale = op.scales[0];
  const std::optional<OutputStage> clamp = ClampOf(op);
  const auto multiplier = static_cast<uint64_t>(scale.multiplier);
  if (!clamp || op.activation.function != Activation::Function::kNone || !op.bias.empty() ||
      map.element_size() != 1 || op.output.element_size() != 1 || map.depth != op.depth ||
      !std::has_single_bit(multiplier) || scale.shift > 61 || op.upscale != 0) {
    return std::nullopt;
  }
  const int dropped = 16 + std::countr_zero(multiplier), shift = scale.shift - dropped;
  if (shift < 0 || shift > 30) return std::nullopt;
  const int64_t weights = op.mode == kNearest ? 1 : op.resize[0].numerator * op.resize[1].numerator;
  const Range values = RangeOf(map.type);
  const ResizeStage stage{
      RoundUp(std::max<int64_t>(map.zero_point - values.min, 0) * weights, int64_t{1} << shift),
      scale.Addend<int64_t>(false) >> dropped, scale.Addend<int64_t>(true) >> dropped, shift,
      *clamp};
  const int64_t largest = std::max<int64_t>(values.max - map.zero_point, 0) * weights + stage.lift +
                          std::max(stage.addend, stage.negative_addend);
  if (largest > UINT32_MAX || (largest >> shift) + std::abs(clamp->zero_point) > INT16_MAX)
    return std::nullopt;
  return largest <= UINT16_MAX && shift < 16 ? NarrowResize<uint16_t>::Make(op, stage)
                                             : NarrowResize<uint32_t>::Make(op, stage);
}

std::optional<Computation> ArgMaxShortcut(const Operation& op, InstructionSet set) {
  const std::optional<FeatureMap>& map = op.operands[0].map;
  const WindowAxis& along = op.mode == kArgMaxX ? op.window.x : op.window.y;
  const WindowAxis& across = op.mode == kArgMaxX ? op.window.y : op.window.x;
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.padding == 0 && axis.dilation == 1 && axis.spacing == 1 &&
           axis.output + axis.taps - 1 == axis.input && (axis.stride == 1 || axis.output == 1);
  };
  if (op.initial || op.divides || !map || !IsNarrow(map->type) || map->depth != op.depth ||
      !is_plain(along) || !is_plain(across) || along.output != 1 || across.taps != 1 ||
      !op.bias.empty() || op.output.element_size() < 4) {
    return std::nullopt;
  }
  // The output stage must give back each index, which it gets 16 bits up.
  for (int64_t index = 0; index < along.taps; ++index) {
    int64_t value = index << 16, stored = 0;
    StorePixels(op, &stored, 0, 0, {&value, 1});
    if (LoadInteger(op.output.type, &stored, 0) != index) return std::nullopt;
  }
  const Shape shape = {op.window.y.input, op.window.x.input, op.depth};
  const ArgExtreme layer{
      .input_type = map->type,
      .output_type = op.output.element_size() == 8 ? ElementType::kInt64 : ElementType::kInt32,
      .split = SplitAt(shape, op.mode == kArgMaxX ? 1 : 0)};
  return ComputationOf(std::make_shared<const Kernel>(Prepare(layer, set)));
}

}  // namespace bittrue::ethosu
