#pragma once

#include "base/files.h"
#include "sim/program.h"

namespace bittrue {

// The layers and tensors of a TFLite model or a C7x net that cannot be simulated, to name dumps by.
// Null for any other file.
std::shared_ptr<const Program> OutlineOf(const Path& model, std::string_view embedded);

}  // namespace bittrue
