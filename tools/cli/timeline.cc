#include "conformance/tidl/timeline.h"

#include "base/error.h"
#include "tools/cli/arguments.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {

ExitStatus TimelineCommand(const Arguments& arguments) {
  const tidl::Timeline timeline = InFile(arguments.log, [&] {
    return tidl::MakeTimeline(tidl::ReadTimestampLog(ReadFile(arguments.log)));
  });
  if (!arguments.output.empty()) {
    RequireNotAnInput(arguments.output, {arguments.log});
    WriteFile(arguments.output, AsBytes(TimelineSvg(timeline)));
  }
  Print(arguments.json ? TimelineJson(timeline) : TimelineText(timeline, OutputStyle()));
  if (arguments.output.empty() && !arguments.json) Print("-o FILE.svg draws the chart.\n");
  return kDone;
}

}  // namespace bittrue::cli
