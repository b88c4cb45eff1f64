#include "base/error.h"
#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"

namespace bittrue::cli {

Command InspectCommand() {
  const auto arguments = std::make_shared<Arguments<commands::InspectRequest>>();
  const Options own = {
      {"--commands", &arguments->commands, "Also disassemble the NPU's command streams"},
      {"--dot", OptionalFile{&arguments->dot},
       "Write the graph for Graphviz to this file, or print it alone"},
      {"--convert", &arguments->convert, "Write a TIDL network in the 1.3 layout"},
      ForceOption(arguments->force)};
  return {"inspect",
          "Show a model's inputs, outputs, layers and memory",
          {ModelOptions(*arguments), own, SimulationOptions(*arguments, arguments->json)},
          [arguments] {
            Require(!arguments->prints_graph() || !arguments->json,
                    "--dot needs a file name when it comes with --json");
            return Action(arguments)();
          }};
}

}  // namespace bittrue::cli
