// Command streams from outside a .tflite file, as the graph that Vela would have written.
#pragma once

#include "base/include/bittrue/options.h"
#include "formats/graph/model.h"

namespace bittrue {

std::shared_ptr<const graph::Model> ReadNpzGraph(Bytes file, const api::ModelOptions& options);

// One that only the options describe.
bool IsBareStream(ByteSpan file, const api::ModelOptions& options);
std::shared_ptr<const graph::Model> ReadBareStream(ByteSpan file, const api::ModelOptions& options);

}  // namespace bittrue
