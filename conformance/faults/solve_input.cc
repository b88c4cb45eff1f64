// The input that a first convolution was given. Each value that is not clamped is one linear
// equation in it, true to half a step, and such a layer often has far more outputs than inputs.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/lists.h"
#include "base/text.h"
#include "conformance/faults/solvers.h"

namespace bittrue {
namespace {

// Limits that keep this to a tenth of a second.
constexpr int64_t kMostProducts = 1 << 20, kIterations = 80;

// terms * (the device's input - the given one) = error, in steps of the output.
struct InputEquation {
  std::vector<std::pair<int32_t, float>> terms;
  double error = 0;
};

double SquaredLength(const std::vector<double>& values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

// Least squares by conjugate gradients. Leaves what is not explained in each `error`.
std::vector<double> LeastSquares(std::vector<InputEquation>& equations, size_t unknowns) {
  std::vector<double> solution(unknowns), direction(unknowns), images(equations.size());
  double previous = INFINITY;
  for (int64_t iteration = 0; iteration < kIterations; ++iteration) {
    std::vector<double> gradient(unknowns);
    for (const InputEquation& equation : equations) {
      for (const auto& [k, factor] : equation.terms) gradient[k] += factor * equation.error;
    }
    const double length = SquaredLength(gradient);
    if (length < 1e-6) break;
    for (size_t k = 0; k < unknowns; ++k)
      direction[k] = gradient[k] + length / previous * direction[k];
    previous = length;
    for (size_t n = 0; n < equations.size(); ++n) {
      images[n] = 0;
      for (const auto& [k, factor] : equations[n].terms) images[n] += factor * direction[k];
    }
    const double step = length / SquaredLength(images);
    for (size_t k = 0; k < unknowns; ++k) solution[k] += step * direction[k];
    for (size_t n = 0; n < equations.size(); ++n) equations[n].error -= step * images[n];
  }
  return solution;
}

// Whole numbers near the least squares. It takes the surest first, and solves for the rest again.
std::vector<double> WholeSolution(std::vector<InputEquation> equations,
                                  std::vector<double> solution) {
  std::vector<bool> fixed(solution.size());
  for (const double reach : {0.1, 0.2, 0.3, 0.5}) {
    std::vector<double> moves(solution.size());
    for (size_t k = 0; k < solution.size(); ++k) {
      const double move = std::round(solution[k]) - solution[k];
      if (fixed[k] || std::abs(move) > reach) continue;
      fixed[k] = true;
      solution[k] += moves[k] = move;
    }
    for (InputEquation& equation : equations) {
      for (const auto& [k, factor] : equation.terms) equation.error -= factor * moves[k];
      std::erase_if(equation.terms, [&](const auto& term) { return fixed[term.first]; });
    }
    const std::vector<double> more = LeastSquares(equations, solution.size());
    for (size_t k = 0; k < solution.size(); ++k) solution[k] += more[k];
  }
  return solution;
}

std::optional<Bytes> FitInput(const Symptom& symptom) {
  const Convolution* core = symptom.convolution();
  if (core == nullptr || !symptom.reads_model_input || core->geometry.macs() > kMostProducts ||
      !core->stage.slopes.empty())
    return std::nullopt;
  const Sighting& last = symptom.last();
  const ByteSpan given = last.frame.inputs[0];
  const size_t unknowns = given.size() / SizeOf(core->input_type);
  LayerDescription layer = *symptom.layer.description;
  for (int channel = 0; channel < core->geometry.output_channels; ++channel)
    Append(layer.convolution()->weights, symptom.layer.WeightsOf(channel));
  const Axis axis = symptom.layer.channels();
  std::vector<InputEquation> equations;
  double errors = 0;
  for (int64_t i = 0; i < std::ssize(last.known); ++i) {
    const Range clamp = core->stage.range;
    if (!last.known[i] || last.actual[i] <= clamp.min || last.actual[i] >= clamp.max) continue;
    const double scale = core->stage.multiplier(axis.SliceOf(i)).real();
    InputEquation& equation = equations.emplace_back();
    int64_t sum = core->bias[axis.SliceOf(i)];
    ForEachProduct(layer, i, [&](int64_t source, int16_t weight) {
      equation.terms.emplace_back(source, scale * weight);
      sum +=
          (LoadInteger(core->input_type, given.data(), source) - core->input_zero_point) * weight;
    });
    equation.error = last.actual[i] - core->stage.zero_point - scale * static_cast<double>(sum);
    errors += equation.error * equation.error;
  }
  // Some input fits any few values, and errors no larger than a rounding's.
  if (equations.size() < unknowns + unknowns / 3 + 64 || errors < static_cast<double>(equations.size()))
    return std::nullopt;
  std::vector<double> changes = LeastSquares(equations, unknowns);
  double left = 0;
  for (const InputEquation& equation : equations) left += equation.error * equation.error;
  // Rounding alone leaves a deviation of 0.29 steps.
  if (std::sqrt(left / static_cast<double>(equations.size() - unknowns)) > 0.35)
    return std::nullopt;
  changes = WholeSolution(std::move(equations), std::move(changes));
  Bytes input = ToBytes(given);
  for (size_t k = 0; k < unknowns; ++k) {
    const double value = LoadReal(core->input_type, given.data(), k) + std::round(changes[k]);
    StoreInteger(core->input_type, input.data(), k,
                 TruncateSaturating(value, RangeOf(core->input_type)));
  }
  return input;
}

std::string DescribeFit(const Symptom& symptom, const Bytes& input) {
  const Convolution& core = *symptom.convolution();
  const Window& window = core.geometry.window;
  Shape shape = {window.batches, window.y.input, window.x.input, core.geometry.input_channels};
  if (symptom.layer.description->planar)
    std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  const TensorInfo tensor{"", core.input_type, shape, {{{1, core.input_zero_point}}}};
  return Join(DescribeErrors({tensor,
                              symptom.last().frame.inputs[0],
                              {input},
                              symptom.layer.description->planar ? -3 : -1}),
              "; ");
}

}  // namespace

Proposals SolveInput(const Symptom& symptom) {
  const std::optional<Bytes> fit = FitInput(symptom);
  if (!fit) return {};
  return {Solved(OnConvolution("input-differs",
                               "the layer is right, but ran on another input than the one given, "
                               "such as an earlier frame's. In that input, " +
                                   DescribeFit(symptom, *fit),
                               [input = *fit](Convolution&, AlteredLayer& layer) {
                                 layer.alter_input = [input](Bytes& bytes) { bytes = input; };
                                 return true;
                               }),
                 std::ssize(*fit) / 2)};
}

std::optional<std::string> DescribeOtherInput(const Symptom& symptom) {
  const std::optional<Bytes> fit = FitInput(symptom);
  if (!fit) return std::nullopt;
  return "to within rounding, these are the layer's values for another input, so dump the input "
         "too. As far as they show that input, " +
         DescribeFit(symptom, *fit);
}

}  // namespace bittrue
