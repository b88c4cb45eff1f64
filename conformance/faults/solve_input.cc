// The input that a first convolution was given: the right one moved or rescaled, or any other.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/lists.h"
#include "base/text.h"
#include "conformance/faults/solvers.h"

namespace bittrue {
namespace {

// Limits that keep this to a tenth of a second.
constexpr int64_t kMostProducts = 1 << 20, kIterations = 80;

// Each value that is not clamped is one linear equation in the input, true to half a step:
// terms * (the device's input - the given one) = error, in steps of the output.
struct InputEquation {
  std::vector<std::pair<int32_t, float>> terms;
  double error = 0;
};

// One output's products: each a position in the input, and its weight.
struct Products {
  std::vector<std::pair<int64_t, int16_t>> terms;
  int channel = 0;
  int64_t actual = 0;
};

std::vector<Products> ProductsAt(const Symptom& symptom, const std::vector<int64_t>& elements) {
  LayerDescription layer = *symptom.layer.description;
  for (int channel = 0; channel < layer.convolution()->geometry.output_channels; ++channel)
    Append(layer.convolution()->weights, symptom.layer.WeightsOf(channel));
  return Mapped(elements, [&](int64_t i) {
    Products products{.actual = symptom.last().actual[i]};
    products.channel = ForEachProduct(layer, i, [&](int64_t source, int16_t weight) {
      products.terms.emplace_back(source, weight);
    });
    return products;
  });
}

// The device's input at a position, from the given one.
using InputChange = std::function<int64_t(const std::vector<int32_t>& given, int64_t position)>;

Fault InputChangeFault(std::string summary, const InputChange& change) {
  return Solved(OnConvolution("input-differs", std::move(summary),
                              [change](Convolution& core, AlteredLayer& layer) {
                                layer.alter_input = [change, type = core.input_type](Bytes& bytes) {
                                  const std::vector<int32_t> given = Widened(type, bytes);
                                  for (int64_t k = 0; k < std::ssize(given); ++k)
                                    StoreInteger(type, bytes.data(), k, change(given, k));
                                };
                                return true;
                              }),
                2);
}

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
  std::vector<int64_t> unclamped;
  for (int64_t i = 0; i < std::ssize(last.known); ++i) {
    if (last.known[i] && last.actual[i] > core->stage.range.min &&
        last.actual[i] < core->stage.range.max)
      unclamped.push_back(i);
  }
  const std::vector<int32_t> values = Widened(core->input_type, given);
  std::vector<InputEquation> equations;
  double errors = 0;
  for (const Products& products : ProductsAt(symptom, unclamped)) {
    const double scale = core->stage.multiplier(products.channel).real();
    InputEquation& equation = equations.emplace_back();
    int64_t sum = core->bias[products.channel];
    for (const auto& [source, weight] : products.terms) {
      equation.terms.emplace_back(source, scale * weight);
      sum += int64_t{values[source] - core->input_zero_point} * weight;
    }
    equation.error = static_cast<double>(products.actual - core->stage.zero_point) -
                     scale * static_cast<double>(sum);
    errors += equation.error * equation.error;
  }
  // Some input fits any few values, and errors no larger than a rounding's.
  if (equations.size() < unknowns + unknowns / 3 + 64 ||
      errors < static_cast<double>(equations.size()))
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
    const double value = values[k] + std::round(changes[k]);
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

Proposals SolveInputChange(const Symptom& symptom) {
  constexpr int64_t kFurthest = 2048, kLargestOffset = 128, kDeepest = 2048;
  constexpr size_t kMostProposals = 8;
  const Convolution* core = symptom.convolution();
  if (core == nullptr || !symptom.reads_model_input || core->geometry.depth() > kDeepest) return {};
  const Sighting& last = symptom.last();
  std::vector<int64_t> sample = last.Sample(48, 16);
  std::stable_partition(sample.begin(), sample.end(),
                        [&](int64_t i) { return !IsCommon(symptom.layer.output, last.actual[i]); });
  const std::vector<Products> equations = ProductsAt(symptom, sample);
  const std::vector<int32_t> given = Widened(core->input_type, last.frame.inputs[0]);
  const int32_t zero_point = core->input_zero_point;
  Proposals proposals;
  const auto propose = [&](const auto& change, const auto& summary) {
    for (const Products& products : equations) {
      int64_t sum = core->bias[products.channel];
      for (const auto& [source, weight] : products.terms)
        sum += (change(given, source) - zero_point) * weight;
      if (symptom.layer.Stage(sum, products.channel) != products.actual) return;
    }
    if (proposals.size() < kMostProposals) proposals.push_back(InputChangeFault(summary(), change));
  };
  const int64_t count = std::ssize(given);
  for (int64_t step = 2; step <= 2 * std::min(count / 2, kFurthest); ++step) {
    const int64_t early = step % 2 == 0 ? step / 2 : -step / 2;
    for (const std::optional<int32_t> gap :
         {std::optional(0), std::optional(zero_point), std::optional<int32_t>()}) {
      propose(
          [=](const std::vector<int32_t>& values, int64_t k) -> int64_t {
            const bool inside = k + early >= 0 && k + early < count;
            return inside ? values[k + early] : gap ? *gap : values[(k + early + count) % count];
          },
          [&] {
            return fmt::format(
                "the model ran on another input: the one given, {} too {} frame of a stream",
                Counted(step / 2, "value"),
                early > 0 ? "early, as in a later" : "late, as in an earlier");
          });
    }
  }
  std::vector<double> gains = {1, -1, 3, 4, 0.125, 255.0 / 256, 256.0 / 255};
  for (int twentieths = 1; twentieths <= 40; ++twentieths) gains.push_back(twentieths / 20.0);
  const Range type = RangeOf(core->input_type);
  for (const double gain : gains) {
    // About the zero point and about the stored value 0, fractions are rounded differently.
    for (const int32_t centre : {zero_point, 0}) {
      for (int64_t step = 1; step <= 2 * kLargestOffset + 1; ++step) {
        const int64_t offset = step % 2 == 0 ? step / 2 : -(step / 2);
        if (centre != zero_point && offset != 0) break;
        for (double (*round)(double) :
             std::array<double (*)(double), 3>{std::nearbyint, std::round, std::floor}) {
          propose(
              [=](const std::vector<int32_t>& values, int64_t k) {
                return type.Clamp(static_cast<int64_t>(round(gain * (values[k] - centre))) +
                                  centre + offset);
              },
              [&] {
                return fmt::format(
                    "the input is {:.4g} times the one given, about the stored value {}, and {:+} "
                    "steps",
                    gain, centre, offset);
              });
        }
      }
    }
  }
  return proposals;
}

Proposals SolveInput(const Symptom& symptom) {
  const std::optional<Bytes> fit = FitInput(symptom);
  if (!fit) return {};
  Proposals proposals = {
      Solved(OnConvolution("input-differs",
                           "the layer is right, but ran on another input than the one given, "
                           "such as an earlier frame's. In that input, " +
                               DescribeFit(symptom, *fit),
                           [input = *fit](Convolution&, AlteredLayer& layer) {
                             layer.alter_input = [input](Bytes& bytes) { bytes = input; };
                             return true;
                           }),
             std::ssize(*fit) / 2)};
  proposals[0].of_one_frame = true;
  return proposals;
}

std::optional<std::string> DescribeOtherInput(const Symptom& symptom) {
  const std::optional<Bytes> fit = FitInput(symptom);
  if (!fit) return std::nullopt;
  return "to within rounding, these are the layer's values for another input, so compare the "
         "input too. As far as they show that input, " +
         DescribeFit(symptom, *fit);
}

}  // namespace bittrue
