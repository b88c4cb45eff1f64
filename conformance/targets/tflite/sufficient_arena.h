// An arena in which TFLite Micro can run a model, where memory_plan.h has one in which it cannot.
#pragma once

#include "formats/graph/model.h"

namespace bittrue::checks {

// For the reference kernels, and CMSIS-NN's in C, with DSP instructions or with Helium. It lets
// nothing share memory, so it suits small models.
int64_t SufficientArena(const graph::Model& model);

}  // namespace bittrue::checks
