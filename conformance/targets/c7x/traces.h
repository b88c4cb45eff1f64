// The three things that C7x traces can be held against: their net, the source model, other traces.
#pragma once

#include "conformance/compare/against.h"
#include "conformance/targets/c7x/trace_set.h"
#include "sim/c7x/c7x_model.h"

namespace bittrue::c7x {

// Layers that cannot be simulated are not compared, and the simulation goes on from their traces.
// Without `inputs`, the traces of the net's inputs stand in.
ObservedRun MatchToNet(const C7xModel& model, const CompileOptions& options,
                       std::optional<Inputs> inputs, TraceSet& traces);

// Traces that hold the source's own integers are given as such, if `exactly`. Any others are given
// in real units.
ObservedRun MatchToSource(const std::shared_ptr<const Program>& source, const Inputs& inputs,
                          const std::vector<Subgraph>& subgraphs, TraceSet& traces, bool exactly);

// Where either set brings a layer_info.txt of its own, layers are paired by name. `subgraphs` may
// be empty.
TwoSets PairTraceSets(const std::string& model, std::vector<Subgraph> subgraphs, TraceSet& traces,
                      TraceSet& reference);

}  // namespace bittrue::c7x
