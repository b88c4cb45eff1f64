#include "conformance/report/explanation.h"
#include "tools/cli/commands.h"
#include "tools/cli/loading.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

struct ExplainArguments : Arguments {
  int layer = 0;
  std::vector<int> position;
  int64_t frame = 0;
  bool all_terms = false;
};

ExitStatus ExplainValue(const ExplainArguments& arguments) {
  const Job job = LoadJob(arguments);
  const ExplainedValue value =
      Explain(job.program, job.inputs, arguments.frame, arguments.layer, arguments.position);
  Print(arguments.json ? ExplanationJson(value)
                       : ExplanationText(value, arguments.all_terms, OutputStyle()));
  return kDone;
}

}  // namespace

Command ExplainCommand() {
  const auto arguments = std::make_shared<ExplainArguments>();
  const Options own = {{"--layer", &arguments->layer, "The layer's index", true},
                       {"--at", &arguments->position,
                        "The element's coordinates, such as 0,3,4,7, or its flat index", true},
                       {"--frame", &arguments->frame, "Which frame of the input, from 0"},
                       {"--all", &arguments->all_terms, "List every term of a long window"}};
  return {"explain",
          "Show the arithmetic behind one value of a layer",
          {ModelOptions(*arguments), own, SimulationOptions(*arguments), InputOptions(*arguments)},
          [arguments] { return ExplainValue(*arguments); }};
}

}  // namespace bittrue::cli
