// The three things that C7x traces can be held against: their net, the source model, other traces.
#pragma once

#include "conformance/c7x/trace_set.h"
#include "conformance/compare/compare.h"
#include "sim/c7x/c7x_model.h"

namespace bittrue::c7x {

// What Compare() needs, and what its report should add.
struct TracedRun {
  std::shared_ptr<const Program> program;
  Inputs inputs;
  Evidence evidence;
  std::vector<std::string> notes;
};

// Layers that cannot be simulated are not compared, and the simulation goes on from their traces.
// Without `inputs`, the traces of the net's inputs stand in.
TracedRun MatchToNet(const C7xModel& model, const CompileOptions& options,
                     std::optional<Inputs> inputs, TraceSet& traces);

// Traces that hold the source's own integers, with no tolerance asked for, give a run to compare
// exactly. Any others are compared here, in real units. A tolerance that ends in % is a share of
// each tensor's largest magnitude.
std::variant<TracedRun, ComparisonReport> MatchToSource(
    const std::shared_ptr<const Program>& source, const Inputs& inputs,
    const std::vector<Subgraph>& subgraphs, TraceSet& traces, const CompareOptions& options);

// Exactly, with `reference` as what is expected. Where either set brings a layer_info.txt of its
// own, layers are paired by name. `subgraphs` may be empty.
ComparisonReport CompareTraceSets(const std::string& model, std::vector<Subgraph> subgraphs,
                                  TraceSet& traces, TraceSet& reference);

}  // namespace bittrue::c7x
