// What a user says of a command stream that comes with no description.
#pragma once

#include "base/include/bittrue/options.h"
#include "formats/ethosu/containers.h"

namespace bittrue::ethosu {

// `commands` is a driver payload, or only the commands.
BareStream DescribedStream(ByteSpan commands, Bytes weights, const api::StreamOptions& options);

}  // namespace bittrue::ethosu
