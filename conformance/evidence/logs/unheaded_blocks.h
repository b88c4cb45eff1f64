// A text whose values have no headings: a file named after a tensor, or one given by itself.
#pragma once

#include "conformance/evidence/logs/log_context.h"

namespace bittrue {

// Heads such values as outputs, and regroups them to suit. Returns true if they are those of
// `named`, the tensor that the file's name gives. That may be kNoTensor.
bool HeadUnheadedBlocks(LogContext& context, TensorId named, bool singled_out);

}  // namespace bittrue
