// Judging an activation whose exact rule is not known: equal inputs must still give equal outputs.
#pragma once

#include "base/bytes.h"
#include "quant/tensor.h"

namespace bittrue {

// `output`, with each value replaced by the one that most cells with the same input have. The input
// has 8 or 16 bits.
Bytes AsOneFunction(ElementType input_type, ByteSpan input, ElementType type, ByteSpan output);

}  // namespace bittrue
