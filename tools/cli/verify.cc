#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"

namespace bittrue::cli {

Command VerifyCommand() {
  const auto arguments = std::make_shared<Arguments<api::VerifyRequest>>();
  const Options own = {
      {"SOURCE", &arguments->model, "The model to hold the other to", true},
      {"COMPILED", &arguments->compiled, "The model to verify", true},
      {"--seed", &arguments->seed, "For the inputs that it makes when given none"}};
  return {"verify",
          "Compare a compiled model with its source, or two builds, with no device",
          {own, JudgingOptions(*arguments), SimulationOptions(*arguments, arguments->json),
           InputOptions(*arguments, *arguments), ReportOptions(*arguments)},
          Action(arguments)};
}

}  // namespace bittrue::cli
