// An ONNX model as the source of C7x nets. Its file need not state types or shapes, and its nodes
// may compute constants, so neither can be taken as it stands.
#pragma once

#include <map>

#include "formats/graph/model.h"

namespace bittrue::c7x {

// With every type, shape and constant that can be worked out for these inputs. An operator's
// position is its node's number, and an empty one stands where a node has become a constant or
// leads to no output.
std::shared_ptr<graph::Model> Surveyed(const std::shared_ptr<const graph::Model>& model,
                                       const std::map<int, Shape>& inputs);

inline bool IsGap(const graph::Operator& op) { return op.name.empty(); }
// For a tensor of such a graph.
bool HasKnownShape(const graph::Tensor& tensor);

}  // namespace bittrue::c7x
