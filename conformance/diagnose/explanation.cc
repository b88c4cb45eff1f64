#include "conformance/diagnose/explanation.h"

#include <algorithm>

#include "base/error.h"

namespace bittrue {
namespace {

constexpr std::string_view kOutputMatches =
    "a whole output matches the input given, so the dump of the input may be what is wrong; dump "
    "all of the input, before the model runs";

int64_t TopClass(const TensorInfo& tensor, ByteSpan scores) {
  int64_t top = 0;
  for (int64_t i = 1; i < tensor.elements(); ++i) {
    if (LoadReal(tensor.type, scores.data(), i) > LoadReal(tensor.type, scores.data(), top))
      top = i;
  }
  return top;
}

void AddEffect(const TensorInfo& tensor, ByteSpan expected, ByteSpan actual, OutputEffect& effect) {
  const Differences found = FindDifferences(tensor, expected, actual);
  effect.elements += found.compared;
  effect.errors += found.errors;
  effect.max_abs = std::max(effect.max_abs, found.max_abs);
  const bool holds_scores = tensor.elements() > 1 && tensor.shape.back() == tensor.elements() &&
                            (IsNarrow(tensor.type) || tensor.type == ElementType::kFloat32);
  if (!holds_scores) return;
  const int64_t changes = effect.top_changes.value_or(0);
  const int64_t expected_top = TopClass(tensor, expected), actual_top = TopClass(tensor, actual);
  if (changes == 0) {
    effect.expected_top = expected_top;
    effect.actual_top = actual_top;
  }
  effect.top_changes = changes + (expected_top != actual_top ? 1 : 0);
}

// For the frame that `search` has just explained.
void AddEffects(const Replay& replay, const Search& search, std::vector<OutputEffect>& effects) {
  using enum OutputEffect::Source;
  const Program& program = replay.program();
  for (int k = static_cast<int>(effects.size()); k < std::ssize(program.outputs); ++k)
    effects.push_back({k, kDumped});
  for (OutputEffect& effect : effects) {
    const TensorId id = program.outputs[effect.output];
    const Value value = search.ReliableValue(id);
    const bool dumped = replay.IsDumpedWhole(id);
    effect.source = std::max(effect.source, !value ? kUnknown : dumped ? kDumped : kSimulated);
    if (value) AddEffect(program.info(id), replay.Reference(id), *value, effect);
  }
}

bool Differs(const TensorComparison& row) { return row.cumulative.differ(); }

// A runtime may reuse the input's memory, and a few numbers in a log may be taken for the input. So
// where an output speaks for the input given, it takes the whole input and a layer to confirm this.
Cause InputCause(const ComparisonReport& report, std::vector<int> layers,
                 const Hypothesis& hypothesis) {
  const Program& program = *report.program;
  const std::set<TensorId> outputs(program.outputs.begin(), program.outputs.end());
  const bool output_matches = std::ranges::any_of(report.layers, [&](const TensorComparison& row) {
    return outputs.contains(row.tensor) && !Differs(row) &&
           row.cumulative.compared >= std::max<int64_t>(program.info(row.tensor).elements(), 1);
  });
  const bool doubtful =
      output_matches && (hypothesis.doubtful || std::ranges::none_of(report.layers, Differs));
  Cause cause{"input-differs",
              std::move(layers),
              !doubtful,
              "the device's input is not the one given",
              std::string(FindFault("input-differs").advice()),
              hypothesis.hints};
  if (doubtful) cause.hints.emplace_back(kOutputMatches);
  return cause;
}

// One entry for each id and standing.
void Merge(Cause cause, std::vector<Cause>& causes) {
  constexpr size_t kMostHints = 12;
  const auto same = std::find_if(causes.begin(), causes.end(), [&](const Cause& other) {
    return other.id == cause.id && other.confirmed == cause.confirmed;
  });
  if (same == causes.end()) return causes.push_back(std::move(cause));
  if (cause.summary != same->summary && !cause.layers.empty())
    cause.hints.push_back(fmt::format("in layer {}, {}", cause.layers[0], cause.summary));
  for (const std::string& hint : cause.hints) {
    if (same->hints.size() < kMostHints && std::ranges::count(same->hints, hint) == 0)
      same->hints.push_back(hint);
  }
  same->excuses.merge(cause.excuses);
  for (const int layer : cause.layers) {
    const auto place = std::ranges::lower_bound(same->layers, layer);
    if (place == same->layers.end() || *place != layer) same->layers.insert(place, layer);
  }
}

std::vector<Cause> CausesOf(const Search& search, ReplayedEvidence& trial) {
  std::vector<Cause> causes;
  for (const Hypothesis& hypothesis : search.hypotheses()) {
    if (hypothesis.nodes.empty()) continue;
    const Fault& fault = *hypothesis.fault;
    std::set<size_t> nodes;
    for (const size_t node : hypothesis.nodes) {
      // The first of a run of stale frames has values that nothing can explain.
      const bool stands_alone = hypothesis.passing && hypothesis.bits_needed > 0;
      if (stands_alone || !search.unexplained().contains(node)) nodes.insert(node);
    }
    const bool rivalled =
        search.has_slight_errors() && (fault.kind == Fault::Kind::kRounding || hypothesis.one_step);
    const bool thin =
        hypothesis.bits < (rivalled ? kBitsBesideSlightErrors : hypothesis.bits_needed) ||
        (hypothesis.doubtful && hypothesis.hints.empty());
    Cause cause{fault.id,
                trial.Indices(nodes.empty() ? hypothesis.nodes : nodes),
                !nodes.empty() && !thin && !hypothesis.doubtful,
                fault.summary,
                std::string(fault.advice()),
                hypothesis.hints,
                hypothesis.alternatives};
    if (thin) cause.hints.emplace_back(kThinEvidence);
    if (nodes.empty()) cause.hints.emplace_back(kSomeFrames);
    Merge(std::move(cause), causes);
  }
  for (const auto& [node, hypothesis] : search.unexplained()) {
    const Layer* layer = trial.replay().nodes()[node].layer;
    if (layer == nullptr) {
      Merge(InputCause(trial.report(), trial.Indices({node}), hypothesis), causes);
      continue;
    }
    Cause cause =
        Unexplained(*trial.report().program, {layer->index}, "no known fault gives these values");
    for (const std::string& hint : hypothesis.hints)
      cause.hints.push_back(fmt::format("layer {}: {}", layer->index, hint));
    if (hypothesis.ignored_its_input) cause.excuses[layer->index] = "input's dump differs";
    Merge(std::move(cause), causes);
  }
  return causes;
}

}  // namespace

Cause Unexplained(const Program& program, std::vector<int> layers, std::string summary) {
  return {
      "unknown", std::move(layers), false, std::move(summary),
      fmt::format(
          "See how a wrong value should come about with `bittrue explain`, and {} to the vendor.",
          program.can_be_cut ? "use `bittrue extract` to send the layer"
                             : "send the layer's dump with that of its input")};
}

// A fault found in a later frame must fit the earlier ones too, which takes a second pass. Layers
// that still fail are then solved on all frames together, and a third pass checks that on each.
Explanation FindExplanation(ReplayedEvidence& trial, Search::Scope scope,
                            int64_t first_wrong_frame) {
  Search search = trial.NewSearch();
  std::vector<OutputEffect> effects;
  int64_t frames = trial.frames();
  // Whether it adopted a fault after the first frame.
  const auto pass = [&](Search::Scope own) {
    search.Restart();
    effects.clear();
    const int64_t work_before = trial.replay().work();
    bool late = false;
    for (int64_t frame = 0; frame < frames; ++frame) {
      trial.StartFrame(frame, search.trace());
      const int adoptions = search.adoptions();
      search.ExplainFrame(own);
      late |= frame > 0 && search.adoptions() > adoptions;
      AddEffects(trial.replay(), search, effects);
      if (frame >= first_wrong_frame && trial.replay().work() - work_before > 8 * search.budget())
        frames = frame + 1;
    }
    return late;
  };
  const bool late = pass(scope);
  if (scope == Search::Scope::kAll && frames > 1 && (late || search.has_failures())) {
    pass(Search::Scope::kRemembering);
    if (search.SolveAcrossFrames() && pass(Search::Scope::kNoNewFaults))
      pass(Search::Scope::kNoNewFaults);
  } else if (late) {
    pass(Search::Scope::kNoNewFaults);
  }
  Explanation result{{CausesOf(search, trial), effects},
                     2 * search.unexplained().size(),
                     search.has_slight_errors()};
  for (const Hypothesis& hypothesis : search.hypotheses()) {
    const Fault& fault = *hypothesis.fault;
    const bool unusual =
        fault.rarity != Fault::Rarity::kUsual && fault.part() != FaultPart::kMemory;
    if (!hypothesis.nodes.empty()) result.loose_ends += hypothesis.slight ? 2 : unusual ? 1 : 0;
  }
  for (Cause& cause : result.diagnosis.causes) {
    if (frames < trial.frames())
      cause.hints.push_back(
          fmt::format("only the first {} of {} frames were diagnosed", frames, trial.frames()));
  }
  return result;
}

}  // namespace bittrue
