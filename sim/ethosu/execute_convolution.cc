// Convolutions run on the shared core. Where bounds prove that one of its output stages equals the
// NPU's, it finishes them too. Otherwise it gives exact sums.
#include <algorithm>
#include <bit>

#include "layers/prepare.h"
#include "sim/ethosu/datapath.h"
#include "sim/ethosu/execute.h"

namespace bittrue::ethosu {
namespace {

// Unsigned 16-bit input is moved down by half its range, to be read as signed.
Convolution SumsOnly(const Operation& op) {
  const FeatureMap& input = *op.operands[0].map;
  const bool moves = input.type == ElementType::kUint16;
  return {{op.window, input.depth, op.depth, op.layout.depthwise ? op.depth : 1},
          moves ? ElementType::kInt16 : input.type,
          input.zero_point - (moves ? 32768 : 0),
          {},
          std::vector<int64_t>(op.depth),
          {.type = ElementType::kInt64, .rounding = Rounding::kSingle}};
}

// The largest size of a sum, for each channel.
std::vector<int64_t> SumBounds(const Operation& op) {
  const FeatureMap& input = *op.operands[0].map;
  const int64_t largest = LargestMagnitude(input.type, input.zero_point);
  const int64_t depth = op.layout.count() / op.depth;
  std::vector<int64_t> bounds(op.depth);
  for (int channel = 0; channel < op.depth; ++channel) {
    bounds[channel] =
        largest * SumOfMagnitudes(std::span(op.weights->values).subspan(channel * depth, depth));
  }
  return bounds;
}

// The same results from a shift that the core has: it lacks 0 and 63.
Scale WithUsualShift(Scale scale, int64_t bound) {
  if (scale.Apply(bound) == 0 && scale.Apply(-bound) == 0) return {0, 31};
  if (scale.shift == 0 && scale.multiplier <= INT32_MAX) {
    scale.shift = std::countl_zero(static_cast<uint32_t>(scale.multiplier)) - 1;
    scale.multiplier <<= scale.shift;
  }
  return scale;
}

std::optional<OutputStage> EqualStage(const Operation& op, std::vector<int64_t> bounds) {
  if (op.initial || op.bias.empty()) return std::nullopt;
  std::vector<Scale> scales;
  for (int channel = 0; channel < op.depth; ++channel) {
    bounds[channel] += std::abs(op.bias[channel]);
    scales.push_back(WithUsualShift(op.scales[channel], bounds[channel]));
  }
  std::optional<OutputStage> stage = StageOf(op, scales);
  if (!stage) return std::nullopt;
  for (int channel = 0; channel < op.depth; ++channel) {
    const Scale& scale = scales[channel];
    const int64_t bound = bounds[channel];
    // The core keeps 32 bits: of the shifted sum when it rounds twice, and of the result.
    const bool fits = stage->rounding == Rounding::kDouble
                          ? bound <= INT32_MAX >> std::max(31 - scale.shift, 0)
                          : scale.Apply(bound) < INT32_MAX;
    if (!fits && scale.multiplier != 0) return std::nullopt;
  }
  return stage;
}

const uint8_t* FetchSigned(const Operation& op, const InputBuffer& input, const Memory& memory,
                           uint8_t* scratch) {
  uint8_t* data = input.Fetch(memory, scratch);
  const FeatureMap& map = *op.operands[0].map;
  const int64_t count =
      map.type == ElementType::kUint16 ? op.window.InputPixel(1, 0, 0) * map.depth : 0;
  for (int64_t i = 0; i < count; ++i) data[2 * i + 1] ^= 0x80;
  return data;
}

Routine WithStage(const Operation& op, const std::shared_ptr<const Kernel>& kernel,
                  InstructionSet set) {
  ScratchPlan plan;
  const InputBuffer input(op, plan);
  const LastKernel last(op, kernel, set, plan);
  const auto run = [=, &op](const Memory& memory, uint8_t* scratch, Workers* workers) {
    const void* data = FetchSigned(op, input, memory, scratch);
    last.Run({&data, 1}, memory, scratch, workers);
    return true;
  };
  return {run, plan.bytes()};
}

// Without a kernel, the weights are the second operand and are packed on each run.
Routine WithSums(const Operation& op, const std::shared_ptr<const Kernel>& kernel,
                 InstructionSet set) {
  ScratchPlan plan;
  const InputBuffer input(op, plan);
  const InputBuffer weights(op.operands[1].map, plan);
  const InputBuffer initial(op.initial, plan);
  const OutputBuffer output(op, plan);
  const size_t sums_at = plan.Take(op.output.elements() * 8);
  const size_t work = plan.Take(kernel ? static_cast<int64_t>(kernel->scratch_bytes) : 0);
  const auto run = [=, &op](const Memory& memory, uint8_t* scratch, Workers* workers) {
    const void* data = FetchSigned(op, input, memory, scratch);
    auto* sums = reinterpret_cast<int64_t*>(scratch + sums_at);
    if (kernel) {
      kernel->run({{&data, 1}, std::array<void*, 1>{sums}, scratch + work, workers});
    } else {
      Convolution layer = SumsOnly(op);
      weights.Fetch(memory, scratch);
      std::vector<int64_t> row(op.layout.inputs);
      for (int channel = 0; channel < op.depth; ++channel) {
        weights.LoadPixel(scratch, 0, channel, row);
        layer.weights.insert(layer.weights.end(), row.begin(), row.end());
      }
      RunOnce(Prepare(std::move(layer), set), {data}, {sums});
    }
    initial.Fetch(memory, scratch);
    std::vector<int64_t> start(op.depth);
    bool fits = true;
    op.window.ForEachOutput([&](int64_t pixel, int, int y, int x) {
      const std::span values(sums + pixel * op.depth, op.depth);
      if (op.initial) initial.LoadPixel(scratch, y, x, start);
      std::transform(values.begin(), values.end(), start.begin(), values.begin(), std::plus());
      fits &= FitsAccumulators(op, values);
      output.StorePixels(scratch, y, x, values);
    });
    output.Flush(memory, scratch);
    return fits;
  };
  return {run, plan.bytes(), true};
}

}  // namespace

std::optional<OutputStage> EqualStageOf(const Operation& op) {
  return EqualStage(op, SumBounds(op));
}

std::shared_ptr<const Kernel> RoutineMaker::Pack(const Operation& op, Convolution layer) {
  const OutputStage& stage = layer.stage;
  std::vector<int64_t> key = layer.bias;
  key.insert(key.end(), {reinterpret_cast<intptr_t>(op.weights.get()),
                         static_cast<int>(layer.input_type), layer.input_zero_point,
                         static_cast<int>(stage.type), static_cast<int>(stage.rounding),
                         stage.zero_point, stage.range.min, stage.range.max});
  for (const WindowAxis& axis : {op.window.y, op.window.x})
    key.insert(key.end(), {axis.input, axis.output, axis.dilation, axis.padding});
  for (const Multiplier& multiplier : stage.multipliers)
    key.insert(key.end(), {multiplier.fraction, multiplier.exponent});
  std::shared_ptr<const Kernel>& kernel = packed_[key];
  if (!kernel) {
    layer.weights = op.weights->values;
    kernel = std::make_shared<const Kernel>(Prepare(std::move(layer), set_));
  }
  return kernel;
}

Routine RoutineMaker::MakeConvolution(const Operation& op) {
  if (!op.weights) return WithSums(op, nullptr, set_);
  Convolution layer = SumsOnly(op);
  const std::vector<int64_t> bounds = SumBounds(op);
  const std::optional<OutputStage> stage = EqualStage(op, bounds);
  if (!stage || !FitsAccumulators(op, bounds))
    return WithSums(op, Pack(op, std::move(layer)), set_);
  layer.stage = *stage;
  layer.bias = op.bias;
  return WithStage(op, Pack(op, std::move(layer)), set_);
}

}  // namespace bittrue::ethosu
