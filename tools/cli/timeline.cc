#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"

namespace bittrue::cli {

Command TimelineCommand() {
  const auto arguments = std::make_shared<Arguments<commands::TimelineRequest>>();
  const Options own = {{"LOG", &arguments->log, "The log", true},
                       {"-o,--output", &arguments->output, "The SVG file for the chart"},
                       ForceOption(arguments->force),
                       JsonOption(arguments->json)};
  return {"timeline", "Time and draw a TIDL timestamp log", {own}, Action(arguments)};
}

}  // namespace bittrue::cli
