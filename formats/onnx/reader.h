// formats/onnx/ takes the bytes of an .onnx file, and gives a graph::Model whose operators and
// tensors are the file's. It also writes parts of such a model back. sim/onnx/ calls it.
#pragma once

#include <optional>

#include "formats/graph/model.h"

namespace bittrue::onnx {

bool StartsLikeModel(ByteSpan file);
bool IsModel(const graph::Model& model);

// External data must lie in or below the folder of `path`. Without a path there can be none.
// Each Constant node becomes a constant tensor, and an open size is 1. Types and shapes that the
// file does not state are left for the lowering.
std::shared_ptr<graph::Model> ReadModel(Bytes file, const std::optional<Path>& path);

// From a number of TensorProto.DataType. Refuses any that bittrue lacks.
ElementType TypeOfCode(int64_t code);

}  // namespace bittrue::onnx
