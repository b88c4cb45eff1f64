#pragma once

#include <string>

#include "base/bytes.h"

namespace bittrue::testing {

// A FlatBuffer from JSON over one of our schemas, which is named from the source's root.
Bytes FlatBufferFromText(const std::string& schema, const std::string& json);

// A .tflite file from the fields of its root table, in FlatBuffers' JSON over our schema.
Bytes TfliteFromText(const std::string& fields);

// A model of one operator, whose inputs are all tensors but the last and whose output is the last.
// Tensor 0 is the model's input. `buffers` are numbered from 1.
Bytes OneOperatorModel(const std::string& builtin, const std::vector<std::string>& tensors,
                       const std::string& options = "", const std::string& buffers = "");

}  // namespace bittrue::testing
