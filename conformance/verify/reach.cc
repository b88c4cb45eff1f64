#include "conformance/verify/reach.h"

#include <algorithm>

#include "base/error.h"
#include "conformance/verify/judging.h"
#include "sim/description.h"

namespace bittrue::verify {
namespace {

constexpr int kMostLayersBack = 6;
constexpr int64_t kMostCostOfReach = 200'000'000;
constexpr Range kNoValues{INT64_MAX, INT64_MIN};

Range OfWindow(const WindowFormula& formula, Range input) {
  const Convolution& core = formula.core;
  if (formula.own_stage || !formula.table.empty()) return RangeOf(core.stage.type);
  const int64_t depth = formula.fold == WindowFormula::Fold::kSum ? core.geometry.depth() : 1;
  // Padding adds nothing to a sum.
  if (formula.fold == WindowFormula::Fold::kSum)
    input = Hull(input, {core.input_zero_point, core.input_zero_point});
  Range values = kNoValues;
  for (int channel = 0; channel < core.geometry.output_channels; ++channel) {
    Range sums{core.bias[channel], core.bias[channel]};
    for (const int64_t weight : std::span(core.weights).subspan(channel * depth, depth)) {
      sums.min += weight * ((weight > 0 ? input.min : input.max) - core.input_zero_point);
      sums.max += weight * ((weight > 0 ? input.max : input.min) - core.input_zero_point);
    }
    const Range defined = DefinedSums(core, channel);
    if (!defined.Contains(sums.min) || !defined.Contains(sums.max)) return core.stage.range;
    values =
        Hull(values, {core.stage.Apply(sums.min, channel), core.stage.Apply(sums.max, channel)});
  }
  return values;
}

// What the layer gives when element i of input k is value(k, i).
template <class Value>
Range OfRun(const Part& part, Side& side, Value value) {
  Values inputs;
  for (const TensorId id : part.inputs) {
    const TensorInfo& info = side.info(id);
    Bytes& data = inputs.emplace_back(info.bytes());
    for (int64_t i = 0, count = info.elements(); i < count; ++i)
      StoreInteger(info.type, data.data(), i, value(inputs.size() - 1, i));
  }
  const TensorInfo& info = side.info(part.output);
  const ByteSpan output = side.Run(part, inputs);
  Range values = kNoValues;
  for (int64_t i = 0, count = info.elements(); i < count; ++i) {
    const int64_t each = LoadInteger(info.type, output.data(), i);
    values = Hull(values, {each, each});
  }
  return values;
}

Range Reach(TensorId id, Side& side, int layers_back) {
  const Range all = RangeOf(side.info(id).type);
  const std::optional<size_t> position = side.Producer(id);
  if (!position || layers_back == 0) return all;
  const Layer& layer = side.layer(*position);
  const Part part{{*position}, side.InputsOf(*position), id};
  const Formula& formula = layer.formula;
  if (!layer.isolable || layer.stateful || part.inputs.empty() ||
      !std::ranges::all_of(part.inputs,
                           [&](TensorId input) { return IsNarrow(side.info(input).type); }))
    return all;
  if (formula.period > 0 && part.inputs.size() > 1) {
    if (!layer.describe) return all;
    const LayerDescription description = layer.describe(side.session());
    const auto* binary = std::get_if<QuantizedBinary>(&description.arithmetic);
    return binary != nullptr && !description.post_op ? binary->stage.range : all;
  }
  if (!formula.copies && !formula.window && formula.period == 0) return all;
  std::vector<Range> inputs;
  for (const TensorId input : part.inputs)
    inputs.push_back(
        Reach(input, side, part.inputs.size() == 1 ? layers_back - 1 : layers_back / 2));
  if (formula.copies) {
    return Hull(OfRun(part, side, [&](size_t k, int64_t) { return inputs[k].min; }),
                OfRun(part, side, [&](size_t k, int64_t) { return inputs[k].max; }));
  }
  const TensorInfo& input = side.info(part.inputs[0]);
  if (formula.window) {
    const std::optional<WindowFormula> window = formula.window(side.session(), &input);
    return window && inputs.size() == 1 ? OfWindow(*window, inputs[0]) : all;
  }
  const int64_t turns =
      input.elements() == side.info(id).elements() ? input.elements() / formula.period : 1;
  if (turns == 0 || (inputs[0].max - inputs[0].min) / turns > kMostCostOfReach / side.Cost(part))
    return all;
  Range values = kNoValues;
  for (int64_t first = inputs[0].min; first <= inputs[0].max; first += turns) {
    values = Hull(values, OfRun(part, side, [&](size_t, int64_t i) {
                    return inputs[0].Clamp(first + i / formula.period % turns);
                  }));
  }
  return values;
}

}  // namespace

Range ValuesOf(TensorId id, Side& side) {
  Range values = kNoValues;
  try {
    values = Reach(id, side, kMostLayersBack);
  } catch (const Error&) {
    // A layer on the way is not defined for all values.
  }
  return values.min <= values.max ? values : RangeOf(side.info(id).type);
}

}  // namespace bittrue::verify
