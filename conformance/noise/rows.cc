#include "conformance/noise/rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/lists.h"
#include "base/text.h"
#include "conformance/report/table.h"

namespace bittrue::noise {
namespace {

using Standing = LayerNoise::Standing;

double Share(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

// Quiet inputs alone say too little of a layer's weights.
bool IsSaturated(const Findings& findings, const Layer& layer) {
  const auto clips = [&](Stimulus stimulus) {
    const Tally& tally = findings.of(stimulus);
    return tally.values == 0 || Share(tally.clipped, tally.nonzero) > 0.9;
  };
  return clips(Stimulus::kOwn) && clips(Stimulus::kSparse) &&
         (layer.macs > 0 || clips(Stimulus::kQuiet));
}

std::string ObstacleOf(const accuracy::Flow& flow, const std::set<size_t>& layers) {
  int weighted = 0;
  for (const size_t position : layers) {
    const Layer& layer = flow.layer(position);
    if (!layer.not_simulated.empty())
      return fmt::format("the compiled {} cannot run: {}", Describe(layer), layer.not_simulated);
    if (layer.unmodelled && !std::isfinite(layer.unmodelled->absolute + layer.unmodelled->relative))
      return fmt::format("the error of the compiled {} has no known bound", Describe(layer));
    weighted += layer.traits.convolves ? 1 : 0;
  }
  return weighted > 1 ? "the compiled layers before it could not be paired with the source's" : "";
}

// A layer on the CPU is not tried, so it must stand for itself alone, on the same operands.
// Otherwise it would hide a layer that the compiled part before it lacks, or a mix-up of outputs.
bool StandsForItself(const accuracy::Pairing& pairing, const accuracy::Pair& pair) {
  const accuracy::Flow &real = pairing.original, &compiled = pairing.quantized;
  const Layer& own = compiled.layer(*pair.layers.rbegin());
  for (const size_t position : pair.float_layers) {
    const Layer& theirs = real.layer(position);
    if (std::ranges::none_of(
            pair.layers, [&](size_t each) { return compiled.layer(each).index == theirs.index; }))
      return false;
    const std::vector<TensorId> ours = compiled.Variables(own), wanted = real.Variables(theirs);
    if (theirs.index != own.index || ours.size() != wanted.size()) continue;
    for (size_t k = 0; k < ours.size(); ++k) {
      const auto given = pairing.pairs.find(ours[k]);
      if (given != pairing.pairs.end() && real.root(given->second.partner) != real.root(wanted[k]))
        return false;
    }
  }
  return true;
}

struct Fault {
  std::string text;  // Empty if the layer has no channels of its own.
  bool is_of_biases = false;
};

// A wrong bias is as large on quiet inputs as on any, and alike in all of a channel's values.
Fault FaultOf(const Findings& findings, const Tally& total) {
  if (total.channels.size() < 2) return {};
  std::vector<int> wrong;
  for (size_t c = 0; c < total.channels.size(); ++c) {
    if (total.channels[c].errors > 0) wrong.push_back(static_cast<int>(c));
  }
  const auto mean = [](const Tally::Channel& channel) {
    return channel.sum / static_cast<double>(std::max<int64_t>(channel.unclipped, 1));
  };
  // Behind a ReLU, quiet inputs may show nothing.
  const std::vector<Tally::Channel>& quiet = findings.of(Stimulus::kQuiet).channels;
  const auto clearest = [&](int c) -> const Tally::Channel& {
    return c < std::ssize(quiet) && quiet[c].unclipped > 0 ? quiet[c] : total.channels[c];
  };
  const auto is_shifted = [&](int c) {
    const Tally::Channel& channel = clearest(c);
    return channel.errors > 0 && std::abs(mean(channel)) > 0.4 * (channel.largest - 1) &&
           channel.largest > 0.5 * total.channels[c].excess;
  };
  const std::string channels =
      wrong.size() > 8 ? fmt::format("{} of {} channels", wrong.size(), total.channels.size())
                       : FormatRanges("channel", wrong);
  if (!std::ranges::all_of(wrong, is_shifted)) return {"the error is in " + channels};
  if (wrong.size() > 1)
    return {channels + " are each off by a constant, as from wrong biases", true};
  return {fmt::format("{} is off by {:+.2f} steps in the mean, as from a wrong bias", channels,
                      mean(clearest(wrong[0]))),
          true};
}

class RowMaker {
 public:
  RowMaker(const Outcome& outcome, NoiseVerification& result)
      : outcome_(outcome),
        pairing_(outcome.pairing),
        real_(pairing_.original),
        result_(result),
        report_(result.comparison),
        source_(*report_.program) {}

  void Make() {
    for (const Group& group : outcome_.groups) {
      judged_.push_back(Assess(group));
      for (const size_t layer : pair(group).float_layers)
        covering_.emplace(layer, judged_.size() - 1);
    }
    for (const Layer& layer : real_.program().layers) {
      for (size_t k = 0; k < layer.outputs.size(); ++k) {
        if (real_.varies(layer.outputs[k])) AddRow(real_.position(layer), k);
      }
    }
    report_.unfinished = WhatIsMissing();
    AddNotes();
    if (outcome_.options.diagnose) AddCauses();
  }

 private:
  const accuracy::Pair& pair(const Group& group) const { return pairing_.pairs.at(group.tensor); }

  // Why its errors prove nothing, or an empty string.
  std::string Doubt(const accuracy::Pair& paired) const {
    if (paired.guessed)
      return "it differs from the compiled layer that is most like it, but may not be its source";
    for (const TensorId id : paired.sources) {
      if (outcome_.retyped.contains(real_.root(pairing_.pairs.at(id).partner)))
        return "it differs, but the compiled model takes its input in another type, and may "
               "normalise it";
    }
    return "";
  }

  LayerNoise Assess(const Group& group) const {
    const accuracy::Pair& paired = pair(group);
    LayerNoise noise{.remark = group.obstacle};
    for (const size_t layer : paired.layers)
      noise.compiled.push_back(&pairing_.quantized.layer(layer));
    if (group.on_cpu) noise.standing = Standing::kOnCpu;
    if (!group.is_tried()) return noise;
    const Tally total = group.findings.total();
    const Tally& own = group.findings.of(Stimulus::kOwn);
    noise.measured = total.values > 0;
    noise.error = total.error;
    noise.allowance = total.allowance;
    noise.used = std::max(total.used, 0.0);
    noise.rms = std::sqrt(own.squares / static_cast<double>(std::max<int64_t>(own.values, 1)));
    noise.saturated = Share(own.lost, own.nonzero);
    if (total.errors > 0) {
      const Fault fault = FaultOf(group.findings, total);
      noise.remark = fault.is_of_biases && total.doubtful == total.errors
                         ? fault.text + ", which calibration may have done"
                         : Doubt(paired);
      if (!noise.remark.empty()) return noise;
      noise.standing = Standing::kBeyond;
      noise.remark =
          paired.float_layers.empty() && !noise.compiled.back()->traits.converts
              ? fmt::format("the compiled {} changes its result, and the source has no such step",
                            Describe(*noise.compiled.back()))
              : fault.text;
    } else if (IsSaturated(group.findings, *noise.compiled.back())) {
      noise.remark = "nearly all of its results lie beyond the compiled layer's range";
    } else if (total.telling == 0) {
      noise.remark = "none of its results is larger than the error that the scales allow";
    } else if (Share(own.negative, own.nonzero) > 0.05) {
      noise.remark = "the compiled layer holds no negative value, and the source gives some";
    } else {
      noise.standing = Standing::kWithin;
    }
    return noise;
  }

  // The worst of the groups in that row. Of equals, the one that computes it wins over conversions.
  std::optional<size_t> GroupOf(size_t position, size_t output) const {
    std::optional<size_t> worst;
    const auto rank = [&](size_t k) {
      const Standing standing = judged_[k].standing;
      const bool computes = !pair(outcome_.groups[k]).float_layers.empty();
      return std::pair(std::max(standing, Standing::kWithin), computes);
    };
    for (size_t k = 0; k < judged_.size(); ++k) {
      const Group& group = outcome_.groups[k];
      if (group.layer != position || group.output != output) continue;
      if (rank(k) == std::pair(Standing::kWithin, false)) continue;
      if (!worst || rank(k) > rank(*worst)) worst = k;
    }
    return worst;
  }

  // A reshape changes no value, so it is as good as the layer before it.
  std::optional<size_t> CoveringGroup(size_t position) const {
    const Layer* layer = &real_.layer(position);
    if (layer->reshapes) layer = real_.producer(real_.root(layer->outputs[0]));
    if (layer == nullptr) return judged_.empty() ? std::nullopt : std::optional<size_t>(0);
    const auto found = covering_.find(real_.position(*layer));
    return found == covering_.end() ? std::nullopt : std::optional(found->second);
  }

  void Measure(const Group& group, TensorComparison& row) const {
    const Tally total = group.findings.total();
    Differences found{.compared = total.values, .errors = total.errors, .max_abs = total.largest};
    const Shape& shape = source_.info(row.tensor).shape;
    const int64_t count = std::max<int64_t>(ElementCount(shape), 1);
    for (const Tally::Wrong& wrong : total.first) {
      const int64_t element = pair(group).layout.PartnerIndex(wrong.element) % count;
      found.first.push_back(
          {wrong.frame, Coordinates(shape, element), wrong.expected, wrong.actual});
    }
    row.elements = total.values;
    row.isolated = row.cumulative = found;
    row.isolated_map = group.findings.map;
    if (total.errors == 0) return;
    row.proof = {.standing = Proof::Standing::kWrong,
                 .witness = Witness{.found = found, .layer = row.layer->index}};
  }

  void AddRow(size_t position, size_t output) {
    const Layer& layer = source_.layers[position];
    TensorComparison row{layer.outputs[output], &layer};
    row.elements = source_.info(row.tensor).elements() * report_.frames;
    row.tolerance = outcome_.tolerances.layers[position];
    LayerNoise noise{.remark = "no compiled layer could be paired with it"};
    if (const std::optional<size_t> own = GroupOf(position, output)) {
      noise = judged_[*own];
      if (noise.standing == Standing::kWithin) row.proof = {.how = "within quantisation noise"};
      if (noise.standing == Standing::kWithin || noise.standing == Standing::kBeyond)
        Measure(outcome_.groups[*own], row);
      rows_of_groups_.emplace_back(*own, layer.index);
    } else if (const std::optional<size_t> covering = CoveringGroup(position)) {
      const LayerNoise& whole = judged_[*covering];
      const std::optional<size_t> last = outcome_.groups[*covering].layer;
      noise = {whole.standing == Standing::kOnCpu ? Standing::kOnCpu : Standing::kFused,
               whole.compiled};
      if (whole.standing == Standing::kNotJudged)
        noise = {whole.standing, whole.compiled, whole.remark};
      if (noise.standing == Standing::kFused && last) {
        const bool is_wrong =
            whole.standing == Standing::kBeyond && !real_.layer(position).reshapes;
        row.proof = {.standing = is_wrong ? Proof::Standing::kWrong : Proof::Standing::kTested,
                     .judged_with = source_.layers[*last].index};
      }
    }
    if (noise.standing != Standing::kNotJudged) row.frames_seen = report_.frames;
    if (row.cumulative.compared > 0) row.sources = {result_.compiled->file};
    report_.layers.push_back(std::move(row));
    result_.noise.push_back(std::move(noise));
  }

  std::string WhatIsMissing() const {
    std::vector<int> unjudged;
    std::string first;
    for (size_t k = 0; k < result_.noise.size(); ++k) {
      if (result_.noise[k].standing != Standing::kNotJudged) continue;
      const Layer& layer = *report_.layers[k].layer;
      if (unjudged.empty())
        first = fmt::format("{} was not judged: {}", Describe(layer), result_.noise[k].remark);
      if (unjudged.empty() || unjudged.back() != layer.index) unjudged.push_back(layer.index);
    }
    if (unjudged.size() > 1)
      first += fmt::format(". Also not judged: {}",
                           FormatRanges("layer", {unjudged.begin() + 1, unjudged.end()}));
    if (!unjudged.empty()) return Printable(first);
    const Program& compiled = pairing_.quantized.program();
    for (const LayerNoise& noise : judged_) {
      if (!outcome_.options.inputs || noise.saturated <= 0.25) continue;
      return fmt::format(
          "{:.0f}% of the results of the compiled {} saturate on the given input. Either "
          "calibration "
          "saw no such input, or the layer clamps where the source does not",
          100 * noise.saturated, Describe(*noise.compiled.back()));
    }
    std::set<size_t> tried;
    for (size_t k = 0; k < judged_.size(); ++k) {
      const std::set<size_t>& layers = pair(outcome_.groups[k]).layers;
      if (judged_[k].standing <= Standing::kWithin) tried.insert(layers.begin(), layers.end());
    }
    for (const Layer& layer : compiled.layers) {
      if (!layer.outputs.empty() && pairing_.quantized.varies(layer.outputs[0]) &&
          !tried.contains(pairing_.quantized.position(layer)))
        return fmt::format("the compiled {} could not be paired with any of the source's",
                           Describe(layer));
    }
    for (size_t k = 0; k < source_.outputs.size(); ++k) {
      const auto gives_it = [&](TensorId id) {
        const auto found = pairing_.pairs.find(id);
        return found != pairing_.pairs.end() &&
               real_.root(found->second.partner) == real_.root(real_.program().outputs[k]);
      };
      if (std::ranges::none_of(compiled.outputs, gives_it))
        return fmt::format("no output of the compiled model corresponds to the source's output {}",
                           k);
    }
    return "";
  }

  void AddNotes() {
    std::set<int> saturated, cut_off, approximated;
    double most = 0;
    for (size_t k = 0; k < judged_.size(); ++k) {
      const Group& group = outcome_.groups[k];
      if (!group.layer) continue;
      const int index = source_.layers[*group.layer].index;
      most = std::max(most, judged_[k].saturated);
      if (judged_[k].saturated > 0.01) saturated.insert(index);
      if (group.findings.weights_cut_off) cut_off.insert(index);
      if (!group.on_cpu && judged_[k].compiled.back()->unmodelled) approximated.insert(index);
    }
    const auto note = [&](const std::set<int>& layers, const std::string& text) {
      if (layers.empty()) return;
      report_.notes.push_back(
          fmt::format("In {}, {}", FormatRanges("layer", {layers.begin(), layers.end()}), text));
    };
    note(saturated, fmt::format("up to {:.0f}% of the results lie beyond the calibrated range, and "
                                "saturate. That is expected on inputs unlike those of calibration, "
                                "and costs accuracy on such inputs",
                                100 * most));
    note(cut_off, "calibration has cut off the largest weights. What they lose is allowed for");
    note(approximated, "the device only approximates the formula that was simulated");
    const Program& compiled = pairing_.quantized.program();
    for (const auto* ends : {&compiled.inputs, &compiled.outputs}) {
      for (const TensorId id : *ends) {
        if (!pairing_.pairs.contains(id) || pairing_.pairs.at(id).layout.is_same()) continue;
        report_.notes.push_back(fmt::format(
            "The compiled model has the channels of '{}' first, and the source has them last",
            Shorten(compiled.info(id).name)));
      }
    }
  }

  void AddCauses() {
    std::vector<Cause>& causes = result_.diagnosis.causes;
    std::map<size_t, std::vector<int>> misread;
    std::vector<int> wrong_weighted;
    std::set<TensorId> unexplained;
    bool rests_on_wrong = false;
    int weighted = 0;
    for (const auto& [k, index] : rows_of_groups_) {
      const bool has_weights = judged_[k].compiled.back()->traits.convolves && judged_[k].measured;
      weighted += has_weights ? 1 : 0;
      if (judged_[k].standing != Standing::kBeyond) continue;
      const std::map<size_t, Tally>& tried = outcome_.groups[k].findings.misread;
      const auto fits = std::ranges::find_if(tried, [](const auto& each) {
        return each.second.errors == 0 && each.second.telling >= 100;
      });
      if (fits != tried.end()) {
        misread[fits->first].push_back(index);
        // A compiler may have negated an operand, whose own layer then differs.
        for (const TensorId id : pair(outcome_.groups[k]).sources)
          rests_on_wrong |= unexplained.contains(id);
        continue;
      }
      unexplained.insert(outcome_.groups[k].tensor);
      if (has_weights) wrong_weighted.push_back(index);
      const std::string& how = judged_[k].remark;
      causes.push_back({how.empty() ? "unknown" : "parameter-differs",
                        {index},
                        false,
                        how.empty() ? "its error is more than its scales explain" : how,
                        "Check that the net was built from this source, and is whole. If so, keep "
                        "the operator off the accelerator, or try another release."});
    }
    if (wrong_weighted.size() >= 2 && 3 * std::ssize(wrong_weighted) > 2 * weighted) {
      causes = {{"another-model", wrong_weighted, false,
                 fmt::format("it was built from another model: {} of {} convolutions differ",
                             wrong_weighted.size(), weighted),
                 "Give the source that it was compiled from, or compile this one again."}};
    }
    for (const auto& [k, layers] : misread) {
      const Misreading& known = outcome_.options.facts.misreadings[k];
      causes.push_back({known.id, layers, !rests_on_wrong, known.summary, known.advice});
    }
    std::ranges::stable_sort(causes, {}, [](const Cause& cause) { return cause.layers[0]; });
  }

  const Outcome& outcome_;
  const accuracy::Pairing& pairing_;
  const accuracy::Flow& real_;
  NoiseVerification& result_;
  ComparisonReport& report_;
  const Program& source_;
  std::vector<LayerNoise> judged_;     // By group.
  std::map<size_t, size_t> covering_;  // The first group that computes each source layer.
  std::vector<std::pair<size_t, int>> rows_of_groups_;  // With the index of the source layer.
};

}  // namespace

std::vector<Group> GroupsOf(const accuracy::Pairing& pairing, const CompilerFacts& facts) {
  const accuracy::Flow& real = pairing.original;
  std::vector<Group> groups;
  for (const Layer& layer : pairing.quantized.program().layers) {
    for (const TensorId id : layer.outputs) {
      if (!pairing.pairs.contains(id)) continue;
      const accuracy::Pair& pair = pairing.pairs.at(id);
      Group& group = groups.emplace_back(Group{id});
      const TensorId root = real.root(pair.partner);
      if (const Layer* writer = real.producer(root)) {
        group.layer = real.position(*writer);
        group.output = std::ranges::find(writer->outputs, root) - writer->outputs.begin();
      } else if (!real.readers(root).empty()) {
        group.layer = real.readers(root)[0];
      }
      group.on_cpu = std::ranges::none_of(
          pair.layers, [&](size_t position) { return facts.precisions.contains(position); });
      group.obstacle = ObstacleOf(pairing.quantized, pair.layers);
      if (group.on_cpu && !StandsForItself(pairing, pair)) {
        group.on_cpu = false;
        group.obstacle = "the compiled model hands the CPU another tensor than the source does";
      }
    }
  }
  return groups;
}

void AddRows(const Outcome& outcome, NoiseVerification& result) {
  RowMaker(outcome, result).Make();
}

}  // namespace bittrue::noise
