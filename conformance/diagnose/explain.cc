#include "conformance/diagnose/explain.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/error.h"
#include "sim/description.h"

namespace bittrue {
namespace {

struct Rule {
  Rounding rounding;
  const char* name;
  const char* formula;
};

constexpr std::array kRules = {
    Rule{Rounding::kDouble, "double",
         "twice: after 31 bits with ties up, then with ties away from zero"},
    Rule{Rounding::kDoubleTiesUp, "ties-up", "twice, both times with ties up"},
    Rule{Rounding::kSingle, "single", "in one step, with ties up"},
    Rule{Rounding::kTruncate, "truncate", "towards minus infinity"},
    Rule{Rounding::kFloat32, "float", "in float32, with ties to even"},
    Rule{Rounding::kQ15, "q15", "in one step with ties up, by the multiplier's top 15 bits"},
    Rule{Rounding::kShiftFirst, "shift-first",
         "twice with ties up: after the shift, then after the multiplier's top 15 bits"},
    Rule{Rounding::kFloat64, "float64", "in double precision, with ties away from zero"}};
constexpr size_t kCommonRules = 5;

void AddStage(OutputStage stage, size_t channel, int64_t sum, Working& working) {
  stage.rounding = stage.rounding_of(channel);
  const Multiplier multiplier = stage.multiplier(channel);
  const auto own = std::ranges::find(kRules, stage.rounding, &Rule::rounding);
  const Rule rule =
      own != kRules.end() ? *own : Rule{stage.rounding, "runtime", "by this runtime's own rule"};
  const int64_t rescaled = stage.Rescaled(sum, channel), sloped = stage.Sloped(sum, channel);
  if (sum < 0 && !stage.slopes.empty()) {
    working.lines.push_back(
        {"sloped", sloped,
         fmt::format("times {} / 2^{}, rounded down", stage.slopes[channel], stage.slope_shift)});
  }
  // A stage that saturates has multipliers of 8 bits, which are shown as its device has them.
  const int spare = stage.saturates
                        ? std::min(std::countr_zero(static_cast<uint32_t>(multiplier.fraction)), 23)
                        : 0;
  working.rounding = rule.name;
  working.lines.insert(
      working.lines.end(),
      {{"multiplier", multiplier.fraction >> spare,
        fmt::format("a scale of {:.9g}", multiplier.real())},
       {"shift", 31 - multiplier.exponent - spare, "to the right"},
       {"rescaled", rescaled,
        fmt::format("{:.6f}, rounded {}{}", static_cast<double>(sloped) * multiplier.real(),
                    rule.formula,
                    stage.dropped_bits == 0
                        ? ""
                        : fmt::format(", to {} more bits, which are cut off", stage.dropped_bits))},
       {"zero_point", stage.zero_point, ""},
       {"clamped", stage.Apply(sum, channel),
        fmt::format("{}, kept from {} to {}", rescaled + stage.zero_point, stage.range.min,
                    stage.range.max)}});
  for (const Rule& other : std::span(kRules).first(kCommonRules)) {
    if (other.rounding == stage.rounding) continue;
    OutputStage rival = stage;
    rival.rounding = other.rounding;
    rival.first_tail_channel = SIZE_MAX;
    working.other_roundings.emplace_back(other.name, rival.Apply(sum, channel));
  }
}

Working::Term TermAt(const Session& session, TensorId id, int64_t element, int32_t zero_point,
                     int64_t weight) {
  const TensorInfo& tensor = session.program().info(id);
  const int64_t stored = LoadInteger(tensor.type, session.Read(id).data(), element);
  return {Coordinates(tensor.shape, element), stored, stored - zero_point, weight};
}

int64_t SumOfTerms(const Working& working) {
  int64_t sum = 0;
  for (const Working::Term& term : working.terms) sum += term.value * term.weight;
  return sum;
}

Working WorkConvolution(const Session& session, const LayerDescription& description,
                        int64_t element) {
  const Convolution& core = *description.convolution();
  Working working;
  const int channel = ForEachProduct(description, element, [&](int64_t source, int16_t weight) {
    working.terms.push_back(
        TermAt(session, description.inputs[0], source, core.input_zero_point, weight));
  });
  working.padded_terms = core.geometry.depth() - std::ssize(working.terms);
  const int64_t sum = SumOfTerms(working);
  working.lines = {{"sum", sum, "of the products"},
                   {"bias", core.bias[channel], ""},
                   {"accumulator", sum + core.bias[channel], ""}};
  AddStage(core.stage, channel, sum + core.bias[channel], working);
  return working;
}

Working WorkPooling(const Session& session, TensorId input, const Pooling& layer, int64_t element) {
  Working working;
  const Window& window = layer.window;
  const std::vector<int> at =
      Coordinates({window.batches, window.y.output, window.x.output}, element / layer.channels);
  window.ForEachTap(at[0], at[1], at[2], [&](int64_t, int64_t source) {
    working.terms.push_back(
        TermAt(session, input, source * layer.channels + element % layer.channels, 0, 1));
  });
  const int64_t count = std::ssize(working.terms);
  working.padded_terms = int64_t{layer.window.y.taps} * layer.window.x.taps - count;
  if (const std::optional<Pooling::Reciprocal>& reciprocal = layer.reciprocal) {
    const int64_t sum = SumOfTerms(working), weight = reciprocal->Weight(window, at[1], at[2]);
    working.lines = {
        {"sum", sum, "of the stored values"},
        {"multiplier", weight, fmt::format("2^{} over the window's area", reciprocal->bits)},
        {"shift", reciprocal->shift, "to the right"},
        {"average", ShiftRightTiesUp(sum * weight, reciprocal->shift), "with ties up"}};
  } else if (layer.kind == Pooling::Kind::kAverage) {
    const int64_t sum = SumOfTerms(working);
    working.lines = {{"sum", sum, "of the stored values"},
                     {"average", DivideTiesAway(sum, count),
                      fmt::format("of {}, with ties away from zero", count)}};
  } else {
    working.lines = {{"maximum", std::ranges::max(working.terms, {}, &Working::Term::value).value}};
  }
  working.lines.push_back({"clamped", layer.range.Clamp(working.lines.back().value),
                           fmt::format("kept from {} to {}", layer.range.min, layer.range.max)});
  return working;
}

Working WorkBinary(const Session& session, const LayerDescription& description,
                   const QuantizedBinary& layer, int64_t element) {
  using enum QuantizedBinary::Kind;
  if (layer.kind == kDivide) Refuse("a quotient's arithmetic cannot be shown");
  Working working;
  layer.walk.ForEach([&](int64_t index, const Walk::Offsets& at) {
    for (size_t side = 0; index == element && side < 2; ++side)
      working.terms.push_back(
          TermAt(session, description.inputs[side], at[side], layer.operands[side].zero_point, 1));
  });
  std::array<int64_t, 2> values = {working.terms[0].value, working.terms[1].value};
  const bool multiplies = layer.kind == kMultiply || layer.kind == kPrelu;
  for (size_t side = 0; !multiplies && side < 2; ++side) {
    const OperandScaling& scaling = layer.operands[side];
    values[side] = scaling.Apply(working.terms[side].stored);
    working.lines.push_back({side == 0 ? "first" : "second", values[side],
                             fmt::format("{} << {}, times {:.9g}", working.terms[side].value,
                                         scaling.left_shift, scaling.multiplier.real())});
  }
  const auto [a, b] = values;
  const bool passes = layer.kind == kPrelu && a >= 0;
  working.lines.push_back(
      passes               ? Working::Line{"accumulator", a, "the first, which is not negative"}
      : multiplies         ? Working::Line{"accumulator", a * b, "their product"}
      : layer.kind == kAdd ? Working::Line{"accumulator", a + b, "their sum"}
      : layer.kind == kSubtract
          ? Working::Line{"accumulator", a - b, "their difference"}
          : Working::Line{"accumulator", (a - b) * (a - b), "the square of their difference"});
  AddStage(layer.stage, layer.kind == kPrelu && !passes ? 1 : 0, working.lines.back().value,
           working);
  return working;
}

Working WorkFold(const Session& session, const LayerDescription& description,
                 const WeightedFold& layer, int64_t element) {
  // In the order of WeightedFold::Kind.
  constexpr std::array kNames = {"sum", "product", "minimum", "maximum"};
  Working working;
  const std::vector<int> at = Coordinates(layer.shape, element);
  int64_t fold = 0;
  for (size_t k = 0; k < layer.terms.size(); ++k) {
    const WeightedFold::Term& term = layer.terms[k];
    const std::vector<int64_t> strides = BroadcastStrides(term.shape, layer.shape);
    const int64_t source = std::inner_product(at.begin(), at.end(), strides.begin(), int64_t{0});
    working.terms.push_back(
        TermAt(session, description.inputs[k], source, term.zero_point, term.weight));
    const int64_t value = working.terms.back().value * term.weight;
    fold = k == 0 ? value : layer.Combine(fold, value);
  }
  working.lines = {{kNames[static_cast<size_t>(layer.kind)], fold, "of the weighted values"},
                   {"bias", layer.bias, ""},
                   {"accumulator", fold + layer.bias, ""}};
  AddStage(layer.stage, 0, fold + layer.bias, working);
  return working;
}

int64_t FlatIndex(const TensorInfo& tensor, std::vector<int> position) {
  const Shape& shape = tensor.shape;
  if (position.size() == 1 && position[0] >= 0 && position[0] < tensor.elements())
    return position[0];
  while (position.size() < shape.size() && shape[shape.size() - position.size() - 1] == 1)
    position.insert(position.begin(), 0);
  const bool fits = std::equal(position.begin(), position.end(), shape.begin(), shape.end(),
                               [](int at, int size) { return at >= 0 && at < size; });
  Require(fits, "expected a flat index below {}, or coordinates inside {}", tensor.elements(),
          ToString(shape));
  int64_t flat = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) flat = flat * shape[axis] + position[axis];
  return flat;
}

void Fill(const Session& session, const std::vector<int>& position, ExplainedValue& result) {
  const TensorId id = result.layer->outputs[0];
  const TensorInfo& tensor = session.program().info(id);
  const int64_t element = FlatIndex(tensor, position);
  const std::optional<LayerDescription> description = CheckedDescription(session, *result.layer);
  if (!description)
    Refuse(
        "only integer convolutions, fully connected layers, pooling, sums and products can be "
        "shown step by step");
  result.coordinates = Coordinates(tensor.shape, element);
  result.value = LoadInteger(tensor.type, session.Read(id).data(), element);
  if (description->post_op) result.post_op = description->post_op->name;
  if (const auto* pooling = std::get_if<Pooling>(&description->arithmetic)) {
    result.workings = {WorkPooling(session, description->inputs[0], *pooling, element)};
  } else if (const auto* binary = std::get_if<QuantizedBinary>(&description->arithmetic)) {
    result.workings = {WorkBinary(session, *description, *binary, element)};
  } else if (const auto* fold = std::get_if<WeightedFold>(&description->arithmetic)) {
    result.workings = {WorkFold(session, *description, *fold, element)};
  } else if (const int shrink = description->post_op ? description->post_op->shrink : 1;
             shrink == 1) {
    result.workings = {WorkConvolution(session, *description, element)};
  } else {
    // Only planar layers pool their own values.
    const Window& window = description->convolution()->geometry.window;
    const std::vector<int>& at = result.coordinates;
    for (int y = at[2] * shrink; y < std::min((at[2] + 1) * shrink, window.y.output); ++y) {
      for (int x = at[3] * shrink; x < std::min((at[3] + 1) * shrink, window.x.output); ++x) {
        result.workings.push_back(WorkConvolution(
            session, *description, (int64_t{at[1]} * window.y.output + y) * window.x.output + x));
        result.workings.back().coordinates = {0, at[1], y, x};
      }
    }
  }
}

}  // namespace

ExplainedValue Explain(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                       int64_t frame, int layer_index, const std::vector<int>& position) {
  inputs.RequireFit(*program);
  Require(frame >= 0 && frame < inputs.frames(), "expected a frame below {}, found {}",
          inputs.frames(), frame);
  const std::vector<Layer>& layers = program->layers;
  const auto layer = std::ranges::find_if(
      layers, [&](const Layer& l) { return l.index == layer_index && !l.outputs.empty(); });
  ExplainedValue result{layer == layers.end() ? nullptr : &*layer, frame};
  result.program = program;
  Session session(program);
  InFile(program->file, [&] {
    Require(result.layer != nullptr, "no layer {} has an output; `inspect` lists them",
            layer_index);
    for (int64_t earlier = 0; program->state_bytes > 0 && earlier < frame; ++earlier) {
      inputs.Feed(earlier, session);
      session.Run();
    }
    inputs.Feed(frame, session);
    session.Run([&](size_t done) {
      if (&layers[done] == result.layer)
        AtPlace(Describe(*layer), [&] { Fill(session, position, result); });
    });
  });
  return result;
}

}  // namespace bittrue
