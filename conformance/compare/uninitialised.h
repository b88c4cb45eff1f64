// Cells that a runtime leaves uninitialised (ProgramTensor::uninitialised) have no expected value.
// A device's values there are neither errors nor counted as compared.
#pragma once

#include "conformance/evidence/observation.h"
#include "sim/program.h"

namespace bittrue {

int64_t InitialisedElements(const ProgramTensor& tensor);

// What is known of the other cells. A checksum covers all cells, and so is dropped.
Observation WithoutUninitialised(const ProgramTensor& tensor, Observation seen);

// Adds to `found` what such a checksum shows. One that differs may do so by those cells alone.
void AddChecksum(const ProgramTensor& tensor, bool agrees, Differences& found);

// The first layer that leaves such cells, or null.
const Layer* FirstToLeaveUninitialised(const Program& program);

// Whether a layer computes this tensor from such cells, however indirectly.
bool FollowsFromUninitialised(const Program& program, TensorId id);

inline bool DependsOnUninitialised(const Program& program, TensorId id) {
  return program.tensors[id].uninitialised || FollowsFromUninitialised(program, id);
}

}  // namespace bittrue
