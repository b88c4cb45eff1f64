// The parts of `inspect` that need no program: the graph's file, and TIDL networks.
#pragma once

#include "conformance/report/dot.h"
#include "sim/model.h"
#include "tools/cli/arguments.h"

namespace bittrue::cli {

// Writes it where --dot says, never over one of `inputs`. True if that was standard output.
bool PutDiagram(const Diagram& diagram, const Arguments& arguments,
                const std::vector<Path>& inputs);

// False if the model is of another kind.
bool InspectTidlNetwork(const Model& model, const Arguments& arguments);

}  // namespace bittrue::cli
