// What lies among a device's dumps, and may be none of them.
#pragma once

#include "conformance/evidence/evidence.h"

namespace bittrue {

// Fails past the limit for a text.
Bytes ReadDumpText(const Path& path);

// A .zip with a member that is named as a tensor.
bool PacksDumps(const Path& path);

// Null unless it is Intel HEX or S-records of one stretch of memory.
std::optional<size_t> SizeOfRecords(const Path& path);

// One of bittrue's reports, as text, CSV or JSON, or only a tensor's shape and type.
bool IsAReportOrADescription(std::string_view text);

// The files of `bittrue run` may stand for a device as a whole, but must not fill in for an output
// that a device lacks.
void AccountForTheSimulator(const Program& program, Evidence& evidence);

}  // namespace bittrue
