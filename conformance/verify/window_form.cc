#include "conformance/verify/window_form.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace bittrue::verify {
namespace {

using Fold = WindowFormula::Fold;

constexpr int64_t kMostResults = 1 << 22;

template <class Visit>
void ForEachTapOf(const Window& window, int64_t pixel, Visit visit) {
  const int64_t row = pixel / window.x.output;
  window.ForEachTap(static_cast<int>(row / window.y.output),
                    static_cast<int>(row % window.y.output),
                    static_cast<int>(pixel % window.x.output), visit);
}

// Passes each of the results through an elementwise layer, in its own place of the period.
void Apply(Side& side, size_t position, int64_t period, std::vector<int32_t>& results) {
  const Part part{{position}, side.InputsOf(position), side.layer(position).outputs[0]};
  const TensorInfo& input = side.info(part.inputs[0]);
  const int64_t count = std::ssize(results) / period, turns = input.elements() / period;
  Values values = {Bytes(input.bytes())};
  for (int64_t first = 0; first < count; first += turns) {
    const auto entry = [&](int64_t i) -> int32_t& {
      return results[i % period * count + std::min(first + i / period, count - 1)];
    };
    for (int64_t i = 0; i < turns * period; ++i)
      StoreInteger(input.type, values[0].data(), i, entry(i));
    const ByteSpan output = side.Run(part, values);
    for (int64_t i = 0; i < std::min(turns, count - first) * period; ++i)
      entry(i) = static_cast<int32_t>(LoadInteger(side.info(part.output).type, output.data(), i));
  }
}

// The elementwise layers that follow the window. Null if anything else does but a rearrangement.
std::optional<std::vector<size_t>> FunctionsAfter(const Part& part, const Side& side,
                                                  size_t window) {
  std::vector<size_t> functions;
  TensorId last = side.layer(window).outputs[0];
  bool is_rearranged = false;
  for (const size_t position : part.layers) {
    const Layer& layer = side.layer(position);
    if (position <= window) continue;
    if (side.InputsOf(position) != std::vector{last} || layer.outputs.size() != 1 ||
        side.info(layer.outputs[0]).elements() != side.info(last).elements())
      return std::nullopt;
    last = layer.outputs[0];
    is_rearranged |= layer.formula.copies && !layer.reshapes;
    if (layer.formula.copies) continue;
    if (layer.formula.period == 0 || (layer.formula.period > 1 && is_rearranged) ||
        !IsNarrow(side.info(last).type))
      return std::nullopt;
    functions.push_back(position);
  }
  return functions;
}

}  // namespace

double EffectiveMultiplier(Multiplier multiplier, Rounding rounding) {
  if (!IsFloatingPoint(rounding)) multiplier.residue = 0;
  if (rounding == Rounding::kQ15) multiplier.fraction = RoundToQ15(multiplier.fraction);
  if (rounding == Rounding::kShiftFirst) multiplier = RoundedWithCarry(multiplier);
  return multiplier.real();
}

double WindowForm::Multiplier(int channel) const {
  const OutputStage& stage = formula.core.stage;
  return formula.own_stage
             ? formula.own_multipliers[channel]
             : EffectiveMultiplier(stage.multiplier(channel), stage.rounding_of(channel));
}

void WindowForm::Sign(int64_t pixel, std::optional<int64_t>& base,
                      std::vector<int64_t>& signature) const {
  const int64_t channels = geometry().input_channels;
  ForEachTapOf(geometry().window, pixel, [&](int tap, int64_t source) {
    signature.push_back(tap);
    for (int64_t k = 0; k < (origins ? channels : 1); ++k) {
      const int64_t element = source * channels + k;
      const int64_t cell = origins ? origins->Of(element) : element;
      if (cell == Origins::kConstant) {
        signature.insert(signature.end(), {INT64_MAX, origins->ConstantAt(element)});
      } else {
        base = base.value_or(cell);
        signature.push_back(cell - *base);
      }
    }
  });
  signature.push_back(INT64_MIN);
}

void WindowForm::Unpack(int64_t pixel, int channel, Sum& sum) const {
  const Convolution& core = formula.core;
  const int64_t inputs = geometry().group_inputs(), channels = geometry().input_channels;
  const int64_t first_input = channel / geometry().group_outputs() * inputs;
  const int16_t* weights = &core.weights[channel * geometry().depth()];
  sum.terms.clear();
  sum.offset = sum.cells = 0;
  ForEachTapOf(geometry().window, pixel, [&](int tap, int64_t source) {
    ++sum.cells;
    for (int64_t k = 0; k < inputs; ++k) {
      const int64_t position = tap * inputs + k, weight = weights[position];
      const int64_t element = source * channels + first_input + k;
      const int64_t cell = origins ? origins->Of(element) : element;
      sum.offset -= weight * core.input_zero_point;
      if (cell == Origins::kConstant) {
        sum.offset += weight * origins->ConstantAt(element);
      } else if (weight != 0) {
        sum.terms.push_back({cell, weight, position});
      }
    }
  });
  if (formula.fold == Fold::kMaximum) sum.offset = -core.input_zero_point;
  if (origins) std::ranges::stable_sort(sum.terms, {}, &Sum::Term::cell);
}

Staircase WindowForm::StaircaseOf(int channel, int64_t offset, int64_t cells) const {
  const OutputStage& stage = formula.core.stage;
  const int64_t divisor = formula.fold == Fold::kMean ? std::max<int64_t>(cells, 1) : 1;
  const auto step = [=, this, &stage, bias = formula.core.bias[channel]](int64_t sum) {
    sum = (divisor == 1 ? sum + offset : DivideTiesAway(sum + offset, divisor)) + bias;
    return formula.own_stage ? formula.own_stage(sum, channel) : stage.Apply(sum, channel);
  };
  const int64_t first = channel % period * (std::ssize(results) / period) - stage.range.min;
  return {step, [this, first](int64_t at) { return results.empty() ? at : results[first + at]; }};
}

std::optional<size_t> FindWindowLayer(const Part& part, const Side& side) {
  const auto first = std::ranges::find_if(
      part.layers, [&](size_t position) { return !side.layer(position).formula.copies; });
  if (first == part.layers.end() || !side.layer(*first).formula.window) return std::nullopt;
  return *first;
}

std::optional<WindowForm> FormOf(const Part& part, Side& side, const TensorInfo& input,
                                 ElementType type) {
  const std::optional<size_t> window = FindWindowLayer(part, side);
  if (!window) return std::nullopt;
  const std::optional<std::vector<size_t>> functions = FunctionsAfter(part, side, *window);
  if (!functions || side.info(part.output).type != type) return std::nullopt;
  std::optional<WindowFormula> formula = side.layer(*window).formula.window(side.session(), &input);
  if (!formula || !IsNarrow(formula->core.stage.type)) return std::nullopt;
  WindowForm form{*window, functions->empty() ? *window : functions->back(), std::move(*formula)};
  const Range range = form.formula.core.stage.range;
  const int64_t count = range.max - range.min + 1;
  for (const size_t position : *functions)
    form.period = std::lcm(form.period, side.layer(position).formula.period);
  if (count <= 0 || form.geometry().output_channels % form.period != 0 ||
      form.period * count > kMostResults)
    return std::nullopt;
  const std::vector<int32_t>& table = form.formula.table;
  for (int64_t i = 0; (!table.empty() || !functions->empty()) && i < form.period * count; ++i)
    form.results.push_back(table.empty() ? static_cast<int32_t>(range.min + i % count)
                                         : table[i % count]);
  try {
    for (const size_t position : *functions) Apply(side, position, form.period, form.results);
  } catch (const Error&) {
    return std::nullopt;  // A function is not defined for all values.
  }
  return form;
}

}  // namespace bittrue::verify
