#include "conformance/verify/parameters.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text.h"

namespace bittrue::verify {
namespace {

template <class Value>
std::string IsAndShouldBe(std::string_view what, const Value& found, const Value& wanted) {
  return fmt::format("{} is {} and should be {}", what, found, wanted);
}

std::string OfGeometry(const ConvolutionGeometry& ours, const ConvolutionGeometry& theirs) {
  if (ours.input_channels != theirs.input_channels) return "";  // Columns are folded into channels.
  for (const auto& [name, field] :
       {std::pair{"the window", &WindowAxis::taps}, std::pair{"the stride", &WindowAxis::stride},
        std::pair{"the dilation", &WindowAxis::dilation}}) {
    const auto of = [&, member = field](const Window& window) {
      return fmt::format("{}x{}", window.y.*member, window.x.*member);
    };
    if (of(ours.window) != of(theirs.window))
      return IsAndShouldBe(name, of(theirs.window), of(ours.window));
  }
  return "";
}

std::string OfWeights(const Outcome& ours, const Outcome& theirs, int channel) {
  std::map<int64_t, std::pair<const Sum::Term*, int64_t>> cells;
  for (const Sum::Term& term : ours.sum.terms) cells[term.cell].first = &term;
  for (const Sum::Term& term : theirs.sum.terms) cells[term.cell].second = term.weight;
  const size_t all = cells.size();
  std::erase_if(cells, [](const auto& cell) {
    return cell.second.first != nullptr && cell.second.first->weight == cell.second.second;
  });
  if (cells.empty()) return "";
  const ConvolutionGeometry& geometry = ours.form.geometry();
  if (cells.size() > 1) {
    std::string window = OfGeometry(geometry, theirs.form.geometry());
    if (!window.empty()) return window;
    if (ours.form.formula.core.weights == theirs.form.formula.core.weights)
      return "the window lies on other cells of the input, as with another padding";
    return fmt::format("{} of {} weights of channel {} differ", cells.size(), all, channel);
  }
  const auto& [term, weight] = cells.begin()->second;
  if (term == nullptr)
    return IsAndShouldBe(fmt::format("a weight of channel {}", channel), weight, int64_t{0});
  return IsAndShouldBe(fmt::format("weight {} of channel {}", term->position, channel), weight,
                       term->weight);
}

std::string OfMultiplier(double ours, double theirs, int channel) {
  int shift = 0;
  if (ours > 0 && std::frexp(theirs / ours, &shift) == 0.5) {
    return fmt::format("the shift of channel {} is {} too {}", channel,
                       Counted(std::abs(shift - 1), "bit"), shift > 1 ? "small" : "large");
  }
  return IsAndShouldBe(fmt::format("the multiplier of channel {}", channel),
                       fmt::format("{:.10g}", theirs), fmt::format("{:.10g}", ours));
}

std::string OfStage(const Outcome& ours, const Outcome& theirs, int channel) {
  const Convolution &a = ours.form.formula.core, &b = theirs.form.formula.core;
  std::vector<std::string> parts;
  const auto compare = [&](std::string_view what, int64_t wanted, int64_t found) {
    if (wanted != found) parts.push_back(IsAndShouldBe(what, found, wanted));
  };
  // A pooling has none of these, whatever a compiler makes of it.
  if (!ours.form.formula.derivations.empty() ||
      ours.form.formula.fold == theirs.form.formula.fold) {
    compare("the input's zero point", a.input_zero_point, b.input_zero_point);
    compare(fmt::format("the bias of channel {}", channel), a.bias[channel], b.bias[channel]);
    if (ours.form.Multiplier(channel) != theirs.form.Multiplier(channel))
      parts.push_back(
          OfMultiplier(ours.form.Multiplier(channel), theirs.form.Multiplier(channel), channel));
    compare("the output's zero point", a.stage.zero_point, b.stage.zero_point);
  }
  if (ours.step == a.stage.range.min || theirs.step == b.stage.range.min)
    compare("the lower clamp", a.stage.range.min, b.stage.range.min);
  if (ours.step == a.stage.range.max || theirs.step == b.stage.range.max)
    compare("the upper clamp", a.stage.range.max, b.stage.range.max);
  return Join(parts, "; ");
}

}  // namespace

WrongParameter NameParameter(const Outcome& source, const Outcome& compiled, int channel) {
  if (source.step == compiled.step) {
    return {IsAndShouldBe(fmt::format("the result for the value {}", source.step), compiled.value,
                          source.value),
            source.form.last_function};
  }
  std::string text = OfWeights(source, compiled, channel);
  if (text.empty()) text = OfStage(source, compiled, channel);
  if (text.empty()) {
    text = fmt::format(
        "the sums of channel {} are rounded another way: one gives {} and should give {}", channel,
        compiled.value, source.value);
  }
  return {text, source.form.layer};
}

}  // namespace bittrue::verify
