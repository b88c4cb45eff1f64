#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"

namespace bittrue::cli {

Command ExplainCommand() {
  const auto arguments = std::make_shared<Arguments<commands::ExplainRequest>>();
  const Options own = {{"--layer", &arguments->layer, "The layer's index", true},
                       {"--at", &arguments->position,
                        "The element's coordinates, such as 0,3,4,7, or its flat index", true},
                       {"--frame", &arguments->frame, "Which frame of the input, from 0"},
                       {"--all", &arguments->all_terms, "List every term of a long window"}};
  return {"explain",
          "Show the arithmetic behind one value of a layer",
          {ModelOptions(*arguments), own, SimulationOptions(*arguments, arguments->json),
           InputOptions(*arguments, *arguments)},
          Action(arguments)};
}

}  // namespace bittrue::cli
