// RESIZE and ARGMAX in narrow integers, where bounds prove that they give the same bytes as the
// plain routines.
#include <bit>

#include "layers/prepare.h"
#include "layers/reduction.h"
#include "sim/ethosu/execute.h"

namespace bittrue::ethosu {
namespace {

// Weighs two rows of 8-bit input into int16, then two pixels of that into int32.
class NarrowResize {
 public:
  NarrowResize(const Operation& op, const OutputStage& clamp) : op_(op), clamp_(clamp) {
    for (int x = 0; x < op.width; ++x)
      columns_.push_back(Neighbours(op.resize[1], op.mode, x, op.operands[0].map->width));
  }

  template <class T>
  void Run(const T* input, int16_t* row, int32_t* sums, uint8_t* output) const {
    const FeatureMap& map = *op_.operands[0].map;
    const int64_t depth = op_.depth, row_size = map.width * depth;
    for (int y = 0; y < op_.height; ++y) {
      const auto [top, bottom] = Neighbours(op_.resize[0], op_.mode, y, map.height);
      const auto offset = static_cast<int16_t>((top.weight + bottom.weight) * map.zero_point);
      Blend(input + top.position * row_size, input + bottom.position * row_size, top, bottom,
            row_size, row);
      for (int64_t i = 0; i < row_size; ++i) row[i] = static_cast<int16_t>(row[i] - offset);
      // Whole vectors: the next pixel overwrites what goes past this one.
      for (int x = 0; x < op_.width; ++x) {
        const auto& [left, right] = columns_[x];
        for (int64_t c = 0; c < depth; c += kLanes) {
          Blend(row + left.position * depth + c, row + right.position * depth + c, left, right,
                kLanes, sums + x * depth + c);
        }
      }
      Finish(sums, output + y * (op_.width * depth));
    }
  }

  static constexpr int kLanes = 8;

 private:
  template <class In, class Out>
  static void Blend(const In* a, const In* b, Neighbour of_a, Neighbour of_b, int64_t count,
                    Out* __restrict to) {
    const auto a_weight = static_cast<int16_t>(of_a.weight);
    const auto b_weight = static_cast<int16_t>(of_b.weight);
#pragma GCC unroll 1
    for (int64_t i = 0; i < count; ++i) to[i] = static_cast<Out>(a[i] * a_weight + b[i] * b_weight);
  }

  // The NPU's sums have 16 more fraction bits, all zero.
  void Finish(const int32_t* sums, uint8_t* __restrict output) const {
    const Scale& scale = op_.scales[0];
    const int dropped = 16 + std::countr_zero(static_cast<uint64_t>(scale.multiplier));
    const int shift = scale.shift - dropped;
    const auto addend = static_cast<int32_t>(scale.Addend<int64_t>(false) >> dropped);
    const auto negative_addend = static_cast<int32_t>(scale.Addend<int64_t>(true) >> dropped);
    const auto zero_point = static_cast<int16_t>(clamp_.zero_point);
    const auto min = static_cast<int16_t>(clamp_.range.min);
    const auto max = static_cast<int16_t>(clamp_.range.max);
    const int64_t count = int64_t{op_.width} * op_.depth;
    for (int64_t i = 0; i < count; ++i) {
      const int32_t scaled = (sums[i] + (sums[i] < 0 ? negative_addend : addend)) >> shift;
      const auto value = static_cast<int16_t>(scaled + zero_point);
      output[i] = static_cast<uint8_t>(std::min(std::max(value, min), max));
    }
  }

  const Operation& op_;
  OutputStage clamp_;
  std::vector<std::array<Neighbour, 2>> columns_;
};

}  // namespace

std::optional<Routine> ResizeShortcut(const Operation& op) {
  const FeatureMap& map = *op.operands[0].map;
  const Scale& scale = op.scales[0];
  const std::optional<OutputStage> clamp = ClampOf(op);
  const auto multiplier = static_cast<uint64_t>(scale.multiplier);
  if (!clamp || op.activation.function != Activation::Function::kNone || !op.bias.empty() ||
      map.element_size() != 1 || op.output.element_size() != 1 || map.depth != op.depth ||
      !std::has_single_bit(multiplier) || scale.shift > 61 || op.upscale != 0) {
    return std::nullopt;
  }
  const auto total = [&](size_t axis) {
    return op.mode == kNearest ? 1 : op.resize[axis].numerator;
  };
  const int shift = scale.shift - 16 - std::countr_zero(multiplier);
  const int64_t largest_row = LargestMagnitude(map.type, map.zero_point) * total(0);
  if (shift < 0 || shift > 30 || largest_row > INT16_MAX || total(1) > INT16_MAX ||
      (largest_row * total(1) >> shift) + 1 + std::abs(clamp->zero_point) > INT16_MAX) {
    return std::nullopt;
  }
  ScratchPlan plan;
  const InputBuffer input(op, plan);
  const OutputBuffer output(op, plan);
  const size_t row = plan.Take(2 * (int64_t{map.width} * op.depth + NarrowResize::kLanes));
  const size_t sums = plan.Take(4 * (int64_t{op.width} * op.depth + NarrowResize::kLanes));
  const auto run = [=, resize = NarrowResize(op, *clamp),
                    is_signed = map.type == ElementType::kInt8](const Memory& memory,
                                                                uint8_t* scratch, Workers*) {
    const auto from = [&](const auto* data) {
      resize.Run(data, reinterpret_cast<int16_t*>(scratch + row),
                 reinterpret_cast<int32_t*>(scratch + sums), output.data(scratch));
    };
    const uint8_t* data = input.Fetch(memory, scratch);
    is_signed ? from(reinterpret_cast<const int8_t*>(data)) : from(data);
    output.Flush(memory, scratch);
    return true;
  };
  return Routine{run, plan.bytes()};
}

std::optional<Routine> ArgMaxShortcut(const Operation& op, InstructionSet set) {
  const std::optional<FeatureMap>& map = op.operands[0].map;
  const WindowAxis& along = op.mode == kArgMaxX ? op.window.x : op.window.y;
  const WindowAxis& across = op.mode == kArgMaxX ? op.window.y : op.window.x;
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.padding == 0 && axis.dilation == 1 && axis.spacing == 1 &&
           axis.output + axis.taps - 1 == axis.input && (axis.stride == 1 || axis.output == 1);
  };
  if (op.initial || op.divides || !map || !IsNarrow(map->type) || map->depth != op.depth ||
      !is_plain(along) || !is_plain(across) || along.output != 1 || across.taps != 1) {
    return std::nullopt;
  }
  const Shape shape = {op.window.y.input, op.window.x.input, op.depth};
  const Kernel kernel = Prepare(ArgExtreme{.largest = true,
                                           .input_type = map->type,
                                           .output_type = ElementType::kInt64,
                                           .split = SplitAt(shape, op.mode == kArgMaxX ? 1 : 0)},
                                set);
  ScratchPlan plan;
  const InputBuffer input(op, plan);
  const OutputBuffer output(op, plan);
  const size_t indices_at = plan.Take(8 * op.output.elements());
  const auto run = [=, &op](const Memory& memory, uint8_t* scratch, Workers* workers) {
    const void* data = input.Fetch(memory, scratch);
    const std::span indices(reinterpret_cast<int64_t*>(scratch + indices_at), op.output.elements());
    kernel.run({{&data, 1}, std::array<void*, 1>{indices.data()}, nullptr, workers});
    for (int64_t& index : indices) index <<= 16;
    output.StorePixels(scratch, 0, 0, indices);
    output.Flush(memory, scratch);
    return true;
  };
  return Routine{run, plan.bytes()};
}

}  // namespace bittrue::ethosu
