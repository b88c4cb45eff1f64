#include "conformance/tidl/timeline.h"

#include "base/error.h"
#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

struct TimelineArguments {
  std::string log, output;
  bool json = false;
};

ExitStatus TimelineLog(const TimelineArguments& arguments) {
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

}  // namespace

Command TimelineCommand() {
  const auto arguments = std::make_shared<TimelineArguments>();
  const Options own = {{"LOG", &arguments->log, "The log", true},
                       {"-o,--output", &arguments->output, "The SVG file for the chart"},
                       JsonOption(arguments->json)};
  return {"timeline", "Time and draw a TIDL timestamp log", {own}, [arguments] {
            return TimelineLog(*arguments);
          }};
}

}  // namespace bittrue::cli
