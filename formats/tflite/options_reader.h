#pragma once

#include "formats/graph/model.h"
#include "formats/tflite/schema_generated.h"

namespace bittrue::tflite {

// A table of the wrong kind for the operator counts as absent, as it does in the runtimes.
graph::Options ReadOptions(const wire::Operator& op, wire::Builtin builtin, size_t subgraph_count);

}  // namespace bittrue::tflite
