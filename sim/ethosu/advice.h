// What a user can do about a hazard, and which of Vela's faults it is, if it is a known one.
#pragma once

#include <span>

#include "sim/ethosu/plan.h"
#include "sim/ethosu/vela_fault.h"

namespace bittrue::ethosu {

struct ArenaTensor {
  const TensorInfo& info;
  Address address;
};

// A hazard with the operations that its offsets name, which may be null.
struct HazardSite {
  const Hazard& hazard;
  const Stream& stream;
  const Operation *op, *earlier;
  const ArenaTensor* unwritten;  // The output of the stream that it leaves bytes out of, or null.
};

// A fault that the stream alone shows.
struct HazardFault {
  VelaFault fault;
  bool (*shows)(const HazardSite&);
};

std::span<const HazardFault> HazardFaults();

// `stream` holds the hazard's commands, if they are known.
std::string AdviceFor(const Hazard& hazard, const Stream* stream = nullptr,
                      const ArenaTensor* unwritten = nullptr);

}  // namespace bittrue::ethosu
