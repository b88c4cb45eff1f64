#include "conformance/diagnose/explain.h"

#include <algorithm>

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
    Rule{Rounding::kDoubleTiesUp, "ties-up",
         "twice, both times with ties up"},
    Rule{Rounding::kSingle, "single", "in one step, with ties up"},
    Rule{Rounding::kTruncate, "truncate", "towards minus infinity"},
    Rule{Rounding::kFloat32, "float", "in float32, with ties to even"},
    Rule{Rounding::kQ15, "q15", "in one step with ties up, by the multiplier's top 15 bits"},
    Rule{Rounding::kFloat64, "float64", "in double precision, with ties away from zero"}};
constexpr size_t kCommonRules = 5;

void AddStage(const OutputStage& stage, size_t channel, int64_t sum, Working& working) {
  const Multiplier multiplier = stage.multiplier(channel);
  const auto own = std::find_if(kRules.begin(), kRules.end(),
                                [&](const Rule& rule) { return rule.rounding == stage.rounding; });
  const Rule rule =
      own != kRules.end() ? *own : Rule{stage.rounding, "runtime", "by this runtime's own rule"};
  const int64_t rescaled = Rescale(sum, multiplier, stage.rounding);
  working.rounding = rule.name;
  working.lines.insert(
      working.lines.end(),
      {{"multiplier", multiplier.fraction, fmt::format("a scale of {:.9g}", multiplier.real())},
       {"shift", 31 - multiplier.exponent, "to the right"},
       {"rescaled", rescaled,
        fmt::format("{:.6f}, rounded {}", static_cast<double>(sum) * multiplier.real(),
                    rule.formula)},
       {"zero_point", stage.zero_point, ""},
       {"clamped", stage.Apply(sum, channel),
        fmt::format("{}, kept from {} to {}", rescaled + stage.zero_point, stage.range.min,
                    stage.range.max)}});
  for (const Rule& other : std::span(kRules).first(kCommonRules)) {
    if (other.rounding == stage.rounding) continue;
    working.other_roundings.emplace_back(
        other.name,
        stage.range.Clamp(int64_t{Rescale(sum, multiplier, other.rounding)} + stage.zero_point));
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

template <class Visit>
void ForEachTapOf(const Window& window, int64_t pixel, Visit visit) {
  const std::vector<int> at =
      Coordinates({window.batches, window.y.output, window.x.output}, pixel);
  window.ForEachTap(at[0], at[1], at[2], visit);
}

Working WorkConvolution(const Session& session, const LayerDescription& description, int64_t pixel,
                        int channel) {
  const Convolution& core = *description.convolution();
  const ConvolutionGeometry& geometry = core.geometry;
  const int inputs = geometry.group_inputs();
  const int64_t plane = int64_t{geometry.window.y.input} * geometry.window.x.input;
  Working working;
  ForEachTapOf(geometry.window, pixel, [&](int64_t tap, int64_t source) {
    for (int k = 0; k < inputs; ++k) {
      const int from = channel / geometry.group_outputs() * inputs + k;
      working.terms.push_back(TermAt(
          session, description.inputs[0],
          description.planar ? from * plane + source : source * geometry.input_channels + from,
          core.input_zero_point, core.weights[channel * geometry.depth() + tap * inputs + k]));
    }
  });
  working.padded_terms = geometry.depth() - std::ssize(working.terms);
  const int64_t sum = SumOfTerms(working);
  working.lines = {{"sum", sum, "of the products"},
                   {"bias", core.bias[channel], ""},
                   {"accumulator", sum + core.bias[channel], ""}};
  AddStage(core.stage, channel, sum + core.bias[channel], working);
  return working;
}

Working WorkPooling(const Session& session, TensorId input, const Pooling& layer, int64_t element) {
  Working working;
  ForEachTapOf(layer.window, element / layer.channels, [&](int64_t, int64_t source) {
    working.terms.push_back(
        TermAt(session, input, source * layer.channels + element % layer.channels, 0, 1));
  });
  const int64_t count = std::ssize(working.terms);
  working.padded_terms = int64_t{layer.window.y.taps} * layer.window.x.taps - count;
  if (layer.kind == Pooling::Kind::kAverage) {
    const int64_t sum = SumOfTerms(working);
    working.lines = {{"sum", sum, "of the stored values"},
                     {"average", DivideTiesAway(sum, count),
                      fmt::format("of {}, with ties away from zero", count)}};
  } else {
    const auto less = [](const Working::Term& a, const Working::Term& b) {
      return a.value < b.value;
    };
    working.lines = {
        {"maximum", std::max_element(working.terms.begin(), working.terms.end(), less)->value, ""}};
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
  if (description->sequel) result.sequel = description->sequel->name;
  if (const auto* pooling = std::get_if<Pooling>(&description->arithmetic)) {
    result.workings = {WorkPooling(session, description->inputs[0], *pooling, element)};
  } else if (const auto* binary = std::get_if<QuantizedBinary>(&description->arithmetic)) {
    result.workings = {WorkBinary(session, *description, *binary, element)};
  } else {
    const ConvolutionGeometry& geometry = description->convolution()->geometry;
    const int64_t pixels = tensor.elements() / geometry.output_channels;
    const auto channel = static_cast<int>(description->planar ? element / pixels
                                                              : element % geometry.output_channels);
    const int64_t pixel =
        description->planar ? element % pixels : element / geometry.output_channels;
    const int shrink = description->sequel ? description->sequel->shrink : 1;
    const int width = shrink > 1 ? tensor.shape.back() : geometry.window.x.output;
    for (int k = 0; k < shrink * shrink; ++k) {
      const int y = static_cast<int>(pixel / width) * shrink + k / shrink,
                x = static_cast<int>(pixel % width) * shrink + k % shrink;
      if (shrink > 1 && (y >= geometry.window.y.output || x >= geometry.window.x.output)) continue;
      result.workings.push_back(WorkConvolution(
          session, *description, int64_t{y} * geometry.window.x.output + x, channel));
      if (shrink > 1) result.workings.back().coordinates = {0, channel, y, x};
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
  const auto layer = std::find_if(layers.begin(), layers.end(), [&](const Layer& l) {
    return l.index == layer_index && !l.outputs.empty();
  });
  ExplainedValue result{layer == layers.end() ? nullptr : &*layer, frame};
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
