// sim/ethosu/ is the delegate for Arm's Ethos-U. It takes a graph with ethos-u operators, and gives
// a Model whose layers are put together from their command streams. sim/load/ calls it.
#pragma once

#include "formats/graph/model.h"
#include "sim/model.h"

namespace bittrue::ethosu {

// `source` is what it was compiled from, to name its layers. It may be null.
std::unique_ptr<Model> MakeModel(std::shared_ptr<const graph::Model> model,
                                 const api::ModelOptions& options,
                                 std::shared_ptr<const Model> source);

}  // namespace bittrue::ethosu
