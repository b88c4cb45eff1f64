// Changes a .tflite file's outputs without rewriting it. New tables go behind the old bytes, and
// only the offsets that lead to them change, so fields that bittrue does not know survive.
#pragma once

#include <optional>
#include <vector>

#include "base/bytes.h"

namespace bittrue::tflite {

// The main graph, and each signature of it, gets these tensors as its outputs. With `operators`,
// it ends after that many, and the tensors that it then no longer uses become empty.
Bytes WithOutputs(Bytes file, const std::vector<int>& outputs, std::optional<size_t> operators);

}  // namespace bittrue::tflite
