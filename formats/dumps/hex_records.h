// Memory as debuggers and flash tools save it: Intel HEX and Motorola S-records.
#pragma once

#include <string_view>

#include "base/bytes.h"

namespace bittrue {

// By the start of the file, of which 4 KiB are enough.
bool HasHexRecords(ByteSpan head);

// The bytes from the lowest address to the highest. Records may come in any order. Fails, naming
// the line, on a damaged record, a hole, an overlap, and a file without its last record.
Bytes ReadHexRecords(std::string_view text);

}  // namespace bittrue
