// The inverse of ReadModel.
#pragma once

#include "formats/graph/model.h"

namespace bittrue::tflite {

// A .tflite file with its constants aligned to 16 bytes. Tensors keep their indices, and those
// that share data share a buffer. Options that follow from the operands, such as a depth
// multiplier, are worked out. Signatures are not part of a Model, so the file has none. Refuses
// what a Model does not hold in full: an unsupported tensor, or unread options.
Bytes WriteModel(const graph::Model& model);

}  // namespace bittrue::tflite
