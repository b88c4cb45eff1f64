#include "conformance/diagnose/diagnose.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "conformance/diagnose/effects.h"
#include "conformance/diagnose/search.h"

namespace bittrue {
namespace {

using enum NodeRun::Outcome;

constexpr std::string_view kThinEvidence =
    "it reproduces the evidence, but there is too little to rule out others; dump more layers or "
    "frames";

// The evidence, for the compared program or for the same model in another arithmetic.
class Case {
 public:
  Case(const ComparisonReport& report, const Inputs& inputs, const Evidence& evidence,
       const std::shared_ptr<const Program>& program)
      : inputs_(inputs), evidence_(evidence), replay_(program) {
    const Program& compared = *report.program;
    const auto pair = [&](const std::vector<TensorId>& theirs, const std::vector<TensorId>& ours) {
      Require(theirs.size() == ours.size(), "its layers differ");
      for (size_t k = 0; k < ours.size(); ++k) ids_[theirs[k]] = ours[k];
    };
    pair(compared.inputs, program->inputs);
    Require(compared.layers.size() == program->layers.size(), "its layers differ");
    for (size_t k = 0; k < compared.layers.size(); ++k)
      pair(compared.layers[k].outputs, program->layers[k].outputs);
    for (const TensorComparison& row : report.layers) {
      if (row.tolerance > 0) tolerances_[ids_.at(row.tensor)] = row.tolerance;
    }
    for (const auto& [id, dumps] : evidence.dumps) {
      for (const Dump& dump : dumps) frames_ = std::max(frames_, dump.end_frame());
    }
  }

  Replay& replay() { return replay_; }
  int64_t frames() const { return frames_; }
  Search NewSearch() { return {replay_, tolerances_}; }

  void StartFrame(int64_t frame, const Trace& before) {
    Replay::Observations observations;
    for (const auto& [id, dumps] : evidence_.dumps) {
      for (const Dump& dump : dumps) {
        if (dump.Holds(frame) && ids_.contains(id))
          observations[ids_.at(id)].push_back(dump.Observe(frame));
      }
    }
    replay_.StartFrame(inputs_, frame, std::move(observations), frame == 0 ? nullptr : &before);
  }

  // A node's layer index. A model input stands for the layers that read it.
  std::vector<int> Indices(const std::set<size_t>& nodes) const {
    std::set<int> indices;
    for (size_t node = 0; node < replay_.nodes().size(); ++node) {
      const Replay::Node& own = replay_.nodes()[node];
      const bool reads_input =
          std::any_of(own.producers.begin(), own.producers.end(), [&](size_t producer) {
            return replay_.nodes()[producer].layer == nullptr && nodes.contains(producer);
          });
      if (own.layer != nullptr && (nodes.contains(node) || reads_input))
        indices.insert(own.layer->index);
    }
    return {indices.begin(), indices.end()};
  }

 private:
  const Inputs& inputs_;
  const Evidence& evidence_;
  Replay replay_;
  std::map<TensorId, TensorId> ids_;
  std::map<TensorId, double> tolerances_;
  int64_t frames_ = 0;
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

Cause NewCause(const std::string& id, std::vector<int> layers, bool confirmed,
               std::string summary) {
  return {id, std::move(layers), confirmed, std::move(summary), AdviceFor(id)};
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
    if (same->hints.size() < kMostHints &&
        std::count(same->hints.begin(), same->hints.end(), hint) == 0)
      same->hints.push_back(hint);
  }
  std::set<int> layers(same->layers.begin(), same->layers.end());
  layers.insert(cause.layers.begin(), cause.layers.end());
  same->layers.assign(layers.begin(), layers.end());
}

std::vector<Cause> CausesOf(const Search& search, Case& trial) {
  std::vector<Cause> causes;

  for (const Lead& lead : search.leads()) {
    if (lead.nodes.empty()) continue;
    std::set<size_t> nodes;
    for (const size_t node : lead.nodes) {
      if (!search.unexplained().contains(node)) nodes.insert(node);
    }

    const bool thin = lead.bits < lead.bits_needed || lead.doubtful;
    Cause cause = NewCause(lead.fault->id, trial.Indices(nodes.empty() ? lead.nodes : nodes),
                           !nodes.empty() && !thin && !lead.could_be_rounding, lead.fault->summary);
    cause.hints = lead.hints;
    cause.alternatives = lead.alternatives;
    if (lead.could_be_rounding)
      cause.hints.emplace_back(
          "the value is off by one, which an unknown rounding could cause too");
    if (thin) cause.hints.emplace_back(kThinEvidence);
    if (nodes.empty()) cause.hints.emplace_back("it reproduces only some of the frames");
    Merge(std::move(cause), causes);
  }
  for (const auto& [node, lead] : search.unexplained()) {
    const Layer* layer = trial.replay().nodes()[node].layer;
    Cause cause = layer == nullptr ? NewCause("input-differs", trial.Indices({node}), true,
                                              "the device's input is not the one given")
                                   : NewCause("unknown", {layer->index}, false,
                                              "no known fault reproduces the evidence");
    for (const std::string& hint : lead.hints)
      cause.hints.push_back(layer == nullptr ? hint
                                             : fmt::format("layer {}: {}", layer->index, hint));
    Merge(std::move(cause), causes);
  }
  return causes;
}

struct Explanation {
  Diagnosis diagnosis;
  size_t loose_ends = 0;  // Layers that another arithmetic might explain better.
};

// A fault found in a later frame must fit the earlier ones too, which takes a second pass.
Explanation Explain(Case& trial, Search::Scope scope, int64_t first_wrong_frame) {
  Search search = trial.NewSearch();
  EffectTally effects(trial.replay());
  int64_t frames = trial.frames();
  for (bool again = true; std::exchange(again, false); scope = Search::Scope::kNoNewFaults) {
    search.Restart();
    effects.Clear();
    const int64_t work_before = trial.replay().work();
    for (int64_t frame = 0; frame < frames; ++frame) {
      trial.StartFrame(frame, search.trace());
      const int adoptions = search.adoptions();
      search.ExplainFrame(scope);
      again |= frame > 0 && search.adoptions() > adoptions;
      effects.AddFrame(search);
      if (frame >= first_wrong_frame && trial.replay().work() - work_before > 8 * search.budget())
        frames = frame + 1;
    }
  }
  Explanation result{{CausesOf(search, trial), effects.effects()}, search.unexplained().size()};
  result.loose_ends += std::count_if(search.leads().begin(), search.leads().end(),
                                     [](const Lead& lead) { return lead.could_be_rounding; });
  for (Cause& cause : result.diagnosis.causes) {
    if (frames < trial.frames())
      cause.hints.push_back(
          fmt::format("only the first {} of {} frames were diagnosed", frames, trial.frames()));
  }
  return result;
}

// The model in each other arithmetic that can run it.
struct Runtimes {
  std::vector<std::string> exact;          // They reproduce all the evidence.
  std::shared_ptr<const Program> nearest;  // The first of those, or the one that fails least.
  size_t nearest_wrong = SIZE_MAX;
};

Runtimes TryRuntimes(const ComparisonReport& report, const Inputs& inputs, const Evidence& evidence,
                     const Recompile& recompile) {
  Runtimes runtimes;
  for (const std::string& name : report.program->arithmetics) {
    if (!recompile || name == report.program->arithmetic) continue;
    try {
      const std::shared_ptr<const Program> program = recompile(name);
      Case trial(report, inputs, evidence, program);
      const size_t wrong = RunAlone(trial, trial.frames() - 1).wrong.size();
      if (wrong == 0) runtimes.exact.push_back(name);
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
Cause RuntimeCause(Case& own, Case& other, std::vector<std::string> names) {
  const Search judge = own.NewSearch();
  Trace ours, theirs;
  std::set<size_t> nodes;
  double bits = 0;
  for (int64_t frame = 0; frame < own.frames() && bits < kBitsWhenSeen; ++frame) {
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
    bits += judge.Gain(theirs, ours, direct);
  }
  Cause cause = NewCause("runtime-arithmetic", own.Indices(nodes), bits >= kBitsWhenSeen,
                         fmt::format("this is the arithmetic of {}", Join(names, " or ")));
  cause.runtimes = std::move(names);
  if (!cause.confirmed) cause.hints.emplace_back(kThinEvidence);
  return cause;
}

// Of roundings that the evidence does not tell apart, names the one that the runtime has.
void PreferOwnRounding(Case& runtime, Cause& cause) {
  runtime.StartFrame(0, {});
  Replay& replay = runtime.replay();
  const std::vector<Replay::Node>& nodes = replay.nodes();
  const size_t node =
      std::find_if(nodes.begin(), nodes.end(),
                   [&](const Replay::Node& n) {
                     return n.layer != nullptr && n.layer->index == cause.layers.at(0);
                   }) -
      nodes.begin();
  const auto is_foreign = [&](const std::string& id) {
    return replay.Applies(FindFault(id), node);
  };
  for (std::string& other : cause.alternatives) {
    if (!other.starts_with("rounding-") || other.find(' ') != std::string::npos ||
        !is_foreign(cause.id) || is_foreign(other))
      continue;
    std::swap(cause.id, other);
    cause.summary = FindFault(cause.id).summary;
  }
}

// A hazard alone is a mismatch too, and is its own cause.
bool HasWrongValues(const ComparisonReport& report) {
  const auto differs = [](const TensorComparison& row) { return row.cumulative.differ(); };
  return report.first_mismatch() != nullptr || std::ranges::any_of(report.operands, differs) ||
         report.log.first_wrong_scale() != nullptr;
}

Diagnosis DiagnoseMismatch(const ComparisonReport& report, const Inputs& inputs,
                           const Evidence& evidence, const Recompile& recompile) {
  const TensorComparison* first = report.first_mismatch();
  const int64_t first_wrong_frame = first == nullptr ? 0 : first->cumulative.first_frame();
  Case own(report, inputs, evidence, report.program);
  // With only an arena or scales wrong, every arithmetic would fit.
  if (RunAlone(own, own.frames() - 1).wrong.empty()) return {};
  const Runtimes runtimes = TryRuntimes(report, inputs, evidence, recompile);
  const bool is_runtime = !runtimes.exact.empty();
  Explanation plain =
      Explain(own, is_runtime ? Search::Scope::kRounding : Search::Scope::kAll, first_wrong_frame);
  std::vector<Cause>& causes = plain.diagnosis.causes;
  if (is_runtime && plain.loose_ends == 0 && causes.size() == 1) {
    Case runtime(report, inputs, evidence, runtimes.nearest);
    PreferOwnRounding(runtime, causes[0]);
    causes[0].runtimes = runtimes.exact;
    causes[0].advice = AdviceFor("runtime-arithmetic");
    return plain.diagnosis;
  }
  if (!is_runtime && runtimes.nearest_wrong >= plain.loose_ends) return plain.diagnosis;

  Case other(report, inputs, evidence, runtimes.nearest);
  Cause runtime = RuntimeCause(
      own, other, is_runtime ? runtimes.exact : std::vector{runtimes.nearest->arithmetic});
  if (is_runtime) {
    causes.clear();
  } else {
    Explanation better = Explain(other, Search::Scope::kAll, first_wrong_frame);
    if (!runtime.confirmed || better.loose_ends >= plain.loose_ends) return plain.diagnosis;
    causes = std::move(better.diagnosis.causes);
    runtime.advice =
        "These layers are not broken. Pass that name to --arithmetic to see the rest alone.";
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
      causes.push_back(NewCause(
          "unknown", first == nullptr ? std::vector<int>() : std::vector{first->layer->index},
          false, "what differs cannot be simulated layer by layer"));
    }
  }
  std::stable_sort(causes.begin(), causes.end(), [](const Cause& a, const Cause& b) {
    return !b.layers.empty() && (a.layers.empty() || a.layers[0] < b.layers[0]);
  });
  if (report.dumps_transposed)
    causes.push_back(NewCause("dump-layout", {}, true,
                              "the dumps are stored as NCHW, and were transposed to compare them"));
  return diagnosis;
}

}  // namespace bittrue
