// Adding the layers of one net to a Program.
#pragma once

#include "formats/c7x/subgraph.h"
#include "sim/program.h"

namespace bittrue::c7x {

// The data ids of the net's inputs or outputs, in the descriptor's order if it has just those.
std::vector<int> EndsOf(const Subgraph& subgraph, const Net& net, bool inputs);

// A tensor of the net, in the order in which it is stored.
ProgramTensor TensorOf(const Subgraph& subgraph, const Net& net, int id);

// Adds the net's work to the program's. Fails past the limits on work and memory.
void CountDemands(const Net& net, Program& program);

// `inputs` hold the net's inputs, in the order of EndsOf(). Returns its outputs likewise. A layer
// that cannot run is marked.
std::vector<TensorId> LowerNet(const Subgraph& subgraph, const Net& net,
                               const std::vector<TensorId>& inputs, Program& program);

}  // namespace bittrue::c7x
