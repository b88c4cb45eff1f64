// Proving two windows equal. Outputs that cover their cells alike are examined once. For each
// channel of those, both sides must give each cell the same weight, and their staircases must agree
// on every sum that those weights can reach.
#include "conformance/verify/windows.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "conformance/steering/steering.h"
#include "conformance/verify/parameters.h"
#include "conformance/verify/window_multipliers.h"

namespace bittrue::verify {
namespace {

using Fold = WindowFormula::Fold;

constexpr int64_t kMostTerms = 400'000'000, kMostSteps = 40'000'000;
constexpr int kMostFailedSearches = 64, kMostFalseWitnesses = 2;

// Terms of one sum on which the sides agree, or do not.
struct Split {
  std::vector<SteeredSum::Term> shared;
  std::vector<int64_t> cells;  // The others.
};

Split SplitTerms(const Sum& ours, const Sum& theirs) {
  std::map<int64_t, std::array<int64_t, 2>> weights;
  for (const Sum::Term& term : ours.terms) weights[term.cell][0] += term.weight;
  for (const Sum::Term& term : theirs.terms) weights[term.cell][1] += term.weight;
  Split split;
  for (const auto& [cell, pair] : weights) {
    if (pair[0] != pair[1]) split.cells.push_back(cell);
    if (pair[0] == pair[1] && pair[0] != 0) split.shared.push_back({cell, pair[0]});
  }
  return split;
}

template <class Terms>
Range ReachOf(const Terms& terms, Range stored) {
  Range reach{0, 0};
  for (const auto& term : terms) {
    reach.min += term.weight * (term.weight > 0 ? stored.min : stored.max);
    reach.max += term.weight * (term.weight > 0 ? stored.max : stored.min);
  }
  return reach;
}

bool Covers(Range outer, Range inner) { return outer.min <= inner.min && inner.max <= outer.max; }

// The sums of the terms for which a side's staircase is what its layer computes.
Range ExactSums(const WindowForm& form, const Sum& sum, int channel) {
  const WindowFormula& formula = form.formula;
  const int64_t most = (int64_t{1} << (formula.sum_bits - 1)) - 1;
  Range range{-most - 1, most};
  if (!formula.own_stage && formula.fold == Fold::kSum) {
    const Range defined = Shifted(DefinedSums(formula.core, channel), -formula.core.bias[channel]);
    range = {std::max(range.min, defined.min), std::min(range.max, defined.max)};
  }
  return Shifted(range, -sum.offset);
}

class WindowProver {
 public:
  // The cells of both forms are those of `input`, a tensor of the source.
  WindowProver(Judge& judge, Random& random, const WindowForm& ours, const WindowForm& theirs,
               TensorId input)
      : judge_(judge),
        random_(random),
        ours_(ours),
        theirs_(theirs),
        input_(input),
        stored_(judge.ValuesTried(input)),
        picks_(ours.formula.fold == Fold::kMaximum),
        same_results_(ours.period == theirs.period && ours.results == theirs.results),
        uniform_(IsUniform(ours) && IsUniform(theirs)) {}

  std::optional<Proof> Run(Range channels) {
    channels_ = channels;
    std::set<std::vector<int64_t>> seen;
    std::vector<int64_t> signature, previous;
    for (int64_t pixel = 0; pixel < ours_.geometry().window.output_pixels(); ++pixel) {
      std::optional<int64_t> base;
      std::swap(signature, previous);
      signature.clear();
      ours_.Sign(pixel, base, signature);
      theirs_.Sign(pixel, base, signature);
      if (signature == previous || !seen.insert(signature).second) continue;
      pixel_ = pixel;
      for (auto channel = static_cast<int>(channels.min); channel <= channels.max; ++channel) {
        ours_.Unpack(pixel, channel, our_sum_);
        theirs_.Unpack(pixel, channel, their_sum_);
        terms_ += std::ssize(our_sum_.terms) + std::ssize(their_sum_.terms);
        if (Agree(channel)) continue;
        if (std::optional<Witness> witness = FindWitness(channel))
          return Proof{.witness = std::move(witness)};
        if (failed_searches_ > kMostFailedSearches) return std::nullopt;
      }
      if (terms_ > kMostTerms) return std::nullopt;
    }
    if (failed_searches_ > 0) return std::nullopt;
    return Proof{.standing = Proof::Standing::kProved,
                 .how = picks_       ? "for every largest value"
                        : overflows_ ? "for every sum that does not overflow the source"
                                     : "for every sum",
                 .bound = static_cast<double>(tolerated_)};
  }

 private:
  static bool IsUniform(const WindowForm& form) {
    const Convolution& core = form.formula.core;
    for (int channel = 1; channel < core.geometry.output_channels; ++channel) {
      if (core.bias[channel] != core.bias[0] || form.Multiplier(channel) != form.Multiplier(0))
        return false;
    }
    return form.period == 1 && core.stage.first_tail_channel == SIZE_MAX;
  }

  Staircase Ours(int channel, int64_t more = 0) const {
    return ours_.StaircaseOf(channel, our_sum_.offset + more, our_sum_.cells);
  }
  Staircase Theirs(int channel, int64_t more = 0) const {
    return theirs_.StaircaseOf(channel, their_sum_.offset + more, their_sum_.cells);
  }

  bool HaveEqualStages(int channel) const {
    const WindowFormula &a = ours_.formula, &b = theirs_.formula;
    const auto stage_of = [&](const WindowForm& form, const Sum& sum) {
      const OutputStage& stage = form.formula.core.stage;
      const Rounding rounding = stage.rounding_of(channel);
      // Rounding twice depends on how the multiplier is split, and not only on its value.
      const bool once = rounding == Rounding::kQ15 || rounding == Rounding::kSingle;
      return std::tuple(sum.offset + form.formula.core.bias[channel], form.Multiplier(channel),
                        once ? Rounding::kSingle : rounding,
                        once ? 0 : stage.multiplier(channel).exponent, stage.zero_point,
                        stage.range.min, stage.range.max);
    };
    return same_results_ && a.fold == Fold::kSum && b.fold == Fold::kSum && !a.own_stage &&
           !b.own_stage && stage_of(ours_, our_sum_) == stage_of(theirs_, their_sum_);
  }

  // Those of these sums for which the source is defined.
  Range Defined(Range sums, int channel, int64_t more = 0) const {
    const Range defined = Shifted(ExactSums(ours_, our_sum_, channel), -more);
    return {std::max(sums.min, defined.min), std::min(sums.max, defined.max)};
  }

  bool HasNoGaps(int channel, Range sums, int64_t spacing) {
    if (steps_ > kMostSteps) return false;
    const Gaps gaps = FindGaps(Ours(channel), Theirs(channel), sums, spacing, judge_.tolerance());
    steps_ += gaps.steps;
    if (gaps.sums.empty()) tolerated_ = std::max(tolerated_, gaps.tolerated);
    return gaps.sums.empty();
  }

  // Where nothing that the weights can reach moves either output, the weights do not matter.
  bool AreConstantAndEqual(int channel) const {
    std::set<int64_t> values;
    for (const auto& [form, sum, staircase] :
         {std::tuple(&ours_, &our_sum_, Ours(channel)),
          std::tuple(&theirs_, &their_sum_, Theirs(channel))}) {
      const Range reach = ReachOf(sum->terms, stored_);
      if (!Covers(ExactSums(*form, *sum, channel), reach) ||
          staircase.step(reach.min) != staircase.step(reach.max))
        return false;
      values.insert(staircase.value(staircase.step(reach.min)));
    }
    return values.size() == 1;
  }

  bool Agree(int channel) {
    const bool same_terms = std::ranges::equal(our_sum_.terms, their_sum_.terms,
                                               [](const Sum::Term& a, const Sum::Term& b) {
                                                 return a.cell == b.cell && a.weight == b.weight;
                                               });
    if (!same_terms) return !picks_ && AreConstantAndEqual(channel);
    // A constant cell would take part in a maximum.
    if (picks_ && (our_sum_.cells != std::ssize(our_sum_.terms) || our_sum_.cells == 0))
      return false;
    const Range reach = picks_ ? stored_ : ReachOf(our_sum_.terms, stored_);
    const Range sums = Defined(reach, channel);
    overflows_ |= !Covers(sums, reach);
    if (sums.min > sums.max || !Covers(ExactSums(theirs_, their_sum_, channel), sums)) return false;
    if (HaveEqualStages(channel)) return true;
    // Outputs at the border mostly have the staircases of those inside, and reach less far.
    const auto cells_of = [](const WindowForm& form, const Sum& sum) {
      return form.formula.fold == Fold::kMean ? sum.cells : 0;
    };
    const std::array<int64_t, 4> key = {uniform_ ? 0 : channel, our_sum_.offset - their_sum_.offset,
                                        cells_of(ours_, our_sum_), cells_of(theirs_, their_sum_)};
    const auto known = agreed_.find(key);
    if (known != agreed_.end() && Covers(known->second, Shifted(sums, our_sum_.offset)))
      return true;
    if (HasNoGaps(channel, sums, 1)) {
      agreed_[key] = Shifted(sums, our_sum_.offset);
      return true;
    }
    const int64_t spacing = SpacingOf(our_sum_.terms);
    return !picks_ && spacing > 1 && sums.min == reach.min && HasNoGaps(channel, sums, spacing);
  }

  template <class Terms>
  static int64_t SpacingOf(const Terms& terms) {
    int64_t spacing = 0;
    for (const auto& term : terms) spacing = std::gcd(spacing, term.weight);
    return std::max<int64_t>(spacing, 1);
  }

  int64_t Total(const Sum& sum) const {
    int64_t total = picks_ ? stored_.min : 0;
    for (const Sum::Term& term : sum.terms) {
      total = picks_ ? std::max<int64_t>(total, cells_[term.cell])
                     : total + term.weight * cells_[term.cell];
    }
    return total;
  }

  // The block of the input under the window at hand, repeated at whole strides.
  Bytes Tiled(ByteSpan input) const {
    const Window& window = ours_.geometry().window;
    const auto source_of = [](const WindowAxis& axis, int64_t position, int64_t cell) {
      const int64_t period = RoundUp<int64_t>(axis.Span(1), axis.stride);
      const int64_t first = position * axis.stride - axis.padding;
      const int64_t within = first + ((cell - first) % period + period) % period;
      return axis.spacing == 1 && within >= 0 && within < axis.input ? within : cell;
    };
    const int64_t row = pixel_ / window.x.output, pixels = window.InputPixel(window.batches, 0, 0);
    const int64_t size = std::ssize(input) / pixels, plane = window.InputPixel(1, 0, 0);
    Bytes tiled(input.size());
    for (int64_t at = 0; at < pixels; ++at) {
      const int64_t from =
          row / window.y.output * plane +
          source_of(window.y, row % window.y.output, at % plane / window.x.input) * window.x.input +
          source_of(window.x, pixel_ % window.x.output, at % window.x.input);
      std::copy_n(&input[from * size], size, &tiled[at * size]);
    }
    return tiled;
  }

  // Runs both sides on the cells, if the forms say that they differ there.
  std::optional<Witness> Confirm(int channel) {
    const Staircase ours = Ours(channel), theirs = Theirs(channel);
    Outcome a{ours_, our_sum_, ours.step(Total(our_sum_))};
    Outcome b{theirs_, their_sum_, theirs.step(Total(their_sum_))};
    a.value = ours.value(a.step);
    b.value = theirs.value(b.step);
    if (static_cast<double>(std::abs(a.value - b.value)) <= judge_.tolerance()) return std::nullopt;
    Side& source = judge_.source();
    const Part& part = judge_.group().source;
    const TensorInfo& info = source.info(input_);
    Bytes wanted(info.bytes());
    for (size_t i = 0; i < cells_.size(); ++i) StoreInteger(info.type, wanted.data(), i, cells_[i]);
    Values inputs = InputsInFrame(part, source);
    const Origins origins(source.Within(part, input_), source);
    origins.Place(wanted, inputs);
    std::optional<Witness> witness = judge_.Try(inputs);
    // The difference may lie in one stripe alone, so the window's cells are repeated everywhere.
    if (!witness && !ours_.origins) {
      origins.Place(Tiled(wanted), inputs);
      if (std::optional<Witness> elsewhere = judge_.Try(inputs)) return elsewhere;
    }
    if (!witness) ++false_witnesses_;
    if (!witness || !IsAsPredicted(channel, a.value, b.value)) return witness;
    const WrongParameter wrong = NameParameter(a, b, channel);
    witness->parameter = wrong.text;
    witness->layer = source.layer(wrong.layer).index;
    return witness;
  }

  // A parameter is blamed only if the layers gave what the forms say, in the pixel at hand. Where
  // the output is not laid out as the window's, some element must have those values.
  bool IsAsPredicted(int channel, int64_t ours, int64_t theirs) const {
    const Group& group = judge_.group();
    const Side& source = judge_.source();
    const TensorInfo& info = source.info(group.source.output);
    const ByteSpan a = source.Read(group.source.output),
                   b = judge_.compiled().Read(group.compiled.output);
    const auto fits = [&](int64_t i) {
      return LoadInteger(info.type, a.data(), i) == ours &&
             LoadInteger(info.type, b.data(), i) == theirs;
    };
    const bool keeps_order = std::ranges::all_of(group.source.layers, [&](size_t position) {
      return position <= ours_.last_function || source.layer(position).reshapes;
    });
    const int64_t channels = ours_.geometry().output_channels;
    if (!keeps_order || info.elements() != ours_.geometry().window.output_pixels() * channels) {
      for (int64_t i = 0, count = info.elements(); i < count; ++i) {
        if (fits(i)) return true;
      }
      return false;
    }
    Sum sum;
    for (auto other = static_cast<int>(channels_.min); other <= channels_.max; ++other) {
      theirs_.Unpack(pixel_, other, sum);
      const Staircase staircase = theirs_.StaircaseOf(other, sum.offset, sum.cells);
      const int64_t total = Total(sum);
      if (ExactSums(theirs_, sum, other).Contains(total) &&
          staircase.value(staircase.step(total)) !=
              LoadInteger(info.type, b.data(), pixel_ * channels + other))
        return false;
    }
    return fits(pixel_ * channels + channel);
  }

  // Sets the shared cells so that their sum falls into a gap, with the others as they are.
  std::optional<Witness> SteerIntoGap(Split& split, int channel) {
    constexpr int kTries = 48;
    for (const SteeredSum::Term& term : split.shared) cells_[term.cell] = 0;
    const int64_t our_rest = picks_ ? 0 : Total(our_sum_),
                  their_rest = picks_ ? 0 : Total(their_sum_);
    const Range reach = picks_ ? stored_ : ReachOf(split.shared, stored_);
    const int64_t spacing = SpacingOf(split.shared);
    const Range defined = Defined(reach, channel, our_rest);
    const std::vector<Range> gaps =
        FindGaps(Ours(channel, our_rest), Theirs(channel, their_rest), defined,
                 defined.min == reach.min ? spacing : 1, judge_.tolerance())
            .sums;
    found_gap_ |= !gaps.empty() ||
                  !Covers(Shifted(ExactSums(theirs_, their_sum_, channel), -their_rest), reach) ||
                  !Covers(defined, reach);
    for (int tries = 0; !gaps.empty() && tries < kTries && false_witnesses_ <= kMostFalseWitnesses;
         ++tries) {
      const Range gap = gaps[random_.Index(gaps.size())];
      const int64_t wanted = gap.min + random_.Within({0, (gap.max - gap.min) / spacing}) * spacing;
      random_.Shuffle(split.shared);
      SteeredSum sum{cells_, stored_, 0, split.shared};
      for (const SteeredSum::Term& term : sum.free) {
        // A sum near an end of the reach is easier to hit from that end.
        const int64_t end =
            (term.weight > 0) == (wanted > (reach.min + reach.max) / 2) ? stored_.max : stored_.min;
        cells_[term.cell] = static_cast<int32_t>(picks_           ? wanted
                                                 : tries % 4 == 3 ? end
                                                                  : random_.Within(stored_));
        sum.sum += term.weight * cells_[term.cell];
      }
      if (!picks_) {
        sum.Approach(wanted);
        sum.Settle(wanted);
      }
      if (std::optional<Witness> witness = Confirm(channel)) return witness;
    }
    return std::nullopt;
  }

  // Where one cell of 8 bits has another weight, all its values are tried, which may show that it
  // does not matter. Any other search that finds nothing has failed.
  std::optional<Witness> FindWitness(int channel) {
    constexpr int64_t kRandomChoices = 12, kByte = 256;
    Split split = SplitTerms(our_sum_, their_sum_);
    cells_.assign(judge_.source().info(input_).elements(),
                  static_cast<int32_t>(stored_.Clamp(ours_.formula.core.input_zero_point)));
    const int64_t values = stored_.max - stored_.min + 1;
    const bool tries_all =
        split.cells.size() == 1 && values <= kByte && !picks_ && judge_.tolerance() == 0;
    found_gap_ = false;
    false_witnesses_ = 0;
    for (int64_t choice = 0; choice < (split.cells.empty() ? 1
                                       : tries_all         ? values
                                                           : kRandomChoices) &&
                             false_witnesses_ <= kMostFalseWitnesses;
         ++choice) {
      // At their ends, the cells whose weights differ part the sums the most.
      const int64_t from_ends =
          choice % 2 == 0 ? stored_.max - choice / 2 : stored_.min + choice / 2;
      for (const int64_t cell : split.cells)
        cells_[cell] =
            static_cast<int32_t>(tries_all || choice < 2 ? from_ends : random_.Within(stored_));
      if (std::optional<Witness> witness = SteerIntoGap(split, channel)) return witness;
    }
    if (found_gap_ || !tries_all) failed_searches_ += 1 + false_witnesses_;
    return std::nullopt;
  }

  Judge& judge_;
  Random& random_;
  const WindowForm &ours_, &theirs_;
  TensorId input_;
  Range stored_;
  bool picks_, same_results_, uniform_;
  Range channels_;
  int64_t pixel_ = 0;
  Sum our_sum_, their_sum_;
  std::map<std::array<int64_t, 4>, Range> agreed_;
  std::vector<int32_t> cells_;
  int64_t terms_ = 0, steps_ = 0, tolerated_ = 0;
  int failed_searches_ = 0, false_witnesses_ = 0;
  bool found_gap_ = false, overflows_ = false;
};

bool FitTogether(const WindowForm& ours, const WindowForm& theirs) {
  return ours.geometry().output_channels == theirs.geometry().output_channels &&
         ours.geometry().window.output_pixels() == theirs.geometry().window.output_pixels() &&
         ours.formula.core.input_type == theirs.formula.core.input_type &&
         (ours.formula.fold == Fold::kMaximum) == (theirs.formula.fold == Fold::kMaximum);
}

}  // namespace

std::optional<Witness> FindWitnessInChannel(Judge& judge, Random& random, const WindowForm& ours,
                                            const WindowForm& altered, int channel) {
  const TensorId input = judge.source().InputsOf(ours.layer)[0];
  std::optional<Proof> proof =
      WindowProver(judge, random, ours, altered, input).Run({channel, channel});
  return proof ? std::move(proof->witness) : std::nullopt;
}

std::optional<Proof> ProveWindows(Judge& judge, Random& random) {
  const Group& group = judge.group();
  Side& source = judge.source();
  const std::optional<size_t> layer = FindWindowLayer(group.source, source);
  if (!layer || source.InputsOf(*layer).size() != 1) return std::nullopt;
  // The compiled window may read the source's own input, or what that was copied from.
  std::vector<TensorId> inputs = source.InputsOf(*layer);
  while (std::ranges::count(group.source.inputs, inputs.back()) == 0) {
    const std::vector<TensorId> earlier = source.InputsOf(source.Producer(inputs.back()).value());
    if (earlier.size() != 1) break;
    inputs.push_back(earlier[0]);
  }
  const ElementType type = source.info(group.source.output).type;
  for (auto input = inputs.rbegin(); input != inputs.rend(); ++input) {
    const std::optional<WindowForm> theirs =
        FormOf(group.compiled, judge.compiled(), source.info(*input), type);
    if (!theirs) continue;
    std::optional<WindowForm> ours = FormOf(group.source, source, source.info(inputs[0]), type);
    if (!ours || !FitTogether(*ours, *theirs)) continue;
    Origins origins(source.Before(inputs[0], [&](TensorId id) { return id == *input; }), source);
    if (!origins.is_whole()) ours->origins = std::move(origins);
    if (ours->formula.derivations.empty() && source.layer(*layer).weight_digest != 0)
      AllowLastBits(*ours, *theirs);
    const int64_t bound = AdoptDerivations(judge, *ours, [&](int channel, double multiplier) {
      return multiplier == theirs->Multiplier(channel);
    });
    std::optional<Proof> proof = WindowProver(judge, random, *ours, *theirs, *input)
                                     .Run({0, ours->geometry().output_channels - 1});
    if (!proof) continue;
    proof->bound += static_cast<double>(bound);
    return proof;
  }
  return std::nullopt;
}

}  // namespace bittrue::verify
