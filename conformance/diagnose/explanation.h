// The search over all frames of a device's evidence, in one arithmetic, and the causes that it
// gives.
#pragma once

#include <cmath>

#include "conformance/diagnose/other_arithmetics.h"
#include "conformance/diagnose/search.h"

namespace bittrue {

inline constexpr std::string_view kThinEvidence =
    "it gives these values, but they are too few to rule out other faults; more layers or frames "
    "would tell";

// The evidence, for the compared program or for the same model in another arithmetic.
class ReplayedEvidence {
 public:
  ReplayedEvidence(const ComparisonReport& report, const Inputs& inputs, const Evidence& evidence,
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

struct Explanation {
  Diagnosis diagnosis;
  // What another arithmetic might explain better. A layer with no cause counts twice as much as a
  // fault that is out of the ordinary.
  size_t loose_ends = 0;
  bool slight_errors =
      false;  // Some layer has no cause, and a rounding could be all that it lacks.
};

Explanation FindExplanation(ReplayedEvidence& trial, Search::Scope scope,
                            int64_t first_wrong_frame);

Cause Unexplained(const Program& program, std::vector<int> layers, std::string summary);

}  // namespace bittrue
