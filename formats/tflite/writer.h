// Writing .tflite files: a whole one, as the inverse of ReadModel, or one with other outputs.
#pragma once

#include <optional>
#include <vector>

#include "base/bytes.h"
#include "formats/graph/model.h"

namespace bittrue::tflite {

// A .tflite file with its constants aligned to 16 bytes. Tensors keep their indices, and those
// that share data share a buffer. Options that follow from the operands, such as a depth
// multiplier, are worked out. Signatures are not part of a Model, so the file has none. Refuses
// what a Model does not hold in full: an unsupported tensor, or unread options.
Bytes WriteModel(const graph::Model& model);

// The main graph, and each signature of it, gets these tensors as its outputs. With `operators`,
// it ends after that many, and the tensors that it then no longer uses become empty. New tables go
// behind the old bytes, and only the offsets that lead to them change, so fields that bittrue does
// not know survive.
Bytes WithOutputs(Bytes file, const std::vector<int>& outputs, std::optional<size_t> operators);

}  // namespace bittrue::tflite
