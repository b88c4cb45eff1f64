#pragma once

#include "formats/tidl/network.h"

namespace bittrue::tidl {

// One frame of `input` from an image file, by the steps that TI's preProcType names.
Bytes PreprocessImage(ByteSpan file, const Tensor& input, int type);

}  // namespace bittrue::tidl
