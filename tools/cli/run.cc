#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"

namespace bittrue::cli {

Command RunCommand() {
  const auto arguments = std::make_shared<Arguments<commands::RunRequest>>();
  const Options own = {
      {"-o,--output", &arguments->output, "The folder for output_<k>.bin"},
      {"--layers", &arguments->layers,
       "Also list each layer's hash, and write its output to layers/"},
      {"--board-names", &arguments->board_names,
       "As --layers, but write a TIDL board's trace_dump_<id>_<W>x<H>.bin and .info"},
      ForceOption(arguments->force)};
  return {"run",
          "Simulate a model",
          {ModelOptions(*arguments), own, SimulationOptions(*arguments, arguments->json),
           InputOptions(*arguments, *arguments)},
          Action(arguments)};
}

}  // namespace bittrue::cli
