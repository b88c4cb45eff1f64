// Ethos-U's compressed weights. Both formats give a flat list in -255..255, in the NPU's order.
#pragma once

#include "base/bytes.h"

namespace bittrue::ethosu {

// Stops soon after `limit` weights, since a few bytes can stand for very many.
std::vector<int16_t> DecodeWeights(ByteSpan stream, size_t limit);

// U85's fast format. The list is padded at its end.
std::vector<int16_t> DecodeFastWeights(ByteSpan stream);

}  // namespace bittrue::ethosu
