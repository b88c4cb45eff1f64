// The source of an ExecuTorch program: the program itself, with the TOSA graph of each delegate in
// the place of its command stream. It has the program's inputs and outputs, so all that compares a
// compiled model with its source works on it.
#pragma once

#include "formats/graph/model.h"
#include "sim/model.h"

namespace bittrue {

// Whether it is a .tosa file, or a folder with some.
bool NamesTosaSources(const api::ModelOptions& source);

// `source` names those. Which belongs to which delegate follows from their ends and values.
std::unique_ptr<Model> OpenProgramSource(const std::shared_ptr<const graph::Model>& program,
                                         const api::ModelOptions& source);

}  // namespace bittrue
