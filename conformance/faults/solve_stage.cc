// Each channel's bias and multiplier. The stage never falls as either rises, so each value of the
// device leaves an interval for them, and those of one channel must overlap.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/lists.h"
#include "base/text.h"
#include "conformance/faults/solvers.h"

namespace bittrue {
namespace {

struct RealInterval {
  double min = -INFINITY, max = INFINITY;

  bool Contains(double value) const { return min <= value && value <= max; }
};

// One number for each channel: the model's, and what the device's can be.
struct Unknowns {
  std::string_view noun;
  std::vector<double> own;
  std::vector<RealInterval> bounds;
  std::vector<int> changed;  // The channels whose own number is out of bounds.
};

// The numbers that were chosen within the bounds.
struct Choice {
  std::vector<double> values;
  std::string summary;
  int64_t parameters = 1;
};

constexpr int64_t kFractions = 1 << 30;

// Counts through all positive multipliers, in order.
int64_t CodeOf(Multiplier m) { return m.exponent * kFractions + (m.fraction - kFractions); }
Multiplier MultiplierAt(int64_t code) {
  return {static_cast<int32_t>(kFractions + (code & (kFractions - 1))),
          static_cast<int>(code >> 30)};
}

// One channel's sums with the device's values, and a copy of the layer to try numbers on.
class ChannelSolver {
 public:
  explicit ChannelSolver(const Symptom& symptom) : symptom_(symptom), trial_(symptom.layer) {
    OutputStage& stage = trial_.convolution()->stage;
    stage.multipliers.resize(trial_.convolution()->bias.size(), stage.multipliers[0]);
  }

  const OutputStage& stage() const { return trial_.convolution()->stage; }
  Multiplier& multiplier() { return trial_.convolution()->stage.multipliers[channel_]; }

  void Select(int channel) {
    channel_ = channel;
    points_.clear();
    largest_ = 1;
    const Axis axis = symptom_.layer.channels();
    for (const Sighting& sighting : symptom_.sightings) {
      const std::vector<int64_t>& sums = symptom_.SumsIn(sighting);
      for (int64_t k = 0; k < std::ssize(sums) / axis.count; ++k) {
        const int64_t i = axis.ElementOf(channel, k), sum = sums[k * axis.count + channel];
        if (sighting.known[i]) points_.push_back({sum, sighting.actual[i]});
        largest_ = std::max(largest_, std::abs(sum));
      }
    }
  }

  // What may be added to the bias.
  std::optional<Range> Offsets() {
    const double steps = static_cast<double>(stage().range.max - stage().range.min + 2) +
                         std::abs(stage().zero_point);
    const double reach = static_cast<double>(largest_) + 2 * steps / multiplier().real();
    const int64_t far =
        TruncateSaturating(reach, {1, std::max(Room(multiplier()) - largest_, int64_t{1})});
    Range range{-far, far};
    for (const Point& point : points_) {
      if (!Narrow(range, point.value,
                  [&](int64_t more) { return trial_.Stage(point.sum + more, channel_); }))
        return std::nullopt;
    }
    return range;
  }

  // As codes, within 2^12 of the model's.
  std::optional<Range> Multipliers() {
    const Multiplier stored = multiplier(), own = Normalized(stored);
    if (own.fraction < kFractions) return std::nullopt;
    Multiplier top{INT32_MAX, std::min(own.exponent + 12, 30 - stage().dropped_bits)};
    while (top.exponent > own.exponent && Room(top) < largest_) --top.exponent;
    Range range{CodeOf({kFractions, std::max(own.exponent - 12, -31)}), CodeOf(top)};
    const bool found = std::ranges::all_of(points_, [&](const Point& point) {
      return Narrow(range, point.value, [&](int64_t code) {
        multiplier() = MultiplierAt(code);
        return trial_.Stage(point.sum, channel_);
      });
    });
    multiplier() = stored;
    return found ? std::optional(range) : std::nullopt;
  }

  // The multiplier that leaves the widest interval for a bias. That width is concave in it.
  // `is_needed` is set if the model's own is far from leaving any.
  double BestMultiplier(bool& is_needed) {
    std::map<int64_t, Range> sums;  // Of each value.
    for (const Point& point : points_) {
      Range& range = sums.try_emplace(point.value, Range{point.sum, point.sum}).first->second;
      range = {std::min(range.min, point.sum), std::max(range.max, point.sum)};
    }
    const double own = multiplier().real();
    // The first of two roundings moves each threshold towards zero by half of its own unit.
    const double early = stage().rounding == Rounding::kDouble && multiplier().exponent < 0
                             ? std::ldexp(0.5, multiplier().exponent)
                             : 0;
    const auto threshold = [&](int64_t value) {
      const double tie = static_cast<double>(value - stage().zero_point) - 0.5;
      return tie - std::copysign(early, tie);
    };
    const auto width = [&](double scale) {
      RealInterval offset;
      for (const auto& [value, range] : sums) {
        if (value > stage().range.min)
          offset.min =
              std::max(offset.min, threshold(value) - scale * static_cast<double>(range.min));
        if (value < stage().range.max)
          offset.max =
              std::min(offset.max, threshold(value + 1) - scale * static_cast<double>(range.max));
      }
      return offset.max - offset.min;
    };
    is_needed = width(own) < -0.1;
    double low = std::log(own / 64), high = std::log(own * 64);
    while (high - low > 1e-7) {
      const double third = (high - low) / 3;
      if (width(std::exp(low + third)) < width(std::exp(high - third))) {
        low += third;
      } else {
        high -= third;
      }
    }
    return std::exp(low);
  }

 private:
  struct Point {
    int64_t sum = 0, value = 0;
  };

  // The largest sum that this multiplier takes without wrapping.
  int64_t Room(Multiplier factor) const {
    const bool takes_word = SizeOf(trial_.output.type) == 1 || stage().rounding != Rounding::kQ15;
    return takes_word ? kFractions >> std::max(factor.exponent, 0)
                      : int64_t{1} << std::min(30 - factor.exponent, 50);
  }

  const Symptom& symptom_;
  AlteredLayer trial_;
  int channel_ = 0;
  std::vector<Point> points_;
  int64_t largest_ = 1;
};

bool HasPositiveScales(const Symptom& symptom) {
  const Convolution* core = symptom.convolution();
  return core != nullptr &&
         std::ranges::none_of(core->stage.multipliers, [](Multiplier m) { return m.fraction < 0; });
}

// Bounds the wrong channels first, since one of them will refute most layers.
bool Bound(const Symptom& symptom, Unknowns& unknowns,
           const std::function<std::optional<RealInterval>(int)>& bounds_of) {
  const Axis axis = symptom.layer.channels();
  if (!bounds_of(static_cast<int>(axis.SliceOf(symptom.last().wrong[0])))) return false;
  unknowns.changed = WrongSlices(symptom, axis);
  unknowns.bounds.resize(axis.count);
  for (const bool changed : {true, false}) {
    for (int channel = 0; channel < axis.count; ++channel) {
      if (std::ranges::binary_search(unknowns.changed, channel) != changed) continue;
      const std::optional<RealInterval> bounds = bounds_of(channel);
      if (!bounds && changed) return false;
      unknowns.bounds[channel] = bounds.value_or(RealInterval{});
    }
  }
  return true;
}

std::vector<int> AllChannels(const Unknowns& unknowns) {
  std::vector<int> channels(unknowns.own.size());
  std::iota(channels.begin(), channels.end(), 0);
  return channels;
}

// The t for which own + t * unit is within the bounds of all these channels, give or take `slack`.
std::optional<double> CommonMultiple(const Unknowns& unknowns, const std::vector<int>& channels,
                                     const std::vector<double>& units, double slack) {
  RealInterval common;
  for (const int c : channels) {
    const double low = unknowns.bounds[c].min - slack - unknowns.own[c],
                 high = unknowns.bounds[c].max + slack - unknowns.own[c];
    if (units[c] == 0 && (low > 0 || high < 0)) return std::nullopt;
    if (units[c] == 0) continue;
    common = {std::max(common.min, (units[c] > 0 ? low : high) / units[c]),
              std::min(common.max, (units[c] > 0 ? high : low) / units[c])};
  }
  const double middle = (common.min + common.max) / 2;
  return common.min <= common.max && std::isfinite(middle) ? std::optional(middle) : std::nullopt;
}

// One way in which all the numbers may be off together: own + t * units.
struct CommonChange {
  std::vector<double> units;
  std::function<std::string(double t)> describe;
};

std::string NameChannels(const Unknowns& unknowns, const std::vector<int>& channels) {
  return channels.size() == unknowns.own.size()
             ? "every channel"
             : NameSlices({"channel", std::ssize(unknowns.own)}, channels);
}

// A rule for these channels, if there is one. A few channels would fit many by chance.
std::optional<Choice> ChooseByRule(const Unknowns& unknowns, const std::vector<int>& channels,
                                   const std::vector<CommonChange>& changes, double slack) {
  const std::vector<double>& own = unknowns.own;
  const auto count = static_cast<int>(own.size());
  const auto choose = [&](const std::function<double(int)>& value_of, const std::string& summary) {
    Choice choice{own, summary, channels.size() == own.size() ? 1 : 2};
    for (const int c : channels)
      choice.values[c] = std::clamp(value_of(c), unknowns.bounds[c].min, unknowns.bounds[c].max);
    return choice;
  };
  const auto all_fit = [&](const std::function<double(int)>& value_of) {
    return std::ranges::all_of(channels,
                               [&](int c) { return unknowns.bounds[c].Contains(value_of(c)); });
  };
  const std::string where = NameChannels(unknowns, channels);
  const bool few = unknowns.changed.size() < 3;
  if (const auto none = [](int) { return 0.0; }; all_fit(none))
    return choose(none, fmt::format("there is no {} in {}", unknowns.noun, where));
  for (int step = 2; step <= (few ? 3 : count); ++step) {
    const int later = step % 2 == 0 ? step / 2 : -step / 2;
    const auto other = [&](int c) { return own[(c + later + count) % count]; };
    if (!all_fit(other)) continue;
    return choose(
        other, channels.size() == 1
                   ? fmt::format("{} has channel {}'s {}", where,
                                 (channels[0] + later + count) % count, unknowns.noun)
                   : fmt::format("in {}, the {} is that of the channel {} {}", where, unknowns.noun,
                                 step / 2, later > 0 ? "later" : "earlier"));
  }
  for (const CommonChange& change : changes) {
    const std::optional<double> t = CommonMultiple(unknowns, channels, change.units, slack);
    if (few || !t) continue;
    return choose([&](int c) { return own[c] + *t * change.units[c]; },
                  fmt::format("in {}, the {} is {}", where, unknowns.noun, change.describe(*t)));
  }
  return std::nullopt;
}

// `precision` is the widest interval that still says what a number is, as a function of the
// channel.
Choice Choose(const Unknowns& unknowns, const std::vector<CommonChange>& changes, double slack,
              const std::function<double(int)>& precision) {
  constexpr size_t kListed = 3;
  for (const std::vector<int>& channels : {AllChannels(unknowns), unknowns.changed}) {
    if (std::optional<Choice> choice = ChooseByRule(unknowns, channels, changes, slack)) {
      // Each channel that is singled out was chosen too.
      if (choice->parameters > 1) choice->parameters = DivideUp<int64_t>(std::ssize(channels), 2);
      return *choice;
    }
  }
  Choice choice{unknowns.own, "", std::ssize(unknowns.changed)};
  std::vector<std::string> listed;
  for (const int c : unknowns.changed) {
    const RealInterval bounds = unknowns.bounds[c];
    const bool tight = bounds.max - bounds.min <= precision(c);
    const bool higher = bounds.min > unknowns.own[c];
    choice.values[c] = tight ? (bounds.min + bounds.max) / 2 : higher ? bounds.min : bounds.max;
    if (listed.size() == kListed) continue;
    listed.push_back(fmt::format("channel {} has {} {:.{}g}, not {:.{}g}", c,
                                 tight    ? "about"
                                 : higher ? "at least"
                                          : "at most",
                                 slack > 0 ? std::round(choice.values[c]) : choice.values[c],
                                 slack > 0 ? 15 : 5, unknowns.own[c], slack > 0 ? 15 : 5));
  }
  choice.summary = fmt::format("the {} differs in {}: {}{}", unknowns.noun,
                               NameChannels(unknowns, unknowns.changed), Join(listed, "; "),
                               unknowns.changed.size() > kListed ? "; and so on" : "");
  return choice;
}

CommonChange Scaling(const Unknowns& unknowns) {
  return {unknowns.own,
          [](double t) { return fmt::format("about {:.5g} times the right one", 1 + t); }};
}

Fault StageFault(std::string id, std::string summary, std::vector<int64_t> bias,
                 std::vector<Multiplier> multipliers, int64_t parameters) {
  return Solved(OnConvolution(std::move(id), std::move(summary),
                              [bias = std::move(bias), multipliers = std::move(multipliers)](
                                  Convolution& core, AlteredLayer&) {
                                if (bias.size() != core.bias.size()) return false;
                                core.bias = bias;
                                core.stage.multipliers = multipliers;
                                return true;
                              }),
                parameters);
}

}  // namespace

Proposals SolveBiases(const Symptom& symptom) {
  if (!HasPositiveScales(symptom)) return {};
  const Convolution& core = *symptom.convolution();
  ChannelSolver solver(symptom);
  Unknowns biases{"bias", {core.bias.begin(), core.bias.end()}};
  const auto bounds_of = [&](int channel) -> std::optional<RealInterval> {
    solver.Select(channel);
    const std::optional<Range> more = solver.Offsets();
    if (!more) return std::nullopt;
    return {{biases.own[channel] + static_cast<double>(more->min),
             biases.own[channel] + static_cast<double>(more->max)}};
  };
  if (!Bound(symptom, biases, bounds_of)) return {};
  // How much of a sum makes one step of the output.
  const std::vector<double> steps = Mapped(
      solver.stage().multipliers, [](Multiplier m) { return m.fraction == 0 ? 0 : 1 / m.real(); });
  const CommonChange in_steps{
      steps, [](double t) { return fmt::format("off by {:+.3g} steps of the output", t); }};
  const CommonChange in_units{std::vector<double>(steps.size(), 1),
                              [](double t) { return fmt::format("off by about {:+.0f}", t); }};
  Choice choice = Choose(biases, {in_steps, Scaling(biases), in_units}, 1,
                         [&](int channel) { return 2 * steps[channel]; });
  std::string id = "bias-differs";
  if (const std::optional<double> t = CommonMultiple(biases, AllChannels(biases), steps, 1);
      t && std::abs(*t) < 0.55 && std::abs(*t) > 0.02 && biases.changed.size() >= 3) {
    id = "rounding-other";
    choice.summary = fmt::format("sums are rounded up from a fraction of {:.2f}, not from a half",
                                 std::clamp(0.5 - *t, 0.0, 1.0));
  }
  return {
      StageFault(id, choice.summary,
                 Mapped(choice.values, [](double bias) -> int64_t { return std::llround(bias); }),
                 core.stage.multipliers, choice.parameters)};
}

Proposals SolveMultipliers(const Symptom& symptom) {
  if (!HasPositiveScales(symptom)) return {};
  ChannelSolver solver(symptom);
  std::vector<Multiplier> multipliers = solver.stage().multipliers;
  Unknowns scales{"multiplier", Mapped(multipliers, &Multiplier::real)};
  const auto bounds_of = [&](int channel) -> std::optional<RealInterval> {
    solver.Select(channel);
    const std::optional<Range> codes = solver.Multipliers();
    if (!codes) return std::nullopt;
    return {{MultiplierAt(codes->min).real(), MultiplierAt(codes->max).real()}};
  };
  if (!Bound(symptom, scales, bounds_of)) return {};
  const Choice choice = Choose(scales, {Scaling(scales)}, 0,
                               [&](int channel) { return scales.bounds[channel].min / 4; });
  for (size_t c = 0; c < multipliers.size(); ++c) {
    if (choice.values[c] != scales.own[c])
      multipliers[c] = QuantizeMultiplier(std::min(choice.values[c], 0x1p20));
  }
  return {StageFault("multiplier-differs", choice.summary, symptom.convolution()->bias, multipliers,
                     choice.parameters)};
}

Proposals SolveBiasesAndMultipliers(const Symptom& symptom) {
  if (!HasPositiveScales(symptom)) return {};
  ChannelSolver solver(symptom);
  std::vector<int64_t> bias = symptom.convolution()->bias;
  const Axis axis = symptom.layer.channels();
  const std::vector<int> channels = WrongSlices(symptom, axis);
  std::string example;
  for (const int channel : channels) {
    solver.Select(channel);
    const double own = solver.multiplier().real();
    if (own == 0 || own > 0x1p20) return {};
    bool is_needed = false;
    if (!solver.Offsets())
      solver.multiplier() = QuantizeMultiplier(solver.BestMultiplier(is_needed));
    const std::optional<Range> more = solver.Offsets();
    if (!more) return {};
    const int64_t own_bias = bias[channel];
    bias[channel] += more->min + (more->max - more->min) / 2;
    if (!example.empty() || !is_needed) continue;
    example = fmt::format(": channel {} has about {:.5g} and {}, not {:.5g} and {}", channel,
                          solver.multiplier().real(), bias[channel], own, own_bias);
  }

  const std::string where = NameSlices(axis, channels);
  Proposals proposals = {
      StageFault(example.empty() ? "bias-differs" : "multiplier-differs",
                 example.empty() ? "the bias differs in " + where
                                 : "both the multiplier and the bias differ in " + where + example,
                 bias, solver.stage().multipliers, 2 * std::ssize(channels))};
  // A multiplier that is all but right only makes up for something else.
  if (example.empty())
    proposals[0].doubt =
        "a bias alone misses some values by a step, so the layer has a further fault";
  return proposals;
}

}  // namespace bittrue
