// Convolutions run on the shared core. Where bounds prove that one of its output stages equals the
// NPU's, it finishes them too. Otherwise it gives exact sums.
#include <algorithm>
#include <bit>

#include "base/lists.h"
#include "layers/prepare.h"
#include "sim/ethosu/datapath.h"
#include "sim/ethosu/execute.h"

namespace bittrue::ethosu {
namespace {

Convolution SumsOnly(const Operation& op) {
  const FeatureMap& input = *op.operands[0].map;
  return {{op.window, input.depth, op.depth, op.layout.depthwise ? op.depth : 1},
          input.type,
          input.zero_point,
          {},
          std::vector<int64_t>(op.depth),
          {.type = ElementType::kInt64, .rounding = Rounding::kSingle}};
}

// The largest size of a sum, for each channel.
std::vector<int64_t> SumBounds(Slices slices) {
  std::vector<int64_t> bounds;
  for (const Operation* op : slices) {
    const FeatureMap& input = *op->operands[0].map;
    const int64_t largest = LargestMagnitude(input.type, input.zero_point);
    const int64_t depth = op->layout.count() / op->depth;
    for (int channel = 0; channel < op->depth; ++channel) {
      bounds.push_back(
          largest *
          SumOfMagnitudes(std::span(op->weights->values).subspan(channel * depth, depth)));
    }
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

// Without a kernel, the weights are the second operand and are packed on each run.
Computation WithSums(const Operation& op, const std::shared_ptr<const Kernel>& kernel,
                     InstructionSet set) {
  ScratchPlan plan;
  plan.Take(kernel ? static_cast<int64_t>(kernel->scratch_bytes) : 0);
  const size_t sums_at = plan.Take(op.output.elements() * 8);
  const auto run = [=, &op](const Operands& operands) {
    auto* sums = reinterpret_cast<int64_t*>(static_cast<uint8_t*>(operands.scratch) + sums_at);
    if (kernel) {
      kernel->run(
          {operands.inputs, std::array<void*, 1>{sums}, operands.scratch, operands.workers});
    } else {
      Convolution layer = SumsOnly(op);
      const InputPixels weights(op.operands[1].map, operands.inputs[1]);
      std::vector<int64_t> row(op.layout.inputs);
      for (int channel = 0; channel < op.depth; ++channel) {
        weights.LoadPixel(0, channel, row);
        layer.weights.insert(layer.weights.end(), row.begin(), row.end());
      }
      RunOnce(Prepare(std::move(layer), set), {operands.inputs[0]}, {sums});
    }
    const InputPixels initial(op.initial, operands.inputs[2]);
    std::vector<int64_t> start(op.depth);
    bool fits = true;
    op.window.ForEachOutput([&](int64_t pixel, int, int y, int x) {
      const std::span values(sums + pixel * op.depth, op.depth);
      if (op.initial) initial.LoadPixel(y, x, start);
      std::transform(values.begin(), values.end(), start.begin(), values.begin(), std::plus());
      fits &= FitsAccumulators(op, values);
      StorePixels(op, operands.outputs[0], y, x, values);
    });
    return fits;
  };
  return {run, plan.bytes(), true};
}

// Such a stage, if no sum can overflow either.
std::optional<OutputStage> FinishingStage(const Operation& op, Slices slices) {
  if (!op.weights) return std::nullopt;
  const std::vector<int64_t> bounds = SumBounds(slices);
  return FitsAccumulators(op, bounds) ? EqualStage(op, bounds) : std::nullopt;
}

}  // namespace

std::optional<OutputStage> EqualStageOf(const Operation& op) {
  return EqualStage(op, SumBounds(std::array{&op}));
}

bool IsFinishedByCore(const Operation& op) {
  return FinishingStage(op, std::array{&op}).has_value();
}

std::shared_ptr<const Kernel> ComputationMaker::Pack(Slices slices, Convolution layer) {
  const OutputStage& stage = layer.stage;
  std::vector<int64_t> key = layer.bias;
  for (const Operation* op : slices) key.push_back(reinterpret_cast<intptr_t>(op->weights.get()));
  key.insert(key.end(), {static_cast<int>(layer.input_type), layer.input_zero_point,
                         static_cast<int>(stage.type), static_cast<int>(stage.rounding),
                         stage.zero_point, stage.range.min, stage.range.max});
  for (const WindowAxis& axis : {layer.geometry.window.y, layer.geometry.window.x})
    key.insert(key.end(), {axis.input, axis.output, axis.dilation, axis.padding});
  for (const Multiplier& multiplier : stage.multipliers)
    key.insert(key.end(), {multiplier.fraction, multiplier.exponent});
  std::shared_ptr<const Kernel>& kernel = packed_[key];
  if (!kernel) {
    for (const Operation* op : slices) Append(layer.weights, op->weights->values);
    kernel = std::make_shared<const Kernel>(Prepare(std::move(layer), set_));
  }
  return kernel;
}

Computation ComputationMaker::MakeConvolution(const Operation& op, Slices slices) {
  Convolution layer = SumsOnly(op);
  const std::optional<OutputStage> stage = FinishingStage(op, slices);
  if (!stage) return WithSums(op, op.weights ? Pack(slices, std::move(layer)) : nullptr, set_);
  if (auto sum = set_ == InstructionSet::kReference ? std::nullopt : ScaledSumOf(op, slices, set_))
    return ThenTable(op, std::make_shared<const Kernel>(std::move(*sum)), set_);
  layer.stage = *stage;
  layer.bias = op.bias;
  return ThenTable(op, Pack(slices, std::move(layer)), set_);
}

}  // namespace bittrue::ethosu
