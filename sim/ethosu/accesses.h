// The exact bytes that an operation reads and writes.
#pragma once

#include "sim/ethosu/operation.h"

namespace bittrue::ethosu {

struct Accesses {
  ByteSet data;        // Feature maps and indices, or a transfer's source.
  ByteSet parameters;  // Weights, scale records and the table.
  ByteSet writes;
  // With 16 KiB of SHRAM, a kernel without a table uses the tables' memory for itself.
  ByteSet spoils;
};

// Adds a hazard for each operand that leaves its region, and for one that is misaligned.
Accesses AccessesOf(const Operation& op, const Npu& npu, std::vector<Hazard>& hazards);

// The feature maps that a kernel reads.
std::vector<const FeatureMap*> InputMaps(const Operation& op);

}  // namespace bittrue::ethosu
