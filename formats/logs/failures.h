// The lines in which firmware, runtimes and operating systems report that something went wrong.
#pragma once

#include <string_view>

namespace bittrue {

enum class Incident {
  kNone,
  kWarmUp,
  kReset,
  kForcedReset,  // By a watchdog or a fault. Before a run, it tells of an earlier one.
  kFailure,      // A crash, or a failed call that concerns the model.
};

Incident IncidentOn(std::string_view line);

}  // namespace bittrue
