// What Vela 5.2 does with a source model, with its default compiler core and options.
#pragma once

#include "conformance/check/check.h"
#include "conformance/check/node.h"
#include "formats/ethosu/payload.h"

namespace bittrue::checks {

// A limit of the NPU that an operator breaks.
struct Obstacle {
  std::string what;  // "its stride is 4"
  std::string value, limit;
  std::string advice;
};

// None for an operator that can run on the NPU. `dilated` marks a convolution that stands
// between SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND, and is to replace all three.
std::vector<Obstacle> ObstaclesOf(const Node& node, const ethosu::Npu& npu, bool dilated = false);

// Fills in the placement and the count of subgraphs, and explains each operator on the CPU.
void PlaceAsVela(const CheckSubject& subject, const ethosu::Npu& npu, CheckReport& report);

// What makes Vela give up on the whole model, and what has crashed its earlier releases.
void CheckVelaAccepts(const CheckSubject& subject, const ethosu::Npu& npu, CheckReport& report);

}  // namespace bittrue::checks
