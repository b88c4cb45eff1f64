#pragma once

#include "formats/graph/model.h"

namespace bittrue::executorch {

// A program with one method, and all data inside, from a graph that the reader gave and an editor
// has changed. Its memory is planned anew.
Bytes WriteProgram(const graph::Model& model);

}  // namespace bittrue::executorch
