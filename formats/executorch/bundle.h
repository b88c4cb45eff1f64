// The tests of a .bpte file.
#pragma once

#include "formats/executorch/file.h"

namespace bittrue::executorch {

// Those of the method that `model` was read from. `file_bytes` bounds their data.
void ReadTests(const pte::Bundle& bundle, size_t file_bytes, graph::Model& model);

}  // namespace bittrue::executorch
