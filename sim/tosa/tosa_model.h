// sim/tosa/ is a TOSA graph as a model. It takes a .tosa file, and gives a Model that computes what
// the specification says. sim/load/ calls it.
#pragma once

#include "formats/graph/model.h"
#include "formats/tosa/modules.h"
#include "sim/model.h"
#include "sim/runtime_facts.h"

namespace bittrue::tosa {

// The name of its target, and of its only arithmetic.
inline constexpr std::string_view kName = "tosa";

inline constexpr RuntimeFacts kRuntime = {kName, "The TOSA specification's integer profile", "1.0",
                                          "Arm's reference model, tosa-tools 2026.5.0"};

// Gives each operator the PyTorch module that ExecuTorch's debug.json names. Fails on another's.
void AddModules(const Modules& modules, const std::string& debug_file, graph::Subgraph& graph);

std::unique_ptr<Model> MakeModel(std::shared_ptr<const graph::Model> model, std::string file);
std::unique_ptr<Model> OpenModel(ByteSpan file, const api::ModelOptions& options);

}  // namespace bittrue::tosa
