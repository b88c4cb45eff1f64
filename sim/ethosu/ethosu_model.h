#pragma once

#include "formats/graph/model.h"
#include "sim/ethosu/lowering.h"
#include "sim/model.h"

namespace bittrue::ethosu {

// For a model with at least one ethos-u operator.
std::unique_ptr<Model> MakeModel(std::shared_ptr<const graph::Model> model, std::string file,
                                 const LoadOptions& options);

// A program with what it was made from.
struct Dissection {
  Parts parts;
  Lowered lowered;
};

// Both are null for a model of another kind.
std::shared_ptr<const Plan> PlanOf(const Model& model);
std::optional<Dissection> Dissect(const Model& model, const CompileOptions& options);

}  // namespace bittrue::ethosu
