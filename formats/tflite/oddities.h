// What a file says that leaves no trace in the graph::Model, and that only some runtimes mind.
#pragma once

#include "formats/tflite/options_reader.h"
#include "formats/tflite/reader.h"

namespace bittrue::tflite {

// Each gives defects without their place. `tensor` and `op` are what was read from `stored`.
std::vector<Defect> OdditiesOf(const wire::Model& root, const wire::Tensor& stored,
                               const graph::Tensor& tensor);
std::vector<Defect> OdditiesOf(const wire::Operator& stored, const graph::Operator& op,
                               const graph::Subgraph& graph);

}  // namespace bittrue::tflite
