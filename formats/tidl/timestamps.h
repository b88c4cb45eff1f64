// The timestamp log of TI's TIDL API: frame,COMPONENT:CALL:PHASE,microseconds[,type,index]
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace bittrue::tidl {

// The pipeline, the execution object of layer group 1, and that of any other group.
enum class Component { kPipeline, kFirstObject, kSecondObject };
// Submitting a frame, waiting for it, and moving it to the next stage.
enum class Call { kSubmit, kWait, kAdvance };

// As in the log: EOP, EO1, EO2; PFSA, PFW, RAN.
std::string_view Name(Component component);
std::string_view Name(Call call);

// In microseconds. The log leaves out what never happened.
struct CallTimes {
  std::optional<int64_t> start, end;
};

struct ComponentTimes {
  std::string device;  // "EVE1", "DSP2", counted from 1; empty if the log does not say.
  std::map<Call, CallTimes> calls;
};

struct TimestampLog {
  std::map<int64_t, std::map<Component, ComponentTimes>> frames;
  std::vector<std::string> warnings;
};

// Lines that hold no event are skipped, with a warning. A damaged event fails.
TimestampLog ReadTimestampLog(ByteSpan file);

}  // namespace bittrue::tidl
