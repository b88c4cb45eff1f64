#include "base/error.h"
#include "base/output_folder.h"
#include "conformance/targets/tidl/report.h"
#include "tools/api/commands/reporting.h"

namespace bittrue::commands {

Result Execute(const TimelineRequest& request, const Progress& /*progress*/) {
  const auto timeline = Shared(InFile(request.log, [&] {
    return tidl::MakeTimeline(tidl::ReadTimestampLog(ReadFile(request.log)));
  }));
  if (!request.output.empty()) {
    WriteGuardedFiles({{request.output, ToBytes(AsBytes(TimelineSvg(*timeline)))}},
                      {"timeline", request.force, {request.log}});
  }
  return ResultOf(timeline, !request.output.empty());
}

}  // namespace bittrue::commands
