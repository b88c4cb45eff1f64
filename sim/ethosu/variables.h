// An int8 variable starts at its zero point. Vela's raw output keeps that in a pickle, if at all.
#pragma once

#include "formats/graph/model.h"
#include "sim/program.h"

namespace bittrue::ethosu {

bool HasUnknownVariables(const graph::Model& model);

// A copy whose variables have the zero points of the source's variables of their size. Where those
// differ among themselves, a variable stays unknown.
std::shared_ptr<const graph::Model> WithVariablesOf(
    const Program& source, const std::shared_ptr<const graph::Model>& model);

}  // namespace bittrue::ethosu
