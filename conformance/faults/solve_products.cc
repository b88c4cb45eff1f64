// Faults inside a convolution's sums: a zero point or padding that is off, products that are left
// out, and single wrong weights.
#include <algorithm>
#include <map>
#include <numeric>

#include "base/text.h"
#include "conformance/faults/solvers.h"

namespace bittrue {
namespace {

// One of the device's values, with all that goes into it.
struct Equation {
  WindowCells cells;
  int64_t sum = 0, actual = 0;
};

Equation EquationAt(const Symptom& symptom, const Sighting& sighting, int64_t element) {
  Equation equation{symptom.layer.CellsAt(sighting.frame.inputs[0], element)};
  equation.sum = symptom.layer.SumOf(equation.cells);
  equation.actual = sighting.actual[element];
  return equation;
}

std::vector<Equation> SomeEquations(const Symptom& symptom) {
  std::vector<Equation> equations;
  for (const int64_t i : symptom.last().Sample(64, 64))
    equations.push_back(EquationAt(symptom, symptom.last(), i));
  return equations;
}

// The n in `range` for which each sum, plus n * unit(cells), gives the device's value.
template <class Unit>
std::optional<Range> SolveMultiple(const AlteredLayer& layer,
                                   const std::vector<Equation>& equations, Range range, Unit unit) {
  for (const Equation& equation : equations) {
    const int64_t step = unit(equation.cells);
    const auto gives = [&](int64_t n) {
      // Some rules wrap a sum that is far out of range, and the search needs a value that only
      // rises.
      const int64_t sum = equation.sum + n * step;
      return layer.Stage(SizeOf(layer.output.type) == 1 ? Saturated(sum, 28) : sum,
                         equation.cells.channel);
    };
    if (!Narrow(range, equation.actual, gives)) return std::nullopt;
  }
  return range;
}

// The sum of term(k) over the cells that are inside the image, or over the others.
template <class Term>
int64_t SumOver(const WindowCells& cells, bool inside, Term term) {
  int64_t sum = 0;
  for (size_t k = 0; k < cells.stored.size(); ++k) sum += cells.inside[k] == inside ? term(k) : 0;
  return sum;
}

// The products of a sum, in the groups over which a kernel loops.
struct Loop {
  std::string_view noun;
  int64_t count = 0, stride = 1;
};

// Groups [first, end) of a loop are taken `times` times.
Fault MiscountFault(const Loop& loop, int64_t first, int64_t end, int times) {
  const std::string which = end - first == 1
                                ? fmt::format("{} {}", loop.noun, first)
                                : fmt::format("{}s {} to {}", loop.noun, first, end - 1);
  return Solved(
      OnConvolution("products-missing",
                    fmt::format("every sum {} {} of {}", times == 0 ? "leaves out" : "counts twice",
                                which, loop.count),
                    [=](Convolution& core, AlteredLayer& layer) {
                      layer.weight_at = [=, depth = core.geometry.depth()](
                                            std::span<const int16_t> weights, int64_t k) {
                        const int64_t group = k % depth / loop.stride % loop.count;
                        return weights[k] * (group >= first && group < end ? times : 1);
                      };
                      return true;
                    }),
      1);
}

struct WrongWeight {
  int64_t position = 0;
  int change = 0;
  std::string summary;
};

// Of all single weights that would give the channel's values, prefers one with an inverted bit.
std::optional<WrongWeight> SolveWeightOf(const Symptom& symptom, int channel) {
  constexpr int64_t kMostCells = 1 << 21;
  const Convolution& core = *symptom.convolution();
  const LayerDescription& description = *symptom.layer.description;
  const Axis axis = symptom.layer.channels();
  const int64_t depth = core.geometry.depth();
  std::vector<Equation> equations;
  for (const bool wrong : {true, false}) {
    for (const Sighting& sighting : symptom.sightings) {
      for (int64_t k = 0; k < std::ssize(sighting.known) / axis.count; ++k) {
        const int64_t i = axis.ElementOf(channel, k);
        if (sighting.known[i] && (sighting.actual[i] != sighting.expected[i]) == wrong &&
            std::ssize(equations) * depth < kMostCells)
          equations.push_back(EquationAt(symptom, sighting, i));
      }
    }
  }
  const Range type = RangeOf(description.weight_type);
  std::optional<WrongWeight> found;
  for (int64_t k = 0; k < depth; ++k) {
    const int64_t stored = symptom.layer.WeightsOf(channel)[k] + description.weight_zero_point;
    const std::optional<Range> changes = SolveMultiple(
        symptom.layer, equations,
        {std::min<int64_t>(type.min - stored, 0), std::max<int64_t>(type.max - stored, 0)},
        [&](const WindowCells& cells) { return cells.stored[k] - core.input_zero_point; });
    if (!changes) continue;
    const std::vector<int> at = Coordinates(
        {core.geometry.window.y.taps, core.geometry.window.x.taps, core.geometry.group_inputs()},
        k);
    const auto wrong_weight = [&](int64_t change, const std::string& how) {
      return WrongWeight{
          channel * depth + k, static_cast<int>(change),
          fmt::format("the weight of channel {} at row {}, column {}, input {} is {}{}, not {}{}",
                      channel, at[0], at[1], at[2], changes->min < changes->max ? "about " : "",
                      stored + change, stored, how)};
    };
    for (int bit = 0; bit < 8 * static_cast<int>(SizeOf(description.weight_type)); ++bit) {
      const int64_t span = type.max - type.min + 1;
      const int64_t change = (((stored ^ (1 << bit)) - type.min) & (span - 1)) + type.min - stored;
      if (changes->Contains(change))
        return wrong_weight(change, fmt::format(", as if bit {} were inverted", bit));
    }
    if (!found) found = wrong_weight((changes->min + changes->max) / 2, "");
  }
  return found;
}

}  // namespace

Proposals SolveOffsets(const Symptom& symptom) {
  const Convolution* core = symptom.convolution();
  if (core == nullptr) return {};
  const std::vector<Equation> equations = SomeEquations(symptom);
  const int32_t zero_point = core->input_zero_point;
  const int32_t weight_zero_point = symptom.layer.description->weight_zero_point;
  Proposals proposals;
  const auto propose = [&](const auto& unit, const std::function<Fault(int32_t)>& fault) {
    const std::optional<Range> range = SolveMultiple(symptom.layer, equations, {-255, 255}, unit);
    if (!range) return;
    // From the nearest to the model's own: the sample may allow more than all the values do.
    const int64_t nearest = range->Clamp(0), step = nearest == range->min ? 1 : -1;
    for (int64_t n = nearest; range->Contains(n) && std::abs(n - nearest) < 8; n += step)
      proposals.push_back(Solved(fault(static_cast<int32_t>(n)), 1));
  };
  const auto weights = [](const WindowCells& cells, bool inside) {
    return SumOver(cells, inside, [&](size_t k) { return cells.weights[k]; });
  };
  for (const bool pads_with_own : {false, true}) {
    propose(
        [&](const WindowCells& cells) {
          return -weights(cells, true) - (pads_with_own ? weights(cells, false) : 0);
        },
        [&](int32_t more) {
          return InputZeroPointFault(
              fmt::format("the input's zero point is {}, not {}", zero_point + more, zero_point),
              [more](int32_t own) { return own + more; }, pads_with_own);
        });
  }
  propose([&](const WindowCells& cells) { return weights(cells, false); },
          [&](int32_t more) { return PaddingValueFault(zero_point + more); });
  propose(
      [&](const WindowCells& cells) {
        return -SumOver(cells, true, [&](size_t k) { return cells.stored[k] - zero_point; });
      },
      [&](int32_t more) {
        return WeightOffsetFault(fmt::format("the weights' zero point is {}, not {}",
                                             weight_zero_point + more, weight_zero_point),
                                 [more](int32_t) { return -more; });
      });
  const int inputs = core->geometry.group_inputs();
  for (int input = 0;
       core->geometry.groups == 1 && inputs > 1 && input < inputs && proposals.empty(); ++input) {
    const auto of_input = [=](const WindowCells& cells) {
      int64_t sum = 0;
      for (size_t k = input; k < cells.weights.size(); k += inputs)
        sum += cells.inside[k] ? cells.weights[k] : 0;
      return sum;
    };
    propose(of_input, [&](int32_t more) {
      return OnConvolution("input-misread",
                           fmt::format("input channel {} is read {:+} steps off", input, more),
                           [=](Convolution&, AlteredLayer& layer) {
                             layer.sum_products = [=](const WindowCells& cells, int32_t own) {
                               int64_t sum = more * of_input(cells);
                               for (size_t k = 0; k < cells.stored.size(); ++k)
                                 sum += int64_t{cells.stored[k] - own} * cells.weights[k];
                               return sum;
                             };
                             return true;
                           });
    });
    for (Fault& fault : proposals) fault.parameters = 2;
  }
  return proposals;
}

Proposals SolveMissingProducts(const Symptom& symptom) {
  constexpr size_t kMostProposals = 12;
  const Convolution* core = symptom.convolution();
  if (core == nullptr) return {};
  const std::vector<Equation> equations = SomeEquations(symptom);
  const ConvolutionGeometry& geometry = core->geometry;
  const int64_t inputs = geometry.group_inputs(), columns = geometry.window.x.taps;
  Proposals proposals;
  for (const Loop& loop :
       {Loop{"input channel", inputs, 1},
        Loop{"kernel row", geometry.window.y.taps, columns * inputs},
        Loop{"kernel column", columns, inputs}, Loop{"tap", geometry.taps(), inputs},
        Loop{"product", geometry.depth(), 1}}) {
    // For each equation, the sum of the groups before each group.
    std::vector<std::vector<int64_t>> before(equations.size());
    const auto try_range = [&](int64_t first, int64_t end, int times) {
      for (size_t n = 0; n < equations.size(); ++n) {
        const WindowCells& cells = equations[n].cells;
        if (before[n].empty()) {
          before[n].resize(loop.count + 1);
          for (int64_t k = 0; k < geometry.depth(); ++k) {
            before[n][k / loop.stride % loop.count + 1] +=
                int64_t{cells.stored[k] - core->input_zero_point} * cells.weights[k];
          }
          std::partial_sum(before[n].begin(), before[n].end(), before[n].begin());
        }
        const int64_t sum = equations[n].sum + (times - 1) * (before[n][end] - before[n][first]);
        if (symptom.layer.Stage(sum, cells.channel) != equations[n].actual) return;
      }
      if (proposals.size() < kMostProposals)
        proposals.push_back(MiscountFault(loop, first, end, times));
    };
    for (const int times : {0, 2}) {
      for (int64_t k = 1; k < loop.count; ++k) {
        try_range(loop.count - k, loop.count, times);
        try_range(0, k, times);
        if (k + 1 < loop.count) try_range(k, k + 1, times);
      }
    }
  }
  return proposals;
}

Proposals SolveWeights(const Symptom& symptom) {
  constexpr size_t kMostWeights = 4;
  if (symptom.convolution() == nullptr) return {};
  const std::vector<int> channels = WrongSlices(symptom, symptom.layer.channels());
  if (channels.size() > kMostWeights) return {};
  std::map<int64_t, int> changes;
  std::vector<std::string> summaries;
  for (const int channel : channels) {
    const std::optional<WrongWeight> weight = SolveWeightOf(symptom, channel);
    if (!weight) return {};
    changes[weight->position] = weight->change;
    summaries.push_back(weight->summary);
  }
  return {Solved(
      OnConvolution("weight-differs", Join(summaries, "; "),
                    [changes](Convolution&, AlteredLayer& layer) {
                      layer.weight_at = [changes](std::span<const int16_t> weights, int64_t k) {
                        const auto change = changes.find(k);
                        return weights[k] + (change == changes.end() ? 0 : change->second);
                      };
                      return true;
                    }),
      2 * std::ssize(changes))};
}

}  // namespace bittrue
