// What a user can do about a hazard, and which of Vela's faults it is, if it is a known one.
#pragma once

#include <span>
#include <string>

#include "sim/ethosu/plan.h"

namespace bittrue::ethosu {

// A way in which releases of Vela are known to depart from the source model, by mistake or by
// design.
struct VelaFault {
  const char* id;
  // The minor releases in which each core was seen to have it, as in "3.0-3.9, 4.1". Or empty.
  const char *python_core, *regor;
  const char* when;     // What in a model brings it about.
  const char* summary;  // What the stream does.
  // What a user can do besides changing the release, as a sentence. Or empty.
  const char* remedy = "";
};

// "It was seen in Vela 3.6 to 4.4 with the Python core. Compile with Vela 4.5 or later."
std::string ReleasesAndRemedy(const VelaFault& fault);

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
