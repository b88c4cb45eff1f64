#include "conformance/diagnose/diagnose.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "conformance/diagnose/attribution.h"
#include "conformance/diagnose/explanation.h"

namespace bittrue {
namespace {

using enum NodeRun::Outcome;

// How an arithmetic fares against the evidence with no fault, up to `last_frame` or the first
// frame that it fails in.
struct Standalone {
  std::set<size_t> wrong;
  Trace trace;
};

Standalone RunAlone(ReplayedEvidence& trial, int64_t last_frame) {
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
      ReplayedEvidence trial(report, inputs, evidence, program);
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
Cause RuntimeCause(ReplayedEvidence& own, ReplayedEvidence& other, double bits_needed) {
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
void PreferOwnRounding(ReplayedEvidence& runtime, Cause& cause) {
  if (!cause.id.starts_with("rounding-")) return;
  runtime.StartFrame(0, {});
  Replay& replay = runtime.replay();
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
  cause.hints.emplace_back(
      "a defect that `bittrue check` warns of here could give these values too");
}

// A hazard alone is a mismatch too, and is its own cause.
bool HasWrongValues(const ComparisonReport& report) {
  return report.first_mismatch() != nullptr ||
         std::ranges::any_of(report.operands,
                             [](const TensorComparison& row) { return row.cumulative.differ(); }) ||
         report.log.first_wrong_scale() != nullptr;
}

// No arithmetic can reproduce such layers, so they are no reason to write to a vendor.
void AdviseOnUnmodelled(const Program& runtime, Cause& cause) {
  const auto is_modelled = [&](const Layer& layer) {
    return !layer.unmodelled && std::ranges::binary_search(cause.layers, layer.index);
  };
  if (cause.id != "unknown" || std::ranges::any_of(runtime.layers, is_modelled)) return;
  cause.advice = fmt::format(
      "For {0}, these layers are only approximated. Add --arithmetic {0} to see whether they are "
      "within the known error.",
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
Diagnosis DiagnoseRuntime(ReplayedEvidence& own, const Attribution& attribution,
                          const Evidence& evidence, int64_t first_wrong_frame) {
  using enum Search::Scope;
  const bool unsound = attribution.has_defect() || attribution.is_far_fetched();
  Explanation plain = FindExplanation(own, unsound ? kAll : kRounding, first_wrong_frame);
  if (attribution.is_far_fetched() && plain.loose_ends == 0) return plain.diagnosis;
  std::vector<Cause>& causes = plain.diagnosis.causes;
  ReplayedEvidence runtime(own.report(), own.inputs(), evidence, attribution.best());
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
  ReplayedEvidence own(report, inputs, evidence, report.program);
  // With only an arena or scales wrong, every arithmetic would fit.
  const size_t own_wrong = RunAlone(own, own.frames() - 1).wrong.size();
  if (own_wrong == 0) return {};
  const Runtimes runtimes = TryRuntimes(report, inputs, evidence, recompile);
  if (!runtimes.exact.empty())
    return DiagnoseRuntime(own, {report, inputs, own.frames(), runtimes.exact}, evidence,
                           first_wrong_frame);
  Explanation plain = FindExplanation(own, Search::Scope::kAll, first_wrong_frame);
  for (Cause& cause : plain.diagnosis.causes) DoubtWhereUnbounded(runtimes, cause);
  if (plain.loose_ends == 0 || runtimes.nearest_wrong >= own_wrong) return plain.diagnosis;

  ReplayedEvidence other(report, inputs, evidence, runtimes.nearest);

  Explanation better = FindExplanation(other, Search::Scope::kAll, first_wrong_frame);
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
                      fmt::format("the dumps are stored as {}, and were transposed to compare them",
                                  report.program->channels_first ? "NHWC" : "NCHW"),
                      "Nothing is wrong with the device."});
  return diagnosis;
}

}  // namespace bittrue
