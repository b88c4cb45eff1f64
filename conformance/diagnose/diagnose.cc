#include "conformance/diagnose/diagnose.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "conformance/diagnose/attribution.h"
#include "conformance/diagnose/other_arithmetics.h"
#include "conformance/diagnose/search.h"

namespace bittrue {
namespace {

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

using enum NodeRun::Outcome;

constexpr std::string_view kThinEvidence =
    "it reproduces the evidence, but there is too little to rule out others; dump more layers or "
    "frames";
constexpr std::string_view kOutputMatches =
    "a whole output matches the input given, so the dump of the input may be what is wrong; dump "
    "all of the input, before the model runs";

bool Differs(const TensorComparison& row) { return row.cumulative.differ(); }

// The evidence, for the compared program or for the same model in another arithmetic.
class Case {
 public:
  Case(const ComparisonReport& report, const Inputs& inputs, const Evidence& evidence,
       const std::shared_ptr<const Program>& program)
      : report_(report),
        inputs_(inputs),
        replay_(program),
        ids_(SameTensors(*report.program, *program)) {
    for (const TensorComparison& row : report.layers) {
      if (row.tolerance > 0) tolerances_[ids_.at(row.tensor)] = row.tolerance;
      // Within the bound of a rule that is not modelled, there is no fault to find.
      if (row.layer->unmodelled && !row.isolated.value_or(row.cumulative).differ())
        tolerances_[ids_.at(row.tensor)] = INFINITY;
    }
    for (const auto& [id, dumps] : evidence.dumps) {
      for (const Dump& dump : dumps) {
        frames_ = std::max(frames_, dump.end_frame());
        if (!ids_.contains(id)) continue;
        starts_.emplace(dump.first_frame, dumps_.size());
        dumps_.emplace_back(ids_.at(id), &dump);
      }
    }
  }

  const ComparisonReport& report() const { return report_; }
  const Inputs& inputs() const { return inputs_; }
  Replay& replay() { return replay_; }
  int64_t frames() const { return frames_; }
  Search NewSearch() { return {replay_, tolerances_}; }

  // Frames come in order, from 0.
  void StartFrame(int64_t frame, const Trace& before) {
    if (frame == 0) current_.clear();
    for (auto [start, end] = starts_.equal_range(frame); start != end; ++start)
      current_.insert(start->second);
    std::erase_if(current_, [&](size_t k) { return !dumps_[k].second->Holds(frame); });
    Replay::Observations observations;
    for (const size_t k : current_)
      observations[dumps_[k].first].push_back(dumps_[k].second->Observe(frame));
    replay_.StartFrame(inputs_, frame, std::move(observations), frame == 0 ? nullptr : &before);
  }

  // A node's layer index. A model input stands for the layers that read it.
  std::vector<int> Indices(const std::set<size_t>& nodes) const {
    std::set<int> indices;
    for (const size_t node : nodes) {
      const Replay::Node& own = replay_.nodes()[node];
      for (const size_t layer : own.layer == nullptr ? own.consumers : std::vector{node})
        indices.insert(replay_.nodes()[layer].layer->index);
    }
    return {indices.begin(), indices.end()};
  }

 private:
  const ComparisonReport& report_;
  const Inputs& inputs_;
  Replay replay_;
  std::map<TensorId, TensorId> ids_;
  std::map<TensorId, double> tolerances_;
  int64_t frames_ = 0;
  std::vector<std::pair<TensorId, const Dump*>> dumps_;
  std::multimap<int64_t, size_t> starts_;  // Positions in dumps_, by their first frames.
  std::set<size_t> current_;               // Those that hold the frame.
};

// How an arithmetic fares against the evidence with no fault, up to `last_frame` or the first
// frame that it fails in.
struct Standalone {
  std::set<size_t> wrong;
  Trace trace;
};

Standalone RunAlone(Case& trial, int64_t last_frame) {
  Standalone result;
  const std::vector<Replay::Node>& nodes = trial.replay().nodes();
  for (int64_t frame = 0; result.wrong.empty() && frame <= last_frame; ++frame) {
    trial.StartFrame(frame, result.trace);
    result.trace = trial.replay().Run(Theory(nodes.size()));
    for (size_t node = 0; node < nodes.size(); ++node) {
      if (trial.replay().IsSeen(node) && result.trace.nodes[node]->outcome != kAgrees)
        result.wrong.insert(node);
    }
  }
  return result;
}

Cause Unexplained(const Program& program, std::vector<int> layers, std::string summary) {
  return {"unknown", std::move(layers), false, std::move(summary),
          fmt::format("Use `explain` on a differing value, and {} to the vendor.",
                      program.can_be_cut ? "`extract` to send the layer"
                                         : "send the layer's dump with that of its input")};
}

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
  for (const int layer : cause.layers) {
    const auto place = std::ranges::lower_bound(same->layers, layer);
    if (place == same->layers.end() || *place != layer) same->layers.insert(place, layer);
  }
}

std::vector<Cause> CausesOf(const Search& search, Case& trial) {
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
    Cause cause = Unexplained(*trial.report().program, {layer->index},
                              "no known fault reproduces the evidence");
    for (const std::string& hint : hypothesis.hints)
      cause.hints.push_back(fmt::format("layer {}: {}", layer->index, hint));
    Merge(std::move(cause), causes);
  }
  return causes;
}

struct Explanation {
  Diagnosis diagnosis;
  // What another arithmetic might explain better. A layer with no cause counts twice as much as a
  // fault that is out of the ordinary.
  size_t loose_ends = 0;
  bool slight_errors =
      false;  // Some layer has no cause, and a rounding could be all that it lacks.
};

// A fault found in a later frame must fit the earlier ones too, which takes a second pass. Layers
// that still fail are then solved on all frames together, and a third pass holds that to each.
Explanation Explain(Case& trial, Search::Scope scope, int64_t first_wrong_frame) {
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

// The model in each other arithmetic that can run it.
struct Runtimes {
  Attribution::Programs exact;             // They reproduce all the evidence.
  std::shared_ptr<const Program> nearest;  // The first of those, or the one that fails least.
  size_t nearest_wrong = SIZE_MAX;
  // By index, layers that some runtime is known to get wrong by any amount, with its name. It fits
  // the evidence of all other layers.
  std::map<int, std::string> unbounded;
};

Runtimes TryRuntimes(const ComparisonReport& report, const Inputs& inputs, const Evidence& evidence,
                     const Recompile& recompile) {
  Runtimes runtimes;
  for (const std::string& name : report.program->arithmetics) {
    if (!recompile || name == report.program->arithmetic) continue;
    try {
      const std::shared_ptr<const Program> program = recompile(name);
      Case trial(report, inputs, evidence, program);
      const std::set<size_t> nodes = RunAlone(trial, trial.frames() - 1).wrong;
      const size_t wrong = nodes.size();
      const auto is_unbounded = [&](size_t node) {
        const Layer* layer = trial.replay().nodes()[node].layer;
        return layer != nullptr && layer->unmodelled && std::isinf(layer->unmodelled->absolute);
      };
      const std::string_view own = report.program->runs_on;
      const bool plausible = !program->runs_on.empty() && (own.empty() || own == program->runs_on);
      if (plausible && std::ranges::all_of(nodes, is_unbounded)) {
        for (const int layer : trial.Indices(nodes)) runtimes.unbounded.emplace(layer, name);
      }
      if (wrong == 0) runtimes.exact.push_back(program);
      if (wrong >= runtimes.nearest_wrong) continue;
      runtimes.nearest = program;
      runtimes.nearest_wrong = wrong;
    } catch (const Error&) {
      continue;  // That runtime cannot run the model, so it is not the device's.
    }
  }
  return runtimes;
}

// For the layers in which `other` fits the evidence and `own` does not.
Cause RuntimeCause(Case& own, Case& other, double bits_needed) {
  const Search judge = own.NewSearch();
  Trace ours, theirs;
  std::set<size_t> nodes;
  double bits = 0;
  for (int64_t frame = 0; frame < own.frames() && bits < bits_needed; ++frame) {
    own.StartFrame(frame, ours);
    other.StartFrame(frame, theirs);
    ours = own.replay().Run(Theory(own.replay().nodes().size()));
    theirs = other.replay().Run(ours.theory);
    std::set<size_t> direct;
    for (size_t node = 0; node < ours.nodes.size(); ++node) {
      const NodeRun& run = *ours.nodes[node];
      const std::vector<Value>& inputs = theirs.nodes[node]->inputs;
      if (run.outcome != kDisagrees || theirs.nodes[node]->outcome != kAgrees) continue;
      nodes.insert(node);
      const auto equal = [](const Value& a, const Value& b) { return a && b && *a == *b; };
      if (std::equal(inputs.begin(), inputs.end() - 1, run.inputs.begin(), equal))
        direct.insert(node);
    }
    bits += judge.Gain(theirs, ours, direct, bits_needed, true);
  }
  Cause cause{"runtime-arithmetic", own.Indices(nodes), bits >= bits_needed};
  if (!cause.confirmed) cause.hints.emplace_back(kThinEvidence);
  return cause;
}

// Of roundings that the evidence does not tell apart, names the one that the runtime has.
void PreferOwnRounding(Case& runtime, Cause& cause) {
  runtime.StartFrame(0, {});
  Replay& replay = runtime.replay();
  if (!cause.id.starts_with("rounding-")) return;
  const std::vector<Replay::Node>& nodes = replay.nodes();
  const auto is_first = [&](const Replay::Node& n) {
    return n.layer != nullptr && n.layer->index == cause.layers.at(0);
  };
  const size_t node = std::ranges::find_if(nodes, is_first) - nodes.begin();
  const auto is_foreign = [&](const std::string& id) {
    return replay.Applies(FindFault(id), node);
  };
  for (std::string& other : cause.alternatives) {
    if (!other.starts_with("rounding-") || other.find(' ') != std::string::npos ||
        FindFault(other).rarity != Fault::Rarity::kUsual || !is_foreign(cause.id) ||
        is_foreign(other))
      continue;
    std::swap(cause.id, other);
    cause.summary = FindFault(cause.id).summary;
  }
}

// An overrun or a wrapped sum can leave the signature of another fault.
void DoubtWhereForetold(const ComparisonReport& report, Cause& cause) {
  const auto is_foretold = [&](int layer) { return report.foretold_layers.contains(layer); };
  const std::optional<FaultPart> part = PartOf(cause.id);
  const bool is_mark = part == FaultPart::kMemory || part == FaultPart::kRegion;
  if (!cause.confirmed || !cause.runtimes.empty() || !is_mark ||
      !std::ranges::all_of(cause.layers, is_foretold))
    return;
  cause.confirmed = false;
  cause.hints.emplace_back("a defect that `check` foretells here could give these values too");
}

// A hazard alone is a mismatch too, and is its own cause.
bool HasWrongValues(const ComparisonReport& report) {
  return report.first_mismatch() != nullptr || std::ranges::any_of(report.operands, Differs) ||
         report.log.first_wrong_scale() != nullptr;
}

// No arithmetic can reproduce such layers, so they are no reason to write to a vendor.
void AdviseOnUnmodelled(const Program& runtime, Cause& cause) {
  const auto is_modelled = [&](const Layer& layer) {
    return !layer.unmodelled && std::ranges::binary_search(cause.layers, layer.index);
  };
  if (cause.id != "unknown" || std::ranges::any_of(runtime.layers, is_modelled)) return;
  cause.advice = fmt::format(
      "{0} does not model these layers to the bit. Add --arithmetic {0} to hold them to its "
      "bounds.",
      runtime.arithmetic);
}

// Whatever a runtime's own defect gives, it is no proof of another fault.
void DoubtWhereUnbounded(const Runtimes& runtimes, Cause& cause) {
  const auto is_unbounded = [&](int layer) { return runtimes.unbounded.contains(layer); };
  if (cause.layers.empty() || !std::ranges::all_of(cause.layers, is_unbounded)) return;
  cause.confirmed = false;
  cause.hints.push_back(fmt::format(
      "{0} can give other values in such a layer; with --arithmetic {0}, a warning says why",
      runtimes.unbounded.at(cause.layers[0])));
}

// Where other arithmetics reproduce all the evidence. One cause that says how is better than their
// names alone.
Diagnosis DiagnoseRuntime(Case& own, const Attribution& attribution, const Evidence& evidence,
                          int64_t first_wrong_frame) {
  using enum Search::Scope;
  const bool unsound = attribution.has_defect() || attribution.is_far_fetched();
  Explanation plain = Explain(own, unsound ? kAll : kRounding, first_wrong_frame);
  if (attribution.is_far_fetched() && plain.loose_ends == 0) return plain.diagnosis;
  std::vector<Cause>& causes = plain.diagnosis.causes;
  Case runtime(own.report(), own.inputs(), evidence, attribution.best());
  if (plain.loose_ends == 0 && causes.size() == 1) {
    PreferOwnRounding(runtime, causes[0]);
    if (!causes[0].confirmed && !unsound && RuntimeCause(own, runtime, kBitsForRuntime).confirmed) {
      causes[0].confirmed = true;
      std::erase(causes[0].hints, kThinEvidence);
    }
  } else {
    causes = {RuntimeCause(own, runtime, kBitsForRuntime)};
  }
  attribution.Complete(causes[0]);
  return plain.diagnosis;
}

Diagnosis DiagnoseMismatch(const ComparisonReport& report, const Inputs& inputs,
                           const Evidence& evidence, const Recompile& recompile) {
  const TensorComparison* first = report.first_mismatch();
  const int64_t first_wrong_frame = first == nullptr ? 0 : first->cumulative.first_frame();
  Case own(report, inputs, evidence, report.program);
  // With only an arena or scales wrong, every arithmetic would fit.
  const size_t own_wrong = RunAlone(own, own.frames() - 1).wrong.size();
  if (own_wrong == 0) return {};
  const Runtimes runtimes = TryRuntimes(report, inputs, evidence, recompile);
  if (!runtimes.exact.empty())
    return DiagnoseRuntime(own, {report, inputs, own.frames(), runtimes.exact}, evidence,
                           first_wrong_frame);
  Explanation plain = Explain(own, Search::Scope::kAll, first_wrong_frame);
  for (Cause& cause : plain.diagnosis.causes) DoubtWhereUnbounded(runtimes, cause);
  if (plain.loose_ends == 0 || runtimes.nearest_wrong >= own_wrong) return plain.diagnosis;

  Case other(report, inputs, evidence, runtimes.nearest);

  Explanation better = Explain(other, Search::Scope::kAll, first_wrong_frame);
  if (better.loose_ends >= plain.loose_ends) return plain.diagnosis;
  Cause runtime =
      RuntimeCause(own, other, better.slight_errors ? kBitsBesideSlightErrors : kBitsForModel);
  if (!runtime.confirmed) return plain.diagnosis;
  Attribution(report, inputs, own.frames(), {runtimes.nearest}).Complete(runtime);
  std::vector<Cause>& causes = plain.diagnosis.causes = std::move(better.diagnosis.causes);
  for (Cause& fault : causes) {
    AdviseOnUnmodelled(*runtimes.nearest, fault);
    DoubtWhereUnbounded(runtimes, fault);
    std::erase_if(runtime.layers,
                  [&](int layer) { return std::ranges::binary_search(fault.layers, layer); });
  }
  causes.push_back(std::move(runtime));
  return plain.diagnosis;
}

}  // namespace

Diagnosis Diagnose(const ComparisonReport& report, const Inputs& inputs, const Evidence& evidence,
                   const Recompile& recompile) {
  Diagnosis diagnosis;
  std::vector<Cause>& causes = diagnosis.causes;
  if (report.verdict() == Verdict::kMismatch && HasWrongValues(report)) {
    diagnosis = DiagnoseMismatch(report, inputs, evidence, recompile);
    const TensorComparison* first = report.first_mismatch();
    if (causes.empty()) {
      causes.push_back(Unexplained(
          *report.program, first == nullptr ? std::vector<int>() : std::vector{first->layer->index},
          "what differs cannot be simulated layer by layer"));
    }
  }
  for (Cause& cause : causes) DoubtWhereForetold(report, cause);
  std::stable_sort(causes.begin(), causes.end(), [](const Cause& a, const Cause& b) {
    return !b.layers.empty() && (a.layers.empty() || a.layers[0] < b.layers[0]);
  });
  if (report.dumps_transposed)
    causes.push_back({"dump-layout",
                      {},
                      true,
                      "the dumps are stored as NCHW, and were transposed to compare them",
                      "Nothing is wrong with the device."});
  return diagnosis;
}

}  // namespace bittrue
