#include "sim/formula.h"

#include <algorithm>
#include <numeric>

#include "sim/program.h"

namespace bittrue {
namespace {

// After how many elements of `output` a constant that is broadcast to it repeats.
int64_t PeriodOfConstant(const Shape& constant, const Shape& output) {
  const auto axes = static_cast<size_t>(
      constant.end() - std::ranges::find_if(constant, [](int size) { return size != 1; }));
  return ElementCount(output, output.size() - std::min(axes, output.size()), output.size());
}

int64_t PeriodOfScales(const TensorInfo& tensor) {
  if (tensor.quantization.channels.size() <= 1) return 1;
  return ElementCount(tensor.shape, tensor.quantization.axis, tensor.shape.size());
}

int64_t PeriodOfLayer(const Program& program, const Layer& layer) {
  const TensorInfo& output = program.info(layer.outputs[0]);
  int64_t period = PeriodOfScales(output);
  for (const TensorId id : layer.inputs) {
    const TensorInfo& input = program.info(id);
    period = std::lcm(period, program.tensors[id].storage == Storage::kConstant
                                  ? PeriodOfConstant(input.shape, output.shape)
                                  : PeriodOfScales(input));
  }
  return period;
}

// Indices that come with the frame are not quantised, and other scales would be converted.
bool MovesAlikeValues(const Program& program, const Layer& layer) {
  const TensorInfo& first = program.info(layer.outputs[0]);
  const auto is_alike = [&](TensorId id) {
    const TensorInfo& info = program.info(id);
    return program.tensors[id].storage == Storage::kConstant ||
           (info.type == first.type && info.quantization.channels == first.quantization.channels);
  };
  return (first.quantized() || first.type == ElementType::kFloat32) &&
         std::ranges::all_of(layer.inputs, is_alike) &&
         std::ranges::all_of(layer.outputs, is_alike);
}

}  // namespace

WindowFormula FormulaOf(const Pooling& pooling) {
  const ConvolutionGeometry geometry{pooling.window, pooling.channels, pooling.channels,
                                     pooling.channels};
  return {pooling.kind == Pooling::Kind::kMaximum ? WindowFormula::Fold::kMaximum
                                                  : WindowFormula::Fold::kMean,
          {geometry,
           pooling.type,
           0,
           std::vector<int16_t>(geometry.depth() * pooling.channels, 1),
           std::vector<int64_t>(pooling.channels),
           {.type = pooling.type, .rounding = Rounding::kSingle, .range = pooling.range}}};
}

void InferFormula(Program& program) {
  Layer& layer = program.layers.back();
  Formula& formula = layer.formula;
  const auto steps = std::span(program.steps).subspan(layer.first_step);
  if (layer.unmodelled || layer.outputs.empty() || steps.empty()) {
    formula = {};
    return;
  }
  if (steps.size() != 1) formula.window = nullptr;
  formula.copies |= layer.reshapes || (layer.traits.moves_values && !layer.traits.pools &&
                                       MovesAlikeValues(program, layer));
  if (!layer.traits.elementwise) return;
  const bool by_position =
      std::ranges::any_of(steps, [](const Step& step) { return step.kernel.by_position; });
  formula.period =
      by_position ? program.info(layer.outputs[0]).elements() : PeriodOfLayer(program, layer);
}

}  // namespace bittrue
