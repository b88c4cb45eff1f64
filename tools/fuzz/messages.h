#pragma once

#include <functional>

#include "base/bytes.h"

namespace bittrue::fuzz {

// Changes one field of an ONNX model, so that it still parses. `draw` gives random numbers, and
// `word` a number that is near or unlike another. False if the model does not parse.
bool ChangeOnnxField(Bytes& file, const std::function<size_t()>& draw,
                     const std::function<uint32_t(uint32_t)>& word);

}  // namespace bittrue::fuzz
