#include "conformance/report/runtimes_report.h"
#include "sim/load/load.h"
#include "tools/api/commands/reporting.h"

namespace bittrue::commands {

Result Execute(const ArithmeticsRequest& /*request*/, const Progress& /*progress*/) {
  return ResultOf(Shared(AllRuntimes()));
}

}  // namespace bittrue::commands
