// Memory as debuggers and flash tools save it: Intel HEX and Motorola S-records.
#pragma once

#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace bittrue {

// By the start of the file, of which 4 KiB are enough.
bool HasHexRecords(ByteSpan head);

// Bytes without a hole.
struct HexSegment {
  uint64_t address = 0;
  Bytes data;
  int line = 0;  // Of its lowest address.
};

// By rising address. Records may come in any order. Fails, naming the line, on a damaged record, an
// overlap, and a file without its last record.
std::vector<HexSegment> ReadHexSegments(std::string_view text);

// The same, and fails on a hole.
Bytes ReadHexRecords(std::string_view text);

}  // namespace bittrue
